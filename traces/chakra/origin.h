// Chakra traces are read as the text of a schedule, which is no file of the user's.
#ifndef LOCKSTEP_TRACES_CHAKRA_ORIGIN_H
#define LOCKSTEP_TRACES_CHAKRA_ORIGIN_H

#include "models/schedule.h"

#define CHAKRA_NAME "the Chakra traces"

static inline bool is_from_chakra(const Schedule *schedule) {
    return schedule->source.path && strcmp(schedule->source.path, CHAKRA_NAME) == 0;
}

#endif
