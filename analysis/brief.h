// A trial for those who need no rank's figures, so that equal ranks can be run once.
#ifndef LOCKSTEP_ANALYSIS_BRIEF_H
#define LOCKSTEP_ANALYSIS_BRIEF_H

#include "analysis/trial.h"

// As trial_run, in `finished`, `report`, `races` and the metrics' `timeout`; and if the run finished, in `statements`
// and the metrics' `total` and `largest_buffered`. The rest may be empty.
bool trial_in_brief(const Schedule *schedule, Conditions conditions, Trial *trial, Error *error);

// The short cut alone. False, with nothing to free, where it cannot promise that answer.
bool trial_folded(const Schedule *schedule, Conditions conditions, Trial *trial);

#endif
