// The command line.
#ifndef LOCKSTEP_CLI_OPTIONS_H
#define LOCKSTEP_CLI_OPTIONS_H

#include "traces/load.h"

typedef enum { COMMAND_NONE, COMMAND_CHECK, COMMAND_RUN } Command;

typedef struct {
    Command command;
    LoadRequest input;
    const char *hostfile;
    uint64_t seed;
    bool json, all, help, version;
    Arena arena;
} Options;

// `options` is zeroed, and is the caller's to free.
bool options_parse(int count, char **arguments, Options *options, Error *error);
void options_free(Options *options);

const char *help_text(Command command);

#endif
