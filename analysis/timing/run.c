#include "analysis/timing/run.h"

#include "analysis/check/passes.h"
#include "analysis/recordings/recording.h"
#include "analysis/timing/cost_notes.h"
#include "analysis/timing/slowness.h"
#include "analysis/trials/folded.h"

typedef enum { HOST_STEPS, PACES, RECORDED_STEPS } StepKind;

static Time median_step(const Schedule *schedule, const Metrics *metrics, StepKind kind) {
    Int64Vec steps = {0};
    for (int rank = 0; rank < schedule->world; rank++) {
        const Int64Vec *own = kind == HOST_STEPS ? &metrics->ranks[rank].meter.figures.steps
                              : kind == PACES    ? &metrics->ranks[rank].paces
                                                 : &schedule->recorded[rank].measured.steps;
        vec_each (step, own) {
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

static void doubt_damaged_input(const Schedule *schedule, Report *report) {
    if (schedule->is_damaged && report->verdict == VERDICT_OK) {
        report->verdict = VERDICT_UNKNOWN;
        report->incomplete = true;
        report->summary = "a rank's trace is cut short or lost, so the replay lacks some of the job's work";
        report->collect = "Record again, and let every rank finish writing its trace.";
    }
}

void note_doubts(Report *report, const Schedule *schedule, const Timing *timing) {
    if (timing->basis == BASIS_UNCALIBRATED) {
        report_note(report,
                    "%s uncalibrated, and may well be a third off. 'lockstep calibrate' fits them to "
                    "measurements.",
                    schedule->recorded ? "The costs by which transfers were scaled are" : "Communication costs are");
    } else if (timing->basis == BASIS_EXTRAPOLATED) {
        report_note(report, "Some costs are extrapolated: the cluster was not measured with these operations, sizes, "
                            "ranks or settings.");
    }
    if (timing->basis != NONE) {
        note_ignored_keys(report, schedule);
    }
    if (timing->metrics.shared_coarsely) {
        report_note(report, "So many transfers share links at once that the sharing is approximate.");
    }
}

Totals timing_totals(const Schedule *schedule, const Timing *timing) {
    Totals totals = {0};
    for (int rank = 0; rank < schedule->world; rank++) {
        const Figures *figures = &timing->metrics.ranks[rank].meter.figures;
        totals.comm += (double)figures->comm;
        totals.overlapped += (double)figures->overlapped;
        totals.wait += (double)figures->wait;
        totals.span += (double)figures->gpu_span;
        totals.steps += (double)figures->steps.count;
        totals.ranks += rank_is_present(schedule, rank);
    }
    return totals;
}

static bool run(const Schedule *schedule, Conditions conditions, Extras extras, Timing *timing, Report *report,
                RaceList *races, Error *error) {
    *timing = (Timing){.step = NONE, .pace = NONE, .recorded_step = NONE, .basis = NONE};
    if (schedule->origin == FROM_DUMPS) {
        return fail(error, NULL,
                    "Flight Recorder dumps hold no compute and no durations, so there is nothing to time; "
                    "use 'lockstep check' on them, or give 'run' the traces of torch.profiler");
    }
    Trial trial;
    bool sound = trial_for_figures(schedule, conditions, extras, &trial, error);
    timing->metrics = trial.metrics;
    timing->finished = trial.finished;
    timing->statements = trial.statements;
    timing->out_of_turn = trial.out_of_turn;
    timing->basis = MAX(schedule->basis, trial.metrics.worst_cost_grade - 1);
    *report = trial.report;
    vec_free(&trial.draws_made);
    if (races) {
        *races = trial.races;
    } else {
        vec_free(&trial.races);
    }
    if (!sound) {
        return false;
    }
    report->verdict = trial.finished && !trial.metrics.timeout.fires_at ? VERDICT_OK : VERDICT_FAIL;
    if (!trial.finished && schedule->recorded && !schedule->fault_count) {
        doubt_stuck_replay(report);
    } else if (trial.metrics.timeout.fires_at) {
        explain_timeout(schedule, &timing->metrics, report);
        report_settle(report, 0, schedule->world);
    }
    if (!schedule->endings) {
        doubt_damaged_input(schedule, report);
    }
    report_note_node(report, schedule);
    note_doubts(report, schedule, timing);
    timing->step = median_step(schedule, &timing->metrics, HOST_STEPS);
    timing->pace = median_step(schedule, &timing->metrics, PACES);
    timing->recorded_step = schedule->recorded ? median_step(schedule, NULL, RECORDED_STEPS) : NONE;
    timing->stragglers = schedule->hides_waiting ? (IntVec){0} : metrics_stragglers(&timing->metrics);
    return !schedule->endings || judge_recorded_times(schedule, timing, report, error);
}

bool run_under(const Schedule *schedule, Conditions conditions, Timing *timing, Report *report, RaceList *races,
               Error *error) {
    return run(schedule, conditions, (Extras){0}, timing, report, races, error);
}

bool run_and_explain(const Schedule *schedule, Conditions conditions, Timing *timing, Report *report, RaceList *races,
                     Error *error) {
    bool sound = run(schedule, conditions, (Extras){.follows_path = true}, timing, report, races, error);
    timing->slowness = sound && timing->finished ? explain_slowness(schedule, conditions, timing) : NULL;
    return sound;
}

bool run_chronicled(const Schedule *schedule, Conditions conditions, Timing *timing, Report *report,
                    struct Chronicle *chronicle, Error *error) {
    return run(schedule, conditions, (Extras){.chronicle = chronicle}, timing, report, NULL, error);
}

bool run_schedule(const Schedule *schedule, uint64_t seed, Timing *timing, Report *report, Error *error) {
    return run_under(schedule, likely_conditions(seed), timing, report, NULL, error);
}

void timing_free(Timing *timing) {
    metrics_free(&timing->metrics);
    vec_free(&timing->stragglers);
    slowness_free(timing->slowness);
    timing->slowness = NULL;
}
