#include "sim/traffic.h"

#include <math.h>

// Demands are whole numbers, so that what is added is taken away exactly.
#define CAPACITY ((int64_t)1 << 30)

// Thousands of transfers that all hang together and start at different times would take quadratic time. So past
// a fixed effort, in links visited, settling is paid for by the passages that begin and end, and waits if it must.
enum { FREE_EFFORT = 50 * 1000 * 1000, EFFORT_FOR_EACH_CHANGE = 512, EFFORT_FOR_EACH_LOAD = 8 };

struct TrafficRoute {
    Passage *passages;
    double rate;
    int count;
    Load loads[];
};

typedef struct Crossing {
    TrafficRoute *route;
    struct Crossing *next;
} Crossing;

typedef struct TrafficLink {
    int64_t demand; // If all its passages ran at full speed.
    Crossing *crossings;
    double room, claims; // While speeds are worked out.
    bool changed, was_full, gathered;
} TrafficLink;

TrafficRoute *traffic_add_route(Traffic *traffic, const Loads *loads, double rate) {
    TrafficRoute *route = arena_zeroed(&traffic->arena, 1, sizeof *route + loads->count * sizeof(Load));
    route->rate = rate;
    vec_each (load, loads) {
        while (traffic->links.count <= (size_t)load->resource) {
            vec_push(&traffic->links, (TrafficLink){0});
        }
        TrafficLink *link = &traffic->links.items[load->resource];
        link->crossings = arena_copy(&traffic->arena, &(Crossing){route, link->crossings}, sizeof(Crossing));
        route->loads[route->count++] = *load;
    }
    return route;
}

// Gives whether any of its links is, or was, asked for more than it has.
static bool change_demand(Traffic *traffic, const Passage *passage, int sign) {
    const TrafficRoute *route = passage->route;
    bool is_tight = false;
    for (int i = 0; i < route->count; i++) {
        TrafficLink *link = &traffic->links.items[route->loads[i].resource];
        int64_t before = link->demand;
        link->demand += sign * (int64_t)(route->loads[i].share * passage->intensity * (double)CAPACITY);
        if (MAX(before, link->demand) > CAPACITY) {
            is_tight = true;
            if (!link->changed) {
                link->changed = true;
                vec_push(&traffic->changed_links, route->loads[i].resource);
            }
        }
    }
    traffic->effort -= EFFORT_FOR_EACH_CHANGE + (int64_t)EFFORT_FOR_EACH_LOAD * route->count;
    traffic->unsettled |= traffic->changed_links.count > 0;
    return is_tight;
}

static void heap_put(Traffic *traffic, size_t place, Passage *passage) {
    Passage **heap = traffic->heap.items;
    for (; place && passage->end < heap[(place - 1) / 2]->end; place = (place - 1) / 2) {
        (heap[place] = heap[(place - 1) / 2])->heap_place = place;
    }
    for (size_t child = 2 * place + 1; child < traffic->heap.count; place = child, child = 2 * place + 1) {
        child += child + 1 < traffic->heap.count && heap[child + 1]->end < heap[child]->end;
        if (heap[child]->end >= passage->end) {
            break;
        }
        (heap[place] = heap[child])->heap_place = place;
    }
    (heap[place] = passage)->heap_place = place;
}

static void advance(Passage *passage, Time now) {
    passage->done += (double)(now - passage->since) * passage->speed;
    passage->since = now;
}

static void set_speed(Traffic *traffic, Passage *passage, double speed, Time now) {
    if (speed == passage->speed) {
        return;
    }
    advance(passage, now);
    passage->speed = speed;
    passage->end = time_add(now, time_scale(1, MAX((double)passage->work - passage->done, 0) / speed));
    if (!passage->slowed) {
        passage->slowed = true;
        passage->heap_place = vec_push(&traffic->heap, passage);
    }
    heap_put(traffic, passage->heap_place, passage);
}

Passage *traffic_begin(Traffic *traffic, TrafficRoute *route, double intensity, Time work, Time now) {
    Passage *passage = traffic->spare ? traffic->spare : arena_new(&traffic->arena, Passage, 1);
    traffic->spare = passage->next;
    *passage = (Passage){
        .work = work, .route = route, .next = route->passages, .intensity = intensity, .speed = 1, .since = now};
    if (route->passages) {
        route->passages->previous = passage;
    }
    route->passages = passage;
    if (change_demand(traffic, passage, +1)) {
        vec_push(&traffic->squeezed, passage);
    }
    return passage;
}

Time traffic_end(Traffic *traffic, Passage *passage, Time now) {
    change_demand(traffic, passage, -1);
    *(passage->previous ? &passage->previous->next : &passage->route->passages) = passage->next;
    if (passage->next) {
        passage->next->previous = passage->previous;
    }
    if (passage->slowed) {
        Passage *last = vec_pop(&traffic->heap);
        if (last != passage) {
            heap_put(traffic, passage->heap_place, last);
        }
    }
    advance(passage, now);
    passage->route = NULL;
    passage->next = traffic->spare;
    traffic->spare = passage;
    return time_scale(1, passage->done);
}

static void gather_passages(Traffic *traffic, int resource) {
    TrafficLink *link = &traffic->links.items[resource];
    link->was_full = link->demand > CAPACITY;
    if (link->was_full) {
        link->gathered = true;
        link->room = 1;
        vec_push(&traffic->full_links, resource);
    }
    for (const Crossing *crossing = link->crossings; crossing; crossing = crossing->next, traffic->effort++) {
        for (Passage *passage = crossing->route->passages; passage; passage = passage->next, traffic->effort++) {
            if (!passage->gathered) {
                passage->gathered = true;
                vec_push(&traffic->tied, passage);
            }
        }
    }
}

// Fills `tied` and `full_links` with all that the changes can reach. A link with room for everybody ties nothing.
static void gather(Traffic *traffic) {
    traffic->full_links.count = 0;
    vec_each (resource, &traffic->changed_links) {
        TrafficLink *link = &traffic->links.items[*resource];
        link->changed = false;
        if (link->was_full || link->demand > CAPACITY) {
            gather_passages(traffic, *resource);
        }
    }
    traffic->changed_links.count = 0;
    for (size_t next = 0; next < traffic->tied.count; next++) {
        const TrafficRoute *route = traffic->tied.items[next]->route;
        for (int i = 0; i < route->count; i++) {
            const TrafficLink *link = &traffic->links.items[route->loads[i].resource];
            if (link->demand > CAPACITY && !link->gathered) {
                gather_passages(traffic, route->loads[i].resource);
            }
        }
    }
}

// The bandwidth that its tightest link could give to each of the passages that are still open.
static double fair_rate(const Traffic *traffic, const TrafficRoute *route) {
    double rate = INFINITY;
    for (int i = 0; i < route->count; i++) {
        const TrafficLink *link = &traffic->links.items[route->loads[i].resource];
        rate = link->gathered ? MIN(rate, link->room / link->claims) : rate;
    }
    return rate;
}

static double lowest_fair_rate(Traffic *traffic) {
    double lowest = INFINITY;
    vec_each (resource, &traffic->full_links) {
        traffic->links.items[*resource].claims = 0;
    }
    vec_each (passage, &traffic->tied) {
        const TrafficRoute *route = (*passage)->route;
        for (int i = 0; i < route->count; i++) {
            traffic->links.items[route->loads[i].resource].claims += route->loads[i].share / route->rate;
        }
        traffic->effort += 3 * (int64_t)route->count;
    }
    vec_each (resource, &traffic->full_links) {
        const TrafficLink *link = &traffic->links.items[*resource];
        lowest = link->claims > 0 ? MIN(lowest, link->room / link->claims) : lowest;
    }
    return lowest;
}

// One round of progressive filling. It fixes the speed of those that need less than their fair rate, and of those on
// the tightest links, since no later round would give them more.
static void fill(Traffic *traffic, double tolerance, Time now) {
    const double slowest = 1e-9;
    double lowest = lowest_fair_rate(traffic);
    bool some_need_less = false;
    vec_each (passage, &traffic->tied) {
        some_need_less |= (*passage)->route->rate * (*passage)->intensity <= lowest;
    }
    // What they leave over goes to the others, in the next round.
    double limit = some_need_less && tolerance < 1 ? 0 : lowest * (1 + tolerance);
    vec_each (passage, &traffic->tied) {
        double rate = fair_rate(traffic, (*passage)->route);
        double speed = rate / ((*passage)->route->rate * (*passage)->intensity);
        if (speed >= 1 - slowest || rate <= limit) {
            (*passage)->gathered = false;
            set_speed(traffic, *passage, speed >= 1 - slowest ? 1 : MAX(speed, slowest), now);
        }
    }
    size_t open = 0;
    vec_each (passage, &traffic->tied) {
        const TrafficRoute *route = (*passage)->route;
        for (int i = 0; !(*passage)->gathered && i < route->count; i++) {
            double *room = &traffic->links.items[route->loads[i].resource].room;
            *room = MAX(*room - route->loads[i].share * (*passage)->intensity * (*passage)->speed, 0);
        }
        traffic->tied.items[open] = *passage;
        open += (*passage)->gathered;
    }
    traffic->tied.count = open;
}

// Until the next full settling, a new passage gets its share of its fullest link, and the others keep their speeds.
static void squeeze_in(Traffic *traffic, Passage *passage, Time now) {
    int64_t demand = CAPACITY;
    for (int i = 0; passage->route && i < passage->route->count; i++) {
        demand = MAX(demand, traffic->links.items[passage->route->loads[i].resource].demand);
    }
    if (demand > CAPACITY) {
        set_speed(traffic, passage, (double)CAPACITY / (double)demand, now);
    }
}

void traffic_settle(Traffic *traffic, Time now) {
    enum { EXACT_ROUNDS = 64 };
    if (traffic->effort > FREE_EFFORT) {
        traffic->coarse = true;
        vec_each (passage, &traffic->squeezed) {
            squeeze_in(traffic, *passage, now);
        }
    } else {
        gather(traffic);
        for (int round = 0; traffic->tied.count; round++) {
            traffic->coarse |= round == EXACT_ROUNDS;
            fill(traffic, round < EXACT_ROUNDS ? 1e-9 : ldexp(1e-2, round - EXACT_ROUNDS), now);
        }
        vec_each (resource, &traffic->full_links) {
            traffic->links.items[*resource].gathered = false;
        }
    }
    traffic->squeezed.count = 0;
    traffic->unsettled = false;
}

void traffic_free(Traffic *traffic) {
    vec_free(&traffic->links);
    vec_free(&traffic->changed_links);
    vec_free(&traffic->full_links);
    vec_free(&traffic->squeezed);
    vec_free(&traffic->tied);
    vec_free(&traffic->heap);
    arena_free(&traffic->arena);
}
