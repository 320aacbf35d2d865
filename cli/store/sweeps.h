// Stores each prediction of a what-if as it is made, and recalls those that are there already.
#ifndef LOCKSTEP_CLI_STORE_SWEEPS_H
#define LOCKSTEP_CLI_STORE_SWEEPS_H

#include <stdatomic.h>

#include "analysis/whatif/whatif.h"
#include "cli/store/database.h"
#include "cli/store/provenance.h"

extern const Flag FLAG_SHARE;

// Ready to be closed when zeroed.
typedef struct {
    SweepStore hooks;
    const WhatifSweep *sweep;
    const char *path; // A share has a file of its own, since locks cannot be trusted on a cluster's file systems.
    Provenance provenance;
    const char *common; // What all the predictions' fingerprints start from.
    int64_t first_id;
    atomic_int stored, recalled;
} StoredSweep;

// Does nothing without --db. `options` hold the input and none of the axes. The sweep has its base and its axes.
bool stored_sweep_open(const Options *options, WhatifSweep *sweep, StoredSweep *stored, Error *error);
// Says how many predictions were recalled. For a share, which prints no table, it says how to get one.
void stored_sweep_report(const Options *options, const StoredSweep *stored, Screen *messages);
void stored_sweep_close(StoredSweep *stored);

// A sweep's runs have ids in the order of its table, whoever finishes first. Gives the first.
int64_t reserve_sweep(Database *database, const char *fingerprint, int64_t size);

#endif
