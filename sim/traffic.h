// Transfers that run at once share links, max-min fairly: none can be sped up except at the cost of a slower one.
//
// A passage has an amount of work, which is the time that it takes alone, and a speed from 0 to 1. One that never
// meets a full link costs a sum for each of its links and nothing more, and its owner ends it at the usual time.
// Speeds are worked out again only among the passages that full links tie together.
#ifndef LOCKSTEP_SIM_TRAFFIC_H
#define LOCKSTEP_SIM_TRAFFIC_H

#include "base/units.h"
#include "sim/load.h"

typedef struct TrafficRoute TrafficRoute;
typedef struct Passage Passage;

struct Passage {
    void *owner;
    Time work;
    bool slowed; // It has been, so traffic_next_end has taken over the timing of its end.

    TrafficRoute *route;
    Passage *previous, *next; // On its route.
    double intensity, speed, done;
    Time since, end;
    size_t heap_place;
    bool gathered;
};

typedef VEC(Passage *) Passages;

// Ready for use when zeroed.
typedef struct {
    bool unsettled; // traffic_settle must be called before time moves on.
    bool coarse;    // So much was shared at once that some speeds were updated late.

    VEC(struct TrafficLink) links;
    IntVec changed_links, full_links;
    Passages squeezed, tied, heap;
    Passage *spare;
    int64_t effort;
    Arena arena;
} Traffic;

// `rate` is the route's bus bandwidth when it is alone, in any one unit. Fairness is in those terms.
TrafficRoute *traffic_add_route(Traffic *traffic, const Loads *loads, double rate);
// `intensity` is the part of its time alone in which it loads its route; the rest is latency.
Passage *traffic_begin(Traffic *traffic, TrafficRoute *route, double intensity, Time work, Time now);
// Gives the work that it has done, and recycles it.
Time traffic_end(Traffic *traffic, Passage *passage, Time now);
void traffic_settle(Traffic *traffic, Time now);
// The slowed passage that will end first, or NULL.
static inline Passage *traffic_next_end(const Traffic *traffic) {
    return traffic->heap.count ? traffic->heap.items[0] : NULL;
}
void traffic_free(Traffic *traffic);

#endif
