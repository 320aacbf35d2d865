// Times are in microseconds and rates in GB/s here, as they are in NCCL.
#include "models/costs/tuner.h"

#include <math.h>

// What NCCL's search of the topology would find: channels, and the rate of each within and between nodes.
typedef struct {
    int channels;
    double intra, inter;
} Graph;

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

static bool has_version(const Span *span, int version) {
    return !span->cluster->nccl_version || span->cluster->nccl_version >= version;
}

static bool offers(const Span *span, Algorithm algorithm) {
    bool reduces_in_switch = span->generation >= GENERATION_HOPPER && span->wiring == WIRING_SWITCH &&
                             span->per_node > 2 && has_version(span, TORCH(2, 18));
    bool all_reduce = span->kind == OP_ALL_REDUCE;
    switch (algorithm) {
    case ALGO_TREE:
        return all_reduce;
    case ALGO_NVLS:
        return reduces_in_switch && span->nodes == 1 && !is_chain(span->kind);
    case ALGO_NVLS_TREE:
        return reduces_in_switch && span->nodes > 1 && all_reduce;
    case ALGO_PAT:
        return span->ranks == span->nodes && !all_reduce && !is_chain(span->kind) && has_version(span, TORCH(2, 23));
    default:
        return true;
    }
}

// LL128 relies on whole 128-byte stores, and the plugins of the clouds' networks turn off more.
static int usable_protocols(const Span *span) {
    const Cluster *cluster = span->cluster;
    int unusable = span->wiring == WIRING_PCIE ? 1 << PROTO_LL128 : 0;
    if (span->nodes > 1 && cluster->inter == NETWORK_EFA && span->generation < GENERATION_HOPPER) {
        unusable |= 1 << PROTO_LL | 1 << PROTO_LL128;
    } else if (span->nodes > 1 && cluster->inter == NETWORK_TCPXO) {
        unusable |= 1 << PROTO_LL;
    } else if (span->nodes > 1 && cluster->inter == NETWORK_TCP) {
        unusable |= 1 << PROTO_LL128;
    }
    return cluster->protocols & ~unusable ? cluster->protocols & ~unusable : cluster->protocols;
}

static Graph graph_of(const Span *span, Algorithm algorithm) {
    double whole_link = span->cluster->nvlink_gbps / 8 * LINK_SHARE;
    double inside = span->per_node > 1 ? span->link_rate * LINK_SHARE : whole_link;
    double between = span->nodes > 1 ? span->nics * span->nic_rate * NIC_SHARE : INFINITY;
    if (algorithm == ALGO_NVLS || algorithm == ALGO_NVLS_TREE) {
        int heads = (int)MIN(span->per_node, span->nodes > 1 ? span->nics : 8);
        return (Graph){heads, MIN(inside / 1.125 / heads, inside / 6), MIN(between / heads, inside / 6)};
    }
    int most = span->wiring == WIRING_PCIE ? 1 : LIMITS[span->generation].channels;
    double total = MIN(inside, between);
    double wanted = MAX(total / whole_link * most - 0.01, span->nodes > 1 ? MIN(span->nics, span->per_node) : 0);
    int channels = (int)MAX(ceil(wanted), 1);
    // A tree's links within a node may run at twice the rate of those between nodes.
    return (Graph){channels, (algorithm == ALGO_TREE ? MIN(2 * total, inside) : total) / channels, total / channels};
}

static double tree_rate(const Span *span, Protocol protocol, Graph graph, const Limits *limits, int scale) {
    double raw = graph.channels * (span->nodes <= 2 ? graph.intra : graph.inter);
    double rate = MIN(0.92 * raw, graph.channels * limits->tree[scale]);
    if (protocol == PROTO_LL) {
        rate = MIN(rate / 3.8, limits->ll[scale]);
    } else if (protocol == PROTO_LL128) {
        rate = MIN(rate * (span->nodes == 1 ? 7.0 / 9 : 120.0 / 128), graph.channels * limits->tree_ll128[scale]);
    }
    int octave = span->bytes < 64 ? 0 : MIN(ilogb(span->bytes / 64), 23);
    return rate * (span->nodes == 1 ? 0.85 : 1) * TREE_FACTORS[protocol][octave] / 10 / 2;
}

static double nvls_rate(const Span *span, Graph graph, const Limits *limits, int scale) {
    bool all_reduce = span->kind == OP_ALL_REDUCE;
    double inside = graph.intra * limits->nvls_efficiency * (graph.channels - 1) / graph.channels *
                    (all_reduce ? 2 : (span->per_node - 1) / span->per_node);
    double between =
        span->nodes == 1 ? graph.inter : MIN(graph.inter * (span->nodes == 2 ? 2 : 1), limits->nvls_tree[scale]);
    return graph.channels * MIN(inside, between) * (all_reduce ? span->ranks / (2.0 * (span->ranks - 1)) : 1);
}

static int ring_steps(const Span *span) {
    return span->kind == OP_ALL_REDUCE ? 2 * (span->ranks - 1) : span->ranks - !is_chain(span->kind);
}

// The size over the time.
static double rate_of(const Span *span, CostPlan plan, Graph graph) {
    const Limits *limits = &LIMITS[span->generation];
    int scale = MIN(span->nodes, 3) - 1;
    double raw = graph.channels * graph.inter;
    if (plan.algorithm == ALGO_TREE) {
        return tree_rate(span, plan.protocol, graph, limits, scale);
    }
    if (plan.algorithm != ALGO_RING) {
        return plan.algorithm == ALGO_PAT ? 0.75 * raw : nvls_rate(span, graph, limits, scale);
    }
    if (plan.protocol != PROTO_SIMPLE) {
        raw = plan.protocol == PROTO_LL ? MIN(0.5 * raw, limits->ll[scale])
                                        : MIN(0.92 * raw, graph.channels * limits->ring_ll128[scale]);
    }
    return raw * span->ranks / ring_steps(span);
}

static double ring_latency(const Span *span, CostPlan plan, Graph graph, double inside, double between) {
    double base = LATENCIES[ALGO_RING].base[plan.protocol];
    bool simple = plan.protocol == PROTO_SIMPLE;
    if (is_chain(span->kind)) {
        return base + (span->nodes > 1 ? between : inside);
    }
    int crossings = (span->kind == OP_ALL_REDUCE ? 2 : 1) * (span->nodes - 1);
    inside = span->nodes > 1 ? MAX(inside, simple ? 3 : 1) : inside;
    double latency = base + (ring_steps(span) - crossings) * inside + crossings * between;
    bool plateau = simple && span->nodes > 1 && span->kind == OP_ALL_REDUCE &&
                   span->bytes >= 64.0 * 2 * graph.channels * span->ranks;
    return latency * (!plateau ? 1 : span->generation < GENERATION_AMPERE ? 1.9 : 1.4);
}

static double latency_of(const Span *span, CostPlan plan, Graph graph) {
    Algorithm algorithm = plan.algorithm;
    double base = LATENCIES[algorithm].base[plan.protocol];
    double inside =
        (span->wiring == WIRING_PCIE ? LATENCIES[algorithm].pcie : LATENCIES[algorithm].nvlink)[plan.protocol];
    double between = LATENCIES[span->ranks == span->nodes ? ALGO_TREE : algorithm].network[plan.protocol];
    // EFA's plugin declares a latency of its own.
    between += span->cluster->inter == NETWORK_EFA ? (plan.protocol == PROTO_SIMPLE ? 2 : 1) * 10 : 0;
    int depth = ilogb(span->nodes);
    switch (algorithm) {
    case ALGO_RING:
        return ring_latency(span, plan, graph, inside, between);
    case ALGO_TREE:
        return base + 2 * ((span->per_node - 1) * inside + depth * between);
    case ALGO_PAT:
        return base + depth * between / 3.5 + 2.8 * span->ranks;
    default:
        return inside + 2 * depth * between;
    }
}

// A small operation gives up channels until each has enough to do.
static int channels_of(const Span *span, CostPlan plan) {
    const Cluster *cluster = span->cluster;
    if (plan.algorithm == ALGO_NVLS || plan.algorithm == ALGO_NVLS_TREE) {
        return MIN(LIMITS[span->generation].nvls_channels, cluster->max_channels);
    }
    Graph ring = graph_of(span, ALGO_RING);
    int channels = 2 * ring.channels;
    channels *= span->generation >= GENERATION_HOPPER && span->nodes > 1 && ring.intra > 45 && channels < 16 ? 2 : 1;
    double threshold = plan.protocol == PROTO_SIMPLE                              ? 64
                       : plan.protocol == PROTO_LL && plan.algorithm == ALGO_RING ? 8.0 * span->ranks
                                                                                  : 8;
    double enough = MAX((plan.protocol == PROTO_LL128 ? 640 : 512) * threshold, 16.0 * KIB);
    return (int)MAX(MIN(span->bytes / enough, MIN(channels, cluster->max_channels)), 1);
}

// The earlier of two equals stays ahead.
static void rank_plan(CostPlans *plans, CostPlan plan) {
    int at = plans->count++;
    for (; at > 0 && plan.score < plans->items[at - 1].score; at--) {
        plans->items[at] = plans->items[at - 1];
    }
    plans->items[at] = plan;
}

static void add_plans(const Span *span, Algorithm algorithm, int protocols, CostPlans *plans) {
    Graph graph = graph_of(span, algorithm);
    for (int protocol = algorithm <= ALGO_TREE ? PROTO_LL : PROTO_SIMPLE; protocol < PROTOS; protocol++) {
        CostPlan plan = {.algorithm = algorithm, .protocol = protocol};
        double rate = protocols & 1 << protocol ? rate_of(span, plan, graph) : 0;
        if (rate > 0) {
            plan.score = (latency_of(span, plan, graph) + span->bytes / (1000 * rate)) * MICROSECOND;
            plan.channels = channels_of(span, plan);
            rank_plan(plans, plan);
        }
    }
}

// NCCL weighs nothing for messages. Small ones within a node use LL.
static CostPlan direct_plan(const Span *span) {
    double peers = span->kind == OP_SEND ? 1 : span->ranks - 1;
    double each = span->kind == OP_SEND ? span->bytes : span->bytes / span->ranks;
    double most = span->nodes > 1 || span->wiring == WIRING_PCIE ? 2 * peers : 32;
    bool small = span->nodes == 1 && each <= 16.0 * KIB;
    return (CostPlan){
        .algorithm = ALGO_DIRECT,
        .protocol = small ? PROTO_LL : PROTO_SIMPLE,
        .channels = (int)MIN(peers * MAX(each / (64.0 * KIB), 1), MIN(MIN(most, 32), span->cluster->max_channels))};
}

CostPlans tuner_plans(const Span *span) {
    CostPlans plans;
    plans.count = 0;
    if (is_direct(span->kind)) {
        rank_plan(&plans, direct_plan(span));
        return plans;
    }
    int protocols = usable_protocols(span);
    for (int algorithm = 0; algorithm < ALGOS; algorithm++) {
        if (span->cluster->algorithms & 1 << algorithm && offers(span, algorithm)) {
            add_plans(span, algorithm, protocols, &plans);
        }
    }
    if (!plans.count) {
        add_plans(span, ALGO_RING, protocols, &plans);
    }
    return plans;
}
