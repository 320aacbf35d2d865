// The chain of work that led up to a moment. The one that leads to the end of a run is its critical path.
//
// Trails share their beginnings, and a long one is folded into a sum for each kind of stretch, so that memory does
// not grow with the length of the run.
#ifndef LOCKSTEP_SIM_TRAIL_H
#define LOCKSTEP_SIM_TRAIL_H

#include "sim/primitive.h"

typedef enum {
    USE_COMPUTE,
    USE_COPY,
    USE_TRANSFER,
    USE_SHARING, // What a transfer lost to others on its links.
    USE_HOST,
    USE_START_UP, // Host time before the rank's first step.
    USE_LAUNCH,
    USE_DELAY, // Before GPU work starts: the driver's, or a recorded stall, which is mostly work that a profile lacks.
} Use;

enum { SEVERAL_RANKS = -2 };

typedef struct {
    const Site *site; // Or NULL.
    Time time;
    int group;     // Of a transfer, or NONE.
    int late_rank; // If others were idle for it meanwhile: the rank, or SEVERAL_RANKS. Otherwise NONE.
    int span;      // Its number in the chronicle, or 0.
    uint8_t use;
    uint8_t operation;
} Stretch;

typedef VEC(Stretch) Stretches;

typedef struct {
    Time here;   // At one operation.
    Time in_all; // At those just before it too, as at DDP's last buckets. It reaches back no further than a transfer.
} IdleTime;

// NULL is the empty one, which ends at 0.
typedef struct Trail Trail;

// Set the first two, and zero the rest.
typedef struct {
    int longest;          // How many stretches a trail gains before it is folded.
    const bool *may_fold; // NULL if it always may. Folding loses the stretches' spans.
    Trail *spare;
    Arena arena;
} Trails;

Time trail_end(const Trail *trail);
// Each of these changes what `holder` refers to, and leaves other holders of the same trail as they are.
void trail_store(Trails *trails, Trail **holder, Trail *trail);
void trail_extend(Trails *trails, Trail **holder, Stretch stretch);
// Others have been idle for `rank` during the end of it.
void trail_mark_late(Trails *trails, Trail **holder, int rank, IdleTime lateness);
IntVec trail_spans(const Trail *trail);
// Adds it to the sum of its kind. `places` starts zeroed, and stays with `sums`.
void stretches_add(Stretches *sums, Map *places, Stretch stretch);
// A sum for each kind of stretch, the latest first.
Stretches trail_sums(const Trail *trail);

#endif
