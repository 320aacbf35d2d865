// Whether transfers that were timed as if alone would have had to share a full link.
#include "sim/inorder/state.h"

typedef struct {
    Time time;
    LoneTransfer *transfer;
} LinkChange;

static bool is_beginning(const LinkChange *change) {
    return change->time == change->transfer->begin;
}

// At one moment, what ends comes before what begins.
static int compare_changes(const void *left, const void *right) {
    const LinkChange *a = left;
    const LinkChange *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : ORDER(is_beginning(a), is_beginning(b));
}

static TrafficRoute *route_for(InOrder *run, const LoneTransfer *transfer) {
    const EngineOptions *options = run->options;
    TimedMeeting *meeting = transfer->meeting;
    TrafficRoute **route = &meeting->routes[transfer->kind];
    if (!*route) {
        Loads loads = {0};
        double rate = options->find_route(options->route_context, meeting->group, meeting->ranks, meeting->size,
                                          transfer->kind, &loads);
        *route = traffic_add_route(&run->traffic, &loads, rate);
        vec_free(&loads);
    }
    return *route;
}

bool inorder_fills_a_link(InOrder *run) {
    VEC(LinkChange) changes = {0};
    vec_each (transfer, &run->transfers) {
        vec_push(&changes, (LinkChange){transfer->begin, transfer});
        vec_push(&changes, (LinkChange){transfer->end, transfer});
    }
    vec_sort(&changes, compare_changes);
    int under_way = 0;
    for (size_t i = 0; i < changes.count && !run->traffic.unsettled; i++) {
        const LinkChange *change = &changes.items[i];
        LoneTransfer *transfer = change->transfer;
        if (!is_beginning(change)) {
            traffic_end(&run->traffic, transfer->passage, change->time);
            under_way--;
        } else if (!under_way && change[1].transfer == transfer) {
            i++; // Alone, it has room.
        } else {
            transfer->passage = traffic_begin(&run->traffic, route_for(run, transfer), transfer->intensity,
                                              transfer->end - transfer->begin, change->time);
            under_way++;
        }
    }
    vec_free(&changes);
    return run->traffic.unsettled;
}
