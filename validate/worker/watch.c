// Looks at a run from the side, as PyTorch's watchdog does.
#include "validate/clock.h"
#include "validate/worker/executor.h"

// So many unfinished operations are looked at each time. Later ones were issued later, so they expire later.
enum { OPERATIONS_WATCHED = 64 };

static ActionState state_of(Executor *executor, int index) {
    const Action *action = &executor->script.actions.items[index];
    pthread_mutex_lock(&executor->mutex);
    ActionState state = executor->actions[index];
    pthread_mutex_unlock(&executor->mutex);
    if (action->kind == PRIM_COMMUNICATE && state.entry.reach == REACH_ISSUED && !runs_on_host(action)) {
        state.entry.reach = backend_reach(executor->backend, index);
    }
    return state;
}

// NONE past the last.
static int issued_at(Executor *executor, size_t place) {
    pthread_mutex_lock(&executor->mutex);
    int index = place < executor->issued.count ? executor->issued.items[place] : NONE;
    pthread_mutex_unlock(&executor->mutex);
    return index;
}

// Gives the number of operations that are over.
static int64_t watch_operations(Executor *executor) {
    size_t watched = executor->watched;
    size_t over = watched;
    int unfinished = 0;
    for (size_t place = watched; unfinished < OPERATIONS_WATCHED && issued_at(executor, place) != NONE; place++) {
        int index = issued_at(executor, place);
        Time timeout = executor->script.actions.items[index].timeout;
        ActionState state = state_of(executor, index);
        if (state.entry.reach == REACH_DONE) {
            over++;
            watched += !unfinished;
            continue;
        }
        unfinished++;
        if (state.entry.reach == REACH_WRONG) {
            executor_note_fault(executor, MISHAP_WRONG_DATA, index, "");
        } else if (timeout && clock_now() - state.issued > timeout) {
            executor_note_fault(executor, MISHAP_TIMEOUT, index, "");
        }
    }
    pthread_mutex_lock(&executor->mutex);
    executor->watched = watched;
    pthread_mutex_unlock(&executor->mutex);
    return (int64_t)over;
}

Beat executor_watch(Executor *executor, bool running) {
    Beat beat = {0};
    Error error;
    if (running) {
        int64_t over = watch_operations(executor);
        if (!backend_poll(executor->backend, &beat.progress, &error)) {
            executor_note_fault(executor, MISHAP_ERROR, NONE, error.message);
        }
        beat.progress += over;
    }
    pthread_mutex_lock(&executor->mutex);
    beat.progress += executor->progress;
    beat.creating = executor->creating > 0;
    beat.faulty = executor->fault.kind != MISHAP_NONE;
    pthread_mutex_unlock(&executor->mutex);
    return beat;
}

static bool is_work_on_stream(const Action *action) {
    return (action->kind == PRIM_WORK || action->kind == PRIM_COMMUNICATE) && !runs_on_host(action);
}

void executor_journal(Executor *executor, bool running, Journal *journal) {
    bool timed = running && journal->head.finished && executor->pass == PASS_TIMED;
    journal->entries.count = 0;
    for (int i = 0; running && i < (int)executor->script.actions.count; i++) {
        JournalEntry entry = state_of(executor, i).entry;
        Error error;
        if (entry.reach == REACH_WRONG) {
            executor_note_fault(executor, MISHAP_WRONG_DATA, i, "");
        }
        if (timed && is_work_on_stream(&executor->script.actions.items[i]) &&
            !backend_times(executor->backend, i, &entry, &error)) {
            executor_note_fault(executor, MISHAP_ERROR, i, error.message);
        }
        vec_push(&journal->entries, entry);
    }
    pthread_mutex_lock(&executor->mutex);
    journal->head.start = executor->start;
    journal->head.total = executor->total;
    journal->head.fault = executor->fault;
    pthread_mutex_unlock(&executor->mutex);
}
