// Any input as the text of a schedule.
#ifndef LOCKSTEP_ANALYSIS_CONVERT_H
#define LOCKSTEP_ANALYSIS_CONVERT_H

#include "models/schedule.h"

#define CONVERTED_NAME "the converted schedule"

// Each reads its text back and asks it again, and writes a caveat if the answers differ. False if it cannot be read.
// Text that gives the same answers. A written schedule's is its own, without what --set changed.
bool convert_schedule(const Schedule *schedule, Text *text, Text *caveat, Error *error);
// What dumps or profiles issued, as a schedule that is simulated like a written one.
bool convert_plainly(const Schedule *schedule, Text *text, Text *caveat, Error *error);

// Writes a caveat if `check` would say another thing of the traces than of the schedule that they were written from.
void compare_export(const Schedule *schedule, const NameVec *traces, Text *caveat);

#endif
