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
} LogReader;

// fields.c: the present record's. False comes with an error at its line.
bool has_field(const LogReader *reader, Key key);
bool take_bounded(LogReader *reader, Key key, int64_t most, int64_t *number);
bool take_moment(LogReader *reader, Time *time);
// The index of the earlier record whose id the field holds.
bool take_reference(LogReader *reader, Key key, const Map *known, int *index);
bool take_optional_reference(LogReader *reader, Key key, const Map *known, int *index);
void define_id(LogReader *reader, Map *known, size_t index);
// Interned, or NULL.
const char *kept_text(LogReader *reader, Key key);

// calls.c: each takes one kind of record.
bool take_call(LogReader *reader, CallKind kind, OpKind operation);
bool take_backend(LogReader *reader);
bool take_return(LogReader *reader);
bool take_done(LogReader *reader);
bool take_gpu(LogReader *reader);
bool take_future(LogReader *reader);
bool take_source(LogReader *reader);

#endif
