// How a cost comes about.
#ifndef LOCKSTEP_MODELS_COSTS_QUOTE_H
#define LOCKSTEP_MODELS_COSTS_QUOTE_H

#include "models/costs/cost.h"

// A way to run an operation.
typedef struct {
    Algorithm algorithm;
    Protocol protocol;
    int channels;
    double score; // NCCL's own estimate, by which it chooses. 0 where there is no choice.
} CostPlan;

typedef struct {
    CostPlan items[2 * PROTOS + 3];
    int count;
} CostPlans;

typedef enum { BOTTLENECK_LINK, BOTTLENECK_NIC, BOTTLENECK_FABRIC, BOTTLENECKS } Bottleneck;

// A cost with its reasons. Times are in nanoseconds.
typedef struct {
    CostPlan plan;
    double latency, transfer;
    Bottleneck bottleneck;
    double correction; // The calibration's factor, which is in both times.
    Basis basis;
} Quote;

static inline double quote_time(Quote quote) {
    return quote.latency + quote.transfer;
}

// These need two ranks or more. The first plan is the one that is used.
CostPlans plans_of(const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes);
Quote quote_with(const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes, CostPlan plan);
Quote quote_of(const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes);

#endif
