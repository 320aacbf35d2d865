// Transfers that ran at once slowed each other. The engine will slow them again, so each keeps only the time that it
// would have taken alone: the work that the same sharing of links lets it do between its recorded start and end.
#include "models/costs/sharing.h"
#include "sim/traffic.h"
#include "traces/profiles/meet.h"

typedef struct {
    Time time;
    bool begins;
    int transit;
} Change;

static int compare_changes(const void *left, const void *right) {
    const Change *a = left;
    const Change *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->transit, b->transit);
}

typedef struct {
    const Schedule *schedule;
    Traffic traffic;
    Map route_by_key;
    VEC(TrafficRoute *) routes;
    Placement *placements; // By group.
    CostMemo memo;
} Sharing;

static TrafficRoute *route_for(Sharing *sharing, const Transit *transit) {
    const Group *group = &sharing->schedule->groups.items[transit->group];
    OpKind kind = transit->operation.kind;
    size_t index = map_number(&sharing->route_by_key, key_of_pair(transit->group, kind));
    if (index == sharing->routes.count) {
        // A message is known by the side of its lower rank.
        const int *ranks = kind == OP_RECV ? (int[]){group->members[1], group->members[0]} : group->members;
        Loads loads = {0};
        double rate =
            route_of(&sharing->schedule->settings.recorded_on, ranks, group->size, group->on_host, kind, &loads);
        vec_push(&sharing->routes, traffic_add_route(&sharing->traffic, &loads, rate));
        vec_free(&loads);
    }
    return sharing->routes.items[index];
}

// NULL if it shares nothing.
static Passage *begin(Sharing *sharing, const Transit *transit) {
    const Schedule *schedule = sharing->schedule;
    float intensity =
        recorded_intensity(&schedule->settings.recorded_on, &sharing->memo, &schedule->groups.items[transit->group],
                           sharing->placements[transit->group], &transit->operation);
    return intensity > 0
               ? traffic_begin(&sharing->traffic, route_for(sharing, transit), intensity, TIME_MAX, transit->start)
               : NULL;
}

void remove_sharing(const Meetings *meetings) {
    const Transit *transits = meetings->transits.items;
    Sharing sharing = {.schedule = meetings->schedule,
                       .placements = memory_zeroed(meetings->schedule->groups.count, sizeof(Placement))};
    Passage **passages = memory_zeroed(meetings->transits.count, sizeof(Passage *));
    VEC(Change) changes = {0};
    vec_each (group, &meetings->schedule->groups) {
        sharing.placements[group - meetings->schedule->groups.items] =
            placement_of(&meetings->schedule->settings.recorded_on, group->members, group->size, group->on_host);
    }
    for (int i = 0; i < (int)meetings->transits.count; i++) {
        if (transits[i].count && transits[i].end > transits[i].start) {
            vec_push(&changes, (Change){transits[i].start, true, i});
            vec_push(&changes, (Change){transits[i].end, false, i});
        }
    }
    vec_sort(&changes, compare_changes);
    vec_each (change, &changes) {
        const Transit *transit = &transits[change->transit];
        Passage **passage = &passages[change->transit];
        if (change->begins) {
            *passage = begin(&sharing, transit);
        } else if (*passage) {
            Time lost = transit->end - transit->start - traffic_end(&sharing.traffic, *passage, change->time);
            for (int i = 0; i < transit->count; i++) {
                meetings->in_transit.items[transit->first + i]->duration -= MAX(lost, 0);
            }
        }
        if (sharing.traffic.unsettled) {
            traffic_settle(&sharing.traffic, change->time);
        }
    }
    free(passages);
    vec_free(&changes);
    free(sharing.placements);
    vec_free(&sharing.routes);
    map_free(&sharing.route_by_key);
    traffic_free(&sharing.traffic);
}
