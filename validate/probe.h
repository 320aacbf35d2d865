// The small experiments of a sweep. Each is a schedule, which the team runs like any other.
#ifndef LOCKSTEP_VALIDATE_PROBE_H
#define LOCKSTEP_VALIDATE_PROBE_H

#include "validate/team.h"

// A group of the first `per_node` ranks of each of the first `nodes` machines.
typedef struct {
    int nodes, per_node;
} Shape;

static inline int shape_ranks(Shape shape) {
    return shape.nodes * shape.per_node;
}

typedef struct {
    Team *team;
    int node_size; // Ranks fill the machines in order.
    int repeats;   // Timed passes, of which the median counts.
} Prober;

// The time of one operation among `count` that run back to back.
bool probe_operation(const Prober *prober, Shape shape, OpKind kind, int64_t bytes, int count, Time *time,
                     Error *error);
// The host's time to issue one kernel.
bool probe_launch(const Prober *prober, Time *time, Error *error);
// How many times longer a kernel that fills the GPU takes beside all-reduces of that size.
bool probe_overlap(const Prober *prober, Shape shape, int64_t bytes, double *slowdown, Error *error);

#endif
