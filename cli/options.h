// The command line.
#ifndef LOCKSTEP_CLI_OPTIONS_H
#define LOCKSTEP_CLI_OPTIONS_H

#include "cli/command.h"

// Those that several commands take.
extern const Flag FLAG_JSON, FLAG_ALL, FLAG_SET, FLAG_SEED, FLAG_HOSTFILE, FLAG_OUTPUT, FLAG_CLUSTER, FLAG_RECORDED_ON,
    FLAG_BUDGET, FLAG_WITNESS, FLAG_INJECT, FLAG_DB;

typedef struct {
    const Flag *flag;
    const char *value; // Empty for a flag that takes none.
} GivenFlag;

struct Options {
    const Command *command; // Or NULL.
    NameVec arguments;
    VEC(GivenFlag) given;
    Assignments overrides; // From --set.
    uint64_t seed;
    double budget; // 0 unless it is given.
    bool help, version;
    Arena arena;
};

// `options` is zeroed, and is the caller's to free.
bool options_parse(int count, char **arguments, Options *options, Error *error);
void options_free(Options *options);

// The last value that the flag was given, or NULL if it was not.
const char *option_value(const Options *options, const Flag *flag);

#endif
