// Calls, the groups that they are on, and the records that say what became of them.
#include <string.h>

#include "traces/recorder/log_reader.h"

static void note_activity(Log *log) {
    log->quiet_for = 0;
    log->steady = false;
    log->last_seen = (LastSeen){0};
}

static bool read_group(RecordingReader *reader, LogGroup *group) {
    Log *log = reader->log;
    const char *backend = record_text(reader->record, RECORD_KEY_BACKEND);
    Ranks listed = {0};
    Ranks tidy = {0};
    vec_each (rank, &reader->record->of[RECORD_KEY_RANKS].numbers) {
        vec_push(&listed, *rank >= 0 && *rank < log->world ? (int)*rank : NONE);
    }
    ranks_add_all(&tidy, &listed);
    ranks_tidy(&tidy);
    bool sound = tidy.count == listed.count && ranks_contain(&tidy, log->rank) && !ranks_contain(&tidy, NONE);
    *group = (LogGroup){.name = kept_text(reader, RECORD_KEY_NAME),
                        .description = kept_text(reader, RECORD_KEY_DESCRIPTION),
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

bool take_backend(RecordingReader *reader) {
    Log *log = reader->log;
    LogGroup group;
    if (!read_group(reader, &group) ||
        !take_optional_reference(reader, RECORD_KEY_OF, &reader->calls, &group.made_by)) {
        return false;
    }
    if (group.made_by != NONE && log->calls.items[group.made_by].kind == CALL_NEW_GROUP) {
        const LogGroup *made = log_group(log, &log->calls.items[group.made_by]);
        group.generation = made->generation;
        group.stands_in = made->stands_in;
    }
    define_id(reader, &reader->groups, vec_push(&log->groups, group));
    return true;
}

// Ranks meet on the host to make a group, whatever its backend.
static bool read_new_group(RecordingReader *reader, RecordedCall *call) {
    Log *log = reader->log;
    LogGroup group;
    int64_t timeout = 0;
    if (!read_group(reader, &group) ||
        (has_field(reader, RECORD_KEY_TIMEOUT) && !take_bounded(reader, RECORD_KEY_TIMEOUT, TIME_MAX, &timeout))) {
        return false;
    }
    uint64_t key = hash_mix((uintptr_t)group.name) ^ (uintptr_t)group.ranks;
    group.generation = map_get(&reader->generations, key) + 1;
    map_put(&reader->generations, key, group.generation);
    group.on_host = true;
    group.stands_in = record_text(reader->record, RECORD_KEY_ASKED) != NULL;
    log->timeout = MAX(log->timeout, timeout);
    log->eager |= record_flag(reader->record, RECORD_KEY_EAGER);
    call->group = (int)vec_push(&log->groups, group);
    return true;
}

static bool take_peer(RecordingReader *reader, RecordKey key, RecordedCall *call) {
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

static void read_splits(RecordingReader *reader, RecordedCall *call) {
    size_t size = (size_t)log_group(reader->log, call)->size;
    const Int64Vec *sides[] = {&reader->record->of[RECORD_KEY_SENDS].numbers,
                               &reader->record->of[RECORD_KEY_RECEIVES].numbers};
    if (sides[0]->count == size && sides[1]->count == size) {
        int64_t *splits = arena_new(&reader->log->arena, int64_t, 2 * size);
        for (size_t i = 0; i < 2 * size; i++) {
            splits[i] = MIN(MAX(sides[i / size]->items[i % size], 0), TIME_MAX);
        }
        call->splits = splits;
    }
}

static bool read_operation(RecordingReader *reader, RecordedCall *call) {
    const Record *record = reader->record;
    Operation *operation = &call->operation;
    RecordKey peer = is_message(operation->kind) ? RECORD_KEY_PEER : RECORD_KEY_ROOT;
    if (!take_reference(reader, RECORD_KEY_GROUP, &reader->groups, &call->group) ||
        (operation->kind != OP_BARRIER && !take_bounded(reader, RECORD_KEY_BYTES, TIME_MAX, &operation->bytes)) ||
        (!needs_everyone(operation->kind) && has_field(reader, peer) && !take_peer(reader, peer, call))) {
        return false;
    }
    const char *dtype = record_text(record, RECORD_KEY_DTYPE);
    const char *reduce = record_text(record, RECORD_KEY_OP);
    operation->dtype = dtype ? dtype_named(dtype) : DTYPE_UNKNOWN;
    for (int known = 0; reduce && reduce_op_name(known); known++) {
        operation->reduce = strcmp(reduce, reduce_op_name(known)) == 0 ? known : operation->reduce;
    }
    call->tag = (int)(record_number(record, RECORD_KEY_TAG, 0) & INT32_MAX);
    call->async = record_flag(record, RECORD_KEY_ASYNC);
    call->native = record_flag(record, RECORD_KEY_NATIVE);
    read_splits(reader, call);
    if (has_field(reader, RECORD_KEY_BATCH)) {
        uint64_t batch = (uint64_t)record_number(record, RECORD_KEY_BATCH, NONE);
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

static bool read_target(RecordingReader *reader, RecordedCall *call) {
    static const RecordedCallKind wanted[CALL_KIND_COUNT] = {[CALL_WAIT] = CALL_COMMUNICATE,
                                                             [CALL_SYNC] = CALL_RECORD,
                                                             [CALL_WAIT_EVENT] = CALL_RECORD,
                                                             [CALL_DESTROY] = CALL_NEW_GROUP};
    bool needed = call->kind == CALL_WAIT || call->kind == CALL_WAIT_EVENT;
    if (!needed && (!has_field(reader, RECORD_KEY_FOR) || (call->kind != CALL_SYNC && call->kind != CALL_DESTROY))) {
        return true;
    }
    if (!take_reference(reader, RECORD_KEY_FOR, &reader->calls, &call->target)) {
        return false;
    }
    RecordedCall *target = &reader->log->calls.items[call->target];
    if (target->kind != wanted[call->kind]) {
        return fail_at(reader->error, &reader->record->site, "\"for\" names a record of the wrong kind");
    }
    log_whole(reader->log, target)->uses++;
    return true;
}

bool take_call(RecordingReader *reader, RecordedCallKind kind, OpKind operation) {
    Log *log = reader->log;
    RecordedCall call = {.kind = kind, .operation = {.kind = operation, .peer = NONE}};
    call.returned = call.done = call.gpu = call.group = call.target = call.batch = call.meeting = NONE;
    call.stream = record_number(reader->record, RECORD_KEY_STREAM, NONE);
    call.whole_device = record_flag(reader->record, RECORD_KEY_DEVICE);
    int stack = NONE;
    if (!take_moment(reader, &call.at) || !take_reference(reader, RECORD_KEY_THREAD, &reader->threads, &call.thread) ||
        !take_reference(reader, RECORD_KEY_STACK, &reader->stacks.by_id, &stack) ||
        !take_optional_reference(reader, RECORD_KEY_BACKWARD, &reader->calls, &call.backward) ||
        !read_target(reader, &call) || (kind == CALL_COMMUNICATE && !read_operation(reader, &call)) ||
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
    vec_push(&log->moments, (CallMoment){(int)log->calls.count, false});
    define_id(reader, &reader->calls, vec_push(&log->calls, call));
    note_activity(log);
    return true;
}

static bool take_subject(RecordingReader *reader, RecordedCall **call, Time *time) {
    int index = NONE;
    bool sound = take_reference(reader, RECORD_KEY_OF, &reader->calls, &index) && (!time || take_moment(reader, time));
    *call = sound ? &reader->log->calls.items[index] : NULL;
    return sound;
}

static void note_done(RecordedCall *call, Time time) {
    call->done = call->done == NONE ? time : MIN(call->done, time);
}

bool take_return(RecordingReader *reader) {
    Log *log = reader->log;
    RecordedCall *call = NULL;
    Time time = 0;
    if (!take_subject(reader, &call, &time)) {
        return false;
    }
    if (call->returned != NONE) {
        return fail_at(reader->error, &reader->record->site, "this call has returned before");
    }
    call->returned = MAX(time, call->at);
    call->error = kept_text(reader, RECORD_KEY_ERROR);
    if (call->error) {
        return true;
    }
    note_activity(log);
    if (call->kind != CALL_COMMUNICATE) {
        vec_push(&log->moments, (CallMoment){(int)(call - log->calls.items), true});
    }
    if (call->kind == CALL_WAIT && call->stream == NONE) {
        note_done(&log->calls.items[call->target], time);
    }
    return true;
}

bool take_done(RecordingReader *reader) {
    RecordedCall *call = NULL;
    Time time = 0;
    if (!take_subject(reader, &call, &time)) {
        return false;
    }
    note_done(call, time);
    return true;
}

bool take_gpu(RecordingReader *reader) {
    RecordedCall *call = NULL;
    return take_subject(reader, &call, NULL) && take_bounded(reader, RECORD_KEY_NS, TIME_MAX, &call->gpu);
}

bool take_future(RecordingReader *reader) {
    RecordedCall *call = NULL;
    if (!take_subject(reader, &call, NULL)) {
        return false;
    }
    call->future = true;
    return true;
}

bool take_source(RecordingReader *reader) {
    RecordedCall *call = NULL;
    return take_subject(reader, &call, NULL) &&
           (call->operation.kind != OP_RECV || take_peer(reader, RECORD_KEY_PEER, call));
}
