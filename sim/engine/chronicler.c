// Writes the chronicle, when one is asked for. A span is opened where its work is issued, and filled in as that goes
// on. The critical path is followed meanwhile, so each task has a trace to keep its span's number in.
#include "sim/chronicle.h"
#include "sim/engine/state.h"

// Of a span.
typedef struct {
    const Task *task;      // While it is unfinished.
    double exposed_before; // Its rank's `exposed` when it started.
} Pending;

typedef struct {
    int step, steps; // The present one, or 0, and how many have begun.
    double exposed;  // What an operation that had been running all along would have got by now.
    Time counted_until;
} RankStory;

// Spans by their numbers, which count from 1 so that 0 is none.
typedef struct {
    int step, blocked;
} ThreadStory;

struct Chronicler {
    Chronicle *chronicle;
    VEC(Pending) pending;
    Map meetings;
    RankStory *ranks;
    ThreadStory *threads;
    const Primitive *primitive; // That which a host is performing.
    Time busy_until;            // For that.
    int last_arrived;
    Span spare; // Takes what is written of spans past the limit.
};

Chronicler *chronicler_begin(Engine *engine) {
    Chronicler *chronicler = arena_new(&engine->arena, Chronicler, 1);
    chronicler->chronicle = engine->options.chronicle;
    chronicler->chronicle->spans.count = 0;
    chronicler->chronicle->is_cut = false;
    chronicler->ranks = arena_new(&engine->arena, RankStory, engine->workload->world);
    chronicler->threads = arena_new(&engine->arena, ThreadStory, engine->workload->thread_count);
    return chronicler;
}

static Span *span_at(const Engine *engine, int number) {
    Chronicler *chronicler = engine->chronicler;
    return number ? &chronicler->chronicle->spans.items[number - 1] : &chronicler->spare;
}

static int open_span(Engine *engine, const Thread *thread, SpanKind kind, Time issued) {
    Chronicler *chronicler = engine->chronicler;
    Chronicle *chronicle = chronicler->chronicle;
    if (chronicle->spans.count == SPAN_LIMIT) {
        chronicle->is_cut = true;
        return 0;
    }
    int number = 1 + (int)vec_push(&chronicler->pending, (Pending){0});
    vec_push(&chronicle->spans,
             (Span){.operation = {.kind = OP_OTHER, .peer = NONE, .site = chronicler->primitive->site},
                    .issued = issued,
                    .start = NONE,
                    .released = NONE,
                    .end = NONE,
                    .serial = number,
                    .rank = thread->rank,
                    .thread = (int)(thread - engine->threads) - engine->ranks[thread->rank].first_thread,
                    .stream = NONE,
                    .group = NONE,
                    .step = chronicler->ranks[thread->rank].step,
                    .awaited = NONE,
                    .kind = kind});
    return number;
}

static int open_host_span(Engine *engine, const Thread *thread, SpanKind kind, Time start) {
    int number = open_span(engine, thread, kind, start);
    span_at(engine, number)->start = span_at(engine, number)->released = start;
    return number;
}

static void close_span(const Engine *engine, int *number, Time end) {
    span_at(engine, *number)->end = end;
    *number = 0;
}

void chronicler_enter_host(Engine *engine, const Thread *thread, const Primitive *primitive) {
    Chronicler *chronicler = engine->chronicler;
    RankStory *rank = &chronicler->ranks[thread->rank];
    ThreadStory *story = &chronicler->threads[thread - engine->threads];
    bool launches = primitive->kind == PRIM_WORK || primitive->kind == PRIM_COMMUNICATE;
    bool delays = primitive->kind == PRIM_DELAY || primitive->kind == PRIM_MARK;
    chronicler->primitive = primitive;
    chronicler->busy_until = time_add(thread->clock, launches ? primitive->launch : delays ? primitive->duration : 0);
    close_span(engine, &story->blocked, thread->clock);
    if (primitive->kind == PRIM_STEP_BEGIN || primitive->kind == PRIM_STEP_END || primitive->kind == PRIM_END) {
        rank->step = story->step ? 0 : rank->step;
        close_span(engine, &story->step, thread->clock);
    }
    if (primitive->kind == PRIM_STEP_BEGIN) {
        rank->step = ++rank->steps;
        story->step = open_host_span(engine, thread, SPAN_STEP, thread->clock);
    }
    engine->host_span =
        chronicler->busy_until > thread->clock ? open_host_span(engine, thread, SPAN_HOST, thread->clock) : 0;
}

void chronicler_leave_host(Engine *engine, const Thread *thread) {
    Chronicler *chronicler = engine->chronicler;
    const Primitive *primitive = chronicler->primitive;
    int *blocked = &chronicler->threads[thread - engine->threads].blocked;
    // An operation that waits for its set-up is launched afterwards, which counts as part of the wait.
    Time busy_until = MIN(chronicler->busy_until, thread->clock);
    bool works_itself = primitive->kind == PRIM_WORK && primitive->stream == NONE;
    close_span(engine, &engine->host_span, busy_until);
    if ((thread->waiting || thread->clock > busy_until) && !works_itself) {
        *blocked = open_host_span(engine, thread, SPAN_BLOCKED, busy_until);
    }
    if (!thread->waiting) {
        close_span(engine, blocked, thread->clock);
    }
}

static Span *open_task_span(Engine *engine, const Thread *thread, Task *task, SpanKind kind) {
    int number = task->trace->span = open_span(engine, thread, kind, thread->clock);
    if (number) {
        engine->chronicler->pending.items[number - 1].task = task;
    }
    span_at(engine, number)->stream = kind == SPAN_SET_UP ? NONE : engine->chronicler->primitive->stream;
    return span_at(engine, number);
}

static bool computes(const Task *task) {
    return task->activity == ACTIVITY_COMPUTE || task->activity == ACTIVITY_HOST_COMPUTE;
}

void chronicler_add_work(Engine *engine, const Thread *thread, Task *task) {
    open_task_span(engine, thread, task,
                   computes(task)                    ? SPAN_COMPUTE
                   : task->activity == ACTIVITY_COPY ? SPAN_COPY
                                                     : SPAN_HOST);
}

void chronicler_add_seat(Engine *engine, const Thread *thread, Task *task) {
    const Meeting *meeting = task->meeting;
    const Sequence *sequence = meeting->sequence;
    Span *span = open_task_span(engine, thread, task, sequence->kind <= MEET_MESSAGE ? SPAN_OPERATION : SPAN_SET_UP);
    if (task->trace->span) {
        span->operation = meeting->seats[task->index].operation;
        span->meeting = 1 + map_number(&engine->chronicler->meetings, hash_mix((uintptr_t)sequence) + meeting->number);
        span->number = meeting->number + 1;
        span->group = sequence->group;
    }
}

// Must be called before the rank's meter changes.
static double count_exposed(const Engine *engine, int rank) {
    const Meter *meter = &engine->metrics->ranks[rank].meter;
    RankStory *story = &engine->chronicler->ranks[rank];
    if (meter->communicating && !meter->computing) {
        story->exposed += (double)(engine->agenda.now - story->counted_until) / meter->communicating;
    }
    story->counted_until = engine->agenda.now;
    return story->exposed;
}

void chronicler_start(Engine *engine, const Task *task) {
    double exposed = count_exposed(engine, task->rank);
    Span *span = span_at(engine, task->trace->span);
    span->start = engine->agenda.now;
    if (task->kind == TASK_PART) {
        engine->chronicler->last_arrived = task->rank;
    } else {
        span->released = span->start;
    }
    if (task->trace->span) {
        engine->chronicler->pending.items[task->trace->span - 1].exposed_before = exposed;
    }
}

void chronicler_release(Engine *engine, const Task *task) {
    const Seat *seat = &task->meeting->seats[task->index];
    Span *span = span_at(engine, task->trace->span);
    span->released = engine->agenda.now;
    if (span->released > span->start) {
        span->awaited = seat->needs != NEEDS_ALL ? task->meeting->sequence->ranks[seat->needs]
                        : seat->buffered         ? NONE
                                                 : engine->chronicler->last_arrived;
    }
}

static void settle_exposed(const Engine *engine, const Task *task, double exposed) {
    if (task->activity == ACTIVITY_COMM || task->activity == ACTIVITY_HOST_COMM) {
        double before = engine->chronicler->pending.items[task->trace->span - 1].exposed_before;
        span_at(engine, task->trace->span)->exposed = time_scale(1, exposed - before);
    }
}

void chronicler_finish(Engine *engine, const Task *task) {
    double exposed = count_exposed(engine, task->rank);
    if (task->trace->span) {
        settle_exposed(engine, task, exposed);
        span_at(engine, task->trace->span)->end = engine->agenda.now;
        engine->chronicler->pending.items[task->trace->span - 1].task = NULL;
    }
}

static int lowest_absent(const Meeting *meeting) {
    int lowest = NONE;
    for (int i = 0; i < meeting->sequence->size; i++) {
        int rank = meeting->sequence->ranks[i];
        lowest = meeting->seats[i].state < SEAT_STARTED && (lowest == NONE || rank < lowest) ? rank : lowest;
    }
    return lowest;
}

static void describe_stuck_spans(const Engine *engine) {
    const Chronicler *chronicler = engine->chronicler;
    Map absent_by_meeting = {0}; // Plus one, so that NONE means that it is not known yet.
    vec_each (pending, &chronicler->pending) {
        const Task *task = pending->task;
        if (!task || task->state != TASK_MEETING) {
            continue;
        }
        const Meeting *meeting = task->meeting;
        Span *span = span_at(engine, task->trace->span);
        int needs = meeting->seats[task->index].needs;
        if (map_get(&absent_by_meeting, (uint64_t)span->meeting) == NONE) {
            map_put(&absent_by_meeting, (uint64_t)span->meeting, 1 + lowest_absent(meeting));
        }
        span->awaited = needs != NEEDS_ALL && meeting->seats[needs].state < SEAT_STARTED
                            ? meeting->sequence->ranks[needs]
                            : map_get(&absent_by_meeting, (uint64_t)span->meeting) - 1;
        settle_exposed(engine, task, chronicler->ranks[task->rank].exposed);
    }
    map_free(&absent_by_meeting);
}

static int compare_spans(const void *left, const void *right) {
    const Span *a = left;
    const Span *b = right;
    return a->rank != b->rank       ? ORDER(a->rank, b->rank)
           : a->issued != b->issued ? ORDER(a->issued, b->issued)
                                    : ORDER(a->serial, b->serial);
}

void chronicler_end(Engine *engine, bool finished) {
    Chronicler *chronicler = engine->chronicler;
    Chronicle *chronicle = chronicler->chronicle;
    IntVec critical = finished && !chronicle->is_cut ? path_spans(engine) : (IntVec){0};
    vec_each (number, &critical) {
        span_at(engine, *number)->critical = true;
    }
    describe_stuck_spans(engine);
    size_t kept = 0;
    vec_each (span, &chronicle->spans) {
        bool is_empty = (span->kind == SPAN_HOST || span->kind == SPAN_BLOCKED) && span->end == span->start;
        chronicle->spans.items[kept] = *span;
        kept += !is_empty;
    }
    chronicle->spans.count = kept;
    vec_sort(&chronicle->spans, compare_spans);
    vec_free(&critical);
    vec_free(&chronicler->pending);
    map_free(&chronicler->meetings);
}
