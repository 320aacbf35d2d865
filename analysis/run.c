#include "analysis/run.h"

#include "analysis/passes.h"

static Time median_step(const Schedule *schedule, const Metrics *metrics) {
    Int64Vec steps = {0};
    for (int rank = 0; rank < schedule->world; rank++) {
        const Figures *figures = metrics ? &metrics->ranks[rank].meter.figures : &schedule->recorded[rank].measured;
        vec_each (step, &figures->steps) {
            vec_push(&steps, *step);
        }
    }
    Time median = steps.count ? median_of(&steps) : NONE;
    vec_free(&steps);
    return median;
}

// The recorded job got through, so anything but a mismatch is a fault of the reconstruction.
static void doubt_stuck_replay(Report *report) {
    if (report->findings.count && report->findings.items[0].kind <= FINDING_SWAPPED) {
        return;
    }
    report_free(report);
    report->verdict = VERDICT_UNKNOWN;
    report->incomplete = true;
    report->summary = "the ranks' profiles contradict each other, so the replay did not get through";
    report->collect = "Profile the same steps of one run on every rank, or replay one rank's file alone.";
}

bool run_schedule(const Schedule *schedule, uint64_t seed, Timing *timing, Report *report, Error *error) {
    *timing = (Timing){.step = NONE, .recorded_step = NONE};
    if (schedule->origin == FROM_DUMPS) {
        return fail(error, NULL,
                    "Flight Recorder dumps hold no compute and no durations, so there is nothing to time; "
                    "use 'lockstep check' on them, or give 'run' the traces of torch.profiler");
    }
    Trial trial;
    bool sound = trial_run(schedule, (Conditions){.resolution = MOST_LIKELY, .draws.seed = seed}, &trial, error);
    timing->metrics = trial.metrics;
    timing->finished = trial.finished;
    *report = trial.report;
    if (!sound) {
        return false;
    }
    report->verdict = trial.finished && !trial.metrics.timeout.fires_at ? VERDICT_OK : VERDICT_FAIL;
    if (!trial.finished && schedule->recorded) {
        doubt_stuck_replay(report);
    } else if (trial.metrics.timeout.fires_at) {
        explain_timeout(schedule, &timing->metrics, report);
        report_settle(report, 0, schedule->world);
    }
    report_note_node(report, schedule);
    timing->step = median_step(schedule, &timing->metrics);
    timing->recorded_step = schedule->recorded ? median_step(schedule, NULL) : NONE;
    timing->stragglers = schedule->hides_waiting ? (IntVec){0} : metrics_stragglers(&timing->metrics);
    return true;
}

void timing_free(Timing *timing) {
    metrics_free(&timing->metrics);
    vec_free(&timing->stragglers);
}
