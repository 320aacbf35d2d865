// What a rank's threads do to each other: starts, joins, locks and turns.
//
// A thread's clock can be ahead of the agenda's, so a lock or a thread may be free only from some time on.
#include "sim/engine/state.h"

static Lock *lock_of(RankState *rank, int index) {
    while (rank->locks.count <= (size_t)index) {
        vec_push(&rank->locks, (Lock){.holder = NONE});
    }
    return &rank->locks.items[index];
}

static bool is_joined(const Engine *engine, const Thread *thread, const Thread *other) {
    return thread->awaited == NONE ? other != thread : other == &engine->threads[thread->awaited];
}

bool thread_awaits(const Engine *engine, const Thread *thread, const Thread *other) {
    if (thread->parked_on == PRIM_LOCK) {
        return engine->ranks[thread->rank].locks.items[thread->awaited].holder == other - engine->threads;
    }
    return thread->parked_on == PRIM_JOIN && !other->ended && is_joined(engine, thread, other);
}

// Takes what the thread waits for, if it can be had, and moves its clock to when that was.
static bool try_to_pass(Engine *engine, Thread *thread) {
    RankState *rank = &engine->ranks[thread->rank];
    if (thread->parked_on == PRIM_TURN) {
        return rank->turns_taken >= thread->awaited - 1;
    }
    if (thread->parked_on == PRIM_LOCK) {
        Lock *lock = lock_of(rank, thread->awaited);
        if (lock->holder != NONE) {
            return false;
        }
        lock->holder = (int)(thread - engine->threads);
        thread->clock = MAX(thread->clock, lock->free_since);
        return true;
    }
    for (int i = 0; i < rank->thread_count; i++) {
        const Thread *other = &engine->threads[rank->first_thread + i];
        if (thread_awaits(engine, thread, other)) {
            return false;
        }
        thread->clock = is_joined(engine, thread, other) ? MAX(thread->clock, other->clock) : thread->clock;
    }
    return true;
}

// Through the agenda, so that no thread runs inside another's step.
static void wake(Engine *engine, Thread *thread) {
    thread->parked = false;
    task_unblock(engine, thread->waiting, MAX(thread->clock, engine->agenda.now));
}

void threads_release(Engine *engine, const Thread *cause) {
    const RankState *rank = &engine->ranks[cause->rank];
    for (int64_t served = 0;;) {
        Thread *first = NULL;
        for (int i = 0; i < rank->thread_count; i++) {
            Thread *thread = &engine->threads[rank->first_thread + i];
            if (thread->parked && thread->ticket > served && (!first || thread->ticket < first->ticket)) {
                first = thread;
            }
        }
        if (!first) {
            return;
        }
        served = first->ticket;
        if (try_to_pass(engine, first)) {
            wake(engine, first);
        }
    }
}

static void wait_for_others(Engine *engine, Thread *thread, const Primitive *primitive) {
    thread->parked_on = primitive->kind;
    thread->awaited = primitive->event;
    thread->site = primitive->site;
    thread->ticket = ++engine->tickets;
    thread->parked = !try_to_pass(engine, thread);
    if (thread->parked || primitive->kind == PRIM_TURN) {
        thread->waiting = host_begin_wait(engine, thread);
        thread->takes_turn = primitive->kind == PRIM_TURN;
    }
    if (thread->waiting && !thread->parked) {
        wake(engine, thread);
    }
}

// Only threads that take turns can be overtaken. Without this, a set-up that follows a delay would come before it.
void threads_catch_up(Engine *engine, Thread *thread) {
    if (engine->ranks[thread->rank].turns_taken && thread->clock > engine->agenda.now) {
        thread->waiting = host_begin_wait(engine, thread);
        wake(engine, thread);
    }
}

void threads_perform(Engine *engine, Thread *thread, const Primitive *primitive) {
    if (primitive->kind == PRIM_START) {
        Thread *started = &engine->threads[primitive->event];
        engine->threads_ended -= started->ended;
        *started = (Thread){.rank = thread->rank, .clock = thread->clock};
        started->waiting = host_begin_wait(engine, started);
        wake(engine, started);
    } else if (primitive->kind == PRIM_UNLOCK) {
        *lock_of(&engine->ranks[thread->rank], primitive->event) = (Lock){NONE, thread->clock};
        threads_release(engine, thread);
    } else {
        wait_for_others(engine, thread, primitive);
    }
}
