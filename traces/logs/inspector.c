// NCCL Inspector: a line of JSON for each collective that finished. It loses records, so only the latest numbers count.
#include "traces/json.h"
#include "traces/logs/log.h"

static void add_record(LogReader *reader, yajl_val record) {
    yajl_val header = json_member(record, "header", yajl_t_object);
    yajl_val about = json_member(record, "metadata", yajl_t_object);
    yajl_val collective = json_member(record, "coll_perf", yajl_t_object);
    const char *id = json_string(header, "id");
    const char *host = json_string(about, "hostname");
    const char *operation = json_string(collective, "coll");
    int64_t size = json_count(header, "n_ranks", WORLD_LIMIT);
    int64_t member = json_count(header, "rank", size - 1);
    int64_t number = json_count(collective, "coll_sn", INT64_MAX - 1);
    if (!id || !operation || member == NONE || number == NONE) {
        return;
    }
    uint64_t key = hash_bytes(id, strlen(id)) + (uint64_t)member;
    if (map_get(&reader->seat_numbers, key) == NONE) {
        map_put(&reader->seat_numbers, key, (int)reader->file->seats.count);
        OpenSeat *open = add_seat(reader->file, host ? intern_string(reader->interner, host) : NULL,
                                  json_count(about, "pid", INT32_MAX));
        open->line = reader->line;
        open->seat.communicator = intern_format(reader->interner, "%.40s", id);
        open->seat.size = (int)size;
        open->seat.member = (int)member;
        open->seat.totals_are_finished = true;
    }
    seat_count(&reader->file->seats.items[map_get(&reader->seat_numbers, key)].seat, operation, number + 1);
}

// A line that is cut short is one more lost record.
static void read_record(LogReader *reader, const char *cue, const char *rest) {
    enum { LONGEST_RECORD = 64 * 1024 };
    (void)rest;
    if (cue <= reader->record + 2 && strlen(reader->record) < LONGEST_RECORD && !json_nests_too_deep(reader->record)) {
        yajl_val record = yajl_tree_parse(reader->record, NULL, 0);
        add_record(reader, record);
        yajl_tree_free(record);
    }
}

const MessageRule INSPECTOR_CUES[] = {{"\"header\"", read_record}, {0}};

static bool recognises(const Source *source) {
    return json_opening(source) == '{' && source_chunk_has(source, "\"coll_perf\"");
}

const Format INSPECTOR_FORMAT = {"NCCL Inspector files", FROM_LOGS, recognises, read_logs};
