// The lines of profiles. As a recording, each host thread keeps its program; the plain form runs them in one.
#include <assert.h>

#include "traces/language/recorded/facts.h"
#include "traces/printer/printer.h"

// What becomes of a recorded event, of which there is one for each wait.
typedef struct {
    int recorder, awaiter; // Threads, from 1.
    int last_use;
    bool shared;    // Several threads use it, or several statements record it, so it keeps its number.
    bool of_a_call; // The plain form: it stands for an operation on Gloo, and becomes a handle.
    bool signalled;
    int number; // Otherwise one that is free again after its last use, which lets loops fold.
} EventUse;

typedef struct {
    Printer *printer;
    int rank;
    const Program *programs;
    int thread_count;
    const char **streams;
    EventUse *events;
    VEC(bool) number_is_taken;
    IntVec items;
    IntVec step;
    bool in_step;
} RankWriter;

static Phrase thread_name(int thread) {
    return thread ? phrase("t%d", thread) : phrase("main");
}

static bool uses_event(StatementKind kind) {
    return kind == STMT_RECORD || kind == STMT_WAIT_EVENT || kind == STMT_SYNC_EVENT || kind == STMT_SIGNAL ||
           kind == STMT_AWAIT;
}

static void survey_event(EventUse *event, StatementKind kind, int thread, int at) {
    bool sets = kind == STMT_RECORD || kind == STMT_SIGNAL;
    event->shared |= sets ? event->recorder || event->awaiter : event->recorder != thread + 1;
    *(sets ? &event->recorder : &event->awaiter) = thread + 1;
    event->last_use = at;
}

typedef struct {
    int compute, copies, comm;
} StreamLoad;

static void name_streams(RankWriter *writer, const StreamLoad *loads, int count) {
    int busiest = NONE;
    for (int stream = 0; stream < count; stream++) {
        busiest = loads[stream].compute > (busiest == NONE ? 0 : loads[busiest].compute) ? stream : busiest;
    }
    static const char *const roles[] = {"side", "copy", "comm"};
    int uses[COUNT_OF(roles)] = {0};
    for (int stream = 0; stream < count; stream++) {
        const StreamLoad *load = &loads[stream];
        int role = load->comm > load->compute ? 2 : load->copies > load->compute;
        if (stream != busiest) {
            writer->streams[stream] = arena_format(&writer->printer->arena, "%s%d", roles[role], ++uses[role]);
        }
    }
}

static void survey(RankWriter *writer, int stream_count) {
    StreamLoad *loads = memory_zeroed(stream_count, sizeof *loads);
    for (int thread = 0; thread < writer->thread_count; thread++) {
        for (int at = 0; at < writer->programs[thread].count; at++) {
            const Statement *statement = &writer->programs[thread].statements[at];
            if (uses_event(statement->kind)) {
                survey_event(&writer->events[statement->name], statement->kind, thread, at);
            } else if (statement->kind == STMT_COMPUTE || statement->kind == STMT_COMMUNICATE) {
                StreamLoad *load = &loads[statement->stream];
                load->compute += statement->activity == ACTIVITY_COMPUTE;
                load->copies += statement->activity == ACTIVITY_COPY;
                load->comm += statement->activity != ACTIVITY_COMPUTE && statement->activity != ACTIVITY_COPY;
            }
        }
    }
    name_streams(writer, loads, stream_count);
    free(loads);
}

static Phrase event_name(RankWriter *writer, int index, int thread) {
    EventUse *event = &writer->events[index];
    if (event->shared) {
        return phrase("shared%d", index);
    }
    if (!event->number) {
        size_t free_number = 0;
        while (free_number < writer->number_is_taken.count && writer->number_is_taken.items[free_number]) {
            free_number++;
        }
        if (free_number == writer->number_is_taken.count) {
            vec_push(&writer->number_is_taken, false);
        }
        writer->number_is_taken.items[free_number] = true;
        event->number = (int)free_number + 1;
    }
    return thread ? phrase("t%d_e%d", thread, event->number) : phrase("e%d", event->number);
}

static void add_stream(RankWriter *writer, int stream) {
    if (stream != NONE && writer->streams[stream]) {
        text_add(&writer->printer->line, " stream=%s", writer->streams[stream]);
    }
}

static void add_event_call(RankWriter *writer, const Statement *statement, int thread, int at) {
    static const char *const words[] = {
        [STMT_RECORD] = "record", [STMT_WAIT_EVENT] = "wait_event", [STMT_SYNC_EVENT] = "sync_event"};
    const EventUse *event = &writer->events[statement->name];
    Phrase name = event_name(writer, statement->name, thread);
    if (!event->of_a_call) {
        text_add(&writer->printer->line, "%s %s", words[statement->kind], name.text);
        add_stream(writer, statement->stream);
    } else if (statement->kind == STMT_SYNC_EVENT) {
        text_add(&writer->printer->line, "wait %s", name.text);
    }
    if (event->number && event->last_use == at) {
        assert(writer->number_is_taken.items);
        writer->number_is_taken.items[event->number - 1] = false;
    }
}

static void add_activity(RankWriter *writer, const Statement *statement, Activity usual) {
    if (statement->activity != usual) {
        text_add(&writer->printer->line, " counts=%s", activity_name(statement->activity));
    }
}

// The plain form has no delays of its own, so they become part of the work.
static Phrase plain_time(const RankWriter *writer, const Statement *statement) {
    Time gap = writer->printer->schedule->recorded[writer->rank].dispatch_gap;
    return exact_time(time_add(statement->duration, time_add(statement->stall, statement->stream == NONE ? 0 : gap)));
}

static void add_own_time(RankWriter *writer, const char *lead, const Statement *statement) {
    Printer *printer = writer->printer;
    text_add(&printer->line, "%s%s", lead, printer->plain ? plain_time(writer, statement).text : TIME_TO_COME);
    if (!printer->plain) {
        vec_push(&printer->pieces, (Piece){statement->duration, statement->stall, PIECE_OWN, true});
    }
}

// Work that is part of no run.
static void add_work(RankWriter *writer, const Statement *statement) {
    Printer *printer = writer->printer;
    if (printer->plain) {
        bool copies = statement->activity == ACTIVITY_COPY;
        add_own_time(writer, statement->kind == STMT_CPU ? "cpu " : copies ? "copy " : "compute ", statement);
    } else if (statement->kind == STMT_CPU) {
        text_add(&printer->line, "cpu %s", exact_time(statement->duration).text);
        add_activity(writer, statement, ACTIVITY_NONE);
    } else {
        bool transfers = statement->operation.kind == OP_OTHER;
        add_own_time(writer, transfers ? "transfer " : "compute ", statement);
        add_activity(writer, statement, transfers ? ACTIVITY_COMM : ACTIVITY_COMPUTE);
    }
    add_stream(writer, statement->stream);
}

// One line for the host work and the kernels of one stream that start here, if any do. Gives where they end.
static int add_run(RankWriter *writer, const Program *program, int at) {
    static const char *const words[] = {
        [PIECE_KERNEL] = "compute", [PIECE_COPY] = "copy", [PIECE_HOST] = "cpu", [PIECE_HOST_COMPUTE] = "cpu_compute"};
    Printer *printer = writer->printer;
    PieceKind chief = PIECE_KIND_COUNT;
    int stream = NONE;
    for (; at < program->count; at++) {
        const Statement *statement = &program->statements[at];
        PieceKind kind = piece_kind_of(statement);
        if (kind == PIECE_OWN || (!is_on_host(kind) && stream != NONE && statement->stream != stream)) {
            break;
        }
        stream = is_on_host(kind) ? stream : statement->stream;
        chief = MIN(chief, kind);
        vec_push(&printer->pieces, (Piece){statement->duration, statement->stall, kind, false});
    }
    if (chief != PIECE_KIND_COUNT) {
        vec_last(&printer->pieces).ends_sample = true;
        text_add(&printer->line, "%s " TIME_TO_COME, words[chief]);
        add_stream(writer, stream);
    }
    return at;
}

static void add_handle(RankWriter *writer, int thread, int at) {
    const Program *program = &writer->programs[thread];
    const Statement *next = at + 1 < program->count ? &program->statements[at + 1] : NULL;
    if (next && next->kind == STMT_RECORD && next->stream == program->statements[at].stream) {
        writer->events[next->name].of_a_call = true;
        text_add(&writer->printer->line, " async=%s", event_name(writer, next->name, thread).text);
    } else {
        text_add(&writer->printer->line, " async=unawaited");
    }
}

static void add_communication(RankWriter *writer, const Statement *statement, int thread, int at) {
    Printer *printer = writer->printer;
    int index = schedule_membership(printer->schedule, statement->family, writer->rank).group;
    const Group *group = &printer->schedule->groups.items[index];
    Operation operation = recorded_operation(statement, group, writer->rank);
    operation = printer->plain ? plain_operation(printer, operation, index) : operation;
    add_operation(printer, &operation, index, writer->rank);
    add_group_option(printer, index);
    if (printer->plain && group->on_host) {
        add_handle(writer, thread, at);
    } else {
        add_stream(writer, statement->stream);
    }
    add_own_time(writer, " time=", statement);
    if (printer->plain) {
        return;
    }
    if (statement->awaits >= 0) {
        text_add(&printer->line, " awaits=%d", group->members[statement->awaits]);
    } else if (statement->awaits == AWAITS_NOBODY) {
        text_add(&printer->line, " awaits=nobody");
    }
    add_activity(writer, statement, group->on_host ? ACTIVITY_HOST_COMM : ACTIVITY_COMM);
}

static void add_named_stream(RankWriter *writer, const char *lead, int stream) {
    if (stream != NONE) {
        text_add(&writer->printer->line, " %s%s", lead, writer->streams[stream] ? writer->streams[stream] : "main");
    }
}

static void add_gradient_mark(RankWriter *writer, const Statement *mark) {
    Text *line = &writer->printer->line;
    if (mark->name == MARK_GRADIENT_READY) {
        text_add(line, "gradient_ready %s", exact_size(mark->operation.bytes).text);
        if (mark->operation.dtype != DTYPE_FLOAT32) {
            text_add(line, " dtype=%s", dtype_info(mark->operation.dtype)->name);
        }
        if (mark->duration > 0) {
            add_own_time(writer, " time=", mark);
        }
    } else {
        text_add(line, "gradient_needed");
    }
    add_named_stream(writer, "stream=", mark->stream);
}

static void close_step(RankWriter *writer) {
    if (writer->in_step) {
        vec_push(&writer->items, folder_block(&writer->printer->folder, "step", &writer->step));
    }
    writer->in_step = false;
    writer->step.count = 0;
}

static void keep_line(RankWriter *writer) {
    if (writer->printer->line.count) {
        int item = end_line(writer->printer);
        IntVec *items = writer->in_step ? &writer->step : &writer->items;
        vec_push(items, item);
    }
}

static void write_statement(RankWriter *writer, int thread, int at) {
    const Statement *statement = &writer->programs[thread].statements[at];
    Printer *printer = writer->printer;
    switch (statement->kind) {
    case STMT_STEP:
    case STMT_END_STEP:
        close_step(writer);
        writer->in_step = statement->kind == STMT_STEP;
        break;
    case STMT_COMPUTE:
    case STMT_CPU:
        add_work(writer, statement);
        break;
    case STMT_COMMUNICATE:
        add_communication(writer, statement, thread, at);
        break;
    case STMT_MARK:
        if (!printer->plain) {
            add_gradient_mark(writer, statement);
        }
        break;
    case STMT_SYNC:
        text_add(&printer->line, "sync");
        add_named_stream(writer, "stream=", statement->stream);
        break;
    case STMT_WAIT_STREAM:
        text_add(&printer->line, "wait_stream");
        add_named_stream(writer, "", statement->name);
        add_stream(writer, statement->stream);
        break;
    case STMT_SIGNAL:
        text_add(&printer->line, "signal %s", thread_name(MAX(writer->events[statement->name].awaiter - 1, 0)).text);
        break;
    case STMT_AWAIT:
        text_add(&printer->line, "await %s", thread_name(MAX(writer->events[statement->name].recorder - 1, 0)).text);
        break;
    default:
        add_event_call(writer, statement, thread, at);
    }
    keep_line(writer);
}

static void write_thread(RankWriter *writer, int thread) {
    writer->number_is_taken.count = 0;
    for (int at = 0; at < writer->programs[thread].count;) {
        int end = add_run(writer, &writer->programs[thread], at);
        keep_line(writer);
        if (end == at) {
            write_statement(writer, thread, end++);
        }
        at = end;
    }
    close_step(writer);
}

static void write_threads(RankWriter *writer) {
    IntVec blocks = {0};
    for (int thread = 1; thread < writer->thread_count; thread++) {
        write_thread(writer, thread);
        Phrase header = phrase("thread %s", thread_name(thread).text);
        vec_push(&blocks, folder_block(&writer->printer->folder, header.text, &writer->items));
        writer->items.count = 0;
    }
    vec_free(&writer->items);
    writer->items = blocks;
    write_thread(writer, 0);
}

// The threads of a profile hand over to each other, so one program can follow whichever has the turn.
static void write_in_turns(RankWriter *writer) {
    int *places = memory_zeroed(writer->thread_count, sizeof *places);
    for (int thread = 0, idle = 0; idle < writer->thread_count;) {
        const Program *program = &writer->programs[thread];
        const Statement *statement = places[thread] < program->count ? &program->statements[places[thread]] : NULL;
        if (!statement || (statement->kind == STMT_AWAIT && !writer->events[statement->name].signalled)) {
            thread = (thread + 1) % writer->thread_count;
            idle++;
            continue;
        }
        idle = 0;
        int at = places[thread]++;
        if (statement->kind == STMT_SIGNAL) {
            writer->events[statement->name].signalled = true;
            thread = MAX(writer->events[statement->name].awaiter - 1, 0);
        } else if (statement->kind != STMT_AWAIT) {
            write_statement(writer, thread, at);
        }
    }
    close_step(writer);
    free(places);
}

void fold_profiles(Printer *printer) {
    const Schedule *schedule = printer->schedule;
    for (size_t first = 0, end = 0; first < schedule->threads.count; first = end) {
        const ThreadInfo *info = &schedule->threads.items[first];
        while (end < schedule->threads.count && schedule->threads.items[end].rank == info->rank) {
            end++;
        }
        RankWriter writer = {.printer = printer,
                             .rank = info->rank,
                             .programs = &schedule->programs.items[first],
                             .thread_count = (int)(end - first),
                             .streams = arena_new(&printer->arena, const char *, info->stream_count),
                             .events = memory_zeroed(info->event_count, sizeof(EventUse))};
        survey(&writer, info->stream_count);
        (printer->plain ? write_in_turns : write_threads)(&writer);
        folder_add_rank(&printer->folder, info->rank, &writer.items);
        free(writer.events);
        vec_free(&writer.number_is_taken);
        vec_free(&writer.items);
        vec_free(&writer.step);
    }
}
