// How much unfinished work a host may have before the engine pauses it.
#ifndef LOCKSTEP_ANALYSIS_TRIALS_WINDOWS_H
#define LOCKSTEP_ANALYSIS_TRIALS_WINDOWS_H

#include "base/memory.h"

static inline int first_window(int world) {
    enum { TASKS_IN_CACHE = 1 << 13, LEAST = 16 };
    return MAX(TASKS_IN_CACHE / world, LEAST);
}

// A root cause is permanent, whatever a paused host might still issue. Further causes are sought this far ahead.
static inline int far_window(int world) {
    return (1 << 18) / world;
}

#endif
