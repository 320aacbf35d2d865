// The same input under further settings, mostly without reading it again.
#ifndef LOCKSTEP_TRACES_VARIANT_H
#define LOCKSTEP_TRACES_VARIANT_H

#include <string.h>

#include "models/schedule.h"

// The source of the schedule that the recorder's files are read into.
#define RECORDING_NAME "<recording>"

static inline bool is_from_recorder(const Schedule *schedule) {
    return schedule->source.path && strcmp(schedule->source.path, RECORDING_NAME) == 0;
}

// `variant` is initialised here, is the caller's to free even on failure, and must not outlive `base`.
// Several threads may vary one base at once.
bool vary_schedule(const Schedule *base, const Assignments *changes, Schedule *variant, Error *error);

#endif
