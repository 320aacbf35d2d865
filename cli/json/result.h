// A result, for scripts.
#ifndef LOCKSTEP_CLI_JSON_RESULT_H
#define LOCKSTEP_CLI_JSON_RESULT_H

#include "cli/json/writer.h"
#include "cli/result.h"

// The result's keys, into an object that is open.
void put_result(yajl_gen json, const Result *result);
// The figures of a run, likewise.
void put_timing(yajl_gen json, const Schedule *schedule, const Timing *timing);
// Those of a rank's figures that a real run has too, likewise.
void put_activity(yajl_gen json, const Figures *figures);
// The critical path and the gains, likewise.
void put_slowness(yajl_gen json, const Schedule *schedule, const Timing *timing);
// As an object of strings.
void put_settings(yajl_gen json, const Assignments *settings);
void print_json(FILE *file, const Result *result);

#endif
