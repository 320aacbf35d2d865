// A recording without its times and endings, which folds into a short schedule.
#ifndef LOCKSTEP_TRACES_RECORDER_PLAIN_H
#define LOCKSTEP_TRACES_RECORDER_PLAIN_H

#include "models/schedule.h"

bool is_from_recorder(const Schedule *schedule);
// Reads the schedule's files again.
bool recorder_write_plainly(const Schedule *schedule, Text *text, Error *error);

#endif
