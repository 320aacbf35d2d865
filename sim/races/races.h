// Finds a rank's accesses to a buffer that nothing certainly orders. It is shown the rank's primitives in the order
// of their issue, and knows no time.
#ifndef LOCKSTEP_SIM_RACES_RACES_H
#define LOCKSTEP_SIM_RACES_RACES_H

#include "sim/primitive.h"
#include "sim/races/clocks.h"

typedef enum { BY_KERNEL, BY_HOST, BY_GPU_COMM, BY_HOST_COMM, BY_FREE } AccessKind;

// It has no padding.
typedef struct {
    Tick tick;
    int64_t first, end;
    const Site *site;
    const Site *freed_at; // If it belongs to an earlier tensor, whose memory the present one may have got.
    int stream;           // Or NONE.
    int event;            // Its handle's, or NONE.
    int thread;           // Within the rank.
    uint16_t kind;
    uint16_t writes;
} Access;

typedef enum {
    RACE_UNORDERED,
    RACE_FREED_IN_USE, // The second is the `free`.
    RACE_USED_FREED,   // The first is.
    RACE_REUSED,       // The first was to the memory's earlier tensor.
} RaceKind;

typedef struct {
    RaceKind kind;
    int rank;
    int buffer;
    Access first, second; // In the order of their issue.
} Race;

typedef VEC(Race) RaceList;

typedef struct {
    VEC(Access) accesses; // Those that a later one can still race with.
    IntVec recorded_streams;
    const Site *freed_at; // While it is not allocated.
    int stream;           // Of its `alloc`.
} BufferState;

// Ready for use when zeroed.
typedef struct {
    Clocks clocks;
    VEC(BufferState) buffers;
    uint64_t started_threads; // As bits; those that run, beside the main one.
    Clock start;              // Of the operation in hand.
} Races;

// A lock or a join must be shown once it has been passed. `thread` and those that the primitive names count from
// `first_thread`.
void races_see(Races *races, int thread, int first_thread, const Primitive *primitive, RaceList *found);
// Equal futures give equal bytes, as far as is cheap.
void races_pack(Races *races, Bytes *bytes);
void races_unpack(Races *races, const char **from);
void races_free(Races *races);

// The same for all the ranks of a run.
typedef struct {
    const Workload *workload;
    Races *ranks;
    struct Waited *waited; // By thread.
    RaceList found;        // For each rank, the first of each pair of lines.
    Map known;
} RaceWatch;

void race_watch_init(RaceWatch *watch, const Workload *workload);
// Before the primitive is performed.
void race_watch_see(RaceWatch *watch, int thread, int first_thread, const Primitive *primitive);
// Leaves `found` to the caller.
void race_watch_free(RaceWatch *watch);

#endif
