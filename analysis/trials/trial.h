// One simulated run of a schedule, explained if it gets stuck.
#ifndef LOCKSTEP_ANALYSIS_TRIALS_TRIAL_H
#define LOCKSTEP_ANALYSIS_TRIALS_TRIAL_H

#include "analysis/report.h"
#include "models/execution/execution.h"
#include "sim/engine/engine.h"

typedef struct {
    bool finished;
    int64_t statements;
    Metrics metrics;
    bool out_of_turn;    // The witness's order of threads is impossible.
    double weight;       // Under boosted draws.
    Int64Vec draws_made; // By choice.
    RaceList races;      // If the conditions show buffers.
    Report report;       // The root causes, if it did not finish.
} Trial;

// What takes time and memory, and so is kept only on request.
typedef struct {
    bool follows_path;           // The critical path goes into the metrics.
    struct Chronicle *chronicle; // Or NULL.
} Extras;

// False on bad input. Free the trial either way.
bool trial_run(const Schedule *schedule, Conditions conditions, Trial *trial, Error *error);
bool trial_with(const Schedule *schedule, Conditions conditions, Extras extras, Trial *trial, Error *error);
void trial_free(Trial *trial);

static inline bool holds_gpu_work_back(const Schedule *schedule, Resolution resolution) {
    return (resolution.unlucky & OPEN_OVERLAP) && !schedule->settings.overlap;
}

// Those that follow from the schedule. The window is left to the caller.
EngineOptions engine_options_for(const Schedule *schedule, Resolution resolution);

#endif
