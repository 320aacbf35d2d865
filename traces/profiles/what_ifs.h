// A profile's what-ifs are edits of its schedule, made in this order:
//
//   buckets.c   regroups DDP's gradients under bucket_cap
//   resize.c    copies or drops ranks, to make another world
//   what_ifs.c  scales each transfer by its modelled cost there and here
#ifndef LOCKSTEP_TRACES_PROFILES_WHAT_IFS_H
#define LOCKSTEP_TRACES_PROFILES_WHAT_IFS_H

#include "models/schedule.h"

// Afterwards the schedule is as if it had been recorded under its settings, so it can be edited again.
bool apply_what_ifs(Schedule *schedule, Error *error);

bool has_buckets(const Schedule *schedule);

// The rest is for the files above.

// A group that is only partly profiled is taken to be evenly spaced.
IntVec true_members(const Group *group);
Placement true_placement(const Cluster *cluster, const Group *group);
// A kernel that names no operation is a batch of messages.
OpKind priced_kind(const Operation *operation);

static inline bool is_bucket(const Statement *statement) {
    const char *label = statement->operation.label;
    return statement->kind == STMT_COMMUNICATE && label && starts_with(label, LABEL_BUCKET);
}

static inline int group_used_by(const Schedule *schedule, const Statement *statement, int rank) {
    return schedule_membership(schedule, statement->family, rank).group;
}

static inline void rest_on(Schedule *schedule, Cost cost) {
    schedule->basis = MAX(schedule->basis, (int)cost.basis);
}

// `cap` is NONE to keep the recorded buckets, and only add those that a world of one has left out.
bool regroup_buckets(Schedule *schedule, int64_t cap, Error *error);
// Gives each new group the place of the old one that it comes from.
bool resize_world(Schedule *schedule, int world, IntVec *sources, Error *error);

#endif
