// A rank's host threads: their starts, joins and locks, and the turns that a witness forces on them.
#include "validate/clock.h"
#include "validate/worker/executor.h"

// A thread that gives up its turn in order to block gets this long to do so.
#define TIME_TO_BLOCK (5 * MILLISECOND)

static void wait_for_change(Executor *executor) {
    pthread_cond_wait(&executor->changed, &executor->mutex);
}

static void unlock_after_change(Executor *executor) {
    pthread_mutex_unlock(&executor->mutex);
    pthread_cond_broadcast(&executor->changed);
}

void pass_turn(Host *host, bool blocks) {
    Executor *executor = host->executor;
    if (host->has_turn) {
        host->has_turn = false;
        pthread_mutex_lock(&executor->mutex);
        executor->turns_taken++;
        executor->next_turn_at = clock_now() + (blocks ? TIME_TO_BLOCK : 0);
        unlock_after_change(executor);
    }
}

static void take_turn(Host *host, int number) {
    Executor *executor = host->executor;
    pass_turn(host, false);
    if (number == 0) {
        return;
    }
    pthread_mutex_lock(&executor->mutex);
    while (executor->turns_taken < number - 1) {
        wait_for_change(executor);
    }
    Time due = executor->next_turn_at;
    host->has_turn = executor->turns_taken == number - 1;
    pthread_mutex_unlock(&executor->mutex);
    sleep_until(due);
}

static bool is_running(const Executor *executor, int joined, int own) {
    return joined == NONE ? executor->strands_running > 1 : joined != own && executor->running[joined] > 0;
}

static void join(Host *host, int thread) {
    Executor *executor = host->executor;
    pthread_mutex_lock(&executor->mutex);
    bool blocks = is_running(executor, thread, host->thread);
    pthread_mutex_unlock(&executor->mutex);
    if (blocks) {
        pass_turn(host, false);
    }
    pthread_mutex_lock(&executor->mutex);
    while (is_running(executor, thread, host->thread)) {
        wait_for_change(executor);
    }
    pthread_mutex_unlock(&executor->mutex);
}

static void lock(Host *host, TicketLock *wanted) {
    Executor *executor = host->executor;
    pthread_mutex_lock(&executor->mutex);
    int64_t ticket = wanted->drawn++;
    bool blocks = ticket != wanted->served;
    pthread_mutex_unlock(&executor->mutex);
    if (blocks) {
        pass_turn(host, false);
    }
    pthread_mutex_lock(&executor->mutex);
    while (ticket != wanted->served) {
        wait_for_change(executor);
    }
    pthread_mutex_unlock(&executor->mutex);
}

static void run_strand(const LaneJob *job) {
    Executor *executor = job->context;
    const ScriptStrand *strand = &executor->script.strands.items[job->first];
    Host host = {.executor = executor, .thread = strand->thread, .due = clock_now()};
    // One that fails never counts as ended, so its rank is stopped like one that hangs.
    if (perform_from(&host, strand->first_action)) {
        pthread_mutex_lock(&executor->mutex);
        executor->strands_running--;
        executor->running[strand->thread]--;
        executor->total = clock_now() - executor->start;
        unlock_after_change(executor);
        pass_turn(&host, false);
    }
}

static void start_strand(Executor *executor, int strand) {
    int thread = executor->script.strands.items[strand].thread;
    pthread_mutex_lock(&executor->mutex);
    executor->strands_running++;
    executor->running[thread]++;
    pthread_mutex_unlock(&executor->mutex);
    lane_push(lane_at(executor->threads, thread), (LaneJob){.run = run_strand, .context = executor, .first = strand});
}

void perform_among_threads(Host *host, const Action *action) {
    Executor *executor = host->executor;
    switch (action->kind) {
    case PRIM_TURN:
        take_turn(host, action->object);
        break;
    case PRIM_START:
        start_strand(executor, action->object);
        break;
    case PRIM_JOIN:
        join(host, action->object);
        break;
    case PRIM_LOCK:
        lock(host, &executor->locks[action->object]);
        break;
    default:
        pthread_mutex_lock(&executor->mutex);
        executor->locks[action->object].served++;
        unlock_after_change(executor);
        break;
    }
}

void executor_run(Executor *executor) {
    Error error;
    if (!backend_start(executor->backend, &error)) {
        executor_note_fault(executor, MISHAP_ERROR, NONE, error.message);
        return;
    }
    executor->start = clock_now();
    for (int i = 0; i < (int)executor->script.strands.count; i++) {
        if (!executor->script.strands.items[i].dormant) {
            start_strand(executor, i);
        }
    }
    pthread_mutex_lock(&executor->mutex);
    while (executor->strands_running) {
        wait_for_change(executor);
    }
    pthread_mutex_unlock(&executor->mutex);
}
