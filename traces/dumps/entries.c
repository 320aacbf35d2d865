// Turns an entry into a statement.
#include "traces/dumps/reader.h"

enum { TENSOR_LIMIT = 50 * 1000 * 1000 };

bool refuse_entry(DumpReader *reader, const char *problem) {
    return fail(reader->error, reader->dump->path, "entry %zu %s", reader->entry, problem);
}

static Progress progress_of(DumpReader *reader, const Fields *entry, bool on_host) {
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

static void add_statement(DumpReader *reader, const Fields *entry, const Statement *statement) {
    int64_t time = data_integer(entry->of[FIELD_TIME_CREATED]);
    vec_push(&reader->statements, *statement);
    vec_push(&reader->dump->issued_at, MIN(MAX(time, 0), INT64_MAX / 2));
}

// In some releases messages use up the numbers of collectives, which then differ between ranks.
static void note_message_number(DumpReader *reader, LocalGroup *group, GroupState *state, int64_t raw,
                                bool one_counter) {
    bool follows_on = !reader->dump->has_lost_entries || (state->raw_sequence && !reader->after_gap);
    group->has_messages = true;
    if (raw > state->raw_sequence && (follows_on || one_counter)) {
        group->renumbered = true;
        state->drift += follows_on ? raw - state->raw_sequence : 0;
    }
}

static void add_collective(DumpReader *reader, const Fields *entry, GroupState *state, Statement *statement) {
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

const OpName *op_name_of(DumpReader *reader, const Fields *entry) {
    Data name = entry->of[FIELD_PROFILING_NAME];
    if (name.kind != DATA_STRING) {
        return NULL;
    }
    if (!name.string->meaning) {
        OpName read = op_name_read(name.string->text);
        name.string->meaning = arena_copy(reader->scratch, &read, sizeof read);
    }
    return name.string->meaning;
}

static void note_record_id(DumpReader *reader, const Fields *entry) {
    int64_t id = data_integer(entry->of[FIELD_RECORD_ID]);
    reader->after_gap = id != NONE && id != reader->next_record;
    reader->dump->has_lost_entries |= reader->after_gap;
    reader->loose.count -= reader->previous_is_loose && !reader->after_gap;
    reader->previous_is_loose = false;
    reader->next_record = MIN(id, INT64_MAX - 1) + 1;
}

// An entry's place in its group.
typedef struct {
    int64_t raw; // As the entry states it.
    int64_t batch_id;
    bool one_counter; // For collectives and messages, as in old releases.
} Numbers;

static Numbers numbers_of(const Fields *entry) {
    int64_t raw = entry_number(entry);
    bool one_counter = entry->of[FIELD_COLLECTIVE_SEQ_ID].kind == DATA_NONE;
    return (Numbers){raw, one_counter ? raw : data_integer(entry->of[FIELD_P2P_SEQ_ID]), one_counter};
}

static bool place_entry(DumpReader *reader, const Fields *entry, Numbers numbers, bool coalesced,
                        Statement *statement) {
    LocalGroup *group = &reader->dump->groups.items[statement->family];
    GroupState *state = &reader->states.items[statement->family];
    bool same_batch = state->batch.count && numbers.batch_id == state->batch_id;
    bool members_are_lost = !numbers.one_counter && numbers.batch_id > 0 && numbers.raw <= state->raw_sequence &&
                            state->batch_id != numbers.batch_id;
    if (!same_batch) {
        abandon_batch(reader, state);
    }
    if (coalesced && (same_batch || members_are_lost)) {
        note_message_number(reader, group, state, numbers.raw, numbers.one_counter);
        close_batch(reader, state, statement->progress);
    } else if (is_message(statement->operation.kind)) {
        note_message_number(reader, group, state, numbers.raw, numbers.one_counter);
        join_batch(reader, state, numbers.batch_id, statement->progress);
        add_statement(reader, entry, statement);
    } else if (coalesced && state->last_collective == NONE && numbers.batch_id > 0 && reader->dump->has_lost_entries) {
        return true; // The ring buffer wrapped in the middle of a batch.
    } else {
        abandon_batch(reader, state);
        statement->sequence = numbers.raw - state->drift;
        if (numbers.raw < state->raw_sequence) {
            return refuse_entry(reader, "has a lower sequence number than an earlier one of its group");
        }
        add_collective(reader, entry, state, statement);
    }
    state->raw_sequence = MAX(state->raw_sequence, numbers.raw);
    group->last_sequence = state->raw_sequence - state->drift;
    return true;
}

bool read_entry(DumpReader *reader, const Fields *entry) {
    Numbers numbers = numbers_of(entry);
    const OpName *name = op_name_of(reader, entry);
    if (!name || numbers.raw < 0 || numbers.raw > TIME_MAX) {
        return refuse_entry(reader, "lacks its profiling_name or its sequence number");
    }
    if (entry->of[FIELD_STATE].kind != DATA_STRING && entry->of[FIELD_RETIRED].kind != DATA_INTEGER) {
        return refuse_entry(reader, "has neither a state nor 'retired'");
    }
    Statement statement = statement_of(STMT_COMMUNICATE, site_of_frames(&reader->sites, entry->of[FIELD_FRAMES]));
    statement.family = group_of_entry(reader, entry, name->on_host);
    if (statement.family == NONE) {
        return false;
    }
    LocalGroup *group = &reader->dump->groups.items[statement.family];
    note_record_id(reader, entry);
    statement.progress = progress_of(reader, entry, name->on_host);
    statement.operation.kind = name->kind;
    statement.operation.peer = name->peer;
    if (name->kind == OP_OTHER && !name->coalesced) {
        statement.operation.label = name_in_dump(reader, entry->of[FIELD_PROFILING_NAME]);
    }
    read_size(entry, group, &statement);
    reader->tensors += (int64_t)(data_count(entry->of[FIELD_INPUT_SIZES], DATA_LIST) +
                                 data_count(entry->of[FIELD_OUTPUT_SIZES], DATA_LIST));
    group->has_messages |= (!numbers.one_counter && numbers.batch_id > 0) ||
                           (name->on_host && data_integer(entry->of[FIELD_OP_ID]) > numbers.raw);
    return reader->tensors < TENSOR_LIMIT
               ? place_entry(reader, entry, numbers, name->coalesced, &statement)
               : refuse_entry(reader, "brings the tensors to over 50 million, which is the limit");
}
