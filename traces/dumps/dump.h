// One rank's Flight Recorder dump, before it is joined with the others.
#ifndef LOCKSTEP_TRACES_DUMPS_DUMP_H
#define LOCKSTEP_TRACES_DUMPS_DUMP_H

#include "models/schedule.h"
#include "traces/dumps/fields.h"

// A process group as one rank sees it. Its index is the `family` of the rank's statements.
typedef struct {
    const char *name; // Interned, as are the next two.
    const char *description;
    const char *ranks; // "[0, 1]", or NULL if the dump does not say.
    int64_t local_id;  // pg_id, or NONE.
    int64_t last_sequence;
    int size_hint; // From the shape of a Gloo all-gather, or 0.
    bool on_host;
    bool named_locally; // Version 1: the name is only the pg_id.
    bool has_entries;
    bool has_messages; // They write their own numbers into pg_status.
    bool renumbered;   // Its messages used up numbers of collectives, and that has been undone.
    int group;         // In the schedule.
} LocalGroup;

typedef struct {
    int64_t local_id, enqueued, completed;
} LocalStatus;

typedef struct {
    const char *path;
    int rank;
    Program program;
    Int64Vec issued_at;
    VEC(LocalGroup) groups;
    VEC(LocalStatus) statuses;
    const char *last_joined; // Gloo's nameless pg_config: the ranks of some group, or NULL.
    bool has_lost_entries;
    bool shows_starts;
    bool is_cut; // Its latest entries may be missing.
} Dump;

bool is_pickle(const Source *source);

// `dump` has its path and rank. May run beside other calls on the same schedule.
bool dump_read(Source *source, Schedule *schedule, Arena *scratch, Dump *dump, Error *error);
void dump_free(Dump *dump);

// Makes the schedule's world, groups and programs. The dumps are in order of rank.
bool dumps_join(Dump *dumps, size_t count, Schedule *schedule, Error *error);

#endif
