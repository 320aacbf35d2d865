// Does the job hang or mix up data, and if so who, where and why?
#ifndef LOCKSTEP_ANALYSIS_CHECK_H
#define LOCKSTEP_ANALYSIS_CHECK_H

#include "analysis/report.h"

// `report` is zeroed, and is the caller's to free. False on bad input.
bool check_schedule(const Schedule *schedule, uint64_t seed, Report *report, Error *error);

#endif
