// A recording without its times and endings, which folds into a short schedule.
#ifndef LOCKSTEP_TRACES_RECORDER_PLAIN_H
#define LOCKSTEP_TRACES_RECORDER_PLAIN_H

#include "traces/variant.h"

// For a schedule that is_from_recorder, whose files it reads again.
bool recorder_write_plainly(const Schedule *schedule, Text *text, Error *error);

#endif
