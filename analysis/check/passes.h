// The passes of `check` over a written schedule. Each may worsen the report's verdict, and is false on bad input.
#ifndef LOCKSTEP_ANALYSIS_CHECK_PASSES_H
#define LOCKSTEP_ANALYSIS_CHECK_PASSES_H

#include "analysis/check/check.h"
#include "analysis/trials/trial.h"
#include "sim/search/search.h"

typedef struct {
    const Schedule *schedule;
    CheckRequest request;
    Report *report;
    Error *error;
    int64_t work_left; // Of the searches' budget.
    int64_t states;

    // What the passes leave for the odds.
    bool may_hang;
    Resolution hanging;    // The resolution under which it may,
    size_t deviations;     // how many unusual choices that takes,
    double least, most;    // and between what the probability then is.
    bool threads_decide;   // No probability holds for all their orders.
    bool points_decide;    // None holds for all resolutions.
    bool may_time_out;     // By the slowest run, a watchdog could fire.
    bool chance_times_out; // One does under some draws and not under others.
} Check;

// hangs.c
bool check_hangs(Check *check);
// timeout.c
Finding *explain_timeout(const Schedule *schedule, const Metrics *metrics, Report *report);
bool check_timeouts(Check *check);
// search/races.c
bool check_races(Check *check);
// One finding for each pair of lines.
void explain_races(const Schedule *schedule, const RaceList *races, Report *report);
// search/order.c: `expect`, and barriers that do not hold.
bool check_order(Check *check);
// Of a run that has shown its marks.
void explain_overtaking(const Schedule *schedule, const Metrics *metrics, int overtaken, Report *report);
// search/odds.c
bool find_odds(Check *check);

static inline void report_may_fail(Report *report) {
    report->verdict = report->verdict == VERDICT_FAIL ? VERDICT_FAIL : VERDICT_MAY_FAIL;
}

static inline Conditions slowest(Resolution resolution) {
    return (Conditions){.resolution = resolution, .draws = {.extremes = true, .slow = true}};
}

#endif
