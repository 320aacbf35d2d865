// What `cost` is asked, and the figures that both of its outputs give.
#ifndef LOCKSTEP_CLI_COST_QUESTION_H
#define LOCKSTEP_CLI_COST_QUESTION_H

#include "models/costs/quote.h"

typedef struct {
    const Cluster *cluster;
    Placement placement; // Of two ranks or more.
    OpKind kind;
    Int64Vec sizes;
} CostQuestion;

const char *bottleneck_name(const CostQuestion *question, Quote quote);
// In GB/s, as nccl-tests reckons them.
double algorithm_bandwidth(int64_t bytes, Quote quote);
double bus_bandwidth(const CostQuestion *question, int64_t bytes, Quote quote);

#endif
