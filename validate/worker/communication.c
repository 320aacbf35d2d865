// Communicators and their operations, handled as ProcessGroupNCCL and ProcessGroupGloo handle them.
#include "validate/clock.h"
#include "validate/worker/executor.h"

static const ScriptTransfer *transfers_of(const Executor *executor, const Action *action) {
    return &executor->script.transfers.items[action->first_transfer];
}

static void meet_members(Executor *executor, int index) {
    const ScriptCommunicator *communicator = &executor->script.communicators.items[index];
    uplink_meet(executor->uplink,
                &(Arrival){.key = meeting_key(OCCASION_SET_UP, communicator), .size = communicator->size});
}

static void count_creating(Executor *executor, int change) {
    pthread_mutex_lock(&executor->mutex);
    executor->creating += change;
    pthread_mutex_unlock(&executor->mutex);
}

// Waiting for the members may be a hang. What follows is only slow.
bool create_communicator(Executor *executor, int communicator, bool connected, Error *error) {
    meet_members(executor, communicator);
    count_creating(executor, +1);
    bool sound = backend_create_communicator(executor->backend, communicator, connected, error);
    count_creating(executor, -1);
    return sound;
}

// Later passes keep the rendezvous, and find the communicator made.
static bool set_up(Executor *executor, int index, Error *error) {
    const Action *action = &executor->script.actions.items[index];
    CommunicatorState *state = &executor->communicators[action->communicator];
    if (!action->sets_up || state->set_up) {
        return true;
    }
    state->set_up = true;
    executor_set_reach(executor, index, REACH_SETTING_UP);
    if (backend_has_communicator(executor->backend, action->communicator)) {
        meet_members(executor, action->communicator);
        return true;
    }
    return create_communicator(executor, action->communicator, executor->script.shape.forced, error);
}

static bool is_first_on_channel(Executor *executor, int channel) {
    pthread_mutex_lock(&executor->mutex);
    bool first = !executor->connected[channel];
    executor->connected[channel] = true;
    pthread_mutex_unlock(&executor->mutex);
    return first;
}

// Stands in for NCCL's connecting, where that does not happen by itself.
static void connect_once(Executor *executor, const Action *action) {
    const ScriptCommunicator *communicator = &executor->script.communicators.items[action->communicator];
    bool needed = action->connects && (executor->script.shape.forced || !backend_connects(executor->backend));
    Int64Vec keys = {0};
    for (int i = 0; needed && i < action->transfer_count; i++) {
        const ScriptTransfer *transfer = &transfers_of(executor, action)[i];
        if (!is_message(transfer->kind) || transfer->peer == communicator->member ||
            !is_first_on_channel(executor, transfer->channel)) {
            continue;
        }
        Arrival arrival = {.key = message_key(OCCASION_CONNECT, communicator, transfer), .size = 2};
        uplink_arrive(executor->uplink, &arrival);
        vec_push(&keys, (int64_t)arrival.key);
    }
    vec_each (key, &keys) {
        uplink_await(executor->uplink, (uint64_t)*key);
    }
    vec_free(&keys);
}

// An event need hold only the latest operation of a communicator that runs them one at a time.
static void add_to_event(Executor *executor, int index) {
    const Action *actions = executor->script.actions.items;
    IntVec *held = &executor->events[actions[index].object].actions;
    vec_each (earlier, held) {
        if (!runs_on_host(&actions[index]) && actions[*earlier].communicator == actions[index].communicator) {
            *earlier = index;
            return;
        }
    }
    vec_push(held, index);
}

static void note_issue(Executor *executor, int index, int stream) {
    const Action *action = &executor->script.actions.items[index];
    CommunicatorState *state = &executor->communicators[action->communicator];
    pthread_mutex_lock(&executor->mutex);
    executor->actions[index].entry.reach = REACH_ISSUED;
    executor->actions[index].issued = clock_now();
    executor->actions[index].transfers_left = action->transfer_count;
    vec_push(&executor->issued, index);
    state->last_action = index;
    state->last_stream = stream;
    if (action->object != NONE) {
        add_to_event(executor, index);
    }
    pthread_mutex_unlock(&executor->mutex);
}

static bool uses_callers_stream(const Executor *executor, const Action *action) {
    return executor->script.shape.callers_stream && !action->async && !is_message(transfers_of(executor, action)->kind);
}

static bool issue_on_stream(Executor *executor, int index, Error *error) {
    BackEnd *backend = executor->backend;
    const Action *action = &executor->script.actions.items[index];
    const CommunicatorState *state = &executor->communicators[action->communicator];
    bool direct = uses_callers_stream(executor, action);
    int stream = direct ? action->stream : own_stream(&executor->script, action->communicator);
    int ready = marker_of(index, MARKER_READY);
    executor_set_reach(executor, index, REACH_CALLING);
    connect_once(executor, action);
    if (!direct &&
        !(backend_record(backend, action->stream, ready, error) && backend_wait(backend, stream, ready, error))) {
        return false;
    }
    // NCCL would hold its own kernel back too, but not the filling of the buffers and the timing around it.
    if (state->last_action != NONE && state->last_stream != stream &&
        !backend_wait(backend, stream, marker_of(state->last_action, MARKER_END), error)) {
        return false;
    }
    if (!hold_back(executor, stream, index, error) ||
        (action->latency && !backend_compute(backend, stream, action->latency, error)) ||
        !backend_communicate(backend, stream, index, error)) {
        return false;
    }
    note_issue(executor, index, stream);
    return direct || action->async || backend_wait(backend, action->stream, marker_of(index, MARKER_END), error);
}

static void run_transfer(const LaneJob *job) {
    Executor *executor = job->context;
    const Action *action = &executor->script.actions.items[job->first];
    ActionState *state = &executor->actions[job->first];
    pthread_mutex_lock(&executor->mutex);
    if (state->entry.reach == REACH_ISSUED) {
        state->entry.reach = REACH_STARTED;
        state->entry.begin = clock_now() - executor->start;
    }
    pthread_mutex_unlock(&executor->mutex);

    bool matched = backend_transfer(executor->backend, action, &transfers_of(executor, action)[job->second]);

    pthread_mutex_lock(&executor->mutex);
    if (!matched) {
        state->entry.reach = REACH_WRONG;
    } else if (--state->transfers_left == 0) {
        state->entry.reach = REACH_DONE;
        state->entry.end = clock_now() - executor->start;
    }
    pthread_mutex_unlock(&executor->mutex);
    pthread_cond_broadcast(&executor->changed);
}

bool prepare_action(Executor *executor, int index, Error *error) {
    const Action *action = &executor->script.actions.items[index];
    CommunicatorState *state = &executor->communicators[action->communicator];
    executor_set_reach(executor, index, REACH_SETTING_UP);
    pthread_mutex_lock(&state->issuing);
    bool sound = set_up(executor, index, error);
    pthread_mutex_unlock(&state->issuing);
    if (sound) {
        executor_set_reach(executor, index, REACH_CALLING);
        connect_once(executor, action);
        executor_set_reach(executor, index, REACH_NONE);
    }
    return sound;
}

bool issue_action(Executor *executor, int index, Error *error) {
    const Action *action = &executor->script.actions.items[index];
    CommunicatorState *state = &executor->communicators[action->communicator];
    bool sound = true;
    pthread_mutex_lock(&state->issuing);
    if (runs_on_host(action)) {
        note_issue(executor, index, NONE);
        for (int i = 0; i < action->transfer_count; i++) {
            lane_push(lane_at(executor->channels, transfers_of(executor, action)[i].channel),
                      (LaneJob){run_transfer, executor, index, i});
        }
    } else {
        sound = set_up(executor, index, error) && issue_on_stream(executor, index, error);
    }
    pthread_mutex_unlock(&state->issuing);
    return sound;
}

bool await_action(Executor *executor, int index, Error *error) {
    if (!runs_on_host(&executor->script.actions.items[index])) {
        return backend_sync_marker(executor->backend, marker_of(index, MARKER_END), error);
    }
    pthread_mutex_lock(&executor->mutex);
    while (executor->actions[index].entry.reach != REACH_DONE) {
        pthread_cond_wait(&executor->changed, &executor->mutex);
    }
    pthread_mutex_unlock(&executor->mutex);
    return true;
}

bool await_group(Executor *executor, int group, Error *error) {
    const Script *script = &executor->script;
    IntVec awaited = {0};
    pthread_mutex_lock(&executor->mutex);
    for (size_t i = executor->watched; i < executor->issued.count; i++) {
        int index = executor->issued.items[i];
        const Action *action = &script->actions.items[index];
        if ((group == NONE || script->communicators.items[action->communicator].group == group) &&
            (runs_on_host(action) || executor->communicators[action->communicator].last_action == index)) {
            vec_push(&awaited, index);
        }
    }
    pthread_mutex_unlock(&executor->mutex);
    bool sound = true;
    for (size_t i = 0; sound && i < awaited.count; i++) {
        sound = await_action(executor, awaited.items[i], error);
    }
    vec_free(&awaited);
    return sound;
}

static void destroy_in_background(const LaneJob *job) {
    Executor *executor = job->context;
    Error error;
    if (!backend_enter(executor->backend, &error) ||
        !backend_destroy_communicator(executor->backend, (int)job->first, &error)) {
        executor_note_fault(executor, MISHAP_ERROR, NONE, error.message);
    }
}

static void leave_together(Executor *executor, const Action *action) {
    Arrival arrival = {.key = hash_mix(key_of_pair(OCCASION_LEAVE, action->object)), .size = action->group_size};
    uplink_arrive(executor->uplink, &arrival);
    if (action->blocking) {
        uplink_await(executor->uplink, arrival.key);
    } else {
        vec_push(&executor->farewells, (int64_t)arrival.key);
    }
}

// Only the checked pass destroys anything, since the engine gives that no time.
bool leave_group(Executor *executor, const Action *action, Error *error) {
    if (executor->script.shape.leaves_together) {
        leave_together(executor, action);
    }
    for (int i = 0; executor->pass == PASS_CHECKED && i < (int)executor->script.communicators.count; i++) {
        if (executor->script.communicators.items[i].group != action->object ||
            !backend_has_communicator(executor->backend, i)) {
            continue;
        }
        if (!action->blocking) {
            lane_push(lane_at(executor->teardown, i), (LaneJob){destroy_in_background, executor, i, 0});
        } else if (!backend_destroy_communicator(executor->backend, i, error)) {
            return false;
        }
    }
    return true;
}
