// Any input as the text of a schedule.
#ifndef LOCKSTEP_ANALYSIS_CONVERT_H
#define LOCKSTEP_ANALYSIS_CONVERT_H

#include "models/schedule.h"

// Text that gives the same answers. A written schedule's is its own, without what --set changed.
// For a recording that is tried out, and `*faithful` says whether it held. False if the text cannot be read back.
bool convert_schedule(const Schedule *schedule, Text *text, bool *faithful, Error *error);

#endif
