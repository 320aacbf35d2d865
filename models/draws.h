// How a run settles what its schedule leaves to chance: times such as 2ms..8ms, `maybe` and `any_order`.
#ifndef LOCKSTEP_MODELS_DRAWS_H
#define LOCKSTEP_MODELS_DRAWS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t seed;
    bool extremes; // Not at random, but at one end of each range, and the longer or the shorter branch:
    bool slow;     // this one,
    bool has_odd;  // or the other for the ranks whose bits under `odd_mask` are `odd_bits`;
    int odd_mask, odd_bits;
    bool odd_on_host_only; // for all their times, or only their hosts'.
    bool flips_shared;     // A `maybe same` takes the other branch than the one that seems extreme.
    // By choice, or NULL. A `maybe` takes its rarer branch at least this often, and the run is weighted to make up.
    const double *boosts;
} Draws;

#endif
