// The numbers that hold for all clusters, or for all of a kind. validate/calibration/fit_constants.c fits them to
// published runs of nccl-tests. Every member is a positive double, and times are in nanoseconds.
#ifndef LOCKSTEP_MODELS_COSTS_CONSTANTS_H
#define LOCKSTEP_MODELS_COSTS_CONSTANTS_H

#include "models/clusters/hardware.h"

// An algorithm with a protocol. Broadcast and reduce use a ring as a chain.
typedef enum {
    METHOD_RING_LL,
    METHOD_RING_LL128,
    METHOD_RING_SIMPLE,
    METHOD_TREE_LL,
    METHOD_TREE_LL128,
    METHOD_TREE_SIMPLE,
    METHOD_CHAIN_LL,
    METHOD_CHAIN_LL128,
    METHOD_CHAIN_SIMPLE,
    METHOD_DIRECT_LL,
    METHOD_DIRECT_SIMPLE,
    METHOD_NVLS,
    METHOD_NVLS_TREE,
    METHOD_PAT,
    METHODS
} MethodKind;

typedef struct {
    double start;     // Added to base_latency.
    double link_hop;  // Times nvlink_latency.
    double relay;     // Added to a hop within a node when the operation spans nodes.
    double nic_hop;   // Added to nic_latency.
    double link_rate; // Times nvlink_efficiency.
    double nic_rate;  // Times nic_efficiency.
    double link_ramp; // Times nvlink_ramp.
    double nic_ramp;  // Times nic_ramp.
    double overlap;   // Of latency and transfer; see settle_times().
    double link_copy; // A hop takes this long for each KiB of the piece that it passes on: times nvlink_ramp,
    double nic_copy;  // or times nic_ramp.
} Method;

// The defaults of a cluster's keys.
typedef struct {
    double latency, efficiency, ramp;
} Medium;

typedef struct Constants {
    Method methods[METHODS];
    double base_latency[GENERATIONS];
    Medium nvlink[GENERATIONS];
    Medium pcie;
    Medium networks[NETWORKS];
    double pcie_crowding; // Each doubling of the GPUs beyond two adds this to the time of a transfer.
    double pair_ramp;     // Two GPUs fill their NVLinks more slowly than many do.
    double pair_rate;     // Nor do they reach the same rate.
    double own_share;     // Copying a rank's own share costs this much of what sending it would.
    double link_peer;     // For each further peer of an all-to-all: times nvlink_latency,
    double nic_peer;      // or times nic_latency.
    double message_rate;  // The most that goes to one peer on another node, in GB/s.
} Constants;

extern const Constants CONSTANTS;

#endif
