// Each rank's primitives, written down once, so that runs with other draws need not work them out again.
//
// A tape holds the run in which every choice goes its usual way. A rank whose choices all do so plays it back with its
// times drawn anew, and any other rank follows its cursor.
#ifndef LOCKSTEP_MODELS_EXECUTION_TAPE_H
#define LOCKSTEP_MODELS_EXECUTION_TAPE_H

#include "models/execution/execution.h"

typedef struct {
    const Primitive *primitive; // Interned, without its group and the rank's place there.
    Membership membership;
    size_t first_time; // Its drawn times end where those of the next entry begin.
} TapeEntry;

typedef struct {
    size_t first_entry, first_choice; // Likewise.
    int64_t statements;
} TapeTrack;

typedef struct {
    VEC(TapeTrack) tracks; // One for each rank, and one more. Empty if there is no tape.
    VEC(TapeEntry) entries;
    Chances chances;
    Interner interner;
} Tape;

// There is none of a run with threads or faults, of a very long one, or of bad input. Free it either way.
void tape_record(Tape *tape, const Schedule *schedule, Resolution resolution);
void tape_free(Tape *tape);

// A workload that stands in for the execution's.
typedef struct {
    const Tape *tape;
    Execution *execution;
    const TapeEntry **next; // By rank. NULL for one that follows its cursor.
    Workload workload;
} Playback;

// The execution must be new, with the tape's resolution and no witness. It owns the playback's memory.
void playback_init(Playback *playback, const Tape *tape, Execution *execution);

#endif
