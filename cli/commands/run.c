#include "cli/injection.h"
#include "cli/input.h"
#include "cli/pictures/pictures.h"
#include "cli/witness.h"

static bool simulate(const Options *options, const Schedule *schedule, Timing *timing, Report *report, Error *error) {
    if (!option_value(options, &FLAG_WITNESS)) {
        return run_and_explain(schedule, likely_conditions(options->seed), timing, report, NULL, error);
    }
    Witness witness = {0};
    bool sound =
        read_witness(options, schedule, &witness, error) && replay_witness(schedule, &witness, timing, report, error);
    witness_free(&witness);
    return sound;
}

static int run(const Options *options, Screen *messages, Error *error) {
    Schedule schedule;
    Report report = {0};
    Timing timing = {0};
    int status = STATUS_BAD_INPUT;
    if (read_input(options, FROM_PROFILES, &schedule, messages, error) && apply_injection(options, &schedule, error) &&
        simulate(options, &schedule, &timing, &report, error) && report_injection(options, &schedule, &report, error)) {
        status = deliver_result(options, &(Result){.schedule = &schedule, .report = &report, .timing = &timing}, error);
    }
    timing_free(&timing);
    report_free(&report);
    schedule_free(&schedule);
    return status;
}

const Command RUN_COMMAND = {
    .name = "run",
    .arguments = "INPUT [FLAGS]",
    .summary = "step time, hidden and exposed communication, stragglers",
    .description =
        "Simulates a job, and gives its step time, how much communication is hidden, and who is waited for.\n"
        "It also gives the critical path, and the changes that would gain most.\n"
        "It reads a schedule, a recording, torch.profiler's or Chakra's traces, or an Nsight export.\n\n"
        "The scales multiply durations: compute_scale for GPU kernels, cpu_scale for the host, comm_scale\n"
        "for transfers. KEY@RANK or KEY@FIRST-LAST applies one to some ranks alone.\n",
    .flags = (const Flag *const[]){&FLAG_SET, &FLAG_CLUSTER, &FLAG_RECORDED_ON, &FLAG_JSON, &FLAG_ALL, &FLAG_HOSTFILE,
                                   &FLAG_SEED, &FLAG_WITNESS, &FLAG_BUDGET, &FLAG_INJECT, &FLAG_DB, &FLAG_HTML,
                                   &FLAG_TIMELINE, &FLAG_CHART, &FLAG_DRAW_RANKS, NULL},
    .examples = "  lockstep run examples/profiles\n"
                "  lockstep run examples/profiles --set cpu_scale@1=1.5\n"
                "  lockstep run examples/ddp.sched --set compute_scale@3=1.2\n",
    .run = run,
};
