// How long does the job take, how much communication is hidden, and who is waited for?
#ifndef LOCKSTEP_ANALYSIS_TIMING_RUN_H
#define LOCKSTEP_ANALYSIS_TIMING_RUN_H

#include "analysis/trials/trial.h"

typedef struct {
    bool finished; // Otherwise the figures are those up to the hang.
    Metrics metrics;
    Time step; // The median, or NONE if there are no steps.
    Time pace; // The same, where a step lasts until its GPU work is done.
    Time recorded_step;
    IntVec stragglers;
    struct Slowness *slowness; // NULL unless it was asked for, and the run finished.
    int64_t statements;
    bool out_of_turn; // A witness's order of threads is impossible.
    int basis;        // The weakest Basis of the modelled costs that the figures rest on, or NONE if there are none.
} Timing;

static inline Conditions likely_conditions(uint64_t seed) {
    return (Conditions){.resolution = MOST_LIKELY, .draws.seed = seed};
}

// Resolves the open points as hardware most likely would. `report` is zeroed. Free both, even on bad input.
bool run_schedule(const Schedule *schedule, uint64_t seed, Timing *timing, Report *report, Error *error);
// The same under any conditions. `races` can be NULL, and is otherwise the caller's to free.
bool run_under(const Schedule *schedule, Conditions conditions, Timing *timing, Report *report, RaceList *races,
               Error *error);
// As run_under, and finds the critical path and what would gain most.
bool run_and_explain(const Schedule *schedule, Conditions conditions, Timing *timing, Report *report, RaceList *races,
                     Error *error);
// As run_under, and fills a zeroed chronicle, whose spans are the caller's to free.
bool run_chronicled(const Schedule *schedule, Conditions conditions, Timing *timing, Report *report,
                    struct Chronicle *chronicle, Error *error);
void timing_free(Timing *timing);

// A host that never waits for its GPU gets through its steps as fast, however slow the GPU is.
static inline bool runs_ahead(Time step, Time pace) {
    const double margin = 1.02;
    return step != NONE && (double)pace > margin * (double)step;
}

// What a change is judged by: the step, or without steps the run.
static inline Time timing_period(const Timing *timing) {
    return timing->step == NONE                     ? timing->metrics.total
           : runs_ahead(timing->step, timing->pace) ? timing->pace
                                                    : timing->step;
}

// Says so if the costs are not calibrated ones, or their sharing is not exact.
void note_doubts(Report *report, const Schedule *schedule, const Timing *timing);

// Sums over the ranks that are present.
typedef struct {
    double comm, overlapped, wait, span, steps;
    int ranks;
} Totals;

Totals timing_totals(const Schedule *schedule, const Timing *timing);

static inline bool rank_is_present(const Schedule *schedule, int rank) {
    return !schedule->recorded || schedule->recorded[rank].path;
}

#endif
