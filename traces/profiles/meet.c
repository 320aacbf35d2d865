// A kernel's recorded length is mostly waiting for the last rank. So a matched operation keeps only what came after
// the last start that it needed, and the simulation brings the waiting back.
#include "traces/profiles/meet.h"

#include "traces/naming.h"
#include "traces/profiles/align.h"

Side side_of(Timeline *timeline, TimedTransfer *transfer) {
    return (Side){timeline, transfer, shared_time(timeline, transfer->start) + transfer->drift,
                  shared_time(timeline, transfer->end) + transfer->drift};
}

// The side that sends to the others: the stated root, or else the first that can have been it, as DDP's is.
static int sender_of(const Sides *sides) {
    Time first_end = INT64_MAX;
    vec_each (side, sides) {
        const Operation *operation = &side->transfer->info.operation;
        if (operation->kind == OP_SEND || operation->peer == side->timeline->rank) {
            return (int)(side - sides->items);
        }
        first_end = MIN(first_end, side->end);
    }
    vec_each (side, sides) {
        if (op_info(side->transfer->info.operation.kind)->flow == FLOW_FROM_ROOT && side->start <= first_end) {
            return (int)(side - sides->items);
        }
    }
    return NONE;
}

// Whom the side waited for. The recording decides where it can, and the likely buffers where it cannot.
static int awaited_by(const Sides *all, int own, int last, int sender) {
    const Side *sides = all->items;
    const CommInfo *info = &sides[own].transfer->info;
    Flow flow = op_info(info->operation.kind)->flow;
    bool fits_buffer = !info->on_host && info->operation.bytes <= MIB;
    if (flow == FLOW_AMONG_ALL || flow == FLOW_UNKNOWN || info->operation.kind == OP_RECV) {
        return AWAITS_ALL;
    }
    if (sides[last].start <= sides[own].end) {
        // A small message whose receiver came during its few microseconds was not waiting for that.
        bool waited = sides[last].start > sides[own].start + (fits_buffer ? 50 * MICROSECOND : 0);
        if (waited || flow == FLOW_TO_ROOT || !fits_buffer) {
            return AWAITS_ALL;
        }
        return own == sender || sender == NONE ? AWAITS_NOBODY : sender;
    }
    // It ended before some had started, so it followed a chain from the root.
    int latest = own == sender || sender == NONE ? own : sender;
    for (size_t i = 0; own != sender && i < all->count; i++) {
        if (sides[i].start <= sides[own].end && sides[i].start > MAX(sides[latest].start, sides[own].start)) {
            latest = (int)i;
        }
    }
    return latest == own ? AWAITS_NOBODY : latest;
}

// Each set of ranks that has been seen to meet is a group of the schedule.
static int group_for(Meetings *meetings, uint64_t channel, const Sides *sides) {
    Schedule *schedule = meetings->schedule;
    uint64_t key = channel;
    vec_each (side, sides) {
        key = hash_mix(key + 1) + side->timeline->rank;
    }
    int group = map_get(&meetings->group_by_members, key);
    if (group != NONE) {
        return group;
    }
    const CommInfo *info = &sides->items[0].transfer->info;
    IntVec members = {0};
    vec_each (side, sides) {
        vec_push(&members, side->timeline->rank);
    }
    const char *description = info->group_description ? info->group_description : "";
    group = schedule_add_group(
        schedule, info->group_name ? recorded_group_name(schedule, info->group_name, description) : "world", &members,
        info->on_host);
    schedule->groups.items[group].true_size = MAX(info->group_size, (int)members.count);
    schedule->groups.items[group].stride = info->stride;
    map_put(&meetings->group_by_members, key, group);
    for (size_t i = 0; i < members.count; i++) {
        int family = sides->items[i].timeline->family_count++;
        map_put(&meetings->family_by_seat, key_of_pair(group, (int)i), family);
        schedule_seat(schedule, family, members.items[i], (Membership){group, (int)i});
    }
    vec_free(&members);
    return group;
}

static Statement *seat(const Meetings *meetings, const Side *side, int group, int member) {
    Statement *statement = &side->timeline->programs.items[side->transfer->thread].items[side->transfer->statement];
    statement->kind = STMT_COMMUNICATE;
    statement->family = map_get(&meetings->family_by_seat, key_of_pair(group, member));
    statement->operation = side->transfer->info.operation;
    statement->operation.peer = NONE;
    statement->awaits = AWAITS_ALL;
    return statement;
}

void meet(Meetings *meetings, uint64_t channel, const Sides *sides) {
    int group = group_for(meetings, channel, sides);
    int sender = sender_of(sides);
    int last = 0;
    for (size_t i = 0; i < sides->count; i++) {
        last = sides->items[i].start > sides->items[last].start ? (int)i : last;
    }
    Transit transit = {.operation = sides->items[0].transfer->info.operation,
                       .start = sides->items[last].start,
                       .end = INT64_MAX,
                       .group = group,
                       .first = (int)meetings->in_transit.count};
    for (size_t i = 0; i < sides->count; i++) {
        const Side *side = &sides->items[i];
        TimedTransfer *transfer = side->transfer;
        Statement *statement = seat(meetings, side, group, (int)i);
        int awaits = awaited_by(sides, (int)i, last, sender);
        int awaited = awaits == AWAITS_ALL ? last : awaits;
        Time released = awaits == AWAITS_NOBODY ? side->start : MAX(sides->items[awaited].start, side->start);
        statement->operation.peer = is_message(statement->operation.kind) ? i == 0 : NONE;
        statement->awaits = awaits;
        statement->duration = MAX(side->end - released, 0);
        transfer->released = transfer->end - statement->duration;
        transfer->matched = side->timeline->meets_others = true;
        if (released == transit.start && awaits != AWAITS_NOBODY) {
            vec_push(&meetings->in_transit, statement);
            transit.count++;
            transit.end = MIN(transit.end, side->end);
        }
    }
    vec_push(&meetings->transits, transit);
}

void meet_nobody(Meetings *meetings, Timeline *timeline, TimedTransfer *transfer) {
    const CommInfo *info = &transfer->info;
    bool is_collective = !is_message(info->operation.kind) && info->operation.kind != OP_OTHER;
    Side side = side_of(timeline, transfer);
    uint64_t channel = hash_mix(hash_mix((uintptr_t)info->group_name) + key_of_pair(info->group_size, info->stride)) +
                       key_of_pair(is_collective, info->on_host);
    Statement *statement = seat(meetings, &side, group_for(meetings, channel, &(Sides){.items = &side, .count = 1}), 0);
    statement->operation.kind = is_collective ? statement->operation.kind : OP_OTHER;
}

void meetings_free(Meetings *meetings) {
    map_free(&meetings->group_by_members);
    map_free(&meetings->family_by_seat);
    vec_free(&meetings->transits);
    vec_free(&meetings->in_transit);
}
