// What the two halves of planning share: plan.c pulls the primitives, and pairing.c works out who meets whom.
#ifndef LOCKSTEP_VALIDATE_PLANNER_H
#define LOCKSTEP_VALIDATE_PLANNER_H

#include "validate/plan.h"

typedef struct {
    int group;
    const int *ranks;
    int size;
    bool paired, lazy;
    bool on_streams;   // As all of NCCL's are, and Gloo's in a profile.
    bool connects_all; // It has an operation that is made of messages between its members.
} JobCommunicator;

// A communicator's collectives, or its messages from one member to another.
typedef struct {
    IntVec meetings;
    bool lacks_label; // On some operation.
} JobChannel;

// A rank's end of a channel.
typedef struct {
    int number; // Among those of the rank.
    int64_t issued;
} ChannelEnd;

typedef struct {
    RunPlan *plan;
    bool unbuffered; // By a witness.
    VEC(JobCommunicator) communicators;
    VEC(JobChannel) channels;
    VEC(ChannelEnd) ends;
    Map communicator_by_ranks, channel_by_ends, end_by_rank;
} Planner;

// Adds the transfers of a PRIM_COMMUNICATE. Until the end, the action names its communicator among all of the job.
void planner_add_parts(Planner *planner, int rank, const Primitive *primitive, Action *action);
// Once all ranks are there: lists each rank's communicators, and stamps its transfers.
void planner_finish(Planner *planner);
void planner_free(Planner *planner);

#endif
