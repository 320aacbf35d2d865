// How an operation takes part in the sharing of links.
#ifndef LOCKSTEP_MODELS_COSTS_SHARING_H
#define LOCKSTEP_MODELS_COSTS_SHARING_H

#include "models/costs/cost.h"
#include "sim/load.h"

// Appends its loads, and gives the bus bandwidth of a large one. A message's ranks are its sender and its receiver.
double route_of(const Cluster *cluster, const int *ranks, int count, bool on_host, OpKind kind, Loads *loads);

// The part of its time in which an operation loads its links.
static inline float intensity_of(Cost cost) {
    return cost.transfer ? (float)((double)cost.transfer / ((double)cost.latency + (double)cost.transfer)) : 0;
}

// 0 where its recorded time may hold waiting, so that it shares nothing.
float recorded_intensity(const Cluster *cluster, CostMemo *memo, const Group *group, Placement placement,
                         const Operation *operation);

#endif
