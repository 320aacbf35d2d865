// How long does the job take, how much communication is hidden, and who is waited for?
#ifndef LOCKSTEP_ANALYSIS_RUN_H
#define LOCKSTEP_ANALYSIS_RUN_H

#include "analysis/report.h"
#include "sim/metrics.h"

typedef struct {
    bool finished; // Otherwise the figures are those up to the hang.
    Metrics metrics;
    Time step; // The median, or NONE if there are no steps.
    Time recorded_step;
    IntVec stragglers;
} Timing;

// Resolves the open points as hardware most likely would. `report` is zeroed. Free both, even on bad input.
bool run_schedule(const Schedule *schedule, uint64_t seed, Timing *timing, Report *report, Error *error);
void timing_free(Timing *timing);

static inline bool rank_is_present(const Schedule *schedule, int rank) {
    return !schedule->recorded || schedule->recorded[rank].path;
}

#endif
