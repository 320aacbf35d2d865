#include "models/costs/corrections.h"

#include <math.h>

// Distances are in doublings, of the size or of the ranks. A factor's logarithm halves over these.
static const double SIZE_HALF_LIFE = 3;
static const double CURVE_HALF_LIFE = 3;
// The weight of a curve against the nearest one halves over this.
static const double WEIGHT_HALF_LIFE = 0.5;

static double octaves(double a, double b) {
    return fabs(log2(MAX(a, 1) / MAX(b, 1)));
}

// The factor's logarithm.
static double along(const Curve *curve, double bytes) {
    const Correction *low = curve->points;
    const Correction *high = low + curve->count - 1;
    if (bytes <= (double)low->bytes || bytes >= (double)high->bytes) {
        const Correction *end = bytes <= (double)low->bytes ? low : high;
        return log(end->factor) * exp2(-octaves(bytes, (double)end->bytes) / SIZE_HALF_LIFE);
    }
    while (high - low > 1) {
        const Correction *middle = low + (high - low) / 2;
        *((double)middle->bytes <= bytes ? &low : &high) = middle;
    }
    double share = octaves(bytes, (double)low->bytes) / octaves((double)high->bytes, (double)low->bytes);
    return (1 - share) * log(low->factor) + share * log(high->factor);
}

// A bump lies at another size on another placement, so only the trend carries over.
static double trend(const Curve *curve, double bytes) {
    return (along(curve, bytes / 2) + along(curve, bytes) + along(curve, bytes * 2)) / 3;
}

// The pairs of a sweep of messages do not wait for each other, so the one with the fewest stands for a lone message.
static bool stands_for_message(const Curve *curve, Placement placement, OpKind kind) {
    return kind == OP_SEND && curve->kind == OP_SEND && placement.ranks == 2 &&
           (curve->nodes > 1) == (placement.nodes > 1);
}

static double distance(const Curve *curve, Placement placement, OpKind kind) {
    enum { OTHER_OPERATION = 4, OTHER_LINKS = 8 };
    double apart = octaves(curve->nodes, placement.nodes) +
                   octaves((double)curve->ranks / curve->nodes, (double)placement.ranks / placement.nodes);
    if (curve->kind != kind) {
        apart += is_routed(kind, ROUTING_RING) && is_routed(curve->kind, ROUTING_RING) ? 0.5 : OTHER_OPERATION;
    }
    return apart + ((curve->nodes > 1) != (placement.nodes > 1) ? OTHER_LINKS : 0);
}

// Below some kilobytes the time hardly depends on the size.
static bool covers(const Curve *curve, int64_t bytes) {
    int64_t least = curve->points[0].bytes;
    return (bytes >= least / 2 || least <= 4 * KIB) && bytes / 2 <= curve->points[curve->count - 1].bytes;
}

// NULL if there is none.
static const Curve *own_curve(const Corrections *corrections, Placement placement, OpKind kind) {
    const Curve *own = NULL;
    for (const Curve *curve = corrections->curves; curve < corrections->curves + corrections->count; curve++) {
        if (curve->kind == kind && curve->ranks == placement.ranks && curve->nodes == placement.nodes) {
            return curve;
        }
        own = stands_for_message(curve, placement, kind) && (!own || curve->ranks < own->ranks) ? curve : own;
    }
    return own;
}

double correction_at(const Corrections *corrections, Placement placement, OpKind kind, int64_t bytes, Basis *basis) {
    const Curve *own = own_curve(corrections, placement, kind);
    if (own) {
        *basis = covers(own, bytes) ? BASIS_CALIBRATED : BASIS_EXTRAPOLATED;
        return exp(along(own, (double)bytes));
    }
    double nearest = INFINITY;
    double sum = 0;
    double weights = 0;
    *basis = BASIS_UNCALIBRATED;
    for (const Curve *curve = corrections->curves; curve < corrections->curves + corrections->count; curve++) {
        double apart = distance(curve, placement, kind);
        double weight = exp2(-apart / WEIGHT_HALF_LIFE);
        nearest = MIN(nearest, apart);
        sum += weight * trend(curve, (double)bytes);
        weights += weight;
        // Runs within a node say nothing of the network, and runs with a rank a node nothing of the links within.
        bool same_links = placement.nodes > 1 ? curve->nodes > 1 : curve->ranks > curve->nodes;
        *basis = same_links ? BASIS_EXTRAPOLATED : *basis;
    }
    return weights > 0 ? exp(sum / weights * exp2(-nearest / CURVE_HALF_LIFE)) : 1;
}
