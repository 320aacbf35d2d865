#include "cli/options.h"

#include <errno.h>
#include <string.h>

typedef enum { FLAG_JSON, FLAG_ALL, FLAG_HELP, FLAG_VERSION, FLAG_SET, FLAG_SEED, FLAG_HOSTFILE, FLAG_COUNT } Flag;

// Those from --set on take a value.
static const char *const FLAGS[FLAG_COUNT] = {"--json", "--all",  "--help",    "--version",
                                              "--set",  "--seed", "--hostfile"};
static const char *const COMMANDS[] = {[COMMAND_CHECK] = "check", [COMMAND_RUN] = "run"};

static bool add_override(Options *options, const char *text, Error *error) {
    const char *equals = strchr(text, '=');
    if (!equals || equals == text || !equals[1]) {
        return fail(error, "--set", "expected KEY=VALUE, not '%s'", text);
    }
    Site site = {.file = arena_format(&options->arena, "--set %s", text)};
    vec_push(&options->input.overrides,
             (Assignment){arena_string(&options->arena, text, equals - text), equals + 1, site, site});
    return true;
}

static bool set_seed(Options *options, const char *text, Error *error) {
    char *end = NULL;
    errno = 0;
    options->seed = strtoull(text, &end, 10);
    return is_digit(*text) && !*end && !errno ? true : fail(error, "--seed", "expected a whole number, not '%s'", text);
}

static bool unknown_flag(const char *name, Error *error) {
    Suggestion suggestion = suggestion_for(name);
    for (int flag = 0; flag < FLAG_COUNT; flag++) {
        suggestion_offer(&suggestion, FLAGS[flag]);
    }
    return fail(error, NULL, "there is no flag '%s'%s", name,
                suggestion.best ? suggestion_text(&suggestion).text : "; see 'lockstep --help'");
}

// Moves `*at` past the flag's value, if that is an argument of its own.
static bool take_flag(int count, char **arguments, int *at, Options *options, Error *error) {
    const char *argument = strcmp(arguments[*at], "-h") == 0 ? "--help" : arguments[*at];
    const char *equals = strchr(argument, '=');
    const char *name = arena_string(&options->arena, argument, strcspn(argument, "="));
    int flag = 0;
    while (flag < FLAG_COUNT && strcmp(name, FLAGS[flag]) != 0) {
        flag++;
    }
    if (flag == FLAG_COUNT) {
        return unknown_flag(name, error);
    }
    if (flag < FLAG_SET) {
        bool *switches[] = {&options->json, &options->all, &options->help, &options->version};
        *switches[flag] = true;
        return equals ? fail(error, name, "this flag takes no value") : true;
    }
    if (!equals && *at + 1 == count) {
        return fail(error, name, "this flag needs a value");
    }
    const char *value = equals ? equals + 1 : arguments[++*at];
    if (flag == FLAG_HOSTFILE) {
        options->hostfile = value;
        return true;
    }
    return flag == FLAG_SET ? add_override(options, value, error) : set_seed(options, value, error);
}

static bool take_command(const char *word, Options *options, Error *error) {
    Suggestion suggestion = suggestion_for(word);
    for (size_t command = COMMAND_CHECK; command < COUNT_OF(COMMANDS); command++) {
        if (strcmp(word, COMMANDS[command]) == 0) {
            options->command = (Command)command;
            options->input.preferred = command == COMMAND_CHECK ? FROM_DUMPS : FROM_PROFILES;
            return true;
        }
        suggestion_offer(&suggestion, COMMANDS[command]);
    }
    if (strcmp(word, "help") == 0) {
        options->help = true;
        return true;
    }
    return fail(error, NULL, "there is no command '%s'%s", word,
                suggestion.best ? suggestion_text(&suggestion).text : "; the commands are check and run");
}

bool options_parse(int count, char **arguments, Options *options, Error *error) {
    bool flags_ended = false;
    bool sound = true;
    for (int at = 1; sound && at < count; at++) {
        const char *argument = arguments[at];
        if (!flags_ended && strcmp(argument, "--") == 0) {
            flags_ended = true;
        } else if (!flags_ended && argument[0] == '-' && argument[1]) {
            sound = take_flag(count, arguments, &at, options, error);
        } else if (options->command == COMMAND_NONE) {
            sound = take_command(argument, options, error);
        } else {
            vec_push(&options->input.paths, argument);
        }
    }
    if (!sound || options->help || options->version) {
        return sound;
    }
    if (options->command == COMMAND_NONE) {
        return fail(error, NULL,
                    "give a command, as in 'lockstep check DUMPS/' or 'lockstep run PROFILES/'; see 'lockstep --help'");
    }
    return options->input.paths.count
               ? true
               : fail(error, NULL, "'%s' needs an input: a file, a folder, or - for standard input",
                      COMMANDS[options->command]);
}

void options_free(Options *options) {
    vec_free(&options->input.paths);
    vec_free(&options->input.overrides);
    arena_free(&options->arena);
}
