// What the engine does with seats, done at once when a meeting's last member has come.
#include "sim/inorder/state.h"

static void **entry_for(InOrder *run, DirectoryKind kind, int owner, int a, int b) {
    size_t index = map_number(&run->directory, directory_key(kind, owner, a, b));
    if (index == run->entries.count) {
        vec_push(&run->entries, NULL);
    }
    return &run->entries.items[index];
}

static int communicator_id(const Primitive *primitive) {
    return 2 * primitive->group + primitive->paired;
}

static TimedMeeting *meeting_new(InOrder *run, MeetingKind kind, int group, const int *ranks, int size) {
    TimedMeeting *meeting = arena_new(&run->arena, TimedMeeting, 1);
    meeting->kind = kind;
    meeting->group = group;
    meeting->ranks = ranks;
    meeting->size = size;
    meeting->seats = arena_new(&run->arena, TimedSeat, size);
    meeting->lanes = kind == MEET_SET_UP ? arena_new(&run->arena, TimedLane, size) : NULL;
    vec_push(&run->meetings, meeting);
    return meeting;
}

static TimedMeeting *of_group(InOrder *run, MeetingKind kind, int group) {
    TimedMeeting **own = kind == MEET_SET_UP ? &run->set_ups[group] : &run->collectives[group];
    if (!*own) {
        *own = meeting_new(run, kind, group, run->workload->groups[group].members, run->workload->groups[group].size);
    }
    return *own;
}

static TimedMeeting *of_pair(InOrder *run, MeetingKind kind, const Primitive *primitive, int first, int second) {
    void **entry =
        entry_for(run, kind == MEET_SET_UP ? ENTRY_PAIR : ENTRY_MESSAGES, communicator_id(primitive), first, second);
    if (!*entry) {
        int ends[] = {first, second};
        *entry = meeting_new(run, kind, primitive->group, arena_copy(&run->arena, ends, sizeof ends), 2);
    }
    return *entry;
}

static Time latest_start(const TimedMeeting *meeting) {
    Time latest = 0;
    for (int i = 0; i < meeting->size; i++) {
        latest = MAX(latest, meeting->seats[i].start);
    }
    return latest;
}

// Gives the time from which the connection has a slot for it.
static Time use_buffer_slot(InOrder *run, const TimedMeeting *meeting, int member, Time delivered) {
    int sender = meeting->ranks[member];
    int needs = meeting->seats[member].needs;
    void **entry = entry_for(run, meeting->kind == MEET_MESSAGE ? ENTRY_CONNECTING : ENTRY_CONNECTION,
                             communicator_id(&run->hosts[sender].primitive), sender,
                             needs == NEEDS_ALL ? sender : meeting->ranks[needs]);
    TimedConnection *connection = *entry = *entry ? *entry : arena_new(&run->arena, TimedConnection, 1);
    Time *slot = &connection->deliveries[connection->sent++ % CONNECTION_SLOTS];
    Time free_since = *slot;
    *slot = delivered;
    return free_since;
}

static void time_transfer(InOrder *run, TimedMeeting *meeting) {
    Time last = latest_start(meeting);
    Time work = 0; // Not less than the engine's.
    for (int i = 0; i < meeting->size; i++) {
        const TimedSeat *seat = &meeting->seats[i];
        TimedHost *host = &run->hosts[meeting->ranks[i]];
        Time released = seat->needs == NEEDS_ALL ? last : MAX(seat->start, meeting->seats[seat->needs].start);
        if (seat->buffered) {
            Time free_since = use_buffer_slot(run, meeting, i, released);
            released = MAX(seat->start, free_since);
        } else if (released == last) {
            work = MAX(work, seat->cost);
        }
        Time end = time_add(released, seat->cost);
        host->end = MAX(host->end, end);
        run->times->longest_operation = MAX(run->times->longest_operation, end - host->issued);
        run->times->times_out |= host->primitive.timeout && end - host->issued > host->primitive.timeout;
    }
    if (work > 0 && meeting->intensity > 0 && run->options->find_route) {
        OpKind kind = is_message(meeting->model.kind) ? OP_SEND : meeting->model.kind;
        vec_push(&run->transfers, (LoneTransfer){last, last + work, meeting, kind, meeting->intensity, NULL});
    }
}

// The first message in a direction keeps both hosts until both have issued it.
static void connect_hosts(InOrder *run, const TimedMeeting *meeting) {
    TimedHost *sender = &run->hosts[meeting->ranks[0]];
    TimedHost *receiver = &run->hosts[meeting->ranks[1]];
    if (meeting->seats[0].connects != meeting->seats[1].connects) {
        run->outcome = INORDER_DECLINED;
    } else if (meeting->seats[0].connects) {
        sender->clock = MAX(sender->clock, receiver->issued);
        receiver->clock = MAX(receiver->clock, sender->issued);
    }
}

static void hold_meeting(InOrder *run, TimedMeeting *meeting) {
    Time set_up_ends = meeting->kind == MEET_SET_UP ? latest_start(meeting) : 0;
    if (meeting->kind != MEET_SET_UP) {
        time_transfer(run, meeting);
    }
    if (meeting->kind == MEET_MESSAGE && !meeting->has_met) {
        connect_hosts(run, meeting);
    }
    for (int i = 0; i < meeting->size; i++) {
        TimedHost *host = &run->hosts[meeting->ranks[i]];
        host->clock = MAX(host->clock, set_up_ends);
        meeting->seats[i].taken = false;
        if (--host->open_meetings == 0) {
            vec_push(&run->ready, meeting->ranks[i]);
        }
    }
    meeting->taken = 0;
    meeting->has_met = true;
}

static void take_seat(InOrder *run, TimedMeeting *meeting, int member, TimedSeat seat) {
    meeting->seats[member] = seat;
    if (++meeting->taken == meeting->size) {
        hold_meeting(run, meeting);
    }
}

static bool match_part(InOrder *run, TimedMeeting *meeting, const Part *part) {
    const Operation *operation = &part->operation;
    meeting->intensity = meeting->taken ? MIN(meeting->intensity, part->intensity) : part->intensity;
    if (meeting->taken && memcmp(&meeting->model, operation, sizeof *operation) == 0) {
        return true;
    }
    if (!operation_is_definite(operation)) {
        run->outcome = INORDER_DECLINED;
    } else if (!meeting->taken) {
        meeting->model = *operation;
    } else if (operation_difference(&meeting->model, operation) != NO_DIFFERENCE) {
        run->outcome = INORDER_STUCK;
    } else {
        operation_absorb(&meeting->model, operation);
    }
    return run->outcome == INORDER_FINISHED;
}

static void bring_part(InOrder *run, int rank, const Part *part, Time start) {
    const Primitive *primitive = &run->hosts[rank].primitive;
    const Operation *operation = &part->operation;
    bool message = is_message(operation->kind);
    int member = message ? operation->kind == OP_RECV : primitive->member;
    TimedMeeting *meeting = !message ? of_group(run, MEET_COLLECTIVE, primitive->group)
                            : member ? of_pair(run, MEET_MESSAGE, primitive, operation->peer, rank)
                                     : of_pair(run, MEET_MESSAGE, primitive, rank, operation->peer);
    if (meeting->seats[member].taken) {
        run->outcome = INORDER_DECLINED;
    } else if (match_part(run, meeting, part)) {
        int needs = message ? !member : part->needs;
        take_seat(run, meeting, member,
                  (TimedSeat){start, part->cost, needs, true, part->buffered, primitive->connects});
    }
}

void inorder_communicate(InOrder *run, int rank) {
    TimedHost *host = &run->hosts[rank];
    Primitive *primitive = &host->primitive;
    int peer = primitive->parts[0].operation.peer;
    int member = primitive->paired ? rank > peer : primitive->member;
    TimedMeeting *set_up = primitive->paired ? of_pair(run, MEET_SET_UP, primitive, MIN(rank, peer), MAX(rank, peer))
                                             : of_group(run, MEET_SET_UP, primitive->group);
    TimedLane *lane = &set_up->lanes[member];
    if (!lane->listed) {
        *lane = (TimedLane){.group = primitive->group, .listed = true};
        vec_push(&host->lanes, lane);
    }
    host->is_setting_up = primitive->sets_up && !lane->set_up;
    if (host->is_setting_up) {
        lane->set_up = true;
        primitive->parts = arena_copy(&run->arena, primitive->parts, primitive->part_count * sizeof(Part));
        host->open_meetings = 1;
        take_seat(run, set_up, member, (TimedSeat){.start = host->clock, .taken = true});
        return;
    }
    host->issued = host->clock = time_add(host->clock, primitive->launch);
    host->lane = lane;
    host->end = 0;
    host->open_meetings = primitive->part_count;
    Time start = inorder_start(host, primitive->serial ? lane->end : 0);
    for (int i = 0; i < primitive->part_count && run->outcome == INORDER_FINISHED; i++) {
        bring_part(run, rank, &primitive->parts[i], start);
    }
}

bool inorder_is_deserted(const InOrder *run) {
    vec_each (each, &run->meetings) {
        const TimedMeeting *meeting = *each;
        for (int i = 0; meeting->taken && i < meeting->size; i++) {
            if (run->hosts[meeting->ranks[i]].ended) {
                return true;
            }
        }
    }
    return false;
}
