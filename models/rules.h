// How PyTorch, NCCL and Gloo treat an operation, by version and settings, and where they leave it open.
#ifndef LOCKSTEP_MODELS_RULES_H
#define LOCKSTEP_MODELS_RULES_H

#include "models/settings.h"

// What neither CUDA, NCCL nor PyTorch promises.
typedef enum {
    OPEN_BUFFERING = 1,  // A rooted or point-to-point operation may have to wait for all its members.
    OPEN_CONNECTION = 2, // The first message in a direction may block the host.
    OPEN_OVERLAP = 4,    // GPU work may be held until the rank's earlier work has finished.
    OPEN_TEARDOWN = 8,   // Destroying a group may wait for the other members.
    OPEN_ALL = 15,
} OpenPoint;

typedef struct {
    int unlucky;    // The open points that go the restrictive way.
    bool realistic; // Only what fits the likely buffers is buffered, and not all that might.
} Resolution;

#define PERMISSIVE ((Resolution){.unlucky = 0})
#define RESTRICTIVE ((Resolution){.unlucky = OPEN_ALL})
#define MOST_LIKELY ((Resolution){.unlucky = OPEN_CONNECTION, .realistic = true})

typedef enum { BARRIER_WAITS_FOR_NOTHING, BARRIER_WAITS_FOR_STREAM, BARRIER_WAITS_FOR_DEVICE } BarrierWait;

bool barriers_fall_through(const Settings *settings);
BarrierWait barrier_wait(const Settings *settings, int rank);

// Sets the flags of a PRIM_COMMUNICATE that say which communicator it uses and what blocks the host.
void apply_communicator_rules(const Settings *settings, Resolution resolution, const Group *group, bool lone_message,
                              Primitive *primitive);
// Sets whom the part needs and whether it is buffered. `root` is the root's place in the group.
void apply_finishing_rules(const Settings *settings, Resolution resolution, Placement placement, int member, int root,
                           Part *part);

#endif
