#include "cli/result.h"

#include "cli/artifacts.h"
#include "cli/json/result.h"
#include "cli/text/result.h"

static void print_result(const Options *options, Result *result) {
    result->all = option_value(options, &FLAG_ALL);
    if (option_value(options, &FLAG_JSON)) {
        print_json(stdout, result);
        return;
    }
    Screen screen = screen_for(stdout);
    if (!result->timing || result->report->verdict != VERDICT_OK) {
        print_report(&screen, result);
    }
    if (result->timing && result->timing->finished) {
        print_timing(&screen, result);
    }
    print_notes(&screen, result);
}

int deliver_result(const Options *options, Result *result, Error *error) {
    print_result(options, result);
    return write_artifacts(options, result, error) ? status_of(result->report->verdict) : STATUS_BAD_INPUT;
}
