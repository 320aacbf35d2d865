// The files that `check` and `run` leave beside their answer.
#ifndef LOCKSTEP_CLI_ARTIFACTS_H
#define LOCKSTEP_CLI_ARTIFACTS_H

#include "cli/result.h"

// Whether those that the flags ask for could be written. It comes before any command, so that no work is lost.
bool check_artifacts(const Options *options, Error *error);
// They show the run of --witness, or else of the first finding's witness, or else the likely one.
bool write_artifacts(const Options *options, const Result *result, Error *error);

#endif
