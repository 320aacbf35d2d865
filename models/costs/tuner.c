// Times are in microseconds and rates in GB/s here, as they are in NCCL.
#include "models/costs/tuner.h"

#include <math.h>

// What NCCL's search of the topology would find: channels, and the rate of each within and between nodes.
typedef struct {
    int channels;
    double intra, inter;
} NcclGraph;

// The three values are for one node, two, and more.
typedef struct {
    int channels; // Of a ring over all of a GPU's NVLinks.
    int nvls_channels;
    double ring_ll128[3], tree_ll128[3], tree[3], nvls_tree[3], ll[3];
    double nvls_efficiency;
} Limits;

static const Limits LIMITS[GENERATIONS] = {
    {6, 0, {20, 20, 20}, {20, 20, 20}, {26.5, 18.5, 10}, {0}, {39, 39, 20.4}, 0},
    {12, 0, {20, 20, 20}, {20, 20, 20}, {24, 23.6, 17.8}, {0}, {87.7, 39, 20.4}, 0},
    {12, 16, {36.7, 36.7, 36.7}, {36.7, 36.7, 29}, {38.7, 41.4, 36}, {0, 57.7, 45.5}, {141, 39, 20.4}, 0.85},
    {16, 24, {73.4, 34.6, 73.4}, {55.6, 31.67, 20}, {70, 42.8, 24}, {0, 96, 43.8}, {282, 39, 20.4}, 0.74},
};

static const struct {
    double base[PROTOS], nvlink[PROTOS], pcie[PROTOS], network[PROTOS];
} LATENCIES[ALGOS] = {
    [ALGO_RING] = {{6.6, 14, 8.4}, {0.6, 1.9, 3.4}, {1, 2.5, 5.7}, {2.7, 4, 14}},
    [ALGO_TREE] = {{6.8, 14, 8.4}, {0.6, 1.25, 4}, {1, 1.9, 4}, {5, 8.5, 14}},
    [ALGO_NVLS] = {{0}, {0, 0, 25}, {0}, {0, 0, 18}},
    [ALGO_NVLS_TREE] = {{0}, {0, 0, 25}, {0}, {0, 0, 20.9}},
    [ALGO_PAT] = {{0, 0, 8}, {0, 0, 4}, {0, 0, 4}, {0, 0, 14}},
};

// In tenths, for sizes of 64 B, 128 B, ... 256 MiB.
static const char TREE_FACTORS[PROTOS][24] = {
    {10, 10, 10, 10, 9, 8, 7, 7, 7, 7, 6, 5, 4, 4, 5, 6, 7, 8, 9, 10, 10, 10, 10, 10},
    {10, 10, 10, 10, 10, 9, 8, 8, 8, 7, 6, 6, 6, 6, 6, 6, 8, 9, 9, 9, 9, 10, 10, 10},
    {9, 9, 9, 9, 9, 9, 9, 8, 7, 6, 6, 5, 5, 5, 5, 6, 7, 8, 7, 7, 8, 9, 9, 10},
};

// NCCL counts on these shares of a line rate.
static const double LINK_SHARE = 0.8, NIC_SHARE = 0.96;

static bool has_version(const ClusterSlice *slice, int version) {
    return !slice->cluster->nccl_version || slice->cluster->nccl_version >= version;
}

static bool offers(const ClusterSlice *slice, Algorithm algorithm) {
    bool reduces_in_switch = slice->generation >= GENERATION_HOPPER && slice->wiring == WIRING_SWITCH &&
                             slice->per_node > 2 && has_version(slice, TORCH(2, 18));
    bool all_reduce = slice->kind == OP_ALL_REDUCE;
    switch (algorithm) {
    case ALGO_TREE:
        return all_reduce;
    case ALGO_NVLS:
        return reduces_in_switch && slice->nodes == 1 && !is_chain(slice->kind);
    case ALGO_NVLS_TREE:
        return reduces_in_switch && slice->nodes > 1 && all_reduce;
    case ALGO_PAT:
        return slice->ranks == slice->nodes && !all_reduce && !is_chain(slice->kind) &&
               has_version(slice, TORCH(2, 23));
    default:
        return true;
    }
}

// LL128 relies on whole 128-byte stores, and the plugins of the clouds' networks turn off more.
static int usable_protocols(const ClusterSlice *slice) {
    const Cluster *cluster = slice->cluster;
    int unusable = slice->wiring == WIRING_PCIE ? 1 << PROTO_LL128 : 0;
    if (slice->nodes > 1 && cluster->inter == NETWORK_EFA && slice->generation < GENERATION_HOPPER) {
        unusable |= 1 << PROTO_LL | 1 << PROTO_LL128;
    } else if (slice->nodes > 1 && cluster->inter == NETWORK_TCPXO) {
        unusable |= 1 << PROTO_LL;
    } else if (slice->nodes > 1 && cluster->inter == NETWORK_TCP) {
        unusable |= 1 << PROTO_LL128;
    }
    return cluster->protocols & ~unusable ? cluster->protocols & ~unusable : cluster->protocols;
}

static NcclGraph graph_of(const ClusterSlice *slice, Algorithm algorithm) {
    double whole_link = slice->cluster->nvlink_gbps / 8 * LINK_SHARE;
    double inside = slice->per_node > 1 ? slice->link_rate * LINK_SHARE : whole_link;
    double between = slice->nodes > 1 ? slice->nics * slice->nic_rate * NIC_SHARE : INFINITY;
    if (algorithm == ALGO_NVLS || algorithm == ALGO_NVLS_TREE) {
        int heads = (int)MIN(slice->per_node, slice->nodes > 1 ? slice->nics : 8);
        return (NcclGraph){heads, MIN(inside / 1.125 / heads, inside / 6), MIN(between / heads, inside / 6)};
    }
    int most = slice->wiring == WIRING_PCIE ? 1 : LIMITS[slice->generation].channels;
    double total = MIN(inside, between);
    double wanted = MAX(total / whole_link * most - 0.01, slice->nodes > 1 ? MIN(slice->nics, slice->per_node) : 0);
    int channels = (int)MAX(ceil(wanted), 1);
    // A tree's links within a node may run at twice the rate of those between nodes.
    return (NcclGraph){channels, (algorithm == ALGO_TREE ? MIN(2 * total, inside) : total) / channels,
                       total / channels};
}

static double tree_rate(const ClusterSlice *slice, Protocol protocol, NcclGraph graph, const Limits *limits,
                        int scale) {
    double raw = graph.channels * (slice->nodes <= 2 ? graph.intra : graph.inter);
    double rate = MIN(0.92 * raw, graph.channels * limits->tree[scale]);
    if (protocol == PROTO_LL) {
        rate = MIN(rate / 3.8, limits->ll[scale]);
    } else if (protocol == PROTO_LL128) {
        rate = MIN(rate * (slice->nodes == 1 ? 7.0 / 9 : 120.0 / 128), graph.channels * limits->tree_ll128[scale]);
    }
    int octave = slice->bytes < 64 ? 0 : MIN(ilogb(slice->bytes / 64), 23);
    return rate * (slice->nodes == 1 ? 0.85 : 1) * TREE_FACTORS[protocol][octave] / 10 / 2;
}

static double nvls_rate(const ClusterSlice *slice, NcclGraph graph, const Limits *limits, int scale) {
    bool all_reduce = slice->kind == OP_ALL_REDUCE;
    double inside = graph.intra * limits->nvls_efficiency * (graph.channels - 1) / graph.channels *
                    (all_reduce ? 2 : (slice->per_node - 1) / slice->per_node);
    double between =
        slice->nodes == 1 ? graph.inter : MIN(graph.inter * (slice->nodes == 2 ? 2 : 1), limits->nvls_tree[scale]);
    return graph.channels * MIN(inside, between) * (all_reduce ? slice->ranks / (2.0 * (slice->ranks - 1)) : 1);
}

static int ring_steps(const ClusterSlice *slice) {
    return slice->kind == OP_ALL_REDUCE ? 2 * (slice->ranks - 1) : slice->ranks - !is_chain(slice->kind);
}

// The size over the time.
static double rate_of(const ClusterSlice *slice, CostPlan plan, NcclGraph graph) {
    const Limits *limits = &LIMITS[slice->generation];
    int scale = MIN(slice->nodes, 3) - 1;
    double raw = graph.channels * graph.inter;
    if (plan.algorithm == ALGO_TREE) {
        return tree_rate(slice, plan.protocol, graph, limits, scale);
    }
    if (plan.algorithm != ALGO_RING) {
        return plan.algorithm == ALGO_PAT ? 0.75 * raw : nvls_rate(slice, graph, limits, scale);
    }
    if (plan.protocol != PROTO_SIMPLE) {
        raw = plan.protocol == PROTO_LL ? MIN(0.5 * raw, limits->ll[scale])
                                        : MIN(0.92 * raw, graph.channels * limits->ring_ll128[scale]);
    }
    return raw * slice->ranks / ring_steps(slice);
}

static double ring_latency(const ClusterSlice *slice, CostPlan plan, NcclGraph graph, double inside, double between) {
    double base = LATENCIES[ALGO_RING].base[plan.protocol];
    bool simple = plan.protocol == PROTO_SIMPLE;
    if (is_chain(slice->kind)) {
        return base + (slice->nodes > 1 ? between : inside);
    }
    int crossings = (slice->kind == OP_ALL_REDUCE ? 2 : 1) * (slice->nodes - 1);
    inside = slice->nodes > 1 ? MAX(inside, simple ? 3 : 1) : inside;
    double latency = base + (ring_steps(slice) - crossings) * inside + crossings * between;
    bool plateau = simple && slice->nodes > 1 && slice->kind == OP_ALL_REDUCE &&
                   slice->bytes >= 64.0 * 2 * graph.channels * slice->ranks;
    return latency * (!plateau ? 1 : slice->generation < GENERATION_AMPERE ? 1.9 : 1.4);
}

static double latency_of(const ClusterSlice *slice, CostPlan plan, NcclGraph graph) {
    Algorithm algorithm = plan.algorithm;
    double base = LATENCIES[algorithm].base[plan.protocol];
    double inside =
        (slice->wiring == WIRING_PCIE ? LATENCIES[algorithm].pcie : LATENCIES[algorithm].nvlink)[plan.protocol];
    double between = LATENCIES[slice->ranks == slice->nodes ? ALGO_TREE : algorithm].network[plan.protocol];
    // EFA's plugin declares a latency of its own.
    between += slice->cluster->inter == NETWORK_EFA ? (plan.protocol == PROTO_SIMPLE ? 2 : 1) * 10 : 0;
    int depth = ilogb(slice->nodes);
    switch (algorithm) {
    case ALGO_RING:
        return ring_latency(slice, plan, graph, inside, between);
    case ALGO_TREE:
        return base + 2 * ((slice->per_node - 1) * inside + depth * between);
    case ALGO_PAT:
        return base + depth * between / 3.5 + 2.8 * slice->ranks;
    default:
        return inside + 2 * depth * between;
    }
}

// A small operation gives up channels until each has enough to do.
static int channels_of(const ClusterSlice *slice, CostPlan plan) {
    const Cluster *cluster = slice->cluster;
    if (plan.algorithm == ALGO_NVLS || plan.algorithm == ALGO_NVLS_TREE) {
        return MIN(LIMITS[slice->generation].nvls_channels, cluster->max_channels);
    }
    NcclGraph ring = graph_of(slice, ALGO_RING);
    int channels = 2 * ring.channels;
    channels *= slice->generation >= GENERATION_HOPPER && slice->nodes > 1 && ring.intra > 45 && channels < 16 ? 2 : 1;
    double threshold = plan.protocol == PROTO_SIMPLE                              ? 64
                       : plan.protocol == PROTO_LL && plan.algorithm == ALGO_RING ? 8.0 * slice->ranks
                                                                                  : 8;
    double enough = MAX((plan.protocol == PROTO_LL128 ? 640 : 512) * threshold, 16.0 * KIB);
    return (int)MAX(MIN(slice->bytes / enough, MIN(channels, cluster->max_channels)), 1);
}

// The earlier of two equals stays ahead.
static void rank_plan(CostPlans *plans, CostPlan plan) {
    int at = plans->count++;
    for (; at > 0 && plan.score < plans->items[at - 1].score; at--) {
        plans->items[at] = plans->items[at - 1];
    }
    plans->items[at] = plan;
}

static void add_plans(const ClusterSlice *slice, Algorithm algorithm, int protocols, CostPlans *plans) {
    NcclGraph graph = graph_of(slice, algorithm);
    for (int protocol = algorithm <= ALGO_TREE ? PROTO_LL : PROTO_SIMPLE; protocol < PROTOS; protocol++) {
        CostPlan plan = {.algorithm = algorithm, .protocol = protocol};
        double rate = protocols & 1 << protocol ? rate_of(slice, plan, graph) : 0;
        if (rate > 0) {
            plan.score = (latency_of(slice, plan, graph) + slice->bytes / (1000 * rate)) * MICROSECOND;
            plan.channels = channels_of(slice, plan);
            rank_plan(plans, plan);
        }
    }
}

// NCCL weighs nothing for messages. Small ones within a node use LL.
static CostPlan direct_plan(const ClusterSlice *slice) {
    double peers = slice->kind == OP_SEND ? 1 : slice->ranks - 1;
    double each = slice->kind == OP_SEND ? slice->bytes : slice->bytes / slice->ranks;
    double most = slice->nodes > 1 || slice->wiring == WIRING_PCIE ? 2 * peers : 32;
    bool small = slice->nodes == 1 && each <= 16.0 * KIB;
    return (CostPlan){
        .algorithm = ALGO_DIRECT,
        .protocol = small ? PROTO_LL : PROTO_SIMPLE,
        .channels = (int)MIN(peers * MAX(each / (64.0 * KIB), 1), MIN(MIN(most, 32), slice->cluster->max_channels))};
}

CostPlans tuner_plans(const ClusterSlice *slice) {
    CostPlans plans;
    plans.count = 0;
    if (is_direct(slice->kind)) {
        rank_plan(&plans, direct_plan(slice));
        return plans;
    }
    int protocols = usable_protocols(slice);
    for (int algorithm = 0; algorithm < ALGOS; algorithm++) {
        if (slice->cluster->algorithms & 1 << algorithm && offers(slice, algorithm)) {
            add_plans(slice, algorithm, protocols, &plans);
        }
    }
    if (!plans.count) {
        add_plans(slice, ALGO_RING, protocols, &plans);
    }
    return plans;
}
