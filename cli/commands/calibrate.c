#include <string.h>

#include "base/output_file.h"
#include "cli/input.h"
#include "cli/json/calibration.h"
#include "cli/pictures/measured_pages.h"
#include "cli/store/calibrations.h"
#include "cli/text/calibration.h"

static const Flag FLAG_PLOT = {"--plot", "FILE.svg", "draw measured against predicted times", NULL};
static const Flag FLAG_SYSTEM = {"--system", "NAME,...", "take only these systems' rows of a CSV file", NULL};
static const Flag FLAG_COLLECTIVE = {"--collective", "OP", "the operation of runs whose output leaves it open", NULL};
static const Flag FLAG_RUN_NODES = {"--nodes", "N", "the nodes of runs whose output lists no devices", NULL};

static bool is_standard_output(const char *path) {
    return path && strcmp(path, "-") == 0;
}

static bool check_outputs(const Options *options, const NameVec *inputs, Error *error) {
    const char *output = option_value(options, &FLAG_OUTPUT);
    const char *plot = option_value(options, &FLAG_PLOT);
    if (output && plot && strcmp(output, plot) == 0) {
        return fail(error, plot, "the cluster and the plot need a file each");
    }
    if (option_value(options, &FLAG_JSON) && (is_standard_output(output) || is_standard_output(plot))) {
        return fail(error, FLAG_JSON.name, "standard output cannot take both the JSON and a file");
    }
    return (!output || output_file_check(output, inputs, error)) && (!plot || output_file_check(plot, inputs, error));
}

static bool read_request(const Options *options, CalibrationRequest *request, Error *error) {
    const char *collective = request->hints.collective = option_value(options, &FLAG_COLLECTIVE);
    request->paths = options->arguments;
    request->systems = option_value(options, &FLAG_SYSTEM);
    request->known = input_settings(options);
    if (!options->arguments.count) {
        return fail(error, NULL,
                    "'calibrate' needs measurements: the output of nccl-tests, a CSV file, or a folder of them");
    }
    if (collective && collective_named(collective) == NONE) {
        return fail(error, FLAG_COLLECTIVE.name, "there is no operation '%s'", collective);
    }
    return option_count(options, &FLAG_RUN_NODES, &request->hints.nodes, error) &&
           check_outputs(options, &request->paths, error);
}

static bool write_outputs(const Options *options, Calibration *calibration, Error *error) {
    const char *output = option_value(options, &FLAG_OUTPUT);
    const char *plot = option_value(options, &FLAG_PLOT);
    const char *description = option_value(options, &FLAG_CLUSTER);
    NameVec *inputs = &calibration->measurements.files;
    Text svg = {0};
    if (description) {
        vec_push(inputs, description);
    }
    if (plot) {
        calibration_plot(calibration, &svg);
    }
    bool sound = check_outputs(options, inputs, error) && (!plot || output_file_write(plot, &svg, error)) &&
                 (!output || calibration_write(calibration, output, error));
    vec_free(&svg);
    return sound;
}

static void print_summary(const Options *options, const Calibration *calibration) {
    const char *output = option_value(options, &FLAG_OUTPUT);
    bool taken = is_standard_output(output) || is_standard_output(option_value(options, &FLAG_PLOT));
    Screen screen = screen_for(taken ? stderr : stdout);
    print_calibration(&screen, calibration);
    if (!output) {
        screen_end_line(&screen);
        screen_wrap(&screen, STYLE_DIM, 0, "-o FILE writes the cluster, for use with --cluster FILE.");
    }
}

static int run(const Options *options, Screen *messages, Error *error) {
    CalibrationRequest request = {0};
    Calibration calibration = {0};
    bool sound = read_request(options, &request, error) && calibrate(&request, &calibration, error);
    vec_each (warning, &calibration.warnings) {
        screen_warning(messages, *warning);
    }
    sound = sound && write_outputs(options, &calibration, error);
    if (sound && option_value(options, &FLAG_JSON)) {
        print_calibration_json(stdout, &calibration);
    } else if (sound) {
        print_summary(options, &calibration);
    }
    sound = sound && store_calibration(options, &calibration, error) &&
            write_calibration_page(options, &calibration, error);
    calibration_free(&calibration);
    vec_free(&request.known);
    return sound ? STATUS_OK : STATUS_BAD_INPUT;
}

const Command CALIBRATE_COMMAND = {
    .name = "calibrate",
    .arguments = "MEASUREMENTS... [-o CLUSTER] [FLAGS]",
    .summary = "fit a cluster file to measured times",
    .description =
        "Fits a cluster's latencies and rates to measured collectives, and gives the error to expect and the\n"
        "runs that stand out. It reads the output of nccl-tests (text or JSON), CSV files, and folders of them.\n\n"
        "--cluster and --set describe the hardware. A key that is set is not fitted.\n",
    .flags = (const Flag *const[]){&FLAG_OUTPUT, &FLAG_PLOT, &FLAG_CLUSTER, &FLAG_SET, &FLAG_SYSTEM, &FLAG_COLLECTIVE,
                                   &FLAG_RUN_NODES, &FLAG_JSON, &FLAG_DB, &FLAG_HTML, NULL},
    .examples = "  lockstep calibrate examples/gloo.csv -o gloo.ini --plot gloo.svg\n"
                "  lockstep calibrate nccl-tests-logs/ --cluster h100 -o ours.ini\n",
    .run = run,
};
