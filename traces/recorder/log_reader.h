// What log.c, which reads a rank's file, shares with calls.c, which reads the calls in it.
#ifndef LOCKSTEP_TRACES_RECORDER_LOG_READER_H
#define LOCKSTEP_TRACES_RECORDER_LOG_READER_H

#include "traces/recorder/record.h"
#include "traces/recorder/stacks.h"

typedef struct {
    Log *log;
    Interner *interner;
    atomic_long *calls_left;
    const Record *record;
    Error *error;
    Stacks stacks;
    Map calls, groups, threads; // By id.
    Map generations;
    IntVec stack_of_call;
    int main_thread;
    Time quiet_since;
} RecordingReader;

// fields.c: the present record's. False comes with an error at its line.
bool has_field(const RecordingReader *reader, RecordKey key);
bool take_bounded(RecordingReader *reader, RecordKey key, int64_t most, int64_t *number);
bool take_moment(RecordingReader *reader, Time *time);
// The index of the earlier record whose id the field holds.
bool take_reference(RecordingReader *reader, RecordKey key, const Map *known, int *index);
bool take_optional_reference(RecordingReader *reader, RecordKey key, const Map *known, int *index);
void define_id(RecordingReader *reader, Map *known, size_t index);
// Interned, or NULL.
const char *kept_text(RecordingReader *reader, RecordKey key);

// calls.c: each takes one kind of record.
bool take_call(RecordingReader *reader, RecordedCallKind kind, OpKind operation);
bool take_backend(RecordingReader *reader);
bool take_return(RecordingReader *reader);
bool take_done(RecordingReader *reader);
bool take_gpu(RecordingReader *reader);
bool take_future(RecordingReader *reader);
bool take_source(RecordingReader *reader);

#endif
