// Where each rank stood when it was dumped, as the standstill that a simulated hang would leave.
#ifndef LOCKSTEP_ANALYSIS_DUMPS_STANDING_H
#define LOCKSTEP_ANALYSIS_DUMPS_STANDING_H

#include "models/ledger.h"

// An operation that a rank has not got past.
typedef struct {
    int line, member;
    int64_t number;
    int order;   // Its place among the rank's operations.
    bool failed; // Gloo retired it though a member never came: it failed, or the dumps are from different moments.
} Obstacle;

typedef struct {
    VEC(Obstacle) obstacles; // The first of each line, in order of issue.
    bool outdated;           // Its peers completed something that it had not even issued,
    bool stale;              // or its dump does not fit theirs, and by the clocks is an earlier run's.
    bool lagging;            // Its peers finished an operation that needs everybody, and it has not.
} RankStanding;

typedef struct {
    Ledger ledger;
    Standstill standstill;
    RankStanding *ranks;
    Divergence *divergences; // By line.
    Map gathering_at;        // By line and number.
    int missing_dumps;
    int blank_dumps;
    int outdated_dumps;
    bool has_failures;
} Standing;

void standing_init(Standing *standing, const Schedule *schedule);
void standing_free(Standing *standing);
// The gathering at this number of the line, or NULL.
Gathering *standing_gathering(const Standing *standing, int line, int64_t number);

#endif
