// Makes a run take the way that `check` found.
#ifndef LOCKSTEP_ANALYSIS_REPLAY_H
#define LOCKSTEP_ANALYSIS_REPLAY_H

#include "analysis/check/check.h"
#include "analysis/timing/run.h"

// `text` is a witness, or "first" for that of check's first finding. `witness` is zeroed, and is the caller's to free.
bool witness_named(const Schedule *schedule, const char *text, CheckRequest request, Witness *witness, Error *error);
// As run_schedule. It also reports the races and the overtaking that this run shows.
bool replay_witness(const Schedule *schedule, const Witness *witness, Timing *timing, Report *report, Error *error);

#endif
