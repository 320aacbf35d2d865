// What is remembered while one dump's entries become statements:
//
//   dump.c     parses the dump, and keeps what follows the job's latest start
//   entries.c  makes a statement of an entry, and numbers it
//   batches.c  finds how far batched messages got, which their own entries do not say
//   groups.c   collects the rank's process groups, from entries, pg_config and pg_status
//   shapes.c   finds sizes and dtypes
//   frames.c   finds the user's line
#ifndef LOCKSTEP_TRACES_DUMPS_READER_H
#define LOCKSTEP_TRACES_DUMPS_READER_H

#include "traces/dumps/dump.h"
#include "traces/dumps/frames.h"
#include "traces/op_names.h"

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
    int64_t default_numbers[2]; // The default group's latest on NCCL and on Gloo, which count apart.
    int64_t next_record;
    int64_t tensors;
    size_t entry;
    bool after_gap;
    bool previous_is_loose;
    bool shows_completion;
} DumpReader;

// entries.c
bool read_entry(DumpReader *reader, const Fields *entry);
// NULL if it has no name.
const OpName *op_name_of(DumpReader *reader, const Fields *entry);
// Gives false.
bool refuse_entry(DumpReader *reader, const char *problem);

// batches.c
// For a message that is about to become the next statement.
void join_batch(DumpReader *reader, GroupState *state, int64_t batch_id, Progress progress);
void close_batch(DumpReader *reader, GroupState *state, Progress progress);
void abandon_batch(DumpReader *reader, GroupState *state);
// After the last entry.
void settle_batches(DumpReader *reader);

// groups.c
// An index into the dump's groups, or NONE on failure.
int group_of_entry(DumpReader *reader, const Fields *entry, bool on_host);
bool read_config(DumpReader *reader, Data config);
void read_statuses(Dump *dump, Data statuses);
// A string or a number, interned.
const char *name_in_dump(DumpReader *reader, Data data);

// shapes.c
// Sets the size of a statement whose kind is known, and what it shows of the group's.
void read_size(const Fields *entry, LocalGroup *group, Statement *statement);

#endif
