// Whether the logs beside some dumps are of the same run, and if not, which is the later.
#ifndef LOCKSTEP_TRACES_KINSHIP_H
#define LOCKSTEP_TRACES_KINSHIP_H

#include "models/schedule.h"

// Of the logs' failure. RUN_OTHER may be earlier or later.
typedef enum { RUN_SAME, RUN_PERHAPS_SAME, RUN_OTHER, RUN_EARLIER, RUN_LATER } Kinship;

// The schedule is of dumps, and has log facts.
Kinship kinship_of(const Schedule *schedule);
// When the latest operation in the dumps was issued, or 0.
Time last_issue(const Schedule *schedule);

#endif
