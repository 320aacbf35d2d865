// Dumps hold no durations, but they do say when each rank issued each operation.
#ifndef LOCKSTEP_CLI_PICTURES_ISSUES_H
#define LOCKSTEP_CLI_PICTURES_ISSUES_H

#include "models/schedule.h"
#include "sim/chronicle.h"

// Each rank's latest operations, as spans without length, timed from the earliest of them. Of a rank's unfinished ones
// in a group, the first has no end, and the rest no start. Empty if the dumps have no clock.
Chronicle chronicle_of_issues(const Schedule *schedule);

#endif
