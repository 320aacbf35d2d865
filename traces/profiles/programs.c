// Writes each host thread's moves as statements. The time between two moves becomes host time, unless the thread
// was blocked. Threads keep the recorded order of their moves, so one that was idle while another worked, as the
// main thread is during backward(), waits for that one and not for the clock.
#include "traces/profiles/timeline.h"

typedef struct {
    Time clock;
    int blocked;
    int stream; // Where it last launched anything but communication, or NONE.
} HostState;

typedef struct {
    Timeline *timeline;
    ActivityChanges *busy;
    HostState *hosts;
    int last_thread; // The one that moved last.
    Time last_time;
} Writer;

static Statement *emit(Writer *writer, int thread, StatementKind kind, int name) {
    Statements *program = &writer->timeline->programs.items[thread];
    vec_push(program, statement_of(kind, NULL));
    vec_last(program).name = name;
    return &vec_last(program);
}

static void advance_to(Writer *writer, int thread, Time time) {
    Timeline *timeline = writer->timeline;
    HostState *host = &writer->hosts[thread];
    if (thread != writer->last_thread) {
        emit(writer, writer->last_thread, STMT_SIGNAL, timeline->event_count);
        emit(writer, thread, STMT_AWAIT, timeline->event_count++);
    }
    Time from = MAX(host->clock, writer->last_time);
    if (time > from && !host->blocked) {
        Statement *statement = emit(writer, thread, STMT_CPU, NONE);
        statement->duration = time - from - hiccups_within(timeline, thread, from, time);
        if (!timeline->has_gpu_work) {
            statement->activity = ACTIVITY_HOST_COMPUTE;
            edges_add(writer->busy, ACTIVITY_HOST_COMPUTE, from, time);
        }
    }
    writer->last_thread = thread;
    writer->last_time = host->clock = MAX(from, time);
}

static void emit_work(Writer *writer, const Work *work) {
    Timeline *timeline = writer->timeline;
    for (int i = 0; i < work->need_count; i++) {
        const Work *needed = &timeline->works.items[timeline->needs.items[work->first_need + i]];
        emit(writer, work->thread, STMT_WAIT_EVENT, needed->event)->stream = work->stream;
    }
    Statement *statement = emit(writer, work->thread, STMT_COMPUTE, NONE);
    statement->stream = work->stream;
    statement->duration = work->end - work->start;
    statement->stall = work->stall;
    statement->activity = work->activity;
    if (work->activity == ACTIVITY_HOST_COMM && timeline->has_gpu_work) {
        statement->activity = ACTIVITY_NONE; // The figures of a rank with a GPU are the GPU's.
    } else if (work->activity == ACTIVITY_HOST_COMM) {
        edges_add(writer->busy, ACTIVITY_HOST_COMM, work->start, work->end);
    }
    if (work->comm == NONE) {
        writer->hosts[work->thread].stream = work->stream;
    } else {
        // It becomes communication once the ranks have been matched.
        vec_push(&timeline->transfers,
                 (TimedTransfer){.start = work->start,
                                 .end = work->end,
                                 .released = work->start,
                                 .info = timeline->comms.items[work->comm],
                                 .stream = work->stream,
                                 .thread = work->thread,
                                 .statement = (int)timeline->programs.items[work->thread].count - 1});
    }
    if (work->event != NONE) {
        emit(writer, work->thread, STMT_RECORD, work->event)->stream = work->stream;
    }
}

static void write_move(Writer *writer, const HostMove *move) {
    HostState *host = &writer->hosts[move->thread];
    if (move->kind == HOST_MOVE_RESUME) {
        emit(writer, move->thread, STMT_SYNC_EVENT, writer->timeline->works.items[move->work].event);
        host->blocked--;
        host->clock = MAX(host->clock, move->time);
        writer->last_time = writer->last_thread == move->thread ? host->clock : writer->last_time;
        return;
    }
    advance_to(writer, move->thread, move->time);
    if (move->kind == HOST_MOVE_ISSUE) {
        emit_work(writer, &writer->timeline->works.items[move->work]);
    } else if (move->kind == HOST_MOVE_BLOCK) {
        host->blocked++;
    } else if (move->kind == HOST_MOVE_MARK) {
        Statement *mark = emit(writer, move->thread, STMT_MARK, NONE);
        *mark = writer->timeline->marks.items[move->work];
        mark->stream = host->stream;
    } else {
        emit(writer, move->thread, move->kind == HOST_MOVE_BEGIN_STEP ? STMT_STEP : STMT_END_STEP, NONE);
    }
}

static int compare_moves(const void *left, const void *right) {
    const HostMove *a = left;
    const HostMove *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : ORDER(a->order, b->order);
}

static Int64Vec add_steps(Timeline *timeline) {
    Int64Vec steps = {0};
    Time previous_end = 0;
    vec_each (span, &timeline->spans) {
        if (span->kind == HOST_SPAN_STEP) {
            // Rounding can make a step seem to start before the last one has ended.
            timeline_add_move(timeline, HOST_MOVE_BEGIN_STEP, span->thread, MAX(span->start, previous_end), NONE);
            previous_end = MAX(span->end, previous_end);
            timeline_add_move(timeline, HOST_MOVE_END_STEP, span->thread, previous_end, NONE);
            vec_push(&steps, span->end - span->start);
        }
    }
    return steps;
}

void write_programs(Timeline *timeline, ActivityChanges *busy) {
    Int64Vec steps = add_steps(timeline);
    vec_sort(&timeline->moves, compare_moves);
    timeline->first_thread = timeline->moves.count ? timeline->moves.items[0].thread : timeline_thread(timeline, 0);
    Writer writer = {.timeline = timeline,
                     .busy = busy,
                     .hosts = memory_zeroed(timeline->thread_ids.count, sizeof(HostState)),
                     .last_thread = timeline->first_thread};
    for (size_t i = 0; i < timeline->thread_ids.count; i++) {
        vec_push(&timeline->programs, (Statements){0});
        writer.hosts[i].stream = NONE;
    }
    emit(&writer, timeline->first_thread, STMT_CPU, NONE)->duration = 0;
    vec_each (move, &timeline->moves) {
        write_move(&writer, move);
    }
    advance_to(&writer, writer.last_thread, timeline->end);
    timeline->measured = edges_measure(busy);
    timeline->measured.steps = steps;
    free(writer.hosts);
}
