// Adds up how one rank spends its time. Simulated and recorded figures both come from here.
#ifndef LOCKSTEP_SIM_METER_H
#define LOCKSTEP_SIM_METER_H

#include "sim/primitive.h"

// Each figure but the span is the length of a union of intervals.
typedef struct {
    Time gpu_span;
    Time compute;
    Time comm;
    Time overlapped; // Communication while compute runs.
    Time wait;       // The part of `comm` that is spent waiting for peers to start.
    Int64Vec steps;
} Figures;

// Ready for use when zeroed.
typedef struct {
    Figures figures;
    Time last_change;
    Time gpu_begin;
    bool gpu_used;
    int computing, communicating, waiting;
} Meter;

// An activity begins (+1) or ends (-1). Times must not decrease.
void meter_change(Meter *meter, Activity activity, int change, Time now);

#endif
