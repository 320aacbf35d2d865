#include "cli/command.h"

#include <string.h>

static const Command *const COMMANDS[] = {&CHECK_COMMAND,    &INFO_COMMAND,    &RUN_COMMAND,   &WHATIF_COMMAND,
                                          &SHRINK_COMMAND,   &CONVERT_COMMAND, &COST_COMMAND,  &CALIBRATE_COMMAND,
                                          &VALIDATE_COMMAND, &RECORD_COMMAND,  &QUERY_COMMAND, &MERGE_COMMAND,
                                          &GENERATE_COMMAND};

const char HELP_ON_INPUTS[] = "INPUT is a file, several files, a folder, an archive, or - for standard input. Formats "
                              "and\ncompression are told from the content.\n\n";
const char HELP_ON_STATUSES[] = "Exit status: 0 ok, 1 fail or may-fail, 2 bad input or usage, 3 unknown.\n";

const Command *command_at(size_t index) {
    return index < COUNT_OF(COMMANDS) ? COMMANDS[index] : NULL;
}

static void print_overview(FILE *file) {
    fputs("lockstep explains and predicts the hangs and the timing of distributed training.\n\n"
          "Usage: lockstep COMMAND [INPUT] [FLAGS]\n\n",
          file);
    for (size_t i = 0; command_at(i); i++) {
        fprintf(file, "  %-10s %s\n", command_at(i)->name, command_at(i)->summary);
    }
    fprintf(file,
            "\n%s'lockstep COMMAND --help' lists a command's flags.\n\n"
            "Examples:\n"
            "  lockstep check examples/dumps\n"
            "  lockstep check examples/exchange.sched --set size=1GiB\n"
            "  lockstep run examples/profiles --set cpu_scale@1=1.5\n\n%s",
            HELP_ON_INPUTS, HELP_ON_STATUSES);
}

Phrase flag_usage(const Flag *flag) {
    return phrase("%s%s%s%s%s", flag->alias ? flag->alias : "", flag->alias ? ", " : "", flag->name,
                  flag->value ? " " : "", flag->value ? flag->value : "");
}

void print_help(FILE *file, const Command *command) {
    if (!command) {
        print_overview(file);
        return;
    }
    fprintf(file, "Usage: lockstep %s %s\n\n%s\n%sFlags:\n", command->name, command->arguments, command->description,
            strstr(command->arguments, "INPUT") ? HELP_ON_INPUTS : "");
    size_t width = 0;
    for (const Flag *const *flag = command->flags; *flag; flag++) {
        size_t length = strlen(flag_usage(*flag).text);
        width = MAX(width, length);
    }
    for (const Flag *const *flag = command->flags; *flag; flag++) {
        fprintf(file, "  %-*s  %s\n", (int)width, flag_usage(*flag).text, (*flag)->help);
    }
    fprintf(file, "\nExamples:\n%s\n%s", command->examples, HELP_ON_STATUSES);
}

int status_of(Verdict verdict) {
    static const int statuses[] = {[VERDICT_OK] = STATUS_OK,
                                   [VERDICT_FAIL] = STATUS_FAILS,
                                   [VERDICT_MAY_FAIL] = STATUS_FAILS,
                                   [VERDICT_UNKNOWN] = STATUS_UNKNOWN};
    return statuses[verdict];
}
