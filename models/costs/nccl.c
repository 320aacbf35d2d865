// An algorithm makes a number of hops one after another, and puts a multiple of the size through each kind of link.
// A link reaches its full rate only on large sizes: a pipeline cut into the best number of chunks loses a time that
// goes with the root of latency times transfer, and so do NCCL's. A `ramp` is that term's coefficient.
#include "models/costs/nccl.h"

#include <math.h>

typedef struct {
    double inside, between; // Hops.
    Traffic traffic;
} Work;

MethodKind method_of(const Span *span, CostPlan plan) {
    switch (plan.algorithm) {
    case ALGO_RING:
        return (is_chain(span->kind) ? METHOD_CHAIN_LL : METHOD_RING_LL) + plan.protocol;
    case ALGO_TREE:
        return METHOD_TREE_LL + plan.protocol;
    case ALGO_NVLS:
        return METHOD_NVLS;
    case ALGO_NVLS_TREE:
        return METHOD_NVLS_TREE;
    case ALGO_PAT:
        return METHOD_PAT;
    default:
        return plan.protocol == PROTO_LL ? METHOD_DIRECT_LL : METHOD_DIRECT_SIMPLE;
    }
}

// In a double binary tree a member sends the size twice, or once if there are only two.
static double tree_traffic(double members) {
    return MIN(members - 1, 2);
}

static Work work_of(const Span *span, Algorithm algorithm) {
    double rounds = span->kind == OP_ALL_REDUCE ? 2 : 1;
    double depth = log2(span->nodes);
    Traffic tree = {tree_traffic(span->per_node), tree_traffic(span->nodes), tree_traffic(span->switches)};
    // The switch adds up for an all-reduce, so that a GPU sends its data once, and its share of the sum.
    double multicast = span->kind == OP_ALL_REDUCE ? 1 + 1 / span->per_node : 1;
    switch (algorithm) {
    case ALGO_RING:
        return (Work){rounds * (span->ranks - span->nodes), rounds * (span->nodes - 1), ring_traffic(span)};
    case ALGO_TREE:
        return (Work){2 * (span->per_node - 1), 2 * depth, tree};
    case ALGO_NVLS:
    case ALGO_NVLS_TREE:
        return (Work){rounds, 2 * depth, {multicast, tree.node, tree.uplink}};
    case ALGO_PAT:
        return (Work){span->ranks, depth, ring_traffic(span)};
    default:
        return (Work){span->nodes == 1, span->nodes > 1, direct_traffic(span)};
    }
}

static bool is_pair(const Span *span) {
    return span->ranks == 2 || span->kind == OP_SEND;
}

// What one channel passes on at a time, in KiB: its part of the data, up to a slot of the protocol's buffer.
static double piece_of(const Span *span, CostPlan plan) {
    static const double slots[PROTOS] = {32 * KIB, 576000, 512 * KIB};
    bool whole = plan.algorithm == ALGO_TREE || is_chain(span->kind) || span->kind == OP_SEND;
    return MIN(span->bytes / plan.channels / (whole ? 1 : span->ranks), slots[plan.protocol]) / KIB;
}

static double link_rate(const Span *span, const Method *method) {
    // What one block of threads can copy, in GB/s. It matters only where NCCL_MAX_NCHANNELS is low.
    static const double channel_rates[GENERATIONS] = {12, 14, 22, 30};
    const Cluster *cluster = span->cluster;
    double rate = span->link_rate * cluster->nvlink_efficiency;
    if (span->wiring == WIRING_PCIE && span->per_node > 2) {
        rate /= 1 + cluster->constants->pcie_crowding * log2(span->per_node / 2);
    }
    rate *= span->wiring != WIRING_PCIE && is_pair(span) ? cluster->constants->pair_rate : 1;
    bool limited = cluster->max_channels < MOST_CHANNELS;
    return method->link_rate * (limited ? MIN(rate, cluster->max_channels * channel_rates[span->generation]) : rate);
}

static double node_rate(const Span *span, const Method *method) {
    const Cluster *cluster = span->cluster;
    double one = span->nic_rate * cluster->nic_efficiency;
    one = cluster->inter == NETWORK_TCP ? MIN(one, cluster->tcp_gbps / 8) : one;
    double nics = MIN(span->nics, cluster->max_channels * ceil(span->nics / span->per_node));
    // Only one GPU of the node has anything to send or to receive.
    bool lone = is_direct(span->kind) && !is_routed(span->kind, ROUTING_MESH);
    double rate = (lone ? ceil(span->nics / span->per_node) : nics) * one * method->nic_rate;
    if (span->kind == OP_SEND) {
        return MIN(rate, cluster->constants->message_rate);
    }
    // Data reaches a NIC through its GPU's own link.
    return span->wiring == WIRING_PCIE ? MIN(rate, span->per_node * link_rate(span, method)) : rate;
}

static double ramped(double transfer, double latency, double ramp) {
    return transfer + ramp * sqrt(latency * transfer);
}

Quote nccl_quote(const Span *span, CostPlan plan) {
    const Cluster *cluster = span->cluster;
    const Constants *constants = cluster->constants;
    const Method *method = &constants->methods[method_of(span, plan)];
    Work work = work_of(span, plan.algorithm);
    double inside = cluster->nvlink_latency * method->link_hop + (span->nodes > 1 ? method->relay : 0);
    // Simple waits for the data and then for a flag.
    double between = cluster->nic_latency * (plan.protocol == PROTO_SIMPLE ? 2 : 1) + method->nic_hop;
    double start = cluster->base_latency + method->start;
    double path = start + work.inside * inside + work.between * between;
    if (is_direct(span->kind) && span->kind != OP_SEND) {
        path += (span->per_node - 1) * constants->link_peer * cluster->nvlink_latency +
                (span->ranks - span->per_node) * constants->nic_peer * cluster->nic_latency;
    }
    if (needs_everyone(span->kind) && has_shares(span->kind)) {
        work.traffic.link += constants->own_share / span->ranks;
    }
    double link_ramp = cluster->nvlink_ramp * method->link_ramp * (is_pair(span) ? constants->pair_ramp : 1);
    double nic_ramp = cluster->nic_ramp * method->nic_ramp;
    double uplink_rate = span->uplink_rate * cluster->nic_efficiency * method->nic_rate;
    double transfers[BOTTLENECKS] = {
        [BOTTLENECK_LINK] = ramped(span->bytes * work.traffic.link / link_rate(span, method), path, link_ramp),
        [BOTTLENECK_NIC] = ramped(span->bytes * work.traffic.node / node_rate(span, method), path, nic_ramp),
        [BOTTLENECK_FABRIC] = ramped(span->bytes * work.traffic.uplink / uplink_rate, path, nic_ramp)};
    Quote quote = {.plan = plan};
    double piece = piece_of(span, plan);
    double link_copy = piece * method->link_copy * cluster->nvlink_ramp;
    double nic_copy = piece * method->nic_copy * cluster->nic_ramp;
    double latency = path + work.inside * link_copy + work.between * nic_copy;
    // Like NCCL's own model and nccl-tests, this counts one hop of a chain: its ranks do not end together.
    if (is_chain(span->kind)) {
        latency = start + inside + (span->nodes > 1 ? nic_copy : link_copy);
    }
    settle_times(latency, transfers, method->overlap, &quote);
    return quote;
}
