// What a transfer asks of the links that it crosses.
#ifndef LOCKSTEP_SIM_LOAD_H
#define LOCKSTEP_SIM_LOAD_H

#include "base/vec.h"

typedef struct {
    int resource; // One direction of a link, a NIC or a switch's uplink. Numbers are small, and not negative.
    double share; // Of the resource's capacity, when the transfer runs alone: above 0, and 1 at its bottleneck.
} Load;

typedef VEC(Load) Loads;

#endif
