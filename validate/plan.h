// A schedule as one script for each rank, with what the coordinator must remember to make sense of their journals.
#ifndef LOCKSTEP_VALIDATE_PLAN_H
#define LOCKSTEP_VALIDATE_PLAN_H

#include "models/execution/execution.h"
#include "validate/script.h"

// A rank's side of an operation.
typedef struct {
    Operation operation;
    Time cost;      // As predicted.
    int64_t number; // Of the operation on its channel, from 1.
    int meeting;
} PlannedSide;

typedef struct {
    int action;
    BufferUse range;
} PlannedUse;

typedef struct {
    Script script;
    VEC(PlannedUse) uses;    // Of named buffers, under a witness.
    VEC(const Site *) sites; // One for each action,
    VEC(PlannedSide) sides;  // and one for each transfer.
} RankPlan;

// The k-th operations of a channel's members. Where threads share a channel, a run can pair them otherwise.
typedef struct {
    Operation model;
    int channel;
    int size, sides;
    bool open_ended; // Some side need not wait for all the others.
    int64_t *sizes;  // All-to-all: each member's.
} PlannedMeeting;

typedef struct {
    const Schedule *schedule;
    RankPlan *ranks;
    VEC(PlannedMeeting) meetings;
    int64_t largest_bytes;
    bool has_threads;
    bool has_gloo;
    Arena arena;
} RunPlan;

// The plan is the caller's to free even on failure.
bool plan_make(const Schedule *schedule, Conditions conditions, RunPlan *plan, Error *error);
void plan_free(RunPlan *plan);

static inline const Action *plan_action(const RunPlan *plan, int rank, int action) {
    return &plan->ranks[rank].script.actions.items[action];
}

// Of a PRIM_COMMUNICATE.
static inline const PlannedSide *plan_sides(const RunPlan *plan, int rank, int action) {
    return &plan->ranks[rank].sides.items[plan_action(plan, rank, action)->first_transfer];
}

static inline int plan_group(const RunPlan *plan, int rank, int action) {
    return plan->ranks[rank].script.communicators.items[plan_action(plan, rank, action)->communicator].group;
}

#endif
