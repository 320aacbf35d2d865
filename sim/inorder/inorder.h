// Times a run without an agenda, for those who need thousands of runs and little of each.
//
// The time at which work ends depends only on the work before it and on the meetings that it takes part in. So each
// rank is followed in the order of its program until it comes to a meeting, and goes on once all the others are there
// too. That is only the order of working things out: the rank's host does not wait unless it would in the engine.
// Whatever needs more than that is left to the engine: threads, full links, slowed compute, and ranks that take their
// meetings in different orders.
#ifndef LOCKSTEP_SIM_INORDER_INORDER_H
#define LOCKSTEP_SIM_INORDER_INORDER_H

#include "sim/engine/engine.h"

typedef enum { INORDER_FINISHED, INORDER_STUCK, INORDER_DECLINED } InOrderOutcome;

// As in Metrics, and valid only for a run that finished.
typedef struct {
    Time total;
    Time longest_operation;
    bool times_out;
} InOrderTimes;

// Bad input is declined, for the engine to report. A run that is not declined has read each thread to its end.
InOrderOutcome inorder_run(const Workload *workload, const EngineOptions *options, InOrderTimes *times);

#endif
