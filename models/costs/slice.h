// The part of a cluster that one operation runs on, which is all that the models of NCCL and of TCP look at.
#ifndef LOCKSTEP_MODELS_COSTS_SLICE_H
#define LOCKSTEP_MODELS_COSTS_SLICE_H

#include "models/costs/quote.h"

// Rates are line rates in bytes a nanosecond, which is GB/s.
typedef struct {
    const Cluster *cluster;
    OpKind kind; // As costed_as() gives it.
    double bytes;
    int ranks, nodes, switches;
    double per_node;
    Generation generation;
    Wiring wiring;
    double link_rate;   // Between one of these GPUs and the others of its node.
    double nics;        // That one node's ranks use.
    double nic_rate;    // Of one.
    double uplink_rate; // Of one leaf switch. Infinite unless the ranks cross an oversubscribed fabric.
} ClusterSlice;

ClusterSlice slice_of(const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes);

// How much goes through the busiest of each kind of link, as a multiple of the size.
typedef struct {
    double link, node, uplink;
} LinkTraffic;

LinkTraffic ring_traffic(const ClusterSlice *slice);
// Where ranks send straight to each other: messages, all-to-all, gather and scatter.
LinkTraffic direct_traffic(const ClusterSlice *slice);

static inline bool is_direct(OpKind kind) {
    return is_routed(kind, ROUTING_PAIR) || is_routed(kind, ROUTING_MESH) || is_routed(kind, ROUTING_STAR);
}

static inline bool is_chain(OpKind kind) {
    return is_routed(kind, ROUTING_CHAIN);
}

// Takes the slowest of the times that the links need, and lets up to all of it overlap with the latency:
// `overlap` is 0 for their sum, and the greater it is, the nearer the result comes to their maximum.
void settle_times(double latency, const double transfers[BOTTLENECKS], double overlap, Quote *quote);

#endif
