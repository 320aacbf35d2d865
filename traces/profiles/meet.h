// Turns the sides of one recorded operation into statements that meet in the simulation.
#ifndef LOCKSTEP_TRACES_PROFILES_MEET_H
#define LOCKSTEP_TRACES_PROFILES_MEET_H

#include "traces/profiles/timeline.h"

typedef struct {
    Timeline *timeline;
    TimedTransfer *transfer;
    Time start, end; // On the shared clock.
} Side;

typedef VEC(Side) Sides;

// An operation's data on its way: from the start of its last side, until the first of those that waited for it ends.
typedef struct {
    Operation operation;
    Time start, end;
    int group;
    int first, count; // Those sides' statements, in `in_transit`.
} Transit;

// Zero all but the schedule.
typedef struct {
    Schedule *schedule;
    Map group_by_members;
    Map family_by_seat;
    VEC(Transit) transits;
    VEC(Statement *) in_transit;
} Meetings;

Side side_of(Timeline *timeline, TimedTransfer *transfer);
// The sides are in order of rank. `channel` keeps apart the sequences that the same ranks have.
void meet(Meetings *meetings, uint64_t channel, const Sides *sides);
// An operation without a known partner keeps its recorded length, in a group of which only its rank is present.
void meet_nobody(Meetings *meetings, Timeline *timeline, TimedTransfer *transfer);
// For when all have met. In unshare.c.
void remove_sharing(const Meetings *meetings);
void meetings_free(Meetings *meetings);

#endif
