// The critical path and the changes that would gain most, for people and for scripts.
#ifndef LOCKSTEP_CLI_SLOWNESS_H
#define LOCKSTEP_CLI_SLOWNESS_H

#include "analysis/slowness.h"
#include "cli/json_writer.h"
#include "cli/screen.h"

void print_slowness(Screen *screen, const Schedule *schedule, const Timing *timing, bool all);
// Its keys, into an object that is open.
void put_slowness(yajl_gen json, const Schedule *schedule, const Timing *timing);
// As an object of strings.
void put_settings(yajl_gen json, const Assignments *settings);

#endif
