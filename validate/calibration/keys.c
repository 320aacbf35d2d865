// Fits a cluster's physical keys. Each starts from its default, and goes back to it if the points say little about it.
#include <math.h>

#include "models/costs/quote.h"
#include "validate/calibration/steps.h"

enum { FOR_NCCL = 1, FOR_TCP = 2, FOR_BOTH = FOR_NCCL | FOR_TCP };
// More than enough for eight unknowns. The corrections use all the points.
enum { POINT_LIMIT = 1000 };

// A key is determined if the points leave less than this of its prior's spread.
static const double GREATEST_DOUBT = 0.75;

static const struct {
    ClusterKey key;
    int models;
    double spread;
} KEYS[] = {
    {KEY_NIC_GBPS, FOR_BOTH, 2},         {KEY_NIC_EFFICIENCY, FOR_BOTH, 0.3}, {KEY_NVLINK_EFFICIENCY, FOR_NCCL, 0.4},
    {KEY_TCP_GBPS, FOR_TCP, 1},          {KEY_BASE_LATENCY, FOR_BOTH, 1},     {KEY_NIC_LATENCY, FOR_NCCL, 0.8},
    {KEY_NVLINK_LATENCY, FOR_NCCL, 0.5}, {KEY_TCP_LATENCY, FOR_TCP, 1.5},     {KEY_NVLINK_RAMP, FOR_NCCL, 0.7},
    {KEY_NIC_RAMP, FOR_NCCL, 0.7},
};

KeySet fittable_keys(void) {
    KeySet keys = 0;
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        keys |= KEY_BIT(KEYS[i].key);
    }
    return keys;
}

KeySet open_keys(const Cluster *cluster) {
    int model = cluster->gpu == GPU_NONE ? FOR_TCP : FOR_NCCL;
    KeySet keys = cluster->inter == NETWORK_TCP ? KEY_BIT(KEY_TCP_GBPS) : 0;
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        keys |= KEYS[i].models & model ? KEY_BIT(KEYS[i].key) : 0;
    }
    keys &= ~cluster->stated;
    // Only the product of a NIC's rate and its efficiency shows.
    return keys & KEY_BIT(KEY_NIC_GBPS) ? keys & ~KEY_BIT(KEY_NIC_EFFICIENCY) : keys;
}

typedef struct {
    Points points;
    VEC(CostPlan)
    plans; // Of each point. Empty if they can change with the unknowns, which only nic_gbps makes them do.
    Cluster *cluster;
    Unknown unknowns[COUNT_OF(KEYS)];
    ClusterKey keys[COUNT_OF(KEYS)];
    FitProblem problem;
} KeyFit;

static CostPlan plan_for(const Cluster *cluster, const Point *point) {
    return plans_of(cluster, point->placement, point->kind, point->bytes).items[0];
}

static void evaluate(void *context, double *errors) {
    const KeyFit *fit = context;
    for (size_t i = 0; i < fit->points.count; i++) {
        const Point *point = &fit->points.items[i];
        CostPlan plan = fit->plans.count ? fit->plans.items[i] : plan_for(fit->cluster, point);
        Quote quote = quote_with(fit->cluster, point->placement, point->kind, point->bytes, plan);
        errors[i] = log(quote_time(quote) / point->time);
    }
}

static void set_up(KeyFit *fit, const Points *points, Cluster *cluster) {
    size_t stride = points->count / POINT_LIMIT + 1;
    KeySet open = open_keys(cluster);
    bool settled = !(open & KEY_BIT(KEY_NIC_GBPS)) || !spans_nodes(points);
    *fit = (KeyFit){.cluster = cluster, .problem = {.unknowns = fit->unknowns, .context = fit, .evaluate = evaluate}};
    for (size_t i = 0; i < points->count; i += stride) {
        vec_push(&fit->points, points->items[i]);
        if (settled) {
            vec_push(&fit->plans, plan_for(cluster, &points->items[i]));
        }
    }
    fit->problem.point_count = fit->points.count;
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        if (open & KEY_BIT(KEYS[i].key)) {
            double *value = (double *)((char *)cluster + cluster_property(KEYS[i].key)->offset);
            fit->keys[fit->problem.unknown_count] = KEYS[i].key;
            fit->unknowns[fit->problem.unknown_count++] = (Unknown){value, *value, KEYS[i].spread, 0};
        }
    }
}

static void tear_down(KeyFit *fit) {
    vec_free(&fit->points);
    vec_free(&fit->plans);
}

// Whether there was one to drop.
static bool drop_most_doubtful(KeyFit *fit) {
    size_t *count = &fit->problem.unknown_count;
    size_t worst = 0;
    for (size_t i = 1; i < *count; i++) {
        worst = fit->unknowns[i].doubt > fit->unknowns[worst].doubt ? i : worst;
    }
    Unknown *unknown = &fit->unknowns[worst];
    if (!*count || unknown->doubt < GREATEST_DOUBT) {
        return false;
    }
    *unknown->value = unknown->prior;
    --*count;
    *unknown = fit->unknowns[*count];
    fit->keys[worst] = fit->keys[*count];
    return true;
}

KeySet fit_keys(const Points *points, Cluster *cluster) {
    KeyFit fit;
    KeySet fitted = 0;
    set_up(&fit, points, cluster);
    fit_explore(&fit.problem);
    while (drop_most_doubtful(&fit)) {
        fit_solve(&fit.problem);
    }
    for (size_t i = 0; i < fit.problem.unknown_count; i++) {
        fitted |= KEY_BIT(fit.keys[i]);
    }
    tear_down(&fit);
    return fitted;
}

static double loss_with(const Points *points, Cluster cluster) {
    KeyFit fit;
    set_up(&fit, points, &cluster);
    fit_explore(&fit.problem);
    double loss = fit_loss(&fit.problem);
    tear_down(&fit);
    return loss;
}

// Only Volta's boards wire more than four GPUs directly.
static bool could_have(const Cluster *cluster, const LinkKind *link) {
    int most = link->wiring != WIRING_DIRECT ? INT32_MAX : link->generation == GENERATION_VOLTA ? 8 : 4;
    return cluster->gpus_per_node <= most &&
           (cluster->gpu == GPU_UNKNOWN || link->generation == cluster_generation(cluster));
}

bool fit_wiring(const Points *points, Cluster *cluster) {
    // The GPU's usual link stays unless another is clearly better.
    const double margin = 0.8;
    const Cluster usual = *cluster;
    double least = could_have(&usual, link_kind(usual.intra)) ? margin * loss_with(points, usual) : INFINITY;
    for (int link = 0; link_name(link); link++) {
        if (link != usual.intra && could_have(&usual, link_kind(link))) {
            Cluster other = usual;
            other.intra = link;
            other.stated |= KEY_BIT(KEY_INTRA);
            cluster_complete(&other);
            double loss = loss_with(points, other);
            *cluster = loss < least ? other : *cluster;
            least = MIN(loss, least);
        }
    }
    return cluster->intra != usual.intra;
}
