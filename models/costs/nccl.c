// An algorithm makes a number of hops one after another, and puts a multiple of the size through each kind of link.
// A link reaches its full rate only on large sizes: a pipeline cut into the best number of chunks loses a time that
// goes with the root of latency times transfer, and so do NCCL's. A `ramp` is that term's coefficient.
#include "models/costs/nccl.h"

#include <math.h>

typedef struct {
    double inside, between; // Hops.
    LinkTraffic traffic;
} AlgorithmWork;

MethodKind method_of(const ClusterSlice *slice, CostPlan plan) {
    switch (plan.algorithm) {
    case ALGO_RING:
        return (is_chain(slice->kind) ? METHOD_CHAIN_LL : METHOD_RING_LL) + plan.protocol;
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

static AlgorithmWork work_of(const ClusterSlice *slice, Algorithm algorithm) {
    double rounds = slice->kind == OP_ALL_REDUCE ? 2 : 1;
    double depth = log2(slice->nodes);
    LinkTraffic tree = {tree_traffic(slice->per_node), tree_traffic(slice->nodes), tree_traffic(slice->switches)};
    // The switch adds up for an all-reduce, so that a GPU sends its data once, and its share of the sum.
    double multicast = slice->kind == OP_ALL_REDUCE ? 1 + 1 / slice->per_node : 1;
    switch (algorithm) {
    case ALGO_RING:
        return (AlgorithmWork){rounds * (slice->ranks - slice->nodes), rounds * (slice->nodes - 1),
                               ring_traffic(slice)};
    case ALGO_TREE:
        return (AlgorithmWork){2 * (slice->per_node - 1), 2 * depth, tree};
    case ALGO_NVLS:
    case ALGO_NVLS_TREE:
        return (AlgorithmWork){rounds, 2 * depth, {multicast, tree.node, tree.uplink}};
    case ALGO_PAT:
        return (AlgorithmWork){slice->ranks, depth, ring_traffic(slice)};
    default:
        return (AlgorithmWork){slice->nodes == 1, slice->nodes > 1, direct_traffic(slice)};
    }
}

static bool is_pair(const ClusterSlice *slice) {
    return slice->ranks == 2 || slice->kind == OP_SEND;
}

// What one channel passes on at a time, in KiB: its part of the data, up to a slot of the protocol's buffer.
static double piece_of(const ClusterSlice *slice, CostPlan plan) {
    static const double slots[PROTOS] = {32 * KIB, 576000, 512 * KIB};
    bool whole = plan.algorithm == ALGO_TREE || is_chain(slice->kind) || slice->kind == OP_SEND;
    return MIN(slice->bytes / plan.channels / (whole ? 1 : slice->ranks), slots[plan.protocol]) / KIB;
}

static double link_rate(const ClusterSlice *slice, const Method *method) {
    // What one block of threads can copy, in GB/s. It matters only where NCCL_MAX_NCHANNELS is low.
    static const double channel_rates[GENERATIONS] = {12, 14, 22, 30};
    const Cluster *cluster = slice->cluster;
    double rate = slice->link_rate * cluster->nvlink_efficiency;
    if (slice->wiring == WIRING_PCIE && slice->per_node > 2) {
        rate /= 1 + cluster->constants->pcie_crowding * log2(slice->per_node / 2);
    }
    rate *= slice->wiring != WIRING_PCIE && is_pair(slice) ? cluster->constants->pair_rate : 1;
    bool limited = cluster->max_channels < MOST_CHANNELS;
    return method->link_rate * (limited ? MIN(rate, cluster->max_channels * channel_rates[slice->generation]) : rate);
}

static double node_rate(const ClusterSlice *slice, const Method *method) {
    const Cluster *cluster = slice->cluster;
    double one = slice->nic_rate * cluster->nic_efficiency;
    one = cluster->inter == NETWORK_TCP ? MIN(one, cluster->tcp_gbps / 8) : one;
    double nics = MIN(slice->nics, cluster->max_channels * ceil(slice->nics / slice->per_node));
    // Only one GPU of the node has anything to send or to receive.
    bool lone = is_direct(slice->kind) && !is_routed(slice->kind, ROUTING_MESH);
    double rate = (lone ? ceil(slice->nics / slice->per_node) : nics) * one * method->nic_rate;
    if (slice->kind == OP_SEND) {
        return MIN(rate, cluster->constants->message_rate);
    }
    // Data reaches a NIC through its GPU's own link.
    return slice->wiring == WIRING_PCIE ? MIN(rate, slice->per_node * link_rate(slice, method)) : rate;
}

static double ramped(double transfer, double latency, double ramp) {
    return transfer + ramp * sqrt(latency * transfer);
}

Quote nccl_quote(const ClusterSlice *slice, CostPlan plan) {
    const Cluster *cluster = slice->cluster;
    const Constants *constants = cluster->constants;
    const Method *method = &constants->methods[method_of(slice, plan)];
    AlgorithmWork work = work_of(slice, plan.algorithm);
    double inside = cluster->nvlink_latency * method->link_hop + (slice->nodes > 1 ? method->relay : 0);
    // Simple waits for the data and then for a flag.
    double between = cluster->nic_latency * (plan.protocol == PROTO_SIMPLE ? 2 : 1) + method->nic_hop;
    double start = cluster->base_latency + method->start;
    double path = start + work.inside * inside + work.between * between;
    if (is_direct(slice->kind) && slice->kind != OP_SEND) {
        path += (slice->per_node - 1) * constants->link_peer * cluster->nvlink_latency +
                (slice->ranks - slice->per_node) * constants->nic_peer * cluster->nic_latency;
    }
    if (needs_everyone(slice->kind) && has_shares(slice->kind)) {
        work.traffic.link += constants->own_share / slice->ranks;
    }
    double link_ramp = cluster->nvlink_ramp * method->link_ramp * (is_pair(slice) ? constants->pair_ramp : 1);
    double nic_ramp = cluster->nic_ramp * method->nic_ramp;
    double uplink_rate = slice->uplink_rate * cluster->nic_efficiency * method->nic_rate;
    double transfers[BOTTLENECKS] = {
        [BOTTLENECK_LINK] = ramped(slice->bytes * work.traffic.link / link_rate(slice, method), path, link_ramp),
        [BOTTLENECK_NIC] = ramped(slice->bytes * work.traffic.node / node_rate(slice, method), path, nic_ramp),
        [BOTTLENECK_FABRIC] = ramped(slice->bytes * work.traffic.uplink / uplink_rate, path, nic_ramp)};
    Quote quote = {.plan = plan};
    double piece = piece_of(slice, plan);
    double link_copy = piece * method->link_copy * cluster->nvlink_ramp;
    double nic_copy = piece * method->nic_copy * cluster->nic_ramp;
    double latency = path + work.inside * link_copy + work.between * nic_copy;
    // Like NCCL's own model and nccl-tests, this counts one hop of a chain: its ranks do not end together.
    if (is_chain(slice->kind)) {
        latency = start + inside + (slice->nodes > 1 ? nic_copy : link_copy);
    }
    settle_times(latency, transfers, method->overlap, &quote);
    return quote;
}
