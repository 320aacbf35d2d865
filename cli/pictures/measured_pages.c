#include "cli/pictures/measured_pages.h"

#include "cli/json/calibration.h"
#include "cli/json/validation.h"
#include "cli/json/writer.h"
#include "cli/pictures/draft.h"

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

static void print_validation_data(FILE *file, const void *subject) {
    const Validation *validation = subject;
    FileDraft answer;
    file_draft_open(&answer);
    print_validation_json(answer.file, validation);
    file_draft_close(&answer);
    yajl_gen json = json_begin(file);
    yajl_gen_number(key(json, "answer"), answer.text.items, answer.text.count); // It is copied as it is.
    put_string(key(json, "timing_comparison"), validation->timing_comparison);
    json_end(json, file);
    vec_free(&answer.text);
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
