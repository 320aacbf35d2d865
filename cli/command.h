// A command is a file of cli/commands/ and a row of the table in command.c.
#ifndef LOCKSTEP_CLI_COMMAND_H
#define LOCKSTEP_CLI_COMMAND_H

#include "analysis/report.h"
#include "cli/text/screen.h"

enum { STATUS_OK = 0, STATUS_FAILS = 1, STATUS_BAD_INPUT = 2, STATUS_UNKNOWN = 3 };

typedef struct {
    const char *name;
    const char *value; // What the help calls its value, or NULL if it takes none.
    const char *help;
    const char *alias; // Or NULL.
} Flag;

typedef struct Options Options;

typedef struct {
    const char *name;
    const char *arguments;    // As the usage line shows them.
    const char *summary;      // For the list of commands.
    const char *description;  // Whole lines, as are the examples.
    const Flag *const *flags; // Ends with NULL. Every command takes --help and --version besides.
    const char *examples;
    // Gives the exit status, and with STATUS_BAD_INPUT fills `error`.
    int (*run)(const Options *options, Screen *messages, Error *error);
} Command;

extern const Command CHECK_COMMAND, INFO_COMMAND, RUN_COMMAND, WHATIF_COMMAND, SHRINK_COMMAND, CONVERT_COMMAND,
    COST_COMMAND, CALIBRATE_COMMAND, VALIDATE_COMMAND, RECORD_COMMAND, QUERY_COMMAND, MERGE_COMMAND, GENERATE_COMMAND;

// NULL past the last.
const Command *command_at(size_t index);
extern const char HELP_ON_INPUTS[], HELP_ON_STATUSES[];

// "-o, --output FILE".
Phrase flag_usage(const Flag *flag);
// With NULL, the overview.
void print_help(FILE *file, const Command *command);
int status_of(Verdict verdict);

#endif
