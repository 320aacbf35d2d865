// What the simulation says of the very run that is about to be made: its seed, its branches and its orders.
#ifndef LOCKSTEP_VALIDATE_FORECAST_H
#define LOCKSTEP_VALIDATE_FORECAST_H

#include "analysis/replay.h"
#include "validate/plan.h"

// A rank's stop is the first of its operations that never finishes, by its index in the script.
enum { NO_STOP = INT32_MAX };

typedef struct {
    int likely;
    int earliest, latest; // If all the open points go the restrictive way, and if only those do that are forced.
} ForecastStop;

typedef struct {
    Report check;  // Of all runs of the schedule.
    Report likely; // Of this one, with the open points resolved as hardware most likely would.
    Timing timing;
    ForecastStop *stops; // One for each rank.
    bool must_stick, can_stick;
    bool mismatch; // Operations meet and differ, after which anything may happen.
    Time longest;  // Until the end or the standstill, however the open points go.
} Forecast;

// Fills in all but `check`. `forced` are the open points that the harness makes go the restrictive way.
bool forecast_make(const RunPlan *plan, Conditions conditions, int forced, Forecast *forecast, Error *error);
void forecast_free(Forecast *forecast);

// What the prediction finds wrong, with this run if anything and else with some other; or NULL.
static inline const Finding *predicted_finding(const Forecast *forecast) {
    const Report *report = forecast->likely.findings.count ? &forecast->likely : &forecast->check;
    return report->findings.count ? report->findings.items : NULL;
}

static inline bool forecast_times_out(const Forecast *forecast) {
    return forecast->timing.metrics.timeout.fires_at != 0;
}

#endif
