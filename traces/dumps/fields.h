// The keys of a Flight Recorder dump, in all its versions.
#ifndef LOCKSTEP_TRACES_DUMPS_FIELDS_H
#define LOCKSTEP_TRACES_DUMPS_FIELDS_H

#include "traces/dumps/data.h"

#define DUMP_FIELDS(X)                                                                                                 \
    X(ENTRIES, "entries")                                                                                              \
    X(PG_CONFIG, "pg_config")                                                                                          \
    X(PG_STATUS, "pg_status")                                                                                          \
    X(VERSION, "version")                                                                                              \
    X(RECORD_ID, "record_id")                                                                                          \
    X(PG_ID, "pg_id")                                                                                                  \
    X(PROCESS_GROUP, "process_group")                                                                                  \
    X(SEQ_ID, "seq_id")                                                                                                \
    X(COLLECTIVE_SEQ_ID, "collective_seq_id")                                                                          \
    X(P2P_SEQ_ID, "p2p_seq_id")                                                                                        \
    X(OP_ID, "op_id")                                                                                                  \
    X(PROFILING_NAME, "profiling_name")                                                                                \
    X(TIME_CREATED, "time_created_ns")                                                                                 \
    X(INPUT_SIZES, "input_sizes")                                                                                      \
    X(OUTPUT_SIZES, "output_sizes")                                                                                    \
    X(INPUT_DTYPES, "input_dtypes")                                                                                    \
    X(OUTPUT_DTYPES, "output_dtypes")                                                                                  \
    X(STATE, "state")                                                                                                  \
    X(RETIRED, "retired")                                                                                              \
    X(FRAMES, "frames")                                                                                                \
    X(NAME, "name")                                                                                                    \
    X(FILENAME, "filename")                                                                                            \
    X(LINE, "line")                                                                                                    \
    X(DESC, "desc")                                                                                                    \
    X(RANKS, "ranks")                                                                                                  \
    X(LAST_ENQUEUED, "last_enqueued_collective")                                                                       \
    X(LAST_COMPLETED, "last_completed_collective")

typedef enum {
    FIELD_OTHER,
#define X(id, key) FIELD_##id,
    DUMP_FIELDS(X)
#undef X
        FIELD_COUNT
} Field;

// A dict's values by key. What it lacks is DATA_NONE, and so is everything if it is no dict.
typedef struct {
    Data of[FIELD_COUNT];
} Fields;

void fields_read(Data dict, Fields *fields);
// NONE if it is no number.
int64_t integer_in_text(const char *text);

// A number, or a string of one, as JSON dumps have in places. Otherwise NONE.
static inline int64_t data_integer(Data data) {
    if (data.kind == DATA_INTEGER) {
        return data.integer;
    }
    return data.kind == DATA_STRING ? integer_in_text(data.string->text) : NONE;
}

// "" if it is no string.
static inline const char *data_text(Data data) {
    return data.kind == DATA_STRING ? data.string->text : "";
}

// The number that an entry states for its group's latest collective, or NONE.
static inline int64_t entry_number(const Fields *entry) {
    Data number = entry->of[FIELD_COLLECTIVE_SEQ_ID];
    return data_integer(number.kind == DATA_NONE ? entry->of[FIELD_SEQ_ID] : number);
}

// 0 unless it is a container of that kind.
static inline size_t data_count(Data data, DataKind kind) {
    return data.kind == kind ? data.items->count : 0;
}

#endif
