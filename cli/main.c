#include <errno.h>
#include <string.h>

#include "analysis/check.h"
#include "cli/options.h"
#include "cli/output.h"
#include "include/lockstep.h"

enum { STATUS_OK = 0, STATUS_FAILS = 1, STATUS_BAD_INPUT = 2, STATUS_UNKNOWN = 3 };

static void print_result(const Options *options, const Result *result) {
    if (options->json) {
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

static int run_command(const Options *options, Screen *messages, Error *error) {
    static const int statuses[] = {[VERDICT_OK] = STATUS_OK,
                                   [VERDICT_FAIL] = STATUS_FAILS,
                                   [VERDICT_MAY_FAIL] = STATUS_FAILS,
                                   [VERDICT_UNKNOWN] = STATUS_UNKNOWN};
    Schedule schedule;
    Report report = {0};
    Timing timing = {0};
    bool timed = options->command == COMMAND_RUN;
    schedule_init(&schedule);
    bool sound = load_input(&options->input, &schedule, error) &&
                 (!options->hostfile || load_hosts(options->hostfile, &schedule, error));
    vec_each (warning, &schedule.warnings) {
        screen_warning(messages, *warning);
    }
    sound = sound && (timed ? run_schedule(&schedule, options->seed, &timing, &report, error)
                            : check_schedule(&schedule, options->seed, &report, error));
    if (sound) {
        print_result(options, &(Result){&schedule, &report, timed ? &timing : NULL, options->all});
    }
    int status = sound ? statuses[report.verdict] : STATUS_BAD_INPUT;
    timing_free(&timing);
    report_free(&report);
    schedule_free(&schedule);
    return status;
}

int main(int count, char **arguments) {
    Screen messages = screen_for(stderr);
    Options options = {0};
    Error error = {.caret = 0};
    int status = STATUS_OK;
    if (!options_parse(count, arguments, &options, &error)) {
        status = STATUS_BAD_INPUT;
    } else if (options.help) {
        fputs(help_text(options.command), stdout);
    } else if (options.version) {
        puts("lockstep " LOCKSTEP_VERSION);
    } else {
        status = run_command(&options, &messages, &error);
    }
    if (status != STATUS_BAD_INPUT && (fflush(stdout) != 0 || ferror(stdout))) {
        error_set(&error, NULL, "cannot write the result: %s", strerror(errno));
        status = STATUS_BAD_INPUT;
    }
    if (status == STATUS_BAD_INPUT) {
        screen_error(&messages, &error);
    }
    options_free(&options);
    return status;
}
