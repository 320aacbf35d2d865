// The event loop: starts and finishes tasks in order of time.
#include "sim/engine/state.h"

static void measure(Engine *engine, const Task *task, Activity activity, int change) {
    if (task->activity != ACTIVITY_NONE) {
        meter_change(&engine->metrics->ranks[task->rank].meter, activity, change, engine->agenda.now);
    }
}

// Compute slows while any communication is on its GPU, waiting or not.
static void change_communicating(Engine *engine, const Task *task, int change) {
    double slowdown = engine->options.overlap_slowdown;
    RankState *rank = &engine->ranks[task->rank];
    if (task->activity != ACTIVITY_COMM || slowdown == 1) {
        return;
    }
    bool before = rank->communicating > 0;
    rank->communicating += change;
    if (before == (rank->communicating > 0)) {
        return;
    }
    Time now = engine->agenda.now;
    vec_each (kernel, &rank->computing) {
        Time left = time_scale((*kernel)->time - now, before ? 1 / slowdown : slowdown);
        task_plan(engine, *kernel, TASK_RUNNING, time_add(now, left));
    }
}

static bool can_be_slowed(const Engine *engine, const Task *task) {
    return task->activity == ACTIVITY_COMPUTE && engine->options.overlap_slowdown != 1;
}

static void begin_transfer(Engine *engine, Seat *seat) {
    seat->released = engine->agenda.now;
    TRACE(path_release, engine, seat->task);
    CHRONICLE(chronicler_release, engine, seat->task);
    measure(engine, seat->task, ACTIVITY_WAIT, -1);
    task_plan(engine, seat->task, TASK_RUNNING, time_add(engine->agenda.now, seat->task->duration));
}

// All whom the seat needs have started.
static void satisfy(Engine *engine, Seat *seat) {
    if (seat->buffered) {
        task_unblock(engine, seat->delivery, engine->agenda.now);
    } else {
        begin_transfer(engine, seat);
    }
}

static void satisfy_if_alike(Engine *engine, const Meeting *meeting, Seat *seat) {
    if (!meeting->mismatched ||
        operation_difference(&seat->operation, &meeting->seats[seat->needs].operation) == NO_DIFFERENCE) {
        satisfy(engine, seat);
    }
}

static void arrive(Engine *engine, Task *task) {
    Meeting *meeting = task->meeting;
    Seat *seats = meeting->seats;
    Seat *seat = &seats[task->index];
    task->state = TASK_MEETING;
    seat->state = SEAT_STARTED;
    seat->started = engine->agenda.now;
    measure(engine, task, ACTIVITY_WAIT, +1);
    if (engine->options.gauge) {
        engine->options.gauge->seats_started++;
    }

    if (seat->buffered) {
        task->blockers = 1;
        task_after(engine, task, seat->free_slot);
        task_store(engine, &seat->free_slot, NULL);
        task_unblock(engine, task, 0);
    }
    for (int next = seat->first_dependent; next; next = seats[next - 1].next_dependent) {
        satisfy_if_alike(engine, meeting, &seats[next - 1]);
    }
    if (seat->needs != NEEDS_ALL && seats[seat->needs].state >= SEAT_STARTED) {
        satisfy_if_alike(engine, meeting, seat);
    } else if (seat->needs != NEEDS_ALL) {
        seat->next_dependent = seats[seat->needs].first_dependent;
        seats[seat->needs].first_dependent = task->index + 1;
    }
    if (++meeting->started == meeting->sequence->size && !meeting->mismatched) {
        for (int i = 0; i < meeting->sequence->size; i++) {
            if (seats[i].needs == NEEDS_ALL) {
                satisfy(engine, &seats[i]);
            }
        }
        if (meeting->intensity > 0 && engine->options.find_route) {
            contention_begin(engine, meeting);
        }
    }
}

static void depart(Engine *engine, Task *task) {
    Meeting *meeting = task->meeting;
    Seat *seat = &meeting->seats[task->index];
    seat->state = SEAT_FINISHED;
    seat->ended = engine->agenda.now;
    seat->task = NULL;
    if (++meeting->finished == meeting->sequence->size && !meeting->mismatched) {
        metrics_add_meeting(engine->metrics, meeting);
        engine->open_seats -= meeting->sequence->size;
        meeting_close(meeting);
    }
}

// The watchdog counts from the issue, which set-up has put off until now.
static void restart_watchdogs(Engine *engine, const Task *launch) {
    for (const Link *link = launch->successors; link; link = link->next) {
        if (link->task->kind == TASK_PART) {
            Seat *seat = &link->task->meeting->seats[link->task->index];
            seat->issued = engine->agenda.now;
            seat->behind_set_up = false;
        }
    }
}

static void stop_computing(RankState *rank, const Task *task) {
    vec_each (kernel, &rank->computing) {
        if (*kernel == task) {
            *kernel = vec_pop(&rank->computing);
        }
    }
}

static void finish(Engine *engine, Task *task) {
    RankState *rank = &engine->ranks[task->rank];
    int thread = NONE;
    TRACE(path_finish, engine, task);
    CHRONICLE(chronicler_finish, engine, task);
    measure(engine, task, task->activity, -1);
    change_communicating(engine, task, -1);
    if (can_be_slowed(engine, task)) {
        stop_computing(rank, task);
    }
    if (task->kind == TASK_PART) {
        depart(engine, task);
    } else if (task->kind == TASK_LAUNCH) {
        restart_watchdogs(engine, task);
    } else if (task->kind == TASK_STEP) {
        metrics_add_pace(&engine->metrics->ranks[task->rank], task->step_begin, engine->agenda.now);
    } else if (task->kind == TASK_RESUME) {
        thread = task->index;
        engine->threads[thread].waiting = NULL;
        engine->threads[thread].clock = engine->agenda.now;
        TRACE(path_resume_host, engine, &engine->threads[thread], task);
    }
    // Half a window keeps a paused host well ahead of its GPU.
    if (task->in_backlog && --rank->backlog <= engine->options.window / 2 && rank->paused_thread != NONE) {
        thread = rank->paused_thread;
        rank->paused_thread = NONE;
    }
    task_retire(engine, task);
    if (thread != NONE) {
        host_run(engine, thread);
    }
}

static void start(Engine *engine, Task *task) {
    RankState *rank = &engine->ranks[task->rank];
    Time duration = task->duration;
    TRACE(path_start, engine, task);
    CHRONICLE(chronicler_start, engine, task);
    measure(engine, task, task->activity, +1);
    change_communicating(engine, task, +1);
    if (task->kind == TASK_PART) {
        arrive(engine, task);
        return;
    }
    if (can_be_slowed(engine, task)) {
        vec_push(&rank->computing, task);
        duration = rank->communicating ? time_scale(duration, engine->options.overlap_slowdown) : duration;
    }
    if (duration) {
        task_plan(engine, task, TASK_RUNNING, time_add(engine->agenda.now, duration));
    } else {
        finish(engine, task);
    }
}

static bool is_held(Engine *engine, const Task *task) {
    return task->kind == TASK_PART && task->meeting->passage && contention_holds(engine, task);
}

static void advance(Engine *engine, Task *task) {
    if (task->time != engine->agenda.now) {
        return; // Its end was moved after this entry was made.
    }
    if (task->kind == TASK_ALARM) {
        contention_wake(engine);
    } else if (task->state == TASK_DUE) {
        start(engine, task);
    } else if (task->state == TASK_MEETING) {
        begin_transfer(engine, &task->meeting->seats[task->index]);
    } else if (task->state == TASK_RUNNING && !is_held(engine, task)) {
        finish(engine, task);
    }
}

static void engine_init(Engine *engine) {
    const Workload *workload = engine->workload;
    Arena *arena = &engine->arena;
    engine->tracer = engine->options.follows_path || engine->options.chronicle ? path_begin(engine) : NULL;
    engine->chronicler = engine->options.chronicle ? chronicler_begin(engine) : NULL;
    engine->ranks = arena_new(arena, RankState, workload->world);
    engine->threads = arena_new(arena, Thread, workload->thread_count);
    engine->group_communicators = arena_new(arena, Communicator *, workload->group_count);
    for (int i = 0; i < workload->thread_count; i++) {
        const ThreadInfo *info = &workload->threads[i];
        RankState *rank = &engine->ranks[info->rank];
        engine->threads[i] = (Thread){.rank = info->rank, .ended = info->dormant};
        engine->threads_ended += info->dormant;
        if (!rank->streams) {
            *rank = (RankState){.streams = arena_new(arena, Task *, info->stream_count),
                                .events = arena_new(arena, Task *, info->event_count),
                                .stream_count = info->stream_count,
                                .paused_thread = NONE,
                                .first_thread = i};
        }
        rank->thread_count++;
    }
}

static void engine_free(Engine *engine) {
    for (int rank = 0; rank < engine->workload->world; rank++) {
        vec_free(&engine->ranks[rank].lanes);
        vec_free(&engine->ranks[rank].computing);
        vec_free(&engine->ranks[rank].locks);
    }
    vec_each (sequence, &engine->sequences) {
        sequence_free(*sequence);
    }
    vec_free(&engine->sequences);
    vec_free(&engine->entries);
    vec_free(&engine->routes);
    map_free(&engine->route_places);
    traffic_free(&engine->traffic);
    map_free(&engine->directory);
    agenda_free(&engine->agenda);
    arena_free(&engine->arena);
}

static bool has_finished(const Engine *engine) {
    return engine->threads_ended == engine->workload->thread_count && !engine->open_seats;
}

static RunOutcome conclude(Engine *engine, Standstill *standstill) {
    if (engine->failed || engine->paused_too_long) {
        return engine->failed ? RUN_BAD_INPUT : RUN_PAUSED_TOO_LONG;
    }
    if (has_finished(engine)) {
        return RUN_FINISHED;
    }
    bool paused = false;
    for (int i = 0; i < engine->workload->thread_count; i++) {
        const Thread *thread = &engine->threads[i];
        paused |= !thread->ended && !thread->waiting;
        if (thread->parked && thread->parked_on == PRIM_TURN) {
            return RUN_OUT_OF_TURN;
        }
    }
    engine->metrics->total = MAX(engine->metrics->total, engine->agenda.now);
    snapshot_standstill(engine, standstill);
    if (engine->failed) {
        return RUN_BAD_INPUT;
    }
    return paused ? RUN_STUCK_OR_PAUSED : RUN_STUCK;
}

RunOutcome engine_run(const Workload *workload, EngineOptions options, Metrics *metrics, Standstill *standstill,
                      Error *error) {
    Engine engine = {.workload = workload, .options = options, .metrics = metrics, .error = error};
    metrics_init(metrics, workload->world);
    *standstill = (Standstill){0};
    engine_init(&engine);
    for (int thread = 0; thread < workload->thread_count; thread++) {
        host_run(&engine, thread);
    }
    for (Task *task; !engine.failed && !engine.paused_too_long && (task = agenda_take(&engine.agenda));) {
        advance(&engine, task);
        task_drop(&engine, task);
        if (engine.traffic.unsettled && agenda_moment_is_over(&engine.agenda)) {
            contention_settle(&engine);
        }
    }
    CHRONICLE(chronicler_end, &engine, has_finished(&engine));
    RunOutcome outcome = conclude(&engine, standstill);
    TRACE(path_end, &engine, &metrics->path);
    engine_free(&engine);
    return outcome;
}
