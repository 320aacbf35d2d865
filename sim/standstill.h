// A state in which nothing moves, whether simulated or recorded: the meetings that are open, who has
// come to each, and what holds up the others. It is the wait-for graph that every diagnosis reads.
#ifndef LOCKSTEP_SIM_STANDSTILL_H
#define LOCKSTEP_SIM_STANDSTILL_H

#include "sim/meeting.h"

typedef enum {
    PRESENCE_DONE,    // It has finished its side.
    PRESENCE_WAITING, // It has started, and waits for others.
    PRESENCE_QUEUED,  // It has issued its side, behind other work.
    PRESENCE_LATER,   // Its host is held up before issuing.
    PRESENCE_NEVER,   // It does not come, and nothing holds it up.
    PRESENCE_UNKNOWN, // The recording does not say.
} Presence;

// An attendee of a gathering.
typedef struct {
    int gathering;
    int attendee;
} Hold;

typedef struct {
    int rank;
    Presence presence;
    bool has_operation;
    Operation operation;
    const Operation *previous; // Recordings: the last thing that an absent rank issued, or NULL.
    bool presumed;             // Recordings: it is not certain to be a member.
    bool batched;              // Recordings.
    bool unstarted;            // Recordings: it is unfinished, and no start was recorded.
    Time watchdog_at;          // Simulated: when its watchdog fires, or 0 if none is running.
    int needs;                 // An attendee of the same gathering, or NEEDS_ALL.
    int64_t total;             // How many of this sequence's operations it has in all, or 0 if that is not known.
    const Hold *holds;         // The rank's own unfinished operations that keep it from this one.
    int hold_count;
    int thread; // If it is held up on the host: which of the rank's threads would come.
} Attendee;

// An open meeting.
typedef struct {
    MeetingKind kind;
    int sequence; // Equal for the gatherings of one sequence, which are adjacent and in order.
    int group;
    bool paired;
    int64_t number; // From 1, or 0 if it is not known.
    Time since;
    Attendee *attendees;
    int size;
    bool explained; // A finding accounts for it, so it is no part of a cycle.
} Gathering;

// A thread that waits for another of its rank. Both are numbered within the rank.
typedef struct {
    int rank;
    int thread, awaited;
    int lock; // NONE for a join.
    Time since;
    const Site *site; // NULL where a rank ends.
} ParkedThread;

typedef struct {
    Arena arena;
    VEC(Gathering) gatherings;
    VEC(ParkedThread) parked; // By rank and thread.
} Standstill;

void standstill_free(Standstill *standstill);

// One step of a circle: `blocked` cannot come to some gathering of the circle while it is at `at`.
typedef struct {
    Hold at;
    Hold blocked;
} WaitEdge;

typedef struct {
    VEC(WaitEdge) edges; // In the order in which the waiting is passed on.
} Circle;

typedef VEC(Circle) Circles;

// The strongly connected parts of the graph, leaving out explained gatherings.
Circles standstill_circles(const Standstill *standstill);
void circles_free(Circles *circles);

// For each gathering: whether it is explained, or waits through any chain for one that is. The caller frees it.
bool *standstill_downstream(const Standstill *standstill);

#endif
