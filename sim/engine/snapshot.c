// Describes a stuck engine as a Standstill. The engine cannot run on afterwards.
#include "sim/engine/state.h"

typedef VEC(Hold) Holds;

typedef struct {
    Engine *engine;
    Standstill *standstill;
    VEC(Meeting *) meetings; // One for each gathering. A meeting's mark is its index here, plus one.
    VEC(Holds) holds;        // A task's mark is its index here, plus one.

} Snapshot;

static void read_remaining_program(Engine *engine, int index, Thread *held, bool one_operation);

// Those of the thread `joined`, or with NONE of all the rank's others. What follows the join may destroy their groups.
static void read_joined_programs(Engine *engine, int index, int joined) {
    const RankState *rank = &engine->ranks[engine->threads[index].rank];
    for (int other = rank->first_thread; other < rank->first_thread + rank->thread_count; other++) {
        Thread *thread = &engine->threads[other];
        if (other != index && (joined == NONE || other == joined) && !thread->ended && !thread->foreseen) {
            thread->foreseen = true;
            read_remaining_program(engine, other, thread, false);
        }
    }
}

// A thread that has yet to be started is held up by whatever holds up its starter.
static void read_remaining_program(Engine *engine, int index, Thread *held, bool one_operation) {
    const Workload *workload = engine->workload;
    if (engine->threads[index].parked && engine->threads[index].parked_on == PRIM_JOIN) {
        read_joined_programs(engine, index, engine->threads[index].awaited);
    }
    for (Primitive primitive; !engine->failed;) {
        engine->failed = !workload->next(workload->context, index, &primitive, engine->error);
        if (engine->failed || primitive.kind == PRIM_END) {
            return;
        }
        if (primitive.kind == PRIM_START) {
            read_remaining_program(engine, primitive.event, held, false);
        } else if (primitive.kind == PRIM_JOIN) {
            read_joined_programs(engine, index, primitive.event);
        } else if (primitive.kind == PRIM_COMMUNICATE || primitive.kind == PRIM_LEAVE ||
                   primitive.kind == PRIM_SET_UP) {
            foresee_communication(engine, held, &primitive);
            if (one_operation) {
                return;
            }
        }
    }
}

// Whether an operation is missing or only late depends on what the blocked hosts have yet to issue.
static void read_remaining_programs(Engine *engine) {
    int count = engine->workload->thread_count;
    for (int i = 0; i < count; i++) {
        if (engine->threads[i].setting_up) {
            read_remaining_program(engine, i, &engine->threads[i], true);
        }
    }
    for (int i = 0; i < count; i++) {
        Thread *thread = &engine->threads[i];
        if (!thread->ended && !thread->foreseen) {
            thread->foreseen = true;
            read_remaining_program(engine, i, thread, false);
        }
    }
}

// When the first member got to the meeting, or NONE if each is still held up elsewhere.
static Time reached_at(const Meeting *meeting) {
    Time first = NONE;
    for (int i = 0; i < meeting->sequence->size; i++) {
        const Seat *seat = &meeting->seats[i];
        if (seat->state >= SEAT_STARTED || seat->behind_set_up) {
            Time time = seat->state >= SEAT_STARTED ? seat->started : seat->issued;
            first = first == NONE ? time : MIN(first, time);
        }
    }
    return first;
}

static void add_gathering(Snapshot *snapshot, Meeting *meeting, int sequence_index, Time since) {
    static const Presence presence[] = {[SEAT_EMPTY] = PRESENCE_NEVER,
                                        [SEAT_FORESEEN] = PRESENCE_LATER,
                                        [SEAT_ISSUED] = PRESENCE_QUEUED,
                                        [SEAT_STARTED] = PRESENCE_WAITING,
                                        [SEAT_FINISHED] = PRESENCE_DONE};
    const Sequence *sequence = meeting->sequence;
    Attendee *attendees = arena_new(&snapshot->standstill->arena, Attendee, sequence->size);
    for (int i = 0; i < sequence->size; i++) {
        const Seat *seat = &meeting->seats[i];
        bool watched = sequence->kind <= MEET_MESSAGE && !seat->behind_set_up &&
                       (seat->state == SEAT_ISSUED || seat->state == SEAT_STARTED);
        attendees[i] = (Attendee){.rank = sequence->ranks[i],
                                  .watchdog_at = watched ? time_add(seat->issued, meeting->timeout) : 0,
                                  .presence = presence[seat->state],
                                  .has_operation = seat->state != SEAT_EMPTY,
                                  .operation = seat->operation,
                                  .needs = seat->needs,
                                  .total = sequence->arrivals[i]};
    }
    vec_push(&snapshot->standstill->gatherings, (Gathering){.kind = sequence->kind,
                                                            .sequence = sequence_index,
                                                            .group = sequence->group,
                                                            .paired = sequence->paired,
                                                            .number = meeting->number + 1,
                                                            .since = since,
                                                            .attendees = attendees,
                                                            .size = sequence->size});
    vec_push(&snapshot->meetings, meeting);
}

static void add_hold(Snapshot *snapshot, Task *task, Hold hold) {
    if (!task->mark) {
        task->mark = 1 + (int)vec_push(&snapshot->holds, (Holds){0});
    }
    vec_push(&snapshot->holds.items[task->mark - 1], hold);
}

// Walks forward from a waiting task, and notes it on the queued operations and the hosts that it holds up.
static void spread_hold(Snapshot *snapshot, Task *origin, Hold hold, int walk) {
    VEC(Task *) found = {0};
    vec_push(&found, origin);
    while (found.count) {
        for (const Link *link = vec_pop(&found)->successors; link; link = link->next) {
            Task *task = link->task;
            if (task->walk == walk || task->visits == SNAPSHOT_HOLDS) {
                continue;
            }
            task->walk = walk;
            task->visits++;
            vec_push(&found, task);
            if (task->kind == TASK_RESUME || (task->kind == TASK_PART && task->meeting->mark)) {
                add_hold(snapshot, task, hold);
            }
        }
    }
    vec_free(&found);
}

static void copy_holds(Snapshot *snapshot, Attendee *attendee, const Task *task) {
    if (task && task->mark) {
        const Holds *holds = &snapshot->holds.items[task->mark - 1];
        attendee->holds = arena_copy(&snapshot->standstill->arena, holds->items, holds->count * sizeof(Hold));
        attendee->hold_count = (int)holds->count;
    }
}

// Follows a chain of joins and locks to a thread that waits for something else. NULL if there is none.
static const Thread *end_of_chain(const Engine *engine, const Thread *thread, uint64_t *seen) {
    const RankState *rank = &engine->ranks[thread->rank];
    const Thread *end = thread->parked ? NULL : thread;
    for (int i = 0; !end && i < rank->thread_count; i++) {
        const Thread *other = &engine->threads[rank->first_thread + i];
        if (!(*seen >> i & 1) && thread_awaits(engine, thread, other)) {
            *seen |= (uint64_t)1 << i;
            end = end_of_chain(engine, other, seen);
        }
    }
    return end;
}

static void add_parked_threads(Snapshot *snapshot) {
    const Engine *engine = snapshot->engine;
    for (int i = 0; i < engine->workload->thread_count; i++) {
        const Thread *thread = &engine->threads[i];
        const RankState *rank = &engine->ranks[thread->rank];
        for (int other = 0; thread->parked && other < rank->thread_count; other++) {
            if (thread_awaits(engine, thread, &engine->threads[rank->first_thread + other])) {
                vec_push(&snapshot->standstill->parked,
                         (ParkedThread){.rank = thread->rank,
                                        .thread = i - rank->first_thread,
                                        .awaited = other,
                                        .lock = thread->parked_on == PRIM_LOCK ? thread->awaited : NONE,
                                        .since = thread->clock,
                                        .site = thread->site});
                break;
            }
        }
    }
}

static void copy_host_holds(Snapshot *snapshot, Attendee *attendee, int thread) {
    const Engine *engine = snapshot->engine;
    const Thread *end = end_of_chain(engine, &engine->threads[thread], &(uint64_t){0});
    attendee->thread = thread - engine->ranks[attendee->rank].first_thread;
    copy_holds(snapshot, attendee, end ? end->waiting : NULL);
}

static void find_holds(Snapshot *snapshot) {
    int walks = 0;
    for (size_t i = 0; i < snapshot->meetings.count; i++) {
        Meeting *meeting = snapshot->meetings.items[i];
        for (int seat = 0; seat < meeting->sequence->size; seat++) {
            if (meeting->seats[seat].state == SEAT_STARTED) {
                spread_hold(snapshot, meeting->seats[seat].task, (Hold){(int)i, seat}, ++walks);
            }
        }
    }
    for (size_t i = 0; i < snapshot->meetings.count; i++) {
        const Gathering *gathering = &snapshot->standstill->gatherings.items[i];
        for (int seat = 0; seat < gathering->size; seat++) {
            Attendee *attendee = &gathering->attendees[seat];
            const Seat *taken = &snapshot->meetings.items[i]->seats[seat];
            if (attendee->presence == PRESENCE_QUEUED && taken->task) {
                copy_holds(snapshot, attendee, taken->task);
            } else if (attendee->presence == PRESENCE_QUEUED || attendee->presence == PRESENCE_LATER) {
                copy_host_holds(snapshot, attendee, taken->thread);
            }
        }
    }
}

void snapshot_standstill(Engine *engine, Standstill *standstill) {
    Snapshot snapshot = {.engine = engine, .standstill = standstill};
    read_remaining_programs(engine);
    for (size_t i = 0; i < engine->sequences.count; i++) {
        vec_each (meeting, &engine->sequences.items[i]->meetings) {
            Time since = *meeting ? reached_at(*meeting) : NONE;
            if (since != NONE) {
                add_gathering(&snapshot, *meeting, (int)i, since);
                (*meeting)->mark = (int)snapshot.meetings.count;
            }
        }
    }
    find_holds(&snapshot);
    add_parked_threads(&snapshot);
    vec_each (holds, &snapshot.holds) {
        vec_free(holds);
    }
    vec_free(&snapshot.holds);
    vec_free(&snapshot.meetings);
}
