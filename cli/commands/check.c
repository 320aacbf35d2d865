#include "analysis/check/check.h"

#include "analysis/fixes/fixes.h"
#include "analysis/logs/logs.h"
#include "cli/injection.h"
#include "cli/input.h"
#include "cli/pictures/pictures.h"

static const Flag FLAG_NO_FIXES = {"--no-fixes", NULL, "do not look for repairs", NULL};

static int check(const Options *options, Screen *messages, Error *error) {
    Schedule schedule;
    Schedule aside;
    schedule_init(&aside);
    Report report = {0};
    ProgressLine progress = progress_on(stderr);
    CheckRequest request = {.seed = options->seed, .budget = options->budget, .progress = &progress};
    int status = STATUS_BAD_INPUT;
    if (read_evidence(options, &schedule, &aside, messages, error) && apply_injection(options, &schedule, error) &&
        check_schedule(&schedule, request, &report, error) && report_injection(options, &schedule, &report, error)) {
        consult_logs_set_aside(&schedule, &aside, &report);
        if (!option_value(options, &FLAG_NO_FIXES)) {
            find_fixes(&schedule, request, &report);
        }
        status = deliver_result(options, &(Result){.schedule = &schedule, .report = &report}, error);
    }
    report_free(&report);
    schedule_free(&schedule);
    schedule_free(&aside);
    return status;
}

const Command CHECK_COMMAND = {
    .name = "check",
    .arguments = "INPUT [FLAGS]",
    .summary = "does it hang or mix up data: which rank, which line, why, what to do",
    .description = "Says whether a job hangs or mixes up data: which rank, which line, why, and what to do.\n"
                   "It reads a job's log, Flight Recorder dumps (named with their rank), NCCL's logs, py-spy dumps, a\n"
                   "recording, a schedule or profiles; or a folder or an archive that holds any of these.\n\n"
                   "To get dumps, run the job with TORCH_NCCL_TRACE_BUFFER_SIZE=2000 TORCH_NCCL_DUMP_ON_TIMEOUT=1\n"
                   "and TORCH_NCCL_DEBUG_INFO_TEMP_FILE=DUMPS/trace_\n",
    .flags = (const Flag *const[]){&FLAG_SET, &FLAG_CLUSTER, &FLAG_RECORDED_ON, &FLAG_JSON, &FLAG_ALL, &FLAG_HOSTFILE,
                                   &FLAG_SEED, &FLAG_BUDGET, &FLAG_INJECT, &FLAG_NO_FIXES, &FLAG_DB, &FLAG_HTML,
                                   &FLAG_TIMELINE, &FLAG_CHART, &FLAG_DRAW_RANKS, NULL},
    .examples = "  lockstep check examples/dumps\n"
                "  lockstep check examples/exchange.sched --set size=1GiB\n"
                "  lockstep check examples/ddp.sched --set world=1024 --json\n",
    .run = check,
};
