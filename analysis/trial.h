// One simulated run of a schedule, explained if it gets stuck.
#ifndef LOCKSTEP_ANALYSIS_TRIAL_H
#define LOCKSTEP_ANALYSIS_TRIAL_H

#include "analysis/report.h"
#include "models/execution.h"
#include "sim/metrics.h"

typedef struct {
    bool finished;
    int64_t statements;
    Metrics metrics;
    Report report; // The root causes, if it did not finish.
} Trial;

// False on bad input. Free the trial either way.
bool trial_run(const Schedule *schedule, Conditions conditions, Trial *trial, Error *error);
void trial_free(Trial *trial);

#endif
