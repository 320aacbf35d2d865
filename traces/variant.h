// The same input under further settings, without reading it again.
#ifndef LOCKSTEP_TRACES_VARIANT_H
#define LOCKSTEP_TRACES_VARIANT_H

#include "models/schedule.h"

// `variant` is initialised here, is the caller's to free even on failure, and must not outlive `base`.
// Several threads may vary one base at once.
bool vary_schedule(const Schedule *base, const Assignments *changes, Schedule *variant, Error *error);

#endif
