// What a host thread does with its own time and its GPU's streams.
#include "validate/clock.h"
#include "validate/worker/executor.h"

// What one sleep overshoots comes off the next, and what is too short to sleep is added to it.
static void spend(Host *host, Time duration) {
    const Time most_carried_over = 200 * MICROSECOND;
    const Time shortest_sleep = 20 * MICROSECOND;
    Time now = clock_now();
    host->due = time_add(MAX(host->due, now - most_carried_over), duration);
    if (duration && host->due - now >= shortest_sleep) {
        sleep_until(host->due);
    }
}

bool hold_back(Executor *executor, int stream, int index, Error *error) {
    if (!executor->script.shape.serial_gpu) {
        return true;
    }
    pthread_mutex_lock(&executor->mutex);
    int last = executor->last_gpu_work;
    executor->last_gpu_work = index;
    pthread_mutex_unlock(&executor->mutex);
    return last == NONE || backend_wait(executor->backend, stream, marker_of(last, MARKER_END), error);
}

static bool launch_work(Executor *executor, int index, Error *error) {
    BackEnd *backend = executor->backend;
    const Action *action = &executor->script.actions.items[index];
    bool timed = executor->pass == PASS_TIMED;
    bool awaited = timed || executor->script.shape.serial_gpu;
    return hold_back(executor, action->stream, index, error) &&
           (!action->latency || backend_compute(backend, action->stream, action->latency, error)) &&
           (!timed || backend_record(backend, action->stream, marker_of(index, MARKER_BEGIN), error)) &&
           backend_compute(backend, action->stream, action->duration, error) &&
           (!awaited || backend_record(backend, action->stream, marker_of(index, MARKER_END), error));
}

static void set_event(Executor *executor, int event, int action) {
    pthread_mutex_lock(&executor->mutex);
    executor->events[event].actions.count = 0;
    if (action != NONE) {
        vec_push(&executor->events[event].actions, action);
    }
    pthread_mutex_unlock(&executor->mutex);
}

// The stream waits, or with NONE the host.
static bool await_event(Executor *executor, int event, int stream, Error *error) {
    IntVec awaited = {0};
    pthread_mutex_lock(&executor->mutex);
    vec_each (index, &executor->events[event].actions) {
        vec_push(&awaited, *index);
    }
    pthread_mutex_unlock(&executor->mutex);
    bool sound = true;
    for (size_t i = 0; sound && i < awaited.count; i++) {
        int index = awaited.items[i];
        sound = stream == NONE || runs_on_host(&executor->script.actions.items[index])
                    ? await_action(executor, index, error)
                    : backend_wait(executor->backend, stream, marker_of(index, MARKER_END), error);
    }
    vec_free(&awaited);
    return sound;
}

static void set_flag(Executor *executor, bool *flag, bool value) {
    pthread_mutex_lock(&executor->mutex);
    *flag = value;
    pthread_mutex_unlock(&executor->mutex);
    pthread_cond_broadcast(&executor->changed);
}

static void await_flag(Executor *executor, const bool *flag) {
    pthread_mutex_lock(&executor->mutex);
    while (!*flag) {
        pthread_cond_wait(&executor->changed, &executor->mutex);
    }
    pthread_mutex_unlock(&executor->mutex);
}

// The part of an action in which the host does not wait for anything but its own clock.
static bool act(Host *host, int index, Error *error) {
    Executor *executor = host->executor;
    BackEnd *backend = executor->backend;
    const Action *action = &executor->script.actions.items[index];
    int end = marker_of(index, MARKER_END);
    switch (action->kind) {
    case PRIM_WORK:
        spend(host, runs_on_host(action) ? action->duration : action->launch);
        return runs_on_host(action) || launch_work(executor, index, error);
    case PRIM_COMMUNICATE:
        spend(host, action->launch);
        return issue_action(executor, index, error);
    case PRIM_RECORD:
        if (!backend_record(backend, action->stream, end, error)) {
            return false;
        }
        set_event(executor, action->object, index);
        return true;
    case PRIM_FORGET:
        set_event(executor, action->object, NONE);
        return true;
    case PRIM_STREAM_WAIT:
        return await_event(executor, action->object, action->stream, error);
    case PRIM_STREAM_JOIN:
        return backend_record(backend, action->object, end, error) && backend_wait(backend, action->stream, end, error);
    case PRIM_SIGNAL:
        set_flag(executor, &executor->events[action->object].signalled, true);
        return true;
    case PRIM_TURN:
    case PRIM_START:
    case PRIM_JOIN:
    case PRIM_LOCK:
    case PRIM_UNLOCK:
        perform_among_threads(host, action);
        return true;
    case PRIM_MARK:
        if (action->duration) {
            pass_turn(host, false);
        }
        spend(host, action->duration);
        return true;
    default:
        spend(host, action->duration);
        return true;
    }
}

static bool may_block(const Action *action) {
    switch (action->kind) {
    case PRIM_WORK:
        return action->blocking && !runs_on_host(action);
    case PRIM_COMMUNICATE:
        return action->blocking;
    default:
        return (action->kind >= PRIM_SYNC_EVENT && action->kind <= PRIM_LEAVE) || action->kind == PRIM_AWAIT ||
               action->kind == PRIM_SET_UP;
    }
}

static bool block(Executor *executor, int index, Error *error) {
    const Action *action = &executor->script.actions.items[index];
    switch (action->kind) {
    case PRIM_COMMUNICATE:
        return await_action(executor, index, error);
    case PRIM_SET_UP:
        return action->object == NONE || prepare_action(executor, action->object, error);
    case PRIM_SYNC_EVENT:
        return await_event(executor, action->object, NONE, error);
    case PRIM_WORK:
    case PRIM_SYNC_STREAM:
        return backend_sync_stream(executor->backend, action->stream, error);
    case PRIM_SYNC_DEVICE:
        return backend_sync_device(executor->backend, error);
    case PRIM_SYNC_GROUP:
        return await_group(executor, action->object, error);
    case PRIM_SYNC_ALL:
        return await_group(executor, NONE, error) && backend_sync_device(executor->backend, error);
    case PRIM_LEAVE:
        return leave_group(executor, action, error);
    default:
        await_flag(executor, &executor->events[action->object].signalled);
        return true;
    }
}

static bool perform(Host *host, int index, Error *error) {
    if (!act(host, index, error)) {
        return false;
    }
    if (!may_block(&host->executor->script.actions.items[index])) {
        return true;
    }
    pass_turn(host, true);
    bool sound = block(host->executor, index, error);
    host->due = clock_now();
    return sound;
}

static void note_host(Executor *executor, int index, bool entering) {
    const Action *action = &executor->script.actions.items[index];
    JournalEntry *entry = &executor->actions[index].entry;
    Time now = clock_now() - executor->start;
    pthread_mutex_lock(&executor->mutex);
    executor->progress++;
    entry->holds_host = entering;
    if (action->kind != PRIM_COMMUNICATE) {
        *(entering ? &entry->begin : &entry->end) = now;
        entry->reach = entering ? REACH_CALLING : REACH_DONE;
    }
    pthread_mutex_unlock(&executor->mutex);
}

bool perform_from(Host *host, int first_action) {
    Executor *executor = host->executor;
    Error error;
    if (!backend_enter(executor->backend, &error)) {
        executor_note_fault(executor, MISHAP_ERROR, NONE, error.message);
        return false;
    }
    for (int index = first_action; index != NONE; index = executor->script.actions.items[index].next) {
        if (executor->halted) {
            return false;
        }
        note_host(executor, index, true);
        if (!perform(host, index, &error)) {
            executor_note_fault(executor, MISHAP_ERROR, index, error.message);
            return false;
        }
        note_host(executor, index, false);
    }
    return true;
}
