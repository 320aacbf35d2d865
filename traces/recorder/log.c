#include "traces/recorder/log.h"

#include <string.h>

#include "traces/recorder/record.h"
#include "traces/recorder/stacks.h"

typedef struct {
    Log *log;
    Interner *interner;
    atomic_long *calls_left;
    const Record *record;
    Error *error;
    Stacks stacks;
    Map calls, groups, threads; // By id.
    Map generations;
    IntVec stack_of_call;
    int main_thread;
    Time quiet_since;
} Reader;

static bool take_number(Reader *reader, Key key, int64_t most, int64_t *number) {
    *number = record_number(reader->record, key, NONE);
    return *number >= 0 && *number <= most
               ? true
               : fail_at(reader->error, &reader->record->site, "\"%s\" should be a number from 0 to %lld",
                         key_name(key), (long long)most);
}

static bool has(const Reader *reader, Key key) {
    return reader->record->of[key].numbers.count > 0;
}

static bool take_reference(Reader *reader, Key key, const Map *known, int *index) {
    *index = has(reader, key) ? map_get(known, (uint64_t)record_number(reader->record, key, NONE)) : NONE;
    return *index != NONE
               ? true
               : fail_at(reader->error, &reader->record->site,
                         "\"%s\" should name an earlier record; lines are missing or damaged", key_name(key));
}

static bool take_optional_reference(Reader *reader, Key key, const Map *known, int *index) {
    *index = NONE;
    return !has(reader, key) || take_reference(reader, key, known, index);
}

static void define(Reader *reader, Map *known, size_t index) {
    map_put(known, (uint64_t)record_number(reader->record, KEY_ID, NONE), (int)index);
}

static const char *kept_text(Reader *reader, Key key) {
    const char *text = record_text(reader->record, key);
    return text ? intern_string(reader->interner, text) : NULL;
}

static bool take_time(Reader *reader, Time *time) {
    bool sound = take_number(reader, KEY_T, TIME_MAX, time);
    reader->log->last_record = MAX(reader->log->last_record, *time);
    return sound;
}

static void note_activity(Log *log) {
    log->quiet_for = 0;
    log->steady = false;
    log->last_seen = (Sighting){0};
}

static bool take_header(Reader *reader) {
    const Record *record = reader->record;
    Log *log = reader->log;
    int64_t version = record_number(record, KEY_VERSION, NONE);
    if (version != RECORDER_VERSION) {
        return fail_at(reader->error, &record->site,
                       "this recording has version %lld of the format, and this lockstep reads version %d",
                       (long long)version, RECORDER_VERSION);
    }
    int64_t world = 0;
    int64_t rank = 0;
    int64_t attempt = 0;
    if (!take_number(reader, KEY_WORLD, WORLD_LIMIT, &world) || !take_number(reader, KEY_RANK, world - 1, &rank) ||
        !take_number(reader, KEY_ATTEMPT, INT32_MAX, &attempt)) {
        return false;
    }
    log->world = (int)world;
    log->rank = (int)rank;
    log->attempt = (int)attempt;
    log->is_signal_part = record_text(record, KEY_PART) != NULL;
    log->host = kept_text(reader, KEY_HOST);
    log->torch = kept_text(reader, KEY_TORCH);
    log->launch_blocking = record_flag(record, KEY_LAUNCH_BLOCKING);
    return log->is_signal_part || take_number(reader, KEY_STARTED, INT64_MAX - TIME_MAX, &log->started);
}

static bool take_stack(Reader *reader) {
    const Values *frames = &reader->record->of[KEY_FRAMES];
    if (frames->texts.count != 2 * frames->numbers.count) {
        return fail_at(reader->error, &reader->record->site, "each frame should be a file, a line and a function");
    }
    define(reader, &reader->stacks.by_id, stacks_begin(&reader->stacks));
    for (size_t i = 0; i < frames->numbers.count; i++) {
        stacks_add_frame(&reader->stacks, frames->texts.items[2 * i], frames->numbers.items[i],
                         frames->texts.items[2 * i + 1]);
    }
    return true;
}

static bool take_thread(Reader *reader) {
    int thread = (int)vec_push(&reader->log->threads, kept_text(reader, KEY_NAME));
    define(reader, &reader->threads, thread);
    reader->main_thread = record_flag(reader->record, KEY_MAIN) ? thread : reader->main_thread;
    return true;
}

static bool read_group(Reader *reader, LogGroup *group) {
    Log *log = reader->log;
    const char *backend = record_text(reader->record, KEY_BACKEND);
    Ranks listed = {0};
    Ranks tidy = {0};
    vec_each (rank, &reader->record->of[KEY_RANKS].numbers) {
        vec_push(&listed, *rank >= 0 && *rank < log->world ? (int)*rank : NONE);
    }
    ranks_add_all(&tidy, &listed);
    ranks_tidy(&tidy);
    bool sound = tidy.count == listed.count && ranks_contain(&tidy, log->rank) && !ranks_contain(&tidy, NONE);
    *group = (LogGroup){.name = kept_text(reader, KEY_NAME),
                        .description = kept_text(reader, KEY_DESCRIPTION),
                        .ranks = intern_bytes(reader->interner, listed.items, listed.count * sizeof(int)),
                        .size = (int)listed.count,
                        .on_host = !backend || !ends_with(backend, "ccl"),
                        .made_by = NONE,
                        .joined = NONE};
    vec_free(&listed);
    vec_free(&tidy);
    return sound && group->name
               ? true
               : fail_at(reader->error, &reader->record->site,
                         "a group needs a name, and different ranks of the job, with rank %d", log->rank);
}

static bool take_group(Reader *reader) {
    Log *log = reader->log;
    LogGroup group;
    if (!read_group(reader, &group) || !take_optional_reference(reader, KEY_OF, &reader->calls, &group.made_by)) {
        return false;
    }
    if (group.made_by != NONE && log->calls.items[group.made_by].kind == CALL_NEW_GROUP) {
        const LogGroup *made = log_group(log, &log->calls.items[group.made_by]);
        group.generation = made->generation;
        group.stands_in = made->stands_in;
    }
    define(reader, &reader->groups, vec_push(&log->groups, group));
    return true;
}

// Ranks meet on the host to make a group, whatever its backend.
static bool read_new_group(Reader *reader, Call *call) {
    Log *log = reader->log;
    LogGroup group;
    int64_t timeout = 0;
    if (!read_group(reader, &group) ||
        (has(reader, KEY_TIMEOUT) && !take_number(reader, KEY_TIMEOUT, TIME_MAX, &timeout))) {
        return false;
    }
    uint64_t key = hash_mix((uintptr_t)group.name) ^ (uintptr_t)group.ranks;
    group.generation = map_get(&reader->generations, key) + 1;
    map_put(&reader->generations, key, group.generation);
    group.on_host = true;
    group.stands_in = record_text(reader->record, KEY_ASKED) != NULL;
    log->timeout = MAX(log->timeout, timeout);
    log->eager |= record_flag(reader->record, KEY_EAGER);
    call->group = (int)vec_push(&log->groups, group);
    return true;
}

static bool take_peer(Reader *reader, Key key, Call *call) {
    const LogGroup *group = log_group(reader->log, call);
    int64_t peer = record_number(reader->record, key, NONE);
    for (int i = 0; i < group->size; i++) {
        if (group->ranks[i] == peer) {
            call->operation.peer = (int)peer;
            return true;
        }
    }
    return fail_at(reader->error, &reader->record->site, "\"%s\" should be a rank of the group", key_name(key));
}

static void read_splits(Reader *reader, Call *call) {
    size_t size = (size_t)log_group(reader->log, call)->size;
    const Int64Vec *sides[] = {&reader->record->of[KEY_SENDS].numbers, &reader->record->of[KEY_RECEIVES].numbers};
    if (sides[0]->count == size && sides[1]->count == size) {
        int64_t *splits = arena_new(&reader->log->arena, int64_t, 2 * size);
        for (size_t i = 0; i < 2 * size; i++) {
            splits[i] = MIN(MAX(sides[i / size]->items[i % size], 0), TIME_MAX);
        }
        call->splits = splits;
    }
}

static bool read_operation(Reader *reader, Call *call) {
    const Record *record = reader->record;
    Operation *operation = &call->operation;
    Key peer = is_message(operation->kind) ? KEY_PEER : KEY_ROOT;
    if (!take_reference(reader, KEY_GROUP, &reader->groups, &call->group) ||
        (operation->kind != OP_BARRIER && !take_number(reader, KEY_BYTES, TIME_MAX, &operation->bytes)) ||
        (!needs_everyone(operation->kind) && has(reader, peer) && !take_peer(reader, peer, call))) {
        return false;
    }
    const char *dtype = record_text(record, KEY_DTYPE);
    const char *reduce = record_text(record, KEY_OP);
    operation->dtype = dtype ? dtype_named(dtype) : DTYPE_UNKNOWN;
    for (int known = 0; reduce && reduce_op_name(known); known++) {
        operation->reduce = strcmp(reduce, reduce_op_name(known)) == 0 ? known : operation->reduce;
    }
    call->tag = (int)(record_number(record, KEY_TAG, 0) & INT32_MAX);
    call->async = record_flag(record, KEY_ASYNC);
    call->native = record_flag(record, KEY_NATIVE);
    read_splits(reader, call);
    if (has(reader, KEY_BATCH)) {
        uint64_t batch = (uint64_t)record_number(record, KEY_BATCH, NONE);
        call->batch = map_get(&reader->calls, batch);
        if (call->batch == NONE || reader->log->calls.items[call->batch].kind != CALL_COMMUNICATE) {
            call->batch = (int)reader->log->calls.count;
            map_put(&reader->calls, batch, call->batch);
        }
    }
    // It has thought better of leaving.
    reader->log->leaving.seen &= reader->log->leaving.status > 0;
    return true;
}

static bool read_target(Reader *reader, Call *call) {
    static const CallKind wanted[CALL_KIND_COUNT] = {[CALL_WAIT] = CALL_COMMUNICATE,
                                                     [CALL_SYNC] = CALL_RECORD,
                                                     [CALL_WAIT_EVENT] = CALL_RECORD,
                                                     [CALL_DESTROY] = CALL_NEW_GROUP};
    bool needed = call->kind == CALL_WAIT || call->kind == CALL_WAIT_EVENT;
    if (!needed && (!has(reader, KEY_FOR) || (call->kind != CALL_SYNC && call->kind != CALL_DESTROY))) {
        return true;
    }
    if (!take_reference(reader, KEY_FOR, &reader->calls, &call->target)) {
        return false;
    }
    Call *target = &reader->log->calls.items[call->target];
    if (target->kind != wanted[call->kind]) {
        return fail_at(reader->error, &reader->record->site, "\"for\" names a record of the wrong kind");
    }
    log_whole(reader->log, target)->uses++;
    return true;
}

static bool take_call(Reader *reader, CallKind kind, OpKind operation) {
    Log *log = reader->log;
    Call call = {.kind = kind, .operation = {.kind = operation, .peer = NONE}};
    call.returned = call.done = call.gpu = call.group = call.target = call.batch = call.meeting = NONE;
    call.stream = record_number(reader->record, KEY_STREAM, NONE);
    call.whole_device = record_flag(reader->record, KEY_DEVICE);
    int stack = NONE;
    if (!take_time(reader, &call.at) || !take_reference(reader, KEY_THREAD, &reader->threads, &call.thread) ||
        !take_reference(reader, KEY_STACK, &reader->stacks.by_id, &stack) ||
        !take_optional_reference(reader, KEY_BACKWARD, &reader->calls, &call.backward) || !read_target(reader, &call) ||
        (kind == CALL_COMMUNICATE && !read_operation(reader, &call)) ||
        (kind == CALL_NEW_GROUP && !read_new_group(reader, &call))) {
        return false;
    }
    if (atomic_fetch_sub_explicit(reader->calls_left, 1, memory_order_relaxed) <= 0) {
        return fail(reader->error, log->path,
                    "the ranks made more than %d calls, which is the limit; record a shorter run", CALL_LIMIT);
    }
    // The autograd engine's threads work for whoever called backward().
    bool delegated = call.backward != NONE && log->calls.items[call.backward].thread != call.thread;
    call.thread = delegated ? log->calls.items[call.backward].thread : call.thread;
    call.operation.site =
        stacks_site(&reader->stacks, stack, delegated ? reader->stack_of_call.items[call.backward] : NONE);
    vec_push(&reader->stack_of_call, stack);
    vec_push(&log->moments, (Moment){(int)log->calls.count, false});
    define(reader, &reader->calls, vec_push(&log->calls, call));
    note_activity(log);
    return true;
}

static bool take_subject(Reader *reader, Call **call, Time *time) {
    int index = NONE;
    bool sound = take_reference(reader, KEY_OF, &reader->calls, &index) && (!time || take_time(reader, time));
    *call = sound ? &reader->log->calls.items[index] : NULL;
    return sound;
}

static void note_done(Call *call, Time time) {
    call->done = call->done == NONE ? time : MIN(call->done, time);
}

static bool take_return(Reader *reader) {
    Log *log = reader->log;
    Call *call = NULL;
    Time time = 0;
    if (!take_subject(reader, &call, &time)) {
        return false;
    }
    if (call->returned != NONE) {
        return fail_at(reader->error, &reader->record->site, "this call has returned before");
    }
    call->returned = MAX(time, call->at);
    call->error = kept_text(reader, KEY_ERROR);
    if (call->error) {
        return true;
    }
    note_activity(log);
    if (call->kind != CALL_COMMUNICATE) {
        vec_push(&log->moments, (Moment){(int)(call - log->calls.items), true});
    }
    if (call->kind == CALL_WAIT && call->stream == NONE) {
        note_done(&log->calls.items[call->target], time);
    }
    return true;
}

static bool take_done(Reader *reader) {
    Call *call = NULL;
    Time time = 0;
    if (!take_subject(reader, &call, &time)) {
        return false;
    }
    note_done(call, time);
    return true;
}

static bool take_gpu(Reader *reader) {
    Call *call = NULL;
    return take_subject(reader, &call, NULL) && take_number(reader, KEY_NS, TIME_MAX, &call->gpu);
}

static bool take_future(Reader *reader) {
    Call *call = NULL;
    if (!take_subject(reader, &call, NULL)) {
        return false;
    }
    call->future = true;
    return true;
}

static bool take_source(Reader *reader) {
    Call *call = NULL;
    return take_subject(reader, &call, NULL) && (call->operation.kind != OP_RECV || take_peer(reader, KEY_PEER, call));
}

static bool take_quiet(Reader *reader) {
    Log *log = reader->log;
    const Int64Vec *pairs = &reader->record->of[KEY_STACKS].numbers;
    Time time = 0;
    Time since = 0;
    if (!take_time(reader, &time) || !take_number(reader, KEY_SINCE, time, &since)) {
        return false;
    }
    Sighting seen = {0};
    for (size_t i = 0; i + 1 < pairs->count; i += 2) {
        int stack = map_get(&reader->stacks.by_id, (uint64_t)pairs->items[i + 1]);
        if (map_get(&reader->threads, (uint64_t)pairs->items[i]) == reader->main_thread && stack != NONE) {
            seen = stacks_sighting(&reader->stacks, stack);
        }
    }
    log->steady = log->quiet_for && since == reader->quiet_since && is_same_line(seen.site, log->last_seen.site);
    log->quiet_for = time - since;
    log->last_seen = seen;
    reader->quiet_since = since;
    return true;
}

static bool take_leaving(Reader *reader) {
    Leaving *leaving = &reader->log->leaving;
    int stack = NONE;
    Time time = 0;
    if (!take_time(reader, &time) || !take_reference(reader, KEY_STACK, &reader->stacks.by_id, &stack)) {
        return false;
    }
    // What first made it leave says the most: an exit often follows an exception.
    if (!leaving->seen || (!leaving->error && record_text(reader->record, KEY_ERROR)) ||
        (leaving->status == NONE && record_text(reader->record, KEY_ERROR))) {
        *leaving = (Leaving){true, NONE, kept_text(reader, KEY_ERROR), stacks_site(&reader->stacks, stack, NONE), time};
    }
    if (has(reader, KEY_STATUS)) {
        leaving->status = (int)(record_number(reader->record, KEY_STATUS, 0) & UINT8_MAX);
    }
    return true;
}

static bool take_end(Reader *reader) {
    Time time = 0;
    reader->log->ended = true;
    return take_time(reader, &time);
}

static bool take_record(void *context, const Record *record, Error *error) {
    static const char *const calls[CALL_KIND_COUNT] = {"",         "wait", "sync",      "record", "wait_event",
                                                       "backward", "step", "new_group", "destroy"};
    static const struct {
        const char *kind;
        bool (*take)(Reader *reader);
    } others[] = {{"return", take_return}, {"done", take_done},     {"gpu", take_gpu},       {"future", take_future},
                  {"source", take_source}, {"stack", take_stack},   {"thread", take_thread}, {"group", take_group},
                  {"quiet", take_quiet},   {"raise", take_leaving}, {"exit", take_leaving},  {"end", take_end}};
    Reader *reader = context;
    reader->record = record;
    if (!reader->log->world) {
        return take_header(reader);
    }
    const char *kind = record_text(record, KEY_IS);
    if (!kind || !*kind) {
        return fail_at(error, &record->site, "%s",
                       has(reader, KEY_VERSION)
                           ? "a second recording starts here; keep each rank's in a file of its own"
                           : "this record does not say what it \"is\"");
    }
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (strcmp(kind, others[i].kind) == 0) {
            return others[i].take(reader);
        }
    }
    for (int call = 0; call < CALL_KIND_COUNT; call++) {
        if (strcmp(kind, calls[call]) == 0) {
            return take_call(reader, call, OP_OTHER);
        }
    }
    for (int operation = 0; operation < OP_OTHER; operation++) {
        if (strcmp(kind, op_info(operation)->name) == 0) {
            return take_call(reader, CALL_COMMUNICATE, operation);
        }
    }
    reader->log->set_device |= strcmp(kind, "set_device") == 0;
    reader->log->captures |= strcmp(kind, "capture") == 0;
    return true;
}

static bool take_text(void *context, const char *line) {
    Reader *reader = context;
    if (reader->log->is_signal_part) {
        stacks_read_fault_line(&reader->stacks, line, reader->log);
    }
    return reader->log->is_signal_part;
}

bool log_read(Source *source, Interner *interner, atomic_long *calls_left, Log *log, Error *error) {
    *log = (Log){.path = source->path};
    Reader reader = {.log = log,
                     .interner = interner,
                     .calls_left = calls_left,
                     .error = error,
                     .stacks.interner = interner,
                     .main_thread = NONE};
    bool sound = records_read(source, (RecordSink){&reader, take_record, take_text}, error);
    if (log->signalled && reader.stacks.starts.count) {
        log->last_seen = stacks_sighting(&reader.stacks, (int)reader.stacks.starts.count - 1);
    }
    stacks_free(&reader.stacks);
    Map *maps[] = {&reader.calls, &reader.groups, &reader.threads, &reader.generations};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        map_free(maps[i]);
    }
    vec_free(&reader.stack_of_call);
    return sound;
}

void log_free(Log *log) {
    vec_free(&log->calls);
    vec_free(&log->moments);
    vec_free(&log->groups);
    vec_free(&log->threads);
    arena_free(&log->arena);
}
