// NCCL's choice of algorithm, protocol and channels, by the formulas and constants of its own tuning model (2.28).
// That model only ranks the candidates. How long the winner really takes is for nccl.c to say.
#ifndef LOCKSTEP_MODELS_COSTS_TUNER_H
#define LOCKSTEP_MODELS_COSTS_TUNER_H

#include "models/costs/slice.h"

// Those that the hardware, NCCL's version and its variables allow, the winner first. There is at least one.
CostPlans tuner_plans(const ClusterSlice *slice);

#endif
