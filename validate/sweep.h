// Measures operations over sizes and group shapes, for `calibrate` to fit a cluster to.
#ifndef LOCKSTEP_VALIDATE_SWEEP_H
#define LOCKSTEP_VALIDATE_SWEEP_H

#include "base/progress.h"
#include "validate/team.h"

typedef struct {
    const char *csv;   // Where the rows go, each as soon as it is measured.
    int64_t max_bytes; // Or 0 for what suits the back end.
    int kinds;         // A bit for each OpKind, or 0 for all.
    int repeats;
    ProgressLine *progress;
} SizeSweepRequest;

typedef struct {
    int points;
    Time launch;
    double slowdown; // 0 if it was not measured.
} SizeSweepResult;

// The ranks to start on this machine if nobody says how many.
int sweep_usual_world(const Launch *launch);
// The team is open. On failure, the rows that `result` counts are in the file.
bool run_sweep(Team *team, const SizeSweepRequest *request, SizeSweepResult *result, Error *error);

#endif
