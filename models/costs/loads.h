// Which of a cluster's links an operation has to share with others that run at the same time.
#ifndef LOCKSTEP_MODELS_COSTS_LOADS_H
#define LOCKSTEP_MODELS_COSTS_LOADS_H

#include "models/clusters/cluster.h"
#include "sim/load.h"
#include "sim/operation.h"

enum { RESOURCES_PER_RANK = 8 };

// Appends each resource that a large operation uses, once: GPUs' links, NICs, the uplinks of oversubscribed switches,
// and Gloo's sockets. Their numbers are below RESOURCES_PER_RANK * world. A message's ranks are {sender, receiver}.
void loads_of(const Cluster *cluster, const int *ranks, int count, bool on_host, OpKind kind, Loads *loads);

#endif
