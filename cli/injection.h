// The --inject flag, and what it led to.
#ifndef LOCKSTEP_CLI_INJECTION_H
#define LOCKSTEP_CLI_INJECTION_H

#include "cli/options.h"

// Both do nothing without the flag. The first goes before a check or a run, and the second after it.
bool apply_injection(const Options *options, Schedule *schedule, Error *error);
bool report_injection(const Options *options, const Schedule *schedule, Report *report, Error *error);

#endif
