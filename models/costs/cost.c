#include "models/costs/cost.h"

#include "models/costs/corrections.h"
#include "models/costs/nccl.h"
#include "models/costs/tcp.h"
#include "models/costs/tuner.h"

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

static bool uses_tcp(const Cluster *cluster, Placement placement) {
    return placement.on_host || cluster->gpu == GPU_NONE;
}

CostPlans plans_of(const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes) {
    ClusterSlice slice = slice_of(cluster, placement, kind, bytes);
    return uses_tcp(cluster, placement) ? (CostPlans){{tcp_quote(&slice).plan}, 1} : tuner_plans(&slice);
}

Quote quote_with(const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes, CostPlan plan) {
    ClusterSlice slice = slice_of(cluster, placement, kind, bytes);
    Quote quote = plan.protocol == PROTO_TCP ? tcp_quote(&slice) : nccl_quote(&slice, plan);
    quote.correction = 1;
    quote.basis = BASIS_UNCALIBRATED;
    if (cluster->corrections && (cluster->gpu == GPU_NONE || !placement.on_host)) {
        quote.correction = correction_at(cluster->corrections, placement, slice.kind, bytes, &quote.basis);
        quote.latency *= quote.correction;
        quote.transfer *= quote.correction;
        quote.basis = MAX(quote.basis, cluster->altered ? BASIS_EXTRAPOLATED : BASIS_CALIBRATED);
    }
    return quote;
}

Quote quote_of(const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes) {
    return quote_with(cluster, placement, kind, bytes, plans_of(cluster, placement, kind, bytes).items[0]);
}

Cost cost_of(const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes) {
    if (placement.ranks < 2) {
        return (Cost){.basis = BASIS_CALIBRATED};
    }
    Quote quote = quote_of(cluster, placement, kind, bytes);
    return (Cost){time_scale(1, quote.latency), time_scale(1, quote.transfer), quote.basis};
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
