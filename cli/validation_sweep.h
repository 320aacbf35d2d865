// `validate --sweep`.
#ifndef LOCKSTEP_CLI_VALIDATION_SWEEP_H
#define LOCKSTEP_CLI_VALIDATION_SWEEP_H

#include "cli/options.h"
#include "validate/team.h"

extern const Flag FLAG_SWEEP, FLAG_MAX_SIZE, FLAG_OPERATIONS;

// `team` is zeroed, and is the caller's to close. `repeats` can be NONE.
bool sweep_and_fit(const Options *options, const Launch *launch, int repeats, Team *team, Screen *messages,
                   Error *error);

#endif
