// What a run measures: each rank's time, who is waited for, and whether a watchdog would fire.
#ifndef LOCKSTEP_SIM_METRICS_H
#define LOCKSTEP_SIM_METRICS_H

#include "sim/meeting.h"
#include "sim/meter.h"
#include "sim/trail.h"

typedef struct {
    Meter meter;
    Time end;
    Int64Vec paces;          // For each step, the time that it adds until its GPU work is done too.
    Time steps_done;         // When that was, for the latest.
    double waited_for;       // Time that other ranks lost to this one, summed over them.
    double crowd_waited_for; // The same, as if no group were larger than a node.
    double waited;           // Time that it lost to others.
    // Its latest wait. Lateness that this wait explains is passed on to the rank that caused it.
    Time held_from, held_until;
    int held_by;
} RankMetrics;

// The operation whose watchdog fires first.
typedef struct {
    Time fires_at; // 0 if none does.
    Time limit;
    Time waited;
    int group;
    int64_t number;
    Operation operation;
    Operation late_operation;
    Ranks expired;  // Those for whom it outlasts the limit.
    Ranks last;     // Those who came last; empty if all came together.
    Ranks culprits; // The same, or the ranks that they in turn had waited for.
} Timeout;

typedef struct {
    int rank;
    int mark;
    Time time;
    const Site *site;
} MarkPassed;

typedef struct {
    int world;
    RankMetrics *ranks;
    Time total;
    Time longest_operation; // From issue to end.

    int64_t largest_buffered;
    int worst_cost_grade;
    bool shared_coarsely; // Too many transfers shared links at once to follow them all exactly.
    Stretches path;       // The critical path, if it was followed.
    Timeout timeout;
    VEC(MarkPassed) marks;
} Metrics;

void metrics_init(Metrics *metrics, int world);
void metrics_free(Metrics *metrics);
void metrics_add_pace(RankMetrics *rank, Time begin, Time done);
// For a meeting that all its members have finished.
void metrics_add_meeting(Metrics *metrics, const Meeting *meeting);
// The ranks that the others mostly wait for, the worst first.
IntVec metrics_stragglers(const Metrics *metrics);

#endif
