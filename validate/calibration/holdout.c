// The whole fit, of keys and corrections, and the same on part of the points to judge it by the rest.
#include "models/costs/corrections.h"
#include "models/costs/quote.h"
#include "validate/calibration/steps.h"

static double predict(const Cluster *cluster, const Point *point) {
    return quote_time(quote_of(cluster, point->placement, point->kind, point->bytes));
}

static const Corrections *corrections_for(const Points *points, Arena *arena) {
    Corrections *corrections = arena_new(arena, Corrections, 1);
    Curve *curves = arena_new(arena, Curve, CURVE_LIMIT);
    Correction *next = arena_new(arena, Correction, points->count);
    for (size_t first = 0, length = 0; first < points->count; first += length) {
        const Point *head = &points->items[first];
        Curve *curve = &curves[corrections->count++];
        *curve = (Curve){head->kind, head->placement.ranks, head->placement.nodes, next, 0};
        length = curve_length(points, first);
        for (const Point *point = head; point < head + length; point++) {
            if (!point->stray) {
                double factor = MAX(MIN(point->time / point->modelled, GREATEST_CORRECTION), 1 / GREATEST_CORRECTION);
                next[curve->count++] = (Correction){point->bytes, factor};
            }
        }
        next += curve->count;
        corrections->count -= !curve->count;
    }
    corrections->curves = curves;
    return corrections;
}

// The keys are rounded as the file will have them, so that the corrections make up for that too.
KeySet fit_cluster(Points *points, Cluster *cluster, Arena *arena) {
    KeySet fitted = fit_keys(points, cluster);
    cluster->stated |= fitted;
    for (int key = 0; key < CLUSTER_KEYS; key++) {
        if (fitted & KEY_BIT(key)) {
            cluster_round_key(cluster, key);
        }
    }
    vec_each (point, points) {
        point->modelled = predict(cluster, point);
    }
    mark_strays(points);
    cluster->corrections = corrections_for(points, arena);
    return fitted;
}

typedef enum { EVEN_SIZES, ODD_SIZES, MOST_RANKS } HoldoutFold;

static bool is_hidden(const Points *points, const Point *point, HoldoutFold fold, int most_ranks) {
    return fold == MOST_RANKS ? point->placement.ranks == most_ranks : (point - points->items) % 2 == fold;
}

static void hold_out(Points *points, Cluster cluster, HoldoutFold fold, int most_ranks) {
    Points seen = {0};
    Arena arena = {0};
    vec_each (point, points) {
        if (!is_hidden(points, point, fold, most_ranks)) {
            vec_push(&seen, *point);
        }
    }
    if (seen.count) {
        fit_cluster(&seen, &cluster, &arena);
    }
    vec_each (point, points) {
        if (seen.count && is_hidden(points, point, fold, most_ranks)) {
            *(fold == MOST_RANKS ? &point->scaled_up : &point->held_out) = predict(&cluster, point);
        }
    }
    vec_free(&seen);
    arena_free(&arena);
}

void cross_validate(Points *points, const Cluster *described) {
    Ranks scales = {0};
    vec_each (point, points) {
        vec_push(&scales, point->placement.ranks);
    }
    ranks_tidy(&scales);
    hold_out(points, *described, EVEN_SIZES, 0);
    hold_out(points, *described, ODD_SIZES, 0);
    if (scales.count >= 3) {
        hold_out(points, *described, MOST_RANKS, vec_last(&scales));
    }
    vec_free(&scales);
}

Accuracy points_accuracy(const Point *points, size_t count, Prediction prediction) {
    Ratios ratios = {0};
    for (const Point *point = points; point < points + count; point++) {
        double predicted = (double[]){point->modelled, point->held_out, point->scaled_up}[prediction];
        if (predicted > 0) {
            vec_push(&ratios, predicted / point->time);
        }
    }
    Accuracy accuracy = accuracy_of(&ratios);
    vec_free(&ratios);
    return accuracy;
}
