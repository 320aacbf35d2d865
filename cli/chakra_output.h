// `convert --to chakra`.
#ifndef LOCKSTEP_CLI_CHAKRA_OUTPUT_H
#define LOCKSTEP_CLI_CHAKRA_OUTPUT_H

#include "cli/options.h"

// Writes PREFIX.RANK.et for each rank, where -o gives the prefix.
bool convert_to_chakra(const Options *options, Screen *messages, Error *error);

#endif
