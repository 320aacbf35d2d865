// How long NCCL takes with a given algorithm and protocol.
#ifndef LOCKSTEP_MODELS_COSTS_NCCL_H
#define LOCKSTEP_MODELS_COSTS_NCCL_H

#include "models/costs/constants.h"
#include "models/costs/slice.h"

MethodKind method_of(const ClusterSlice *slice, CostPlan plan);
Quote nccl_quote(const ClusterSlice *slice, CostPlan plan);

#endif
