// What comes of killing a rank, delaying it, or making it skip an operation.
#ifndef LOCKSTEP_ANALYSIS_INJECTION_H
#define LOCKSTEP_ANALYSIS_INJECTION_H

#include "analysis/report.h"

// Dumps cannot be run, so they are first replaced by a written schedule of what they issued.
bool inject_faults(Schedule *schedule, const NameVec *faults, uint64_t seed, Error *error);
// Adds the aftermath to the report of a `check` or a `run`, and calls a killed rank by its name.
bool explain_injection(const Schedule *schedule, uint64_t seed, Report *report, Error *error);

#endif
