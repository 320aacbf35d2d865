// A file of the recorder's, as a series of records: one JSON object a line.
#ifndef LOCKSTEP_TRACES_RECORDER_RECORD_H
#define LOCKSTEP_TRACES_RECORDER_RECORD_H

#include "base/source.h"

typedef enum {
    KEY_IS,
    KEY_T,
    KEY_OF,
    KEY_ID,
    KEY_THREAD,
    KEY_STACK,
    KEY_FOR,
    KEY_GROUP,
    KEY_BYTES,
    KEY_DTYPE,
    KEY_OP,
    KEY_ASYNC,
    KEY_NATIVE,
    KEY_STREAM,
    KEY_BACKWARD,
    KEY_NS,
    KEY_ROOT,
    KEY_PEER,
    KEY_TAG,
    KEY_BATCH,
    KEY_SENDS,
    KEY_RECEIVES,
    KEY_DEVICE,
    KEY_ERROR,
    KEY_STATUS,
    KEY_SINCE,
    KEY_STACKS,
    KEY_FRAMES,
    KEY_NAME,
    KEY_MAIN,
    KEY_DESCRIPTION,
    KEY_RANKS,
    KEY_BACKEND,
    KEY_ASKED,
    KEY_EAGER,
    KEY_TIMEOUT,
    KEY_VERSION,
    KEY_RANK,
    KEY_WORLD,
    KEY_ATTEMPT,
    KEY_PART,
    KEY_HOST,
    KEY_STARTED,
    KEY_TORCH,
    KEY_LAUNCH_BLOCKING,
    KEY_COUNT
} Key;

// What a key holds, with lists flattened. true and false are 1 and 0.
typedef struct {
    Int64Vec numbers;
    NameVec texts;
} Values;

typedef struct {
    Values of[KEY_COUNT];
    Site site; // Of its line.
} Record;

const char *key_name(Key key);

static inline int64_t record_number(const Record *record, Key key, int64_t otherwise) {
    return record->of[key].numbers.count ? record->of[key].numbers.items[0] : otherwise;
}

static inline bool record_flag(const Record *record, Key key) {
    return record_number(record, key, 0) != 0;
}

// NULL if there is none. It lasts as long as the record.
static inline const char *record_text(const Record *record, Key key) {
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
