// A file of the recorder's, as a series of records: one JSON object a line.
#ifndef LOCKSTEP_TRACES_RECORDER_RECORD_H
#define LOCKSTEP_TRACES_RECORDER_RECORD_H

#include "base/source.h"

typedef enum {
    RECORD_KEY_IS,
    RECORD_KEY_T,
    RECORD_KEY_OF,
    RECORD_KEY_ID,
    RECORD_KEY_THREAD,
    RECORD_KEY_STACK,
    RECORD_KEY_FOR,
    RECORD_KEY_GROUP,
    RECORD_KEY_BYTES,
    RECORD_KEY_DTYPE,
    RECORD_KEY_OP,
    RECORD_KEY_ASYNC,
    RECORD_KEY_NATIVE,
    RECORD_KEY_STREAM,
    RECORD_KEY_BACKWARD,
    RECORD_KEY_NS,
    RECORD_KEY_ROOT,
    RECORD_KEY_PEER,
    RECORD_KEY_TAG,
    RECORD_KEY_BATCH,
    RECORD_KEY_SENDS,
    RECORD_KEY_RECEIVES,
    RECORD_KEY_DEVICE,
    RECORD_KEY_ERROR,
    RECORD_KEY_STATUS,
    RECORD_KEY_SINCE,
    RECORD_KEY_STACKS,
    RECORD_KEY_FRAMES,
    RECORD_KEY_NAME,
    RECORD_KEY_MAIN,
    RECORD_KEY_DESCRIPTION,
    RECORD_KEY_RANKS,
    RECORD_KEY_BACKEND,
    RECORD_KEY_ASKED,
    RECORD_KEY_EAGER,
    RECORD_KEY_TIMEOUT,
    RECORD_KEY_VERSION,
    RECORD_KEY_RANK,
    RECORD_KEY_WORLD,
    RECORD_KEY_ATTEMPT,
    RECORD_KEY_PART,
    RECORD_KEY_HOST,
    RECORD_KEY_STARTED,
    RECORD_KEY_TORCH,
    RECORD_KEY_LAUNCH_BLOCKING,
    RECORD_KEY_COUNT
} RecordKey;

// What a key holds, with lists flattened. true and false are 1 and 0.
typedef struct {
    Int64Vec numbers;
    NameVec texts;
} Values;

typedef struct {
    Values of[RECORD_KEY_COUNT];
    Site site; // Of its line.
} Record;

const char *key_name(RecordKey key);

static inline int64_t record_number(const Record *record, RecordKey key, int64_t otherwise) {
    return record->of[key].numbers.count ? record->of[key].numbers.items[0] : otherwise;
}

static inline bool record_flag(const Record *record, RecordKey key) {
    return record_number(record, key, 0) != 0;
}

// NULL if there is none. It lasts as long as the record.
static inline const char *record_text(const Record *record, RecordKey key) {
    return record->of[key].texts.count ? record->of[key].texts.items[0] : NULL;
}

typedef struct {
    void *context;
    bool (*take)(void *context, const Record *record, Error *error);
    // For lines after the first that do not open as JSON. It is asked for each, and false makes the line an error.
    bool (*take_text)(void *context, const char *line);
} RecordSink;

// A last line that is cut short is left out: the process was killed while it wrote that, or is writing it now.
bool records_read(Source *source, RecordSink sink, Error *error);

#endif
