// What keeps a key of a cluster from having its effect.
#ifndef LOCKSTEP_MODELS_COSTS_LIMITS_H
#define LOCKSTEP_MODELS_COSTS_LIMITS_H

#include "models/costs/quote.h"

// None of the algorithms that NCCL_ALGO allows can run this, so it is priced as a ring. NCCL refuses such a setting, or
// ignores it, by its version.
static inline bool lacks_algorithm(const Cluster *cluster, Placement placement, OpKind kind) {
    CostPlan plan = plans_of(cluster, placement, kind, MIB).items[0];
    return plan.score > 0 && !(cluster->algorithms & 1 << plan.algorithm);
}

static inline bool sockets_limit_nic(const Cluster *cluster) {
    return cluster->inter == NETWORK_TCP && cluster->tcp_gbps < cluster->nic_gbps * cluster->nic_efficiency;
}

#endif
