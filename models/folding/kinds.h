// Sorts a written schedule's ranks and groups into kinds, so that one of each kind can be run in place of all.
//
// Ranks of a kind have the same scales and the same value of every formula; their groups are of the same kinds, and
// so are the roots that they name. Groups of a kind are of one family, are placed alike, and hold the same kinds of
// ranks. A collective waits for the last of its members, however many there are, so all of a kind keep in step.
#ifndef LOCKSTEP_MODELS_FOLDING_KINDS_H
#define LOCKSTEP_MODELS_FOLDING_KINDS_H

#include "models/schedule.h"

typedef struct {
    int *of; // Numbered in the order of their first items.
    int count;
} Partition;

typedef struct {
    Partition ranks, groups;
    int *family_of_group;
} Kinds;

// False if there are more than `most` kinds of ranks, if sorting would cost more than it saves, or if the schedule has
// what kinds do not capture: threads, choices, faults, messages, or a root that changes. Free them either way.
bool kinds_find(const Schedule *schedule, int most, Kinds *kinds);
void kinds_free(Kinds *kinds);

// The kinds of the group's members, each once and in ascending order.
void kinds_in_group(const Kinds *kinds, const Group *group, IntVec *found);

#endif
