// How long NCCL takes with a given algorithm and protocol.
#ifndef LOCKSTEP_MODELS_COSTS_NCCL_H
#define LOCKSTEP_MODELS_COSTS_NCCL_H

#include "models/costs/constants.h"
#include "models/costs/span.h"

MethodKind method_of(const Span *span, CostPlan plan);
Quote nccl_quote(const Span *span, CostPlan plan);

#endif
