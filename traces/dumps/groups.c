// A rank's process groups, as its entries, pg_config and pg_status show them.
#include "traces/dumps/reader.h"

enum { GROUPS_OF_A_RANK_LIMIT = 4096, LONGEST_NAME = 256 };

const char *name_in_dump(DumpReader *reader, Data data) {
    if (data.kind == DATA_INTEGER) {
        return intern_format(reader->interner, "%lld", (long long)data.integer);
    }
    return intern_bytes(reader->interner, data_text(data), strnlen(data_text(data), LONGEST_NAME));
}

// NONE past the limit.
static int group_index(DumpReader *reader, const char *name, bool on_host) {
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

static int add_group_of_entry(DumpReader *reader, Data name, Data pair, int64_t local_id, bool on_host) {
    int index = group_index(reader, name_in_dump(reader, name), on_host);
    if (index != NONE) {
        LocalGroup *group = &reader->dump->groups.items[index];
        group->has_entries = true;
        group->local_id = local_id;
        group->named_locally = name.kind != DATA_STRING;
        group->description = data_count(pair, DATA_LIST) > 1 ? name_in_dump(reader, pair.items->items[1]) : "";
    }
    return index;
}

int group_of_entry(DumpReader *reader, const Fields *entry, bool on_host) {
    Data pair = entry->of[FIELD_PROCESS_GROUP];
    int64_t local_id = data_integer(entry->of[FIELD_PG_ID]);
    Data name = data_count(pair, DATA_LIST) ? pair.items->items[0] : pair;
    if (!*data_text(name) && local_id == NONE) {
        refuse_entry(reader, "names no process group");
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

// Version 1 has a list of numbers, later ones a string of such a list.
static const char *ranks_text(DumpReader *reader, Data ranks) {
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

bool read_config(DumpReader *reader, Data config) {
    Dump *dump = reader->dump;
    bool on_host = dump->groups.count > 0;
    vec_each (group, &dump->groups) {
        on_host &= group->on_host;
    }
    for (size_t i = 0; i < data_count(config, DATA_DICT) && i / 2 <= GROUPS_OF_A_RANK_LIMIT; i += 2) {
        const char *name = name_in_dump(reader, config.items->items[i]);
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
            group->description = name_in_dump(reader, fields.of[FIELD_DESC]);
        }
    }
    return true;
}

void read_statuses(Dump *dump, Data statuses) {
    for (size_t i = 0; i < data_count(statuses, DATA_DICT) && i / 2 < GROUPS_OF_A_RANK_LIMIT; i += 2) {
        Fields fields;
        fields_read(statuses.items->items[i + 1], &fields);
        vec_push(&dump->statuses,
                 (LocalStatus){data_integer(statuses.items->items[i]), data_integer(fields.of[FIELD_LAST_ENQUEUED]),
                               data_integer(fields.of[FIELD_LAST_COMPLETED])});
    }
}
