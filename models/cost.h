// The machines that a job runs on, and what communication costs there.
#ifndef LOCKSTEP_MODELS_COST_H
#define LOCKSTEP_MODELS_COST_H

#include "sim/primitive.h"

// Ranks fill the nodes in order.
typedef struct {
    int gpus_per_node;
    int nics_per_node;
    double nic_gbps;    // Of one NIC, in Gbit/s.
    double nvlink_gbps; // Of one GPU within its node, in Gbit/s.
    Time base_latency;
    Time nvlink_latency; // Of one hop.
    Time nic_latency;
    Time tcp_latency;
    double overlap_slowdown;
} Cluster;

Cluster cluster_default(void);

// Where the ranks of an operation are.
typedef struct {
    int ranks;
    int nodes;
    bool on_host;
} Placement;

Placement placement_of(const Cluster *cluster, const int *ranks, int count, bool on_host);

typedef struct {
    Time latency;
    Time transfer;
} Cost;

// From when the last rank that it needs has started. `bytes` is the size as a schedule gives it.
Cost cost_of(const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes);
// The largest message that its sender most likely gets rid of before the receiver has come.
int64_t buffer_size(Placement placement);

#endif
