// Reads what the command line names.
#ifndef LOCKSTEP_CLI_INPUT_H
#define LOCKSTEP_CLI_INPUT_H

#include "cli/options.h"

// What --cluster, --recorded-on and --set say, in the order in which it applies. The caller frees the vector.
Assignments input_settings(const Options *options);

// Prints the input's warnings. Initialises `schedule`, which is the caller's to free even on failure.
bool read_input(const Options *options, Origin preferred, Schedule *schedule, Screen *messages, Error *error);

#endif
