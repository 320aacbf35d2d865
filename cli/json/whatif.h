// A sweep, for scripts.
#ifndef LOCKSTEP_CLI_JSON_WHATIF_H
#define LOCKSTEP_CLI_JSON_WHATIF_H

#include "analysis/whatif/whatif.h"
#include "cli/json/writer.h"

// For a sweep's `describe`. What it gives is printed, and stored in a database.
const char *variant_as_json(const Assignments *settings, const Schedule *schedule, const Report *report,
                            const Timing *timing, Arena *arena);
void print_sweep_json(FILE *file, const WhatifSweep *sweep, bool searched);

#endif
