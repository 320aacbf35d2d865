// Why is it slow: what the critical path is made of, and which changes would gain most.
#ifndef LOCKSTEP_ANALYSIS_TIMING_SLOWNESS_H
#define LOCKSTEP_ANALYSIS_TIMING_SLOWNESS_H

#include "analysis/timing/run.h"

// Waiting is the part of the path that other ranks spend idle, for the rank that the path runs through.
typedef enum { SHARE_COMPUTE, SHARE_TRANSFER, SHARE_WAITING, SHARE_HOST, SHARES } PathShare;

const char *share_name(PathShare share);
PathShare share_of(const Stretch *stretch);
// As in "all_reduce on group world".
Phrase stretch_name(const Schedule *schedule, const Stretch *stretch);

typedef struct {
    const char *change;
    Assignments settings;
    double gain; // As a part of the step, or without steps of the run.
    Time time;   // Of that, after the change. NONE where the run is too large to be repeated, and `gain` is a bound.
    Time step, pace;
    int basis;
} Gain;

typedef struct Slowness {
    Time shares[SHARES];
    Stretches path;  // The longest first.
    VEC(Gain) gains; // The largest first.
    Arena arena;
} Slowness;

// For a run that has finished, and has followed its critical path.
Slowness *explain_slowness(const Schedule *schedule, Conditions conditions, const Timing *timing);
// The second half of that, in gains.c.
void find_gains(const Schedule *schedule, Conditions conditions, const Timing *timing, Slowness *slowness);
// It can be NULL.
void slowness_free(Slowness *slowness);

#endif
