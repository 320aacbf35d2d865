// Reads what the command line names.
#ifndef LOCKSTEP_CLI_INPUT_H
#define LOCKSTEP_CLI_INPUT_H

#include "cli/options.h"

// What --cluster, --recorded-on and --set say, in the order in which it applies. The caller frees the vector.
Assignments input_settings(const Options *options);

// Leaves `count` alone if the flag is not given.
bool option_count(const Options *options, const Flag *flag, int *count, Error *error);
// Says what an imported topology left open, and no setting has given since.
void warn_of_assumptions(const Cluster *cluster, Screen *messages);

bool check_has_input(const Options *options, Error *error);
// Prints the input's warnings. Initialises `schedule`, which is the caller's to free even on failure.
bool read_input(const Options *options, Origin preferred, Schedule *schedule, Screen *messages, Error *error);
// The same for a diagnosis, which can use logs too.
// `aside` is a LoadRequest's.
bool read_evidence(const Options *options, Schedule *schedule, Schedule *aside, Screen *messages, Error *error);

#endif
