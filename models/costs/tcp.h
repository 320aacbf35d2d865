// How long Gloo takes, or any library that runs plain algorithms over TCP sockets.
#ifndef LOCKSTEP_MODELS_COSTS_TCP_H
#define LOCKSTEP_MODELS_COSTS_TCP_H

#include "models/costs/slice.h"

Quote tcp_quote(const ClusterSlice *slice);

#endif
