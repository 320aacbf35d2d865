// What the search needs of a workload, beyond its primitives.
#ifndef LOCKSTEP_SIM_SEARCH_SUBJECT_H
#define LOCKSTEP_SIM_SEARCH_SUBJECT_H

#include "sim/primitive.h"

// What steps use of the things that a rank's threads share. Several things may have the same bit.
typedef struct {
    uint64_t reads, writes;
    uint64_t shared_choices; // Those that all ranks draw alike, by their number modulo 64.
} Footprint;

// Whether the order of two steps can matter.
static inline bool footprints_conflict(Footprint a, Footprint b) {
    return (a.writes & (b.reads | b.writes)) || (a.reads & b.writes);
}

// What a PRIM_TURN or a PRIM_CHOOSE leaves to the search. It has no padding.
typedef struct {
    Footprint step;   // A turn's.
    uint64_t options; // A choice's, as bits.
    double chance;    // Of option 1, against option 0. If it is 0, all options are equally likely.
    int usual;        // The option that is no deviation.
    int lock;         // That which the turn's step takes, or NONE.
    int choice;       // If all ranks draw it alike; otherwise NONE.
    int statement;    // For the story.
} Question;

typedef struct {
    const Workload *workload; // Every rank has as many threads as the others.
    size_t rank_size;         // The bytes that hold a rank's place in its program.
    void (*save)(void *context, int rank, char *bytes);
    // Bytes that are all zero are a rank's start.
    void (*restore)(void *context, int rank, const char *bytes);
    // About the primitive that the thread has just given.
    Question (*question)(void *context, int thread);
    void (*answer)(void *context, int thread, int option);
    // All that `thread` may yet do while `other` has not ended. `other` can be NONE.
    Footprint (*ahead)(void *context, int thread, int other);
} Subject;

#endif
