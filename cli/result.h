// What `check` and `run` answer.
#ifndef LOCKSTEP_CLI_RESULT_H
#define LOCKSTEP_CLI_RESULT_H

#include "analysis/timing/run.h"
#include "cli/options.h"

typedef struct {
    const Schedule *schedule;
    const Report *report;
    const Timing *timing; // NULL for `check`.
    bool all;             // Nothing is left out to fit a screen.
} Result;

// On standard output and in files, as the flags ask. Gives the exit status.
int deliver_result(const Options *options, Result *result, Error *error);

#endif
