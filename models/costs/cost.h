// What communication costs on a cluster.
#ifndef LOCKSTEP_MODELS_COSTS_COST_H
#define LOCKSTEP_MODELS_COSTS_COST_H

#include "models/clusters/cluster.h"
#include "models/costs/collectives.h"
#include "sim/primitive.h"

// Where the ranks of an operation are.
typedef struct {
    int ranks;
    int nodes;
    int switches; // Leaf switches. 0 if the nodes are neighbours.
    bool on_host;
} Placement;

static inline int ranks_per_node(Placement placement) {
    return (placement.ranks + placement.nodes - 1) / placement.nodes;
}

// The ranks are in ascending order, or those of one node at least stand together.
Placement placement_of(const Cluster *cluster, const int *ranks, int count, bool on_host);

// From the best founded to the least.
typedef enum {
    BASIS_CALIBRATED,   // This operation was measured, on such a placement and around this size.
    BASIS_EXTRAPOLATED, // The cluster was measured, but not there, or a setting has changed it since.
    BASIS_UNCALIBRATED  // The figure rests on the hardware's description alone.
} Basis;

const char *basis_name(Basis basis);

typedef struct {
    Time latency;  // Loads nothing.
    Time transfer; // If it has its resources to itself.
    Basis basis;
} Cost;

// From when the last rank that it needs has started. `bytes` is the size as a schedule gives it.
Cost cost_of(const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes);

// The latest costs on one cluster. A zeroed one is empty.
typedef struct {
    struct RememberedCost {
        Placement placement;
        OpKind kind;
        int64_t bytes;
        Cost cost;
    } slots[64];
} CostMemo;

// As cost_of, in a few nanoseconds if it has been asked before.
Cost cost_remembered(CostMemo *memo, const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes);

// The largest message that its sender most likely gets rid of before the receiver has come.
int64_t buffer_size(Placement placement);

#endif
