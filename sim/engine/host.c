// A host thread: takes primitives until one blocks it.
#include "sim/engine/state.h"

// Tasks and seats that may exist at once: about 1.5 GiB.
enum { IN_FLIGHT_LIMIT = 16 * 1000 * 1000 };

Task *host_begin_wait(Engine *engine, Thread *thread) {
    Task *wait = task_new(engine, TASK_RESUME, thread->rank, thread->clock);
    wait->index = (int)(thread - engine->threads);
    return wait;
}

void host_end_wait(Engine *engine, Thread *thread, Task *wait) {
    if (wait->blockers == 1) {
        thread->clock = wait->time;
        TRACE(path_resume_host, engine, thread, wait);
        wait->state = TASK_FINISHED;
        task_drop(engine, wait);
    } else {
        thread->waiting = wait;
        task_unblock(engine, wait, 0);
    }
}

static void wait_for(Engine *engine, Thread *thread, Task *task) {
    Task *wait = host_begin_wait(engine, thread);
    task_after(engine, wait, task);
    host_end_wait(engine, thread, wait);
}

static bool runs_on_gpu(const Primitive *primitive) {
    return primitive->stream != NONE;
}

void host_order_work(Engine *engine, Thread *thread, const Primitive *primitive, Task *first) {
    RankState *rank = &engine->ranks[thread->rank];
    first->time = time_add(first->time, primitive->lead);
    first->latency = primitive->latency;
    if (runs_on_gpu(primitive)) {
        task_after(engine, first, rank->streams[primitive->stream]);
        task_after(engine, first, rank->last_gpu_work);
    }
}

static void add_to_backlog(RankState *rank, Task *task) {
    task->in_backlog = true;
    rank->backlog++;
}

void host_submit_work(Engine *engine, Thread *thread, const Primitive *primitive, Task *last) {
    RankState *rank = &engine->ranks[thread->rank];
    add_to_backlog(rank, last);
    if (runs_on_gpu(primitive) && !primitive->async) {
        task_store(engine, &rank->streams[primitive->stream], last);
    }
    if (runs_on_gpu(primitive) && engine->options.serial_gpu) {
        task_store(engine, &rank->last_gpu_work, last);
    }
}

static void issue_work(Engine *engine, Thread *thread, const Primitive *primitive) {
    thread->clock = time_add(thread->clock, primitive->launch);
    Task *task = task_new(engine, TASK_WORK, thread->rank, thread->clock);
    task->duration = primitive->duration;
    task->activity = primitive->activity;
    CHRONICLE(chronicler_add_work, engine, thread, task);
    host_order_work(engine, thread, primitive, task);
    host_submit_work(engine, thread, primitive, task);
    task_unblock(engine, task, 0);
    if (primitive->blocking) {
        wait_for(engine, thread, task);
    }
}

static void stream_wait(Engine *engine, Thread *thread, int stream, Task *awaited) {
    RankState *rank = &engine->ranks[thread->rank];
    Task *tail = rank->streams[stream];
    if (!awaited || awaited == tail) {
        return;
    }
    if (awaited->state == TASK_FINISHED && awaited->time <= thread->clock && !engine->options.untimed) {
        return;
    }
    Task *both = task_new(engine, TASK_WORK, thread->rank, thread->clock);
    task_after(engine, both, tail);
    task_after(engine, both, awaited);
    add_to_backlog(rank, both);
    task_store(engine, &rank->streams[stream], both);
    task_unblock(engine, both, 0);
}

static void sync_many(Engine *engine, Thread *thread, const Primitive *primitive) {
    RankState *rank = &engine->ranks[thread->rank];
    Task *wait = host_begin_wait(engine, thread);
    for (int i = 0; primitive->kind != PRIM_SYNC_GROUP && i < rank->stream_count; i++) {
        task_after(engine, wait, rank->streams[i]);
    }
    vec_each (lane, &rank->lanes) {
        bool chosen = primitive->kind == PRIM_SYNC_GROUP ? (*lane)->group == primitive->group
                                                         : primitive->kind == PRIM_SYNC_ALL || !(*lane)->on_host;
        if (chosen) {
            task_after(engine, wait, (*lane)->tail);
        }
    }
    host_end_wait(engine, thread, wait);
}

// The task behind a signal is made by whichever of the two threads comes first.
static Task *signal_task(Engine *engine, const Thread *thread, int event) {
    Task **holder = &engine->ranks[thread->rank].events[event];
    if (!*holder) {
        task_store(engine, holder, task_new(engine, TASK_WORK, thread->rank, 0));
    }
    return *holder;
}

static void end_thread(Engine *engine, Thread *thread) {
    RankMetrics *rank = &engine->metrics->ranks[thread->rank];
    thread->ended = true;
    engine->threads_ended++;
    rank->end = MAX(rank->end, thread->clock);
    engine->metrics->total = MAX(engine->metrics->total, thread->clock);
    threads_release(engine, thread);
}

static void end_step(Engine *engine, const Thread *thread) {
    RankState *rank = &engine->ranks[thread->rank];
    RankMetrics *metrics = &engine->metrics->ranks[thread->rank];
    Task *done = task_new(engine, TASK_STEP, thread->rank, thread->clock);
    vec_push(&metrics->meter.figures.steps, thread->clock - thread->step_begin);
    for (int i = 0; i < rank->stream_count; i++) {
        task_after(engine, done, rank->streams[i]);
    }
    if (done->blockers == 1) {
        metrics_add_pace(metrics, thread->step_begin, done->time);
        task_drop(engine, done);
        return;
    }
    done->step_begin = thread->step_begin;
    add_to_backlog(rank, done);
    task_unblock(engine, done, 0);
}

static void perform(Engine *engine, Thread *thread, const Primitive *primitive) {
    RankState *rank = &engine->ranks[thread->rank];
    switch (primitive->kind) {
    case PRIM_DELAY:
        thread->clock = time_add(thread->clock, primitive->duration);
        threads_catch_up(engine, thread);
        break;
    case PRIM_WORK:
        issue_work(engine, thread, primitive);
        break;
    case PRIM_COMMUNICATE:
        issue_communication(engine, thread, primitive);
        break;
    case PRIM_RECORD:
        task_store(engine, &rank->events[primitive->event], rank->streams[primitive->stream]);
        break;
    case PRIM_FORGET:
        task_store(engine, &rank->events[primitive->event], NULL);
        break;
    case PRIM_STREAM_WAIT:
        stream_wait(engine, thread, primitive->stream, rank->events[primitive->event]);
        break;
    case PRIM_STREAM_JOIN:
        stream_wait(engine, thread, primitive->stream, rank->streams[primitive->other_stream]);
        break;
    case PRIM_SYNC_EVENT:
        wait_for(engine, thread, rank->events[primitive->event]);
        break;
    case PRIM_SYNC_STREAM:
        wait_for(engine, thread, rank->streams[primitive->stream]);
        break;
    case PRIM_SYNC_DEVICE:
    case PRIM_SYNC_GROUP:
    case PRIM_SYNC_ALL:
        sync_many(engine, thread, primitive);
        break;
    case PRIM_LEAVE:
        issue_leave(engine, thread, primitive);
        break;
    case PRIM_SIGNAL:
        task_unblock(engine, signal_task(engine, thread, primitive->event), thread->clock);
        break;
    case PRIM_AWAIT:
        wait_for(engine, thread, signal_task(engine, thread, primitive->event));
        break;
    case PRIM_MARK:
        thread->clock = time_add(thread->clock, primitive->duration);
        vec_push(&engine->metrics->marks, (MarkPassed){thread->rank, primitive->event, thread->clock, primitive->site});
        threads_catch_up(engine, thread);
        break;
    case PRIM_SET_UP:
        issue_set_up(engine, thread, primitive);
        break;
    case PRIM_TURN:
    case PRIM_START:
    case PRIM_JOIN:
    case PRIM_LOCK:
    case PRIM_UNLOCK:
        threads_perform(engine, thread, primitive);
        break;
    case PRIM_ALLOC:
    case PRIM_FREE:
    case PRIM_RECORD_STREAM:
    case PRIM_CHOOSE:
        break;
    case PRIM_STEP_BEGIN:
        thread->step_begin = thread->clock;
        break;
    case PRIM_STEP_END:
        end_step(engine, thread);
        break;
    case PRIM_END:
        end_thread(engine, thread);
        break;
    }
}

void host_run(Engine *engine, int index) {
    const Workload *workload = engine->workload;
    Thread *thread = &engine->threads[index];
    RankState *rank = &engine->ranks[thread->rank];
    if (thread->takes_turn) {
        thread->takes_turn = false;
        rank->turns_taken++;
        threads_release(engine, thread);
    }
    while (!thread->waiting && !thread->ended && !engine->failed) {
        // A pause would let another thread into the middle of a step.
        if (rank->backlog >= engine->options.window && rank->thread_count == 1) {
            rank->paused_thread = index;
            return;
        }
        Primitive primitive;
        if (!workload->next(workload->context, index, &primitive, engine->error)) {
            engine->failed = true;
            return;
        }
        thread->setting_up = primitive.kind == PRIM_SET_UP;
        if (engine->options.races) {
            race_watch_see(engine->options.races, index, rank->first_thread, &primitive);
        }
        CHRONICLE(chronicler_enter_host, engine, thread, &primitive);
        TRACE(path_enter_host, engine, thread, &primitive);
        perform(engine, thread, &primitive);
        TRACE(path_leave_host, engine, thread);
        CHRONICLE(chronicler_leave_host, engine, thread);
        if (engine->tasks_made + engine->open_seats > IN_FLIGHT_LIMIT) {
            error_set_at(engine->error, primitive.site,
                         "more than %d operations are issued and unfinished at once, which is the limit; "
                         "add a sync to the loop, or use fewer ranks or iterations",
                         IN_FLIGHT_LIMIT);
            engine->failed = true;
        }
    }
}
