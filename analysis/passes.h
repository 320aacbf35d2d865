// The checks that follow once a schedule is known to be able to finish. Each may worsen the report's verdict.
#ifndef LOCKSTEP_ANALYSIS_PASSES_H
#define LOCKSTEP_ANALYSIS_PASSES_H

#include "analysis/trial.h"

// timeout.c
Finding *explain_timeout(const Schedule *schedule, const Metrics *metrics, Report *report);
bool check_timeouts(const Schedule *schedule, uint64_t seed, Report *report, Error *error);

// order.c: `expect`, and barriers that do not hold.
bool check_order(const Schedule *schedule, Report *report, Error *error);

static inline void report_may_fail(Report *report) {
    report->verdict = report->verdict == VERDICT_FAIL ? VERDICT_FAIL : VERDICT_MAY_FAIL;
}

#endif
