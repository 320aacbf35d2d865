#include "traces/dumps/dump.h"

#include "traces/dumps/reader.h"

enum { ENTRY_LIMIT = 2 * 1000 * 1000 };

// A job that destroys its groups and starts again reuses their names, and its default group counts from 1 again.
static bool starts_again(DumpReader *reader, const Fields *entry) {
    Data pair = entry->of[FIELD_PROCESS_GROUP];
    const OpName *name = op_name_of(reader, entry);
    int64_t number = entry_number(entry);
    if (!name || number < 0 || !data_count(pair, DATA_LIST) || strcmp(data_text(pair.items->items[0]), "0") != 0) {
        return false;
    }
    int64_t previous = reader->default_numbers[name->on_host];
    reader->default_numbers[name->on_host] = number;
    return number <= 1 && number < previous;
}

static void reader_free(DumpReader *reader) {
    vec_each (state, &reader->states) {
        vec_free(&state->batch);
    }
    vec_free(&reader->states);
    vec_free(&reader->loose);
    vec_free(&reader->statements);
    map_free(&reader->group_by_name);
}

static void forget_entries(DumpReader *reader) {
    Dump *dump = reader->dump;
    dump->groups.count = dump->issued_at.count = 0;
    dump->has_lost_entries = dump->shows_starts = false;
    reader_free(reader);
    *reader = (DumpReader){.dump = dump,
                           .interner = reader->interner,
                           .scratch = reader->scratch,
                           .error = reader->error,
                           .sites = reader->sites,
                           .default_numbers = {MIN(reader->default_numbers[0], 1), MIN(reader->default_numbers[1], 1)},
                           .tensors = reader->tensors,
                           .entry = reader->entry};
}

static bool take_entry(void *context, Data dict) {
    DumpReader *reader = context;
    if (reader->entry == ENTRY_LIMIT) {
        return fail(reader->error, reader->dump->path, "it has more than %d entries, which is the limit", ENTRY_LIMIT);
    }
    Fields entry;
    fields_read(dict, &entry);
    if (starts_again(reader, &entry)) {
        forget_entries(reader);
    }
    bool sound = read_entry(reader, &entry);
    reader->entry++;
    return sound;
}

// Messages are lined up by their latest ones, and a batch's state is in its last entry.
static void drop_messages(DumpReader *reader) {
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

bool is_pickle(const Source *source) {
    return source->size >= 2 && (unsigned char)source->chunk[0] == 0x80 && source->chunk[1] >= 2 &&
           source->chunk[1] <= 5;
}

static bool parse(DumpReader *reader, Source *source, Data *data) {
    Arena *scratch = reader->scratch;
    bool pickled = is_pickle(source);
    bool *is_cut = &reader->dump->is_cut;
    const char *path = reader->dump->path;
    Text bytes = {0};
    bool sound = source_read_rest(source, DUMP_SIZE_LIMIT, &bytes, reader->error) || source_is_cut(source);
    if (sound && pickled) {
        sound = data_from_pickle(path, &bytes, &(EntryTaker){take_entry, reader}, scratch, data, is_cut, reader->error);
    } else if (sound) {
        sound = data_from_json(path, &bytes, scratch, data, is_cut, reader->error);
    }
    vec_free(&bytes);
    return sound;
}

// What was not taken while it was parsed.
static bool read_rest(DumpReader *reader, Data data) {
    Fields top;
    fields_read(data, &top);
    Data entries = top.of[FIELD_ENTRIES];
    if (!reader->dump->is_cut && entries.kind != DATA_LIST &&
        (entries.kind != DATA_NONE || top.of[FIELD_VERSION].kind != DATA_STRING)) {
        return fail(reader->error, reader->dump->path, "this is no Flight Recorder dump: it has no list of entries");
    }
    for (size_t i = 0; i < data_count(entries, DATA_LIST); i++) {
        if (!take_entry(reader, entries.items->items[i])) {
            return false;
        }
    }
    read_statuses(reader->dump, top.of[FIELD_PG_STATUS]);
    settle_batches(reader);
    return read_config(reader, top.of[FIELD_PG_CONFIG]);
}

bool dump_read(Source *source, Schedule *schedule, Arena *scratch, Dump *dump, Error *error) {
    DumpReader reader = {.dump = dump,
                         .interner = &schedule->interner,
                         .scratch = scratch,
                         .error = error,
                         .sites = {.interner = &schedule->interner, .scratch = scratch}};
    Data data;
    bool sound = parse(&reader, source, &data) && read_rest(&reader, data);
    if (sound && dump->is_cut) {
        drop_messages(&reader);
    }
    if (sound) {
        dump->program = schedule_share_program(schedule, &reader.statements);
        vec_each (status, &dump->statuses) {
            dump->has_lost_entries |= !dump->program.count && status->enqueued > 0;
        }
    }
    reader_free(&reader);
    site_finder_free(&reader.sites);
    return sound;
}

void dump_free(Dump *dump) {
    vec_free(&dump->issued_at);
    vec_free(&dump->groups);
    vec_free(&dump->statuses);
}
