// The state of a script and of a pass.
#include "validate/worker/executor.h"

#include <stdio.h>
#include <string.h>

void executor_init(Executor *executor, BackEnd *backend, Uplink *uplink) {
    *executor = (Executor){
        .backend = backend, .uplink = uplink, .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

static void free_state(Executor *executor) {
    const Script *script = &executor->script;
    thread_lanes_free(executor->threads, script->shape.thread_count);
    thread_lanes_free(executor->channels, script->shape.channel_count);
    thread_lanes_free(executor->teardown, (int)script->communicators.count);
    for (int i = 0; i < script->shape.event_count; i++) {
        vec_free(&executor->events[i].actions);
    }
    free(executor->actions);
    free(executor->events);
    free(executor->communicators);
    free(executor->connected);
    free(executor->running);
    vec_free(&executor->farewells);
    vec_free(&executor->issued);
}

void executor_free(Executor *executor) {
    free_state(executor);
    script_free(&executor->script);
}

void executor_note_fault(Executor *executor, MishapKind kind, int action, const char *text) {
    pthread_mutex_lock(&executor->mutex);
    if (executor->fault.kind == MISHAP_NONE) {
        executor->fault = (Mishap){.kind = kind, .action = action};
        snprintf(executor->fault.text, sizeof executor->fault.text, "%.500s", text);
    }
    pthread_mutex_unlock(&executor->mutex);
}

void executor_set_reach(Executor *executor, int action, ActionReach reach) {
    pthread_mutex_lock(&executor->mutex);
    executor->actions[action].entry.reach = reach;
    pthread_mutex_unlock(&executor->mutex);
}

void executor_load(Executor *executor, const Text *packed) {
    Script *script = &executor->script;
    Error error;
    executor_free(executor);
    if (!script_unpack(packed, script)) {
        script_free(script);
        script->shape = (ScriptShape){0};
        executor_note_fault(executor, MISHAP_ERROR, NONE, "its script arrived damaged");
    }
    executor->threads = lanes_new(script->shape.thread_count);
    executor->channels = lanes_new(script->shape.channel_count);
    executor->teardown = lanes_new((int)script->communicators.count);
    executor->actions = memory_zeroed(script->actions.count + 1, sizeof(ActionState));
    executor->events = memory_zeroed(script->shape.event_count + 1, sizeof(EventState));
    executor->communicators = memory_zeroed(script->communicators.count + 1, sizeof(CommunicatorState));
    executor->connected = memory_zeroed(script->shape.channel_count + 1, sizeof(bool));
    executor->running = memory_zeroed(script->shape.thread_count + 1, sizeof(int));
    if (!backend_enter(executor->backend, &error) || !backend_load(executor->backend, script, &error)) {
        executor_note_fault(executor, MISHAP_ERROR, NONE, error.message);
    }
}

void executor_prepare(Executor *executor, ScriptPassKind pass) {
    const Script *script = &executor->script;
    lanes_drain(executor->teardown, (int)script->communicators.count);
    while (executor->farewells.count) {
        uplink_await(executor->uplink, (uint64_t)vec_pop(&executor->farewells));
    }
    executor->pass = pass;
    executor->last_gpu_work = NONE;
    executor->turns_taken = 0;
    executor->issued.count = executor->watched = 0;
    memset(executor->actions, 0, script->actions.count * sizeof(ActionState));
    memset(executor->connected, 0, script->shape.channel_count * sizeof(bool));
    for (int i = 0; i < script->shape.event_count; i++) {
        executor->events[i].actions.count = 0;
        executor->events[i].signalled = false;
    }
    for (int i = 0; i < (int)script->communicators.count; i++) {
        executor->communicators[i] = (CommunicatorState){.issuing = PTHREAD_MUTEX_INITIALIZER, .last_action = NONE};
    }
    backend_prepare(executor->backend, pass);
    // All ranks go through their communicators in the same order, so none waits in a circle.
    for (int i = 0; i < (int)script->communicators.count; i++) {
        const ScriptCommunicator *communicator = &script->communicators.items[i];
        bool left_for_the_run = communicator->lazy && pass == PASS_CHECKED;
        Error error;
        if (!communicator->on_host && !left_for_the_run && !backend_has_communicator(executor->backend, i) &&
            !create_communicator(executor, i, script->shape.warm || script->shape.forced || pass != PASS_CHECKED,
                                 &error)) {
            executor_note_fault(executor, MISHAP_ERROR, NONE, error.message);
            return;
        }
    }
}
