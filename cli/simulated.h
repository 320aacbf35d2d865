// The one run that a database and a picture show in full.
#ifndef LOCKSTEP_CLI_SIMULATED_H
#define LOCKSTEP_CLI_SIMULATED_H

#include "analysis/timing/run.h"
#include "sim/chronicle.h"

// Ready for use when zeroed.
typedef struct {
    bool ran; // Dumps and logs hold nothing to run.
    Timing timing;
    Chronicle chronicle;
} Simulated;

// Takes the witness's way, or with NULL the likely one. `simulated` is the caller's to free, even on bad input.
bool simulate_for_record(const Schedule *schedule, const Witness *witness, uint64_t seed, Simulated *simulated,
                         Error *error);
void simulated_free(Simulated *simulated);

#endif
