// A latency-and-bandwidth model of ring algorithms. The default latencies are those of NCCL's own tuning model.
#include "models/cost.h"

#include <math.h>

Placement placement_of(const Cluster *cluster, const int *ranks, int count, bool on_host) {
    Placement placement = {.ranks = count, .nodes = 1, .switches = 1, .on_host = on_host};
    for (int i = 1; i < count; i++) {
        int node = ranks[i] / cluster->gpus_per_node;
        int before = ranks[i - 1] / cluster->gpus_per_node;
        placement.nodes += node != before;
        placement.switches += node != before && node / cluster->nodes_per_switch != before / cluster->nodes_per_switch;
    }
    return placement;
}

const char *basis_name(Basis basis) {
    return (const char *[]){"calibrated", "extrapolated", "uncalibrated"}[basis];
}

static bool is_all_reduce(OpKind kind) {
    return kind == OP_ALL_REDUCE || kind == OP_BARRIER;
}

// What crosses the busiest link, as a multiple of the size.
static double traffic(OpKind kind, int ranks) {
    double others = (double)(ranks - 1) / ranks;
    if (is_all_reduce(kind)) {
        return 2 * others;
    }
    return kind == OP_BROADCAST || kind == OP_REDUCE || is_message(kind) ? 1 : others;
}

static double bits_per_nanosecond(const Cluster *cluster, Placement placement, OpKind kind) {
    if (placement.on_host) {
        return cluster->nic_gbps;
    }
    if (placement.nodes == 1) {
        return cluster->nvlink_gbps;
    }
    double per_node = (double)placement.ranks / placement.nodes;
    double nics = MIN(per_node, cluster->nics_per_node);
    if (kind == OP_ALL_TO_ALL) {
        // Each rank's data for other nodes leaves through its share of the NICs; rings use them all together.
        nics *= (placement.ranks - 1) / (placement.ranks - per_node) / per_node;
    } else if (kind == OP_GATHER || kind == OP_SCATTER) {
        nics = 1;
    }
    return MIN(nics * cluster->nic_gbps, cluster->nvlink_gbps);
}

static double latency(const Cluster *cluster, Placement placement, OpKind kind) {
    double inside = (placement.on_host ? cluster->tcp_latency : cluster->nvlink_latency);
    double between = (placement.on_host ? cluster->tcp_latency : cluster->nic_latency);
    double hops = placement.nodes > 1 ? between : inside;
    if (is_all_reduce(kind) && !placement.on_host) {
        // NCCL turns to a tree where a ring's latency would dominate.
        hops = 2 * (((double)placement.ranks / placement.nodes - 1) * inside + ceil(log2(placement.nodes)) * between);
    } else if (needs_everyone(kind) && kind != OP_ALL_TO_ALL) {
        hops = (placement.ranks - placement.nodes) * inside + (placement.nodes - 1) * between;
        hops *= is_all_reduce(kind) ? 2 : 1;
    }
    return cluster->base_latency + hops;
}

Cost cost_of(const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes) {
    if (placement.ranks == 1) {
        return (Cost){.basis = BASIS_CALIBRATED};
    }
    double per_byte = 8 * traffic(kind, placement.ranks) / bits_per_nanosecond(cluster, placement, kind);
    Cost cost = {.latency = time_scale(1, latency(cluster, placement, kind)),
                 .transfer = time_scale(MIN(MAX(bytes, 0), TIME_MAX), per_byte),
                 .basis = BASIS_UNCALIBRATED};
    return cost;
}

Cost cost_remembered(CostMemo *memo, const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes) {
    uint64_t hash =
        hash_mix((uint64_t)bytes * OP_KIND_COUNT + kind + (key_of_pair(placement.ranks, placement.nodes) << 20));
    struct RememberedCost *slot = &memo->slots[hash % COUNT_OF(memo->slots)];
    const Placement *known = &slot->placement;
    if (slot->bytes != bytes || slot->kind != kind || known->ranks != placement.ranks ||
        known->nodes != placement.nodes || known->switches != placement.switches ||
        known->on_host != placement.on_host) {
        *slot = (struct RememberedCost){placement, kind, bytes, cost_of(cluster, placement, kind, bytes)};
    }
    return slot->cost;
}

int64_t buffer_size(Placement placement) {
    return placement.nodes == 1 ? 4 * MIB : MIB;
}
