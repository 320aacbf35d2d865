// Makes a program for each host thread of a rank. As in a profile, every `record` and `signal` gets an event of its
// own.
#include "traces/language/recorded/recorded.h"
#include "traces/profiles/what_ifs.h"

typedef struct {
    int name; // NONE for the main thread.
    int parent;
    Statements statements;
} ProfileThread;

// What an event's name stands for at present.
typedef struct {
    int event_plus_one;
    int recorder, awaiter; // Threads, from 1.
    bool repeated, shared;
} EventName;

// The k-th `await` meets the k-th `signal` between the same two threads.
typedef struct {
    IntVec events;
    size_t signals, awaits;
    const Site *last_await;
} SignalChannel;

typedef struct {
    Lowering *lowering;
    Sampler *sampler;
    VEC(ProfileThread) threads;
    int current;
    EventName *names;
    VEC(SignalChannel) channels;
    Map channel_by_threads;
    int event_count;
    bool uses_host_stream;
} ProfileMaker;

static void emit(ProfileMaker *maker, Statement statement) {
    vec_push(&maker->threads.items[maker->current].statements, statement);
}

static bool lower_time(const Lowering *lowering, const Expr *formula, Time *time) {
    Value value = {0};
    if (formula && !expr_time(formula, &lowering->scope, &value, lowering->parser->error)) {
        return false;
    }
    *time = formula ? value.whole : *time;
    return !value.spread || refuse_for_origin(lowering->parser, &formula->site, "drawn times", FROM_TEXT);
}

static void emit_piece(ProfileMaker *maker, const Piece *piece, const Statement *whole) {
    Statement statement = piece->kind == PIECE_OWN ? *whole : piece_statement(piece);
    statement.stream = is_on_host(piece->kind) ? NONE : whole->stream;
    statement.duration = piece->time;
    statement.stall = piece->stall;
    emit(maker, statement);
}

// Emits the statement with its times, or the pieces of its next sample.
static bool emit_timed(ProfileMaker *maker, const Statement *written, Statement statement) {
    const Lowering *lowering = maker->lowering;
    const Observed *observed = written->formulas->observed;
    Piece launch = {.kind = PIECE_HOST};
    statement.activity = observed->activity == NONE ? statement.activity : observed->activity;
    if (!lower_time(lowering, written->formulas->time, &statement.duration) ||
        !lower_time(lowering, observed->stall, &statement.stall) ||
        !lower_time(lowering, observed->host_time, &launch.time)) {
        return false;
    }
    bool on_host = written->kind == STMT_CPU;
    Pieces *sample = &maker->sampler->sample;
    if (!next_sample(maker->sampler, written, lowering->scope.rank, on_host ? statement.duration : launch.time,
                     on_host ? 0 : statement.duration)) {
        return false;
    }
    maker->sampler->dealt += (int64_t)sample->count;
    if (maker->sampler->dealt > KEPT_LIMIT) {
        return fail_at(lowering->parser->error, written->formulas->written,
                       "the samples come to more than %d kernels and calls, which is the limit; use fewer iterations",
                       KEPT_LIMIT);
    }
    if (sample->count) {
        sample->items[0].stall = time_add(sample->items[0].stall, statement.stall);
        vec_each (piece, sample) {
            emit_piece(maker, piece, &statement);
        }
        return true;
    }
    if (observed->host_time) {
        emit_piece(maker, &launch, &statement);
    }
    emit(maker, statement);
    return true;
}

static Time modelled_time(const Lowering *lowering, const Statement *statement, const Group *group) {
    const Cluster *cluster = &lowering->schedule->settings.recorded_on;
    Operation operation = recorded_operation(statement, group, lowering->scope.rank);
    bool message = is_message(operation.kind) && operation.peer != NONE;
    Placement placement = message
                              ? placement_of(cluster, (int[]){lowering->scope.rank, operation.peer}, 2, group->on_host)
                              : true_placement(cluster, group);
    Cost cost = cost_of(cluster, placement, priced_kind(&operation), MAX(operation.bytes, 0));
    return time_add(cost.latency, cost.transfer);
}

static bool add_communication(ProfileMaker *maker, const Statement *written) {
    const Lowering *lowering = maker->lowering;
    const Formulas *formulas = written->formulas;
    Statement statement;
    Membership own;
    if (!lower_operation(lowering, written, &statement, &own)) {
        return false;
    }
    const Group *group = &lowering->schedule->groups.items[own.group];
    if (is_message(statement.operation.kind) &&
        (statement.operation.peer == NONE || statement.operation.peer == own.member)) {
        return fail_at(lowering->parser->error, formulas->written,
                       "in a profile, a message needs another rank as its peer");
    }
    // A call that is added by hand blocks as PyTorch's does: on Gloo, and in a barrier.
    bool on_caller = group->on_host && written->stream == 0;
    maker->uses_host_stream |= on_caller;
    statement.stream = on_caller ? (int)lowering->parser->streams.names.count : written->stream;
    statement.activity = group->on_host ? ACTIVITY_HOST_COMM : ACTIVITY_COMM;
    statement.awaits = formulas->observed->awaits_nobody ? AWAITS_NOBODY : AWAITS_ALL;
    statement.duration = formulas->time ? 0 : modelled_time(lowering, &statement, group);
    const Expr *awaited = formulas->observed->awaited;
    if ((awaited && !lower_member(lowering, awaited, statement.family, &statement.awaits)) ||
        !emit_timed(maker, written, statement)) {
        return false;
    }
    if (on_caller || (statement.operation.kind == OP_BARRIER && !formulas->time)) {
        Statement sync = statement_of(STMT_SYNC, NULL);
        sync.stream = statement.stream;
        emit(maker, sync);
    }
    return true;
}

static bool add_gradient_mark(ProfileMaker *maker, const Statement *written, Statement mark) {
    const Expr *size = written->formulas->amount;
    mark.kind = STMT_MARK;
    mark.name = written->kind == STMT_GRADIENT_READY ? MARK_GRADIENT_READY : MARK_GRADIENT_NEEDED;
    mark.operation.dtype = written->operation.dtype;
    mark.duration = 0;
    return (!size || expr_size(size, &maker->lowering->scope, &mark.operation.bytes, maker->lowering->parser->error)) &&
           emit_timed(maker, written, mark);
}

static bool name_event(ProfileMaker *maker, const Statement *written, Statement *statement) {
    EventName *name = &maker->names[written->name];
    bool records = written->kind == STMT_RECORD;
    int *role = records ? &name->recorder : &name->awaiter;
    name->repeated |= records && name->recorder;
    name->shared |= (name->recorder && name->recorder != maker->current + 1) ||
                    (name->awaiter && name->awaiter != maker->current + 1);
    if (!name->event_plus_one || (records && name->recorder)) {
        name->event_plus_one = ++maker->event_count;
    }
    *role = maker->current + 1;
    statement->name = name->event_plus_one - 1;
    return !(name->repeated && name->shared) ||
           fail_at(maker->lowering->parser->error, written->formulas->written,
                   "several threads use this event, so it can be recorded only once; give each use a name of its own");
}

static int signal_event(ProfileMaker *maker, const Statement *written) {
    bool signals = written->kind == STMT_SIGNAL;
    int own = maker->threads.items[maker->current].name;
    size_t index = map_number(&maker->channel_by_threads,
                              signals ? key_of_pair(own, written->name) : key_of_pair(written->name, own));
    if (index == maker->channels.count) {
        vec_push(&maker->channels, (SignalChannel){0});
    }
    SignalChannel *channel = &maker->channels.items[index];
    size_t turn = signals ? channel->signals++ : channel->awaits++;
    channel->last_await = signals ? channel->last_await : written->formulas->written;
    if (turn == channel->events.count) {
        vec_push(&channel->events, maker->event_count++);
    }
    return channel->events.items[turn];
}

static void enter_thread(ProfileMaker *maker, int name) {
    size_t index = 0;
    while (index < maker->threads.count && maker->threads.items[index].name != name) {
        index++;
    }
    if (index == maker->threads.count) {
        vec_push(&maker->threads, (ProfileThread){.name = name});
    }
    maker->threads.items[index].parent = maker->current;
    maker->current = (int)index;
}

static bool add(void *state, const Statement *written) {
    ProfileMaker *maker = state;
    Statement statement = statement_of(written->kind, NULL);
    statement.stream = written->stream;
    bool sound = true;
    switch (written->kind) {
    case STMT_COMMUNICATE:
        return add_communication(maker, written);
    case STMT_THREAD:
        enter_thread(maker, written->name);
        return true;
    case STMT_END_THREAD:
        maker->current = maker->threads.items[maker->current].parent;
        return true;
    case STMT_COMPUTE:
    case STMT_CPU:
        statement.operation.kind = written->activity == ACTIVITY_COMM ? OP_OTHER : statement.operation.kind;
        statement.activity = written->activity;
        return emit_timed(maker, written, statement);
    case STMT_RECORD:
    case STMT_WAIT_EVENT:
    case STMT_SYNC_EVENT:
        sound = name_event(maker, written, &statement);
        break;
    case STMT_GRADIENT_READY:
    case STMT_GRADIENT_NEEDED:
        return add_gradient_mark(maker, written, statement);
    case STMT_SIGNAL:
    case STMT_AWAIT:
        statement.name = signal_event(maker, written);
        break;
    default:
        statement.name = written->kind == STMT_WAIT_STREAM ? written->name : NONE;
    }
    emit(maker, statement);
    return sound;
}

static void start_rank(ProfileMaker *maker) {
    maker->names = memory_zeroed(maker->lowering->parser->event_count, sizeof(EventName));
    vec_push(&maker->threads, (ProfileThread){.name = NONE});
}

static void forget_rank(ProfileMaker *maker) {
    vec_each (thread, &maker->threads) {
        vec_free(&thread->statements);
    }
    vec_each (channel, &maker->channels) {
        vec_free(&channel->events);
    }
    vec_free(&maker->threads);
    vec_free(&maker->channels);
    map_free(&maker->channel_by_threads);
    free(maker->names);
    *maker = (ProfileMaker){.lowering = maker->lowering, .sampler = maker->sampler};
}

static bool end_rank(void *state) {
    ProfileMaker *maker = state;
    Lowering *lowering = maker->lowering;
    ThreadInfo info = {.rank = lowering->scope.rank,
                       .stream_count = (int)lowering->parser->streams.names.count + maker->uses_host_stream,
                       .event_count = maker->event_count};
    bool sound = true;
    vec_each (channel, &maker->channels) {
        if (sound && channel->awaits > channel->signals) {
            sound = fail_at(lowering->parser->error, channel->last_await,
                            "on rank %d, this thread has %zu such 'await's, and the other thread %zu 'signal's for it",
                            info.rank, channel->awaits, channel->signals);
        }
    }
    vec_each (thread, &maker->threads) {
        sound = sound && add_program(lowering, info, &thread->statements);
    }
    forget_rank(maker);
    start_rank(maker);
    return sound;
}

bool lower_profiles(Lowering *lowering) {
    Settings *settings = &lowering->schedule->settings;
    Sampler sampler;
    ProfileMaker maker = {.lowering = lowering, .sampler = &sampler};
    settings->launch = 0;
    settings->timeout = settings->timeout ? settings->timeout : TIME_MAX;
    start_rank(&maker);
    bool sound = sampler_init(&sampler, lowering->parser) && lower_ranks(lowering, (Sink){&maker, add, end_rank});
    sampler_free(&sampler);
    forget_rank(&maker);
    return sound && apply_what_ifs(lowering->schedule, lowering->parser->error);
}
