#include "traces/recorder/log.h"

#include <string.h>

#include "traces/recorder/log_reader.h"

static bool take_header(RecordingReader *reader) {
    const Record *record = reader->record;
    Log *log = reader->log;
    int64_t version = record_number(record, RECORD_KEY_VERSION, NONE);
    if (version != RECORDER_VERSION) {
        return fail_at(reader->error, &record->site,
                       "this recording has version %lld of the format, and this lockstep reads version %d",
                       (long long)version, RECORDER_VERSION);
    }
    int64_t world = 0;
    int64_t rank = 0;
    int64_t attempt = 0;
    if (!take_bounded(reader, RECORD_KEY_WORLD, WORLD_LIMIT, &world) ||
        !take_bounded(reader, RECORD_KEY_RANK, world - 1, &rank) ||
        !take_bounded(reader, RECORD_KEY_ATTEMPT, INT32_MAX, &attempt)) {
        return false;
    }
    log->world = (int)world;
    log->rank = (int)rank;
    log->attempt = (int)attempt;
    log->is_signal_part = record_text(record, RECORD_KEY_PART) != NULL;
    log->host = kept_text(reader, RECORD_KEY_HOST);
    log->torch = kept_text(reader, RECORD_KEY_TORCH);
    log->launch_blocking = record_flag(record, RECORD_KEY_LAUNCH_BLOCKING);
    return log->is_signal_part || take_bounded(reader, RECORD_KEY_STARTED, INT64_MAX - TIME_MAX, &log->started);
}

static bool take_stack(RecordingReader *reader) {
    const Values *frames = &reader->record->of[RECORD_KEY_FRAMES];
    if (frames->texts.count != 2 * frames->numbers.count) {
        return fail_at(reader->error, &reader->record->site, "each frame should be a file, a line and a function");
    }
    define_id(reader, &reader->stacks.by_id, stacks_begin(&reader->stacks));
    for (size_t i = 0; i < frames->numbers.count; i++) {
        stacks_add_frame(&reader->stacks, frames->texts.items[2 * i], frames->numbers.items[i],
                         frames->texts.items[2 * i + 1]);
    }
    return true;
}

static bool take_thread(RecordingReader *reader) {
    int thread = (int)vec_push(&reader->log->threads, kept_text(reader, RECORD_KEY_NAME));
    define_id(reader, &reader->threads, thread);
    reader->main_thread = record_flag(reader->record, RECORD_KEY_MAIN) ? thread : reader->main_thread;
    return true;
}

static bool take_quiet(RecordingReader *reader) {
    Log *log = reader->log;
    const Int64Vec *pairs = &reader->record->of[RECORD_KEY_STACKS].numbers;
    Time time = 0;
    Time since = 0;
    if (!take_moment(reader, &time) || !take_bounded(reader, RECORD_KEY_SINCE, time, &since)) {
        return false;
    }
    LastSeen seen = {0};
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

static bool take_leaving(RecordingReader *reader) {
    PendingExit *leaving = &reader->log->leaving;
    int stack = NONE;
    Time time = 0;
    if (!take_moment(reader, &time) || !take_reference(reader, RECORD_KEY_STACK, &reader->stacks.by_id, &stack)) {
        return false;
    }
    // What first made it leave says the most: an exit often follows an exception.
    if (!leaving->seen || (!leaving->error && record_text(reader->record, RECORD_KEY_ERROR)) ||
        (leaving->status == NONE && record_text(reader->record, RECORD_KEY_ERROR))) {
        *leaving = (PendingExit){true, NONE, kept_text(reader, RECORD_KEY_ERROR),
                                 stacks_site(&reader->stacks, stack, NONE), time};
    }
    if (has_field(reader, RECORD_KEY_STATUS)) {
        leaving->status = (int)(record_number(reader->record, RECORD_KEY_STATUS, 0) & UINT8_MAX);
    }
    return true;
}

static bool take_end(RecordingReader *reader) {
    Time time = 0;
    reader->log->ended = true;
    return take_moment(reader, &time);
}

static bool take_record(void *context, const Record *record, Error *error) {
    static const char *const calls[CALL_KIND_COUNT] = {"",         "wait", "sync",      "record", "wait_event",
                                                       "backward", "step", "new_group", "destroy"};
    static const struct {
        const char *kind;
        bool (*take)(RecordingReader *reader);
    } others[] = {{"return", take_return}, {"done", take_done},     {"gpu", take_gpu},       {"future", take_future},
                  {"source", take_source}, {"stack", take_stack},   {"thread", take_thread}, {"group", take_backend},
                  {"quiet", take_quiet},   {"raise", take_leaving}, {"exit", take_leaving},  {"end", take_end}};
    RecordingReader *reader = context;
    reader->record = record;
    if (!reader->log->world) {
        return take_header(reader);
    }
    const char *kind = record_text(record, RECORD_KEY_IS);
    if (!kind || !*kind) {
        return fail_at(error, &record->site, "%s",
                       has_field(reader, RECORD_KEY_VERSION)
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
    RecordingReader *reader = context;
    if (reader->log->is_signal_part) {
        stacks_read_fault_line(&reader->stacks, line, reader->log);
    }
    return reader->log->is_signal_part;
}

bool log_read(Source *source, Interner *interner, atomic_long *calls_left, Log *log, Error *error) {
    *log = (Log){.path = source->path};
    RecordingReader reader = {.log = log,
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
