// Turns a dump's entries into statements.
#include "traces/dumps/dump.h"

#include <string.h>

#include "traces/dumps/frames.h"
#include "traces/op_names.h"

enum { GROUPS_OF_A_RANK_LIMIT = 4096, LONGEST_NAME = 256, TENSOR_LIMIT = 50 * 1000 * 1000 };

// What reading a group's entries has to remember.
typedef struct {
    int64_t raw_sequence; // The latest number that an entry showed.
    int64_t drift;        // Numbers that messages have used up.
    int last_collective;  // Its statement, or NONE.
    int64_t batch_id;
    IntVec batch; // Messages that a "coalesced" entry may yet close.
    bool uses_batches;
} GroupState;

// An unfinished message with no entry right after it.
typedef struct {
    int statement;
    int64_t id;
} LooseMessage;

typedef struct {
    Dump *dump;
    Interner *interner;
    Arena *scratch;
    Error *error;
    SiteFinder sites;
    Statements statements;
    VEC(GroupState) states;
    VEC(LooseMessage) loose;
    Map group_by_name;
    int64_t next_record;
    int64_t tensors;
    size_t entry;
    bool after_gap;
    bool previous_is_loose;
    bool shows_completion;
} Reader;

static bool bad_entry(Reader *reader, const char *problem) {
    return fail(reader->error, reader->dump->path, "entry %zu %s", reader->entry, problem);
}

static const char *interned(Reader *reader, Data data) {
    if (data.kind == DATA_INTEGER) {
        return intern_format(reader->interner, "%lld", (long long)data.integer);
    }
    return intern_bytes(reader->interner, data_text(data), strnlen(data_text(data), LONGEST_NAME));
}

// NONE past the limit.
static int group_index(Reader *reader, const char *name, bool on_host) {
    Dump *dump = reader->dump;
    size_t index = map_number(&reader->group_by_name, (uintptr_t)name + on_host);
    if (index >= GROUPS_OF_A_RANK_LIMIT) {
        error_set(reader->error, dump->path, "it has more than %d process groups, which is the limit",
                  GROUPS_OF_A_RANK_LIMIT);
        return NONE;
    }
    if (index == dump->groups.count) {
        vec_push(&dump->groups, (LocalGroup){.name = name, .description = "", .local_id = NONE, .on_host = on_host});
        vec_push(&reader->states, (GroupState){.last_collective = NONE, .batch_id = NONE});
    }
    return (int)index;
}

static bool is_group(const LocalGroup *group, const char *name, int64_t local_id, bool on_host) {
    return group->local_id == local_id && group->on_host == on_host && (!name || strcmp(group->name, name) == 0);
}

static int add_group_of_entry(Reader *reader, Data name, Data pair, int64_t local_id, bool on_host) {
    int index = group_index(reader, interned(reader, name), on_host);
    if (index != NONE) {
        LocalGroup *group = &reader->dump->groups.items[index];
        group->has_entries = true;
        group->local_id = local_id;
        group->named_locally = name.kind != DATA_STRING;
        group->description = data_count(pair, DATA_LIST) > 1 ? interned(reader, pair.items->items[1]) : "";
    }
    return index;
}

static int group_of_entry(Reader *reader, const Fields *entry, bool on_host) {
    Data pair = entry->of[FIELD_PROCESS_GROUP];
    int64_t local_id = data_integer(entry->of[FIELD_PG_ID]);
    Data name = data_count(pair, DATA_LIST) ? pair.items->items[0] : pair;
    if (!*data_text(name) && local_id == NONE) {
        bad_entry(reader, "names no process group");
        return NONE;
    }
    // Before version 2, a group has only its local number.
    const char *text = *data_text(name) ? data_text(name) : NULL;
    size_t index = 0;
    while (index < reader->dump->groups.count &&
           !is_group(&reader->dump->groups.items[index], text, local_id, on_host)) {
        index++;
    }
    if (index < reader->dump->groups.count) {
        return (int)index;
    }
    return add_group_of_entry(reader, text ? name : entry->of[FIELD_PG_ID], pair, local_id, on_host);
}

static Progress progress_of(Reader *reader, const Fields *entry, bool on_host) {
    const char *state = data_text(entry->of[FIELD_STATE]);
    bool started = strcmp(state, "started") == 0;
    if (strcmp(state, "completed") == 0) {
        reader->shows_completion = true;
        return PROGRESS_DONE;
    }
    reader->dump->shows_starts |= started;
    // NCCL's watchdog also retires what has timed out, and then it is not "completed".
    if (data_integer(entry->of[FIELD_RETIRED]) > 0 && (on_host || !*state)) {
        return PROGRESS_RETIRED;
    }
    return started ? PROGRESS_STARTED : PROGRESS_ISSUED;
}

static void add_statement(Reader *reader, const Fields *entry, const Statement *statement) {
    int64_t time = data_integer(entry->of[FIELD_TIME_CREATED]);
    vec_push(&reader->statements, *statement);
    vec_push(&reader->dump->issued_at, MIN(MAX(time, 0), INT64_MAX / 2));
}

// A batch's members stay "scheduled" for ever; the entry that closes the batch has their real state.
static void close_batch(Reader *reader, GroupState *state, Progress progress) {
    state->uses_batches = true;
    for (size_t i = 0; i < state->batch.count; i++) {
        Statement *member = &reader->statements.items[state->batch.items[i]];
        member->progress = progress;
        member->jump = state->batch.items[i] - state->batch.items[0] + 1;
    }
    state->batch.count = 0;
}

// A dump of unfinished entries lacks the closing entry of a batch that has finished.
static void abandon_batch(Reader *reader, GroupState *state) {
    if (state->batch.count > 1 && reader->dump->has_lost_entries) {
        close_batch(reader, state, PROGRESS_DONE);
    }
    state->batch.count = 0;
}

// In some releases messages use up the numbers of collectives, which then differ between ranks.
static void note_message_number(Reader *reader, LocalGroup *group, GroupState *state, int64_t raw, bool one_counter) {
    bool follows_on = !reader->dump->has_lost_entries || (state->raw_sequence && !reader->after_gap);
    group->has_messages = true;
    if (raw > state->raw_sequence && (follows_on || one_counter)) {
        group->renumbered = true;
        state->drift += follows_on ? raw - state->raw_sequence : 0;
    }
}

static void add_collective(Reader *reader, const Fields *entry, GroupState *state, Statement *statement) {
    Statement *previous = state->last_collective == NONE ? NULL : &reader->statements.items[state->last_collective];
    if (previous && previous->sequence == statement->sequence) {
        // The entries of one coalesced block: the last has the state, and their sizes may rightly differ.
        previous->progress = statement->progress;
        previous->operation.bytes = SIZE_UNKNOWN;
        return;
    }
    state->last_collective = (int)reader->statements.count;
    add_statement(reader, entry, statement);
}

static const OpName *op_name_of(Reader *reader, Data name) {
    if (!name.string->meaning) {
        OpName read = op_name_read(name.string->text);
        name.string->meaning = arena_copy(reader->scratch, &read, sizeof read);
    }
    return name.string->meaning;
}

static void note_record_id(Reader *reader, const Fields *entry) {
    int64_t id = data_integer(entry->of[FIELD_RECORD_ID]);
    reader->after_gap = id != NONE && id != reader->next_record;
    reader->dump->has_lost_entries |= reader->after_gap;
    reader->loose.count -= reader->previous_is_loose && !reader->after_gap;
    reader->previous_is_loose = false;
    reader->next_record = MIN(id, INT64_MAX - 1) + 1;
}

static bool read_entry(Reader *reader, const Fields *entry) {
    bool one_counter = entry->of[FIELD_COLLECTIVE_SEQ_ID].kind == DATA_NONE;
    int64_t raw = data_integer(entry->of[one_counter ? FIELD_SEQ_ID : FIELD_COLLECTIVE_SEQ_ID]);
    int64_t batch_id = one_counter ? raw : data_integer(entry->of[FIELD_P2P_SEQ_ID]);
    if (entry->of[FIELD_PROFILING_NAME].kind != DATA_STRING || raw < 0 || raw > TIME_MAX) {
        return bad_entry(reader, "lacks its profiling_name or its sequence number");
    }
    if (entry->of[FIELD_STATE].kind != DATA_STRING && entry->of[FIELD_RETIRED].kind != DATA_INTEGER) {
        return bad_entry(reader, "has neither a state nor 'retired'");
    }
    const OpName *name = op_name_of(reader, entry->of[FIELD_PROFILING_NAME]);
    Statement statement = statement_of(STMT_COMMUNICATE, site_of_frames(&reader->sites, entry->of[FIELD_FRAMES]));
    statement.family = group_of_entry(reader, entry, name->on_host);
    if (statement.family == NONE) {
        return false;
    }
    LocalGroup *group = &reader->dump->groups.items[statement.family];
    GroupState *state = &reader->states.items[statement.family];
    note_record_id(reader, entry);
    statement.progress = progress_of(reader, entry, name->on_host);
    statement.operation.kind = name->kind;
    statement.operation.peer = name->peer;
    if (name->kind == OP_OTHER && !name->coalesced) {
        statement.operation.label = interned(reader, entry->of[FIELD_PROFILING_NAME]);
    }
    read_size(entry, group, &statement);
    reader->tensors += (int64_t)(data_count(entry->of[FIELD_INPUT_SIZES], DATA_LIST) +
                                 data_count(entry->of[FIELD_OUTPUT_SIZES], DATA_LIST));
    group->has_messages |=
        (!one_counter && batch_id > 0) || (name->on_host && data_integer(entry->of[FIELD_OP_ID]) > raw);

    bool same_batch = state->batch.count && batch_id == state->batch_id;
    bool closes_batch =
        name->coalesced &&
        (same_batch || (!one_counter && batch_id > 0 && raw <= state->raw_sequence && state->batch_id != batch_id));
    if (!same_batch) {
        abandon_batch(reader, state);
    }
    if (closes_batch) {
        note_message_number(reader, group, state, raw, one_counter);
        close_batch(reader, state, statement.progress);
    } else if (is_message(name->kind)) {
        note_message_number(reader, group, state, raw, one_counter);
        state->batch_id = batch_id;
        if (statement.progress == PROGRESS_ISSUED) {
            vec_push(&state->batch, (int)reader->statements.count);
            vec_push(&reader->loose, (LooseMessage){(int)reader->statements.count, batch_id});
            reader->previous_is_loose = true;
        }
        add_statement(reader, entry, &statement);
    } else if (name->coalesced && state->last_collective == NONE && batch_id > 0 && reader->dump->has_lost_entries) {
        return true; // The ring buffer wrapped in the middle of a batch.
    } else {
        abandon_batch(reader, state);
        statement.sequence = raw - state->drift;
        if (raw < state->raw_sequence) {
            return bad_entry(reader, "has a lower sequence number than an earlier one of its group");
        }
        add_collective(reader, entry, state, &statement);
    }
    state->raw_sequence = MAX(state->raw_sequence, raw);
    group->last_sequence = state->raw_sequence - state->drift;
    return reader->tensors < TENSOR_LIMIT ||
           bad_entry(reader, "brings the tensors to over 50 million, which is the limit");
}

// In a dump of unfinished entries, a finished batch of one message looks like a lone message that is stuck. The
// counters tell: batches finish in order.
static bool was_finished_batch(const Reader *reader, const LooseMessage *message) {
    int family = reader->statements.items[message->statement].family;
    const LocalGroup *group = &reader->dump->groups.items[family];
    bool batches = reader->states.items[family].uses_batches;
    vec_each (status, &reader->dump->statuses) {
        if (status->local_id == group->local_id) {
            return status->enqueued == status->completed ||
                   (batches && (message->id <= status->completed || group->last_sequence > 0));
        }
    }
    return batches;
}

static void settle_batches(Reader *reader) {
    vec_each (state, &reader->states) {
        abandon_batch(reader, state);
    }
    vec_each (message, &reader->loose) {
        Statement *statement = &reader->statements.items[message->statement];
        if (!reader->shows_completion && !statement->jump && was_finished_batch(reader, message)) {
            statement->progress = PROGRESS_DONE;
        }
    }
}

// Version 1 has a list of numbers, later ones a string of such a list.
static const char *ranks_text(Reader *reader, Data ranks) {
    if (ranks.kind != DATA_LIST) {
        return ranks.kind == DATA_STRING ? intern_string(reader->interner, ranks.string->text) : NULL;
    }
    Text text = {0};
    for (size_t i = 0; i < ranks.items->count && i <= WORLD_LIMIT; i++) {
        text_add(&text, "%s%lld", i ? ", " : "", (long long)data_integer(ranks.items->items[i]));
    }
    const char *result = intern_format(reader->interner, "[%s]", text_string(&text));
    vec_free(&text);
    return result;
}

static bool read_config(Reader *reader, Data config) {
    Dump *dump = reader->dump;
    bool on_host = dump->groups.count > 0;
    vec_each (group, &dump->groups) {
        on_host &= group->on_host;
    }
    for (size_t i = 0; i < data_count(config, DATA_DICT) && i / 2 <= GROUPS_OF_A_RANK_LIMIT; i += 2) {
        const char *name = interned(reader, config.items->items[i]);
        Data value = config.items->items[i + 1];
        Fields fields;
        fields_read(value, &fields);
        const char *ranks = ranks_text(reader, value.kind == DATA_LIST ? value : fields.of[FIELD_RANKS]);
        if (!*name) {
            dump->last_joined = ranks;
            continue;
        }
        int index = group_index(reader, name, on_host);
        if (index == NONE) {
            return false;
        }
        LocalGroup *group = &dump->groups.items[index];
        group->ranks = ranks && strpbrk(ranks, "0123456789") ? ranks : NULL;
        group->named_locally |= value.kind == DATA_LIST;
        if (!group->has_entries) {
            group->description = interned(reader, fields.of[FIELD_DESC]);
        }
    }
    return true;
}

static void read_statuses(Dump *dump, Data statuses) {
    for (size_t i = 0; i < data_count(statuses, DATA_DICT) && i / 2 < GROUPS_OF_A_RANK_LIMIT; i += 2) {
        Fields fields;
        fields_read(statuses.items->items[i + 1], &fields);
        vec_push(&dump->statuses,
                 (LocalStatus){data_integer(statuses.items->items[i]), data_integer(fields.of[FIELD_LAST_ENQUEUED]),
                               data_integer(fields.of[FIELD_LAST_COMPLETED])});
    }
}

// A job that destroys its groups and starts again reuses their names and numbers. Only the latest start counts.
static size_t latest_start(Data entries) {
    size_t count = data_count(entries, DATA_LIST);
    size_t start = 0;
    int64_t latest = 0;
    for (size_t i = 0; i < count; i++) {
        Fields entry;
        fields_read(entries.items->items[i], &entry);
        Data pair = entry.of[FIELD_PROCESS_GROUP];
        if (data_count(pair, DATA_LIST) && strcmp(data_text(pair.items->items[0]), "0") == 0) {
            int64_t number = data_integer(entry.of[FIELD_COLLECTIVE_SEQ_ID]);
            start = number < latest && number <= 1 ? i : start;
            latest = number;
        }
    }
    return start;
}

static bool read_entries(Reader *reader, Data entries) {
    size_t count = data_count(entries, DATA_LIST);
    vec_reserve(&reader->statements, count);
    vec_reserve(&reader->dump->issued_at, count);
    for (; reader->entry < count; reader->entry++) {
        Fields entry;
        fields_read(entries.items->items[reader->entry], &entry);
        if (!read_entry(reader, &entry)) {
            return false;
        }
    }
    settle_batches(reader);
    return true;
}

// Messages are lined up by their latest ones, and a batch's state is in its last entry.
static void drop_messages(Reader *reader) {
    size_t kept = 0;
    Int64Vec *times = &reader->dump->issued_at;
    for (size_t i = 0; i < reader->statements.count; i++) {
        if (!is_message(reader->statements.items[i].operation.kind)) {
            times->items[kept] = times->items[i];
            reader->statements.items[kept++] = reader->statements.items[i];
        }
    }
    reader->statements.count = times->count = kept;
}

static bool read_from(const Fields *top, Reader *reader, Schedule *schedule) {
    Dump *dump = reader->dump;
    read_statuses(dump, top->of[FIELD_PG_STATUS]);
    bool sound = read_entries(reader, top->of[FIELD_ENTRIES]) && read_config(reader, top->of[FIELD_PG_CONFIG]);
    if (sound && dump->is_cut) {
        drop_messages(reader);
    }
    if (sound) {
        dump->program = schedule_share_program(schedule, &reader->statements);
        vec_each (status, &dump->statuses) {
            dump->has_lost_entries |= !dump->program.count && status->enqueued > 0;
        }
    }
    vec_each (state, &reader->states) {
        vec_free(&state->batch);
    }
    vec_free(&reader->states);
    vec_free(&reader->loose);
    vec_free(&reader->statements);
    map_free(&reader->group_by_name);
    site_finder_free(&reader->sites);
    return sound;
}

bool dump_read(Data data, Schedule *schedule, Arena *scratch, Dump *dump, Error *error) {
    Fields top;
    fields_read(data, &top);
    Data entries = top.of[FIELD_ENTRIES];
    if (!dump->is_cut && entries.kind != DATA_LIST &&
        (entries.kind != DATA_NONE || top.of[FIELD_VERSION].kind != DATA_STRING)) {
        return fail(error, dump->path, "this is no Flight Recorder dump: it has no list of entries");
    }
    const Reader fresh = {.dump = dump,
                          .interner = &schedule->interner,
                          .scratch = scratch,
                          .error = error,
                          .sites = {.interner = &schedule->interner, .scratch = scratch}};
    Reader reader = fresh;
    if (read_from(&top, &reader, schedule)) {
        return true;
    }
    // Numbers that go back are an error, unless the job started again.
    reader = fresh;
    reader.entry = latest_start(entries);
    dump_free(dump);
    *dump = (Dump){.path = dump->path, .rank = dump->rank, .is_cut = dump->is_cut};
    return reader.entry && read_from(&top, &reader, schedule);
}

void dump_free(Dump *dump) {
    vec_free(&dump->issued_at);
    vec_free(&dump->groups);
    vec_free(&dump->statuses);
}
