#include "cli/pictures/measured_pages.h"

#include "cli/calibration_json.h"
#include "cli/validation_output.h"

static void print_calibration_data(FILE *file, const void *calibration) {
    print_calibration_json(file, calibration);
}

bool write_calibration_page(const Options *options, const Calibration *calibration, Error *error) {
    Accuracy unseen = calibration->unseen_sizes;
    Phrase headline =
        unseen.count ? phrase("the fitted cluster predicts sizes that it has not seen with a median error of %.1f%%",
                              100 * unseen.median)
                     : phrase("the cluster is fitted, but to too few points to tell its error");
    PageContent content = {.view = "calibration",
                           .headline = headline.text,
                           .print_data = print_calibration_data,
                           .subject = calibration,
                           .inputs = &calibration->measurements.files};
    return write_page(options, content, error);
}

static void print_validation_data(FILE *file, const void *validation) {
    print_validation_json(file, validation);
}

bool write_validation_page(const Options *options, const Validation *validation, Error *error) {
    PageContent content = {.view = "validation",
                           .verdict = verdict_name(validation->verdict),
                           .headline = validation->message,
                           .print_data = print_validation_data,
                           .subject = validation,
                           .inputs = &validation->schedule.files};
    return write_page(options, content, error);
}
