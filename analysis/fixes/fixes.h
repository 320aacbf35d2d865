// Repairs to a written schedule under which `check` passes, each with its price.
#ifndef LOCKSTEP_ANALYSIS_FIXES_FIXES_H
#define LOCKSTEP_ANALYSIS_FIXES_FIXES_H

#include "analysis/check/check.h"

// Adds to the report of the schedule's check. Does nothing unless that has found a failure in a written schedule.
void find_fixes(const Schedule *schedule, CheckRequest request, Report *report);

#endif
