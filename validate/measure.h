// Turns the journals of timed passes into the figures that a simulation gives.
#ifndef LOCKSTEP_VALIDATE_MEASURE_H
#define LOCKSTEP_VALIDATE_MEASURE_H

#include "sim/meter.h"
#include "validate/team.h"

// The operations of one line that have the same size and number of ranks.
typedef struct {
    Operation operation; // The first of them.
    int group;
    int ranks;
    int64_t count; // In one pass.
    Int64Vec times, costs;
    Time measured, predicted; // The medians.
} OperationTime;

typedef struct {
    Time total;
    Figures *ranks;
} TimedPass;

// Ready for use when zeroed.
typedef struct {
    VEC(TimedPass) passes;
    Int64Vec steps;
    VEC(OperationTime) operations;
    Map operation_by_traits;

    // Once it is settled.
    const TimedPass *typical; // The one with the median total, or NULL if there is none.
    Time step;                // The median, or NONE.
} Measurement;

// The team has just finished the pass.
void measurement_add(Measurement *measurement, const RunPlan *plan, const Team *team);
void measurement_settle(Measurement *measurement);
void measurement_free(Measurement *measurement);

// Appends the times of the rank's steps.
void journal_steps(const Script *script, const Journal *journal, Int64Vec *steps);

#endif
