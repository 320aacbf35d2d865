// Reads what the command line names.
#ifndef LOCKSTEP_CLI_INPUT_H
#define LOCKSTEP_CLI_INPUT_H

#include "cli/options.h"

// Prints the input's warnings. Initialises `schedule`, which is the caller's to free even on failure.
bool read_input(const Options *options, Origin preferred, Schedule *schedule, Screen *messages, Error *error);

#endif
