// Trials that run equal ranks once, where that gives the same answer.
#ifndef LOCKSTEP_ANALYSIS_TRIALS_FOLDED_H
#define LOCKSTEP_ANALYSIS_TRIALS_FOLDED_H

#include "analysis/trials/trial.h"

// As trial_run, in `finished`, `report`, `races` and the metrics' `timeout`; and if the run finished, in `statements`
// and the metrics' `total` and `largest_buffered`. The rest may be empty.
bool trial_for_verdict(const Schedule *schedule, Conditions conditions, Trial *trial, Error *error);

// As trial_with. Where several paths are equally long, the critical one may be another of them.
bool trial_for_figures(const Schedule *schedule, Conditions conditions, Extras extras, Trial *trial, Error *error);

// The short cuts alone. False, with nothing to free, where they cannot promise that.
bool fold_for_verdict(const Schedule *schedule, Conditions conditions, Trial *trial);
bool fold_for_figures(const Schedule *schedule, Conditions conditions, bool follows_path, Trial *trial);

#endif
