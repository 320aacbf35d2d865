// Does the job hang or mix up data, and if so who, where and why?
#ifndef LOCKSTEP_ANALYSIS_CHECK_CHECK_H
#define LOCKSTEP_ANALYSIS_CHECK_CHECK_H

#include "analysis/report.h"
#include "base/progress.h"

// Ready for use when zeroed.
typedef struct {
    uint64_t seed;
    double budget;     // Times the usual work and memory of a search. 0 counts as 1.
    bool verdict_only; // Stops at the first failure: no odds, and a `fail` with threads or choices may be a `may-fail`.
    ProgressLine *progress; // Or NULL.
} CheckRequest;

// `report` is zeroed, and is the caller's to free. False on bad input.
bool check_schedule(const Schedule *schedule, CheckRequest request, Report *report, Error *error);

#endif
