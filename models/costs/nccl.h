// How long NCCL takes with a given algorithm and protocol.
#ifndef LOCKSTEP_MODELS_COSTS_NCCL_H
#define LOCKSTEP_MODELS_COSTS_NCCL_H

#include "models/costs/span.h"

Quote nccl_quote(const Span *span, Plan plan);

#endif
