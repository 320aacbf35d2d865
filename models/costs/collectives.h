// Operations as benchmarks name and rate them.
#ifndef LOCKSTEP_MODELS_COSTS_COLLECTIVES_H
#define LOCKSTEP_MODELS_COSTS_COLLECTIVES_H

#include "sim/operation.h"

// The operation whose model and measurements stand for this one.
OpKind costed_as(OpKind kind);

// Takes the names of schedules, of nccl-tests' programs and of our CSV. NONE if it is not known.
int collective_named(const char *name);
// As our CSV has it.
const char *collective_name(OpKind kind);
// nccl-tests' bus bandwidth over its algorithm bandwidth.
double bus_factor(OpKind kind, int ranks);

#endif
