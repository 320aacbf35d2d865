// The --witness flag.
#ifndef LOCKSTEP_CLI_WITNESS_H
#define LOCKSTEP_CLI_WITNESS_H

#include "analysis/replay.h"
#include "cli/options.h"

// The flag must have been given. `witness` is zeroed, and is the caller's to free.
static inline bool read_witness(const Options *options, const Schedule *schedule, Witness *witness, Error *error) {
    ProgressLine progress = progress_on(stderr);
    CheckRequest request = {.seed = options->seed, .budget = options->budget, .progress = &progress};
    return witness_named(schedule, option_value(options, &FLAG_WITNESS), request, witness, error);
}

#endif
