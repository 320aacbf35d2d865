// Turns communication into tasks with seats in meetings.
#include "sim/engine/state.h"

static Seat *take_seat(Meeting *meeting, int member, const Operation *operation, SeatState state) {
    Seat *seat = &meeting->seats[member];
    seat->operation = *operation;
    seat->state = state;
    seat->needs = NEEDS_ALL;
    return seat;
}

static Task *seated_task(Engine *engine, const Thread *thread, Sequence *sequence, int member,
                         const Operation *operation) {
    Meeting *meeting = sequence_next(sequence, member, true);
    if (!meeting->issued++) {
        meeting->model = *operation;
        engine->open_seats += sequence->size;
    } else if (sequence->kind <= MEET_MESSAGE) {
        meeting->mismatched |= operation_difference(&meeting->model, operation) != NO_DIFFERENCE;
        operation_absorb(&meeting->model, operation);
    }
    Task *task = task_new(engine, TASK_PART, thread->rank, thread->clock);
    task->meeting = meeting;
    task->index = member;
    Seat *seat = take_seat(meeting, member, operation, SEAT_ISSUED);
    seat->task = task;
    seat->issued = thread->clock;
    CHRONICLE(chronicler_add_seat, engine, thread, task);
    return task;
}

static Sequence *sequence_of(Engine *engine, Communicator *communicator, int rank, const Operation *operation,
                             int *member) {
    return is_message(operation->kind) ? message_sequence(engine, communicator, MEET_MESSAGE, rank, operation, member)
                                       : communicator_sequence(engine, communicator, MEET_COLLECTIVE);
}

static void use_buffer_slot(Engine *engine, Communicator *communicator, Task *task, Seat *seat) {
    Sequence *sequence = task->meeting->sequence;
    // What a root sends to everybody is filed under the root's own rank.
    int receiver = seat->needs == NEEDS_ALL ? task->rank : sequence->ranks[seat->needs];
    Connection *connection = connection_for(engine, communicator, sequence, task->rank, receiver);
    Task **slot = &connection->deliveries[connection->sent++ % CONNECTION_SLOTS];
    seat->buffered = true;
    seat->delivery = task_new(engine, TASK_WORK, task->rank, 0);
    task_store(engine, &seat->free_slot, *slot);
    task_store(engine, slot, seat->delivery);
    engine->metrics->largest_buffered = MAX(engine->metrics->largest_buffered, seat->operation.bytes);
}

static Task *part_task(Engine *engine, Thread *thread, Communicator *communicator, int member,
                       const Primitive *primitive, const Part *part) {
    Sequence *sequence = sequence_of(engine, communicator, thread->rank, &part->operation, &member);
    Task *task = seated_task(engine, thread, sequence, member, &part->operation);
    task->duration = part->cost;
    task->activity = primitive->activity;
    task->meeting->timeout = primitive->timeout;
    task->meeting->intensity =
        task->meeting->issued == 1 ? part->intensity : MIN(task->meeting->intensity, part->intensity);
    engine->metrics->worst_cost_grade = MAX(engine->metrics->worst_cost_grade, part->cost_grade);
    Seat *seat = &task->meeting->seats[member];
    seat->needs = sequence->kind == MEET_MESSAGE ? !member : part->needs;
    if (part->buffered) {
        use_buffer_slot(engine, communicator, task, seat);
    }
    return task;
}

// Returns the task that stands for the issue of the operation, once the communicator exists.
static Task *set_up(Engine *engine, Thread *thread, Communicator *communicator, int member,
                    const Primitive *primitive) {
    Sequence *sequence = communicator_sequence(engine, communicator, MEET_SET_UP);
    Task *arrival = seated_task(engine, thread, sequence, member, &primitive->parts[0].operation);
    Task *launch = task_new(engine, TASK_LAUNCH, thread->rank, 0);
    launch->duration = primitive->launch;
    task_after(engine, launch, arrival);
    task_unblock(engine, arrival, 0);
    task_unblock(engine, launch, 0);
    return launch;
}

static void connect_once(Engine *engine, Thread *thread, Communicator *communicator, const Operation *message,
                         Task *launch, Task *wait) {
    int member = 0;
    Sequence *sequence = message_sequence(engine, communicator, MEET_CONNECT, thread->rank, message, &member);
    if (sequence->arrivals[member] == 0) {
        Task *arrival = seated_task(engine, thread, sequence, member, message);
        task_after(engine, arrival, launch);
        task_after(engine, wait, arrival);
        task_unblock(engine, arrival, 0);
    }
}

static Lane *lane_of(Engine *engine, int rank, Communicator *communicator, int member) {
    Lane *lane = &communicator->lanes[member];
    if (!lane->listed) {
        *lane = (Lane){.listed = true,
                       .stream = NONE,
                       .group = communicator->group,
                       .on_host = engine->workload->groups[communicator->group].on_host};
        vec_push(&engine->ranks[rank].lanes, lane);
    }
    return lane;
}

void issue_set_up(Engine *engine, Thread *thread, const Primitive *primitive) {
    int member = 0;
    Communicator *communicator = communicator_for(engine, thread->rank, primitive, &member);
    Lane *lane = lane_of(engine, thread->rank, communicator, member);
    Task *wait = host_begin_wait(engine, thread);
    if (primitive->sets_up && !lane->set_up) {
        lane->set_up = true;
        task_store(engine, &lane->ready, set_up(engine, thread, communicator, member, primitive));
    }
    task_after(engine, wait, lane->ready);
    for (int i = 0; primitive->connects && i < primitive->part_count; i++) {
        if (is_message(primitive->parts[i].operation.kind)) {
            connect_once(engine, thread, communicator, &primitive->parts[i].operation, lane->ready, wait);
        }
    }
    host_end_wait(engine, thread, wait);
}

void issue_communication(Engine *engine, Thread *thread, const Primitive *primitive) {
    int member = 0;
    Communicator *communicator = communicator_for(engine, thread->rank, primitive, &member);
    Lane *lane = lane_of(engine, thread->rank, communicator, member);
    Task *wait = host_begin_wait(engine, thread);
    Task *launch = NULL;
    if (primitive->sets_up && !lane->set_up) {
        lane->set_up = true;
        launch = set_up(engine, thread, communicator, member, primitive);
        task_after(engine, wait, launch);
    } else {
        wait->time = thread->clock = time_add(thread->clock, primitive->launch);
    }

    Task *last = primitive->part_count > 1 ? task_new(engine, TASK_WORK, thread->rank, 0) : NULL;
    for (int i = 0; i < primitive->part_count; i++) {
        const Part *part = &primitive->parts[i];
        Task *task = part_task(engine, thread, communicator, member, primitive, part);
        task->meeting->seats[task->index].behind_set_up = launch != NULL;
        task_after(engine, task, launch);
        task_after(engine, task, primitive->serial && lane->stream != primitive->stream ? lane->tail : NULL);
        host_order_work(engine, thread, primitive, task);
        if (primitive->connects && is_message(part->operation.kind)) {
            connect_once(engine, thread, communicator, &part->operation, launch, wait);
        }
        if (last) {
            task_after(engine, last, task);
            task_unblock(engine, task, 0);
        } else {
            last = task;
        }
    }

    host_submit_work(engine, thread, primitive, last);
    if (primitive->serial) {
        task_store(engine, &lane->tail, last);
        lane->stream = primitive->async ? NONE : primitive->stream;
    } else {
        task_add_to(engine, &lane->tail, last);
    }
    if (primitive->event != NONE) {
        task_add_to(engine, &engine->ranks[thread->rank].events[primitive->event], last);
    }
    task_after(engine, wait, primitive->blocking ? last : NULL);
    task_unblock(engine, last, 0);
    host_end_wait(engine, thread, wait);
}

static Operation leaving(const Primitive *primitive) {
    return (Operation){.kind = OP_OTHER, .peer = NONE, .site = primitive->site};
}

void issue_leave(Engine *engine, Thread *thread, const Primitive *primitive) {
    int member = 0;
    Communicator *communicator = communicator_for(engine, thread->rank, primitive, &member);
    Operation operation = leaving(primitive);
    Task *task =
        seated_task(engine, thread, communicator_sequence(engine, communicator, MEET_LEAVE), member, &operation);
    Task *wait = host_begin_wait(engine, thread);
    task_after(engine, wait, primitive->blocking ? task : NULL);
    task_unblock(engine, task, 0);
    host_end_wait(engine, thread, wait);
}

// The operation that a host is setting up for counts as issued, as it would with the set-up and the issue in one.
static void foresee(Engine *engine, const Thread *thread, Sequence *sequence, int member, const Operation *operation) {
    bool behind_set_up = thread->setting_up && sequence->kind <= MEET_MESSAGE;
    Meeting *meeting = sequence_next(sequence, member, behind_set_up);
    if (meeting) {
        Seat *seat = take_seat(meeting, member, operation, behind_set_up ? SEAT_ISSUED : SEAT_FORESEEN);
        seat->thread = (int)(thread - engine->threads);
        seat->behind_set_up = behind_set_up;
        seat->issued = thread->clock;
    }
}

static void foresee_first(Engine *engine, const Thread *thread, Sequence *sequence, int member,
                          const Operation *operation) {
    if (sequence->arrivals[member] == 0) {
        foresee(engine, thread, sequence, member, operation);
    }
}

void foresee_communication(Engine *engine, Thread *thread, const Primitive *primitive) {
    int member = 0;
    Communicator *communicator = communicator_for(engine, thread->rank, primitive, &member);
    if (primitive->kind == PRIM_LEAVE) {
        Operation operation = leaving(primitive);
        foresee(engine, thread, communicator_sequence(engine, communicator, MEET_LEAVE), member, &operation);
        return;
    }
    if (primitive->sets_up) {
        foresee_first(engine, thread, communicator_sequence(engine, communicator, MEET_SET_UP), member,
                      &primitive->parts[0].operation);
    }
    for (int i = 0; i < primitive->part_count; i++) {
        const Operation *operation = &primitive->parts[i].operation;
        int seat = member;
        if (primitive->kind == PRIM_COMMUNICATE) {
            Sequence *sequence = sequence_of(engine, communicator, thread->rank, operation, &seat);
            foresee(engine, thread, sequence, seat, operation);
        }
        if (primitive->connects && is_message(operation->kind)) {
            Sequence *sequence = message_sequence(engine, communicator, MEET_CONNECT, thread->rank, operation, &seat);
            foresee_first(engine, thread, sequence, seat, operation);
        }
    }
    thread->setting_up = false;
}
