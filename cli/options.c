#include "cli/options.h"

#include <errno.h>
#include <string.h>

const Flag FLAG_JSON = {"--json", NULL, "print the result as JSON", NULL};
const Flag FLAG_ALL = {"--all", NULL, "show everything, not just what fits on about one screen", NULL};
const Flag FLAG_SET = {"--set", "KEY=VALUE", "change a setting, or a schedule's parameter; can be repeated", NULL};
const Flag FLAG_SEED = {"--seed", "N", "draw times and choices differently (default 0)", NULL};
const Flag FLAG_HOSTFILE = {"--hostfile", "FILE", "name the ranks' machines, from lines of 'HOST slots=N'", NULL};
const Flag FLAG_OUTPUT = {"--output", "FILE", "where to write the result", "-o"};
const Flag FLAG_CLUSTER = {"--cluster", "NAME-or-FILE", "the cluster to predict for", NULL};
const Flag FLAG_RECORDED_ON = {"--recorded-on", "NAME-or-FILE", "the cluster that a recording came from", NULL};
const Flag FLAG_BUDGET = {"--budget", "N", "let the search take N times its usual work (default 1)", NULL};
const Flag FLAG_WITNESS = {"--witness", "TEXT", "take the way that 'check' found: its witness, or 'first'", NULL};
const Flag FLAG_INJECT = {"--inject", "FAULT", "kill:RANK@POINT, skip:RANK@POINT or delay:RANK@POINT=TIME", NULL};

const Flag FLAG_DB = {"--db", "FILE", "store the result in this SQLite database, for 'lockstep query'", NULL};

static const Flag FLAG_HELP = {"--help", NULL, "", "-h"};
static const Flag FLAG_VERSION = {"--version", NULL, "", NULL};

static bool add_override(Options *options, const char *text, Error *error) {
    const char *equals = strchr(text, '=');
    if (!equals || equals == text || !equals[1]) {
        return fail(error, "--set", "expected KEY=VALUE, not '%s'", text);
    }
    Site site = {.file = arena_format(&options->arena, "--set %s", text)};
    vec_push(&options->overrides,
             (Assignment){arena_string(&options->arena, text, equals - text), equals + 1, site, site});
    return true;
}

static bool set_seed(Options *options, const char *text, Error *error) {
    char *end = NULL;
    errno = 0;
    options->seed = strtoull(text, &end, 10);
    return is_digit(*text) && !*end && !errno ? true : fail(error, "--seed", "expected a whole number, not '%s'", text);
}

static bool set_budget(Options *options, const char *text, Error *error) {
    const double most = 1e6;
    char *end = NULL;
    options->budget = strtod(text, &end);
    return !*end && options->budget > 0 && options->budget <= most
               ? true
               : fail(error, FLAG_BUDGET.name, "expected a number above 0 and up to %.0f, not '%s'", most, text);
}

static const Flag *flag_among(const Flag *const *flags, Suggestion *typed) {
    for (; *flags; flags++) {
        const char *alias = (*flags)->alias;
        if (strcmp(typed->typed, (*flags)->name) == 0 || (alias && strcmp(typed->typed, alias) == 0)) {
            return *flags;
        }
        suggestion_offer(typed, (*flags)->name);
    }
    return NULL;
}

// A flag may stand before its command, so another command's flag is refused only at the end.
static const Flag *flag_named(const Options *options, const char *name, Error *error) {
    Suggestion suggestion = suggestion_for(name);
    const Flag *flag = flag_among((const Flag *const[]){&FLAG_HELP, &FLAG_VERSION, NULL}, &suggestion);
    if (!flag && options->command) {
        flag = flag_among(options->command->flags, &suggestion);
    }
    for (size_t i = 0; !flag && command_at(i); i++) {
        flag = flag_among(command_at(i)->flags, &suggestion);
    }
    if (!flag) {
        error_set(error, NULL, "there is no flag '%s'%s", name,
                  suggestion.best ? suggestion_text(&suggestion).text : "; see 'lockstep --help'");
    }
    return flag;
}

// Moves `*at` past the flag's value, if that is an argument of its own.
static bool take_flag(int count, char **arguments, int *at, Options *options, Error *error) {
    const char *equals = strchr(arguments[*at], '=');
    const char *name = arena_string(&options->arena, arguments[*at], strcspn(arguments[*at], "="));
    const Flag *flag = flag_named(options, name, error);
    if (!flag) {
        return false;
    }
    if (!flag->value && equals) {
        return fail(error, name, "this flag takes no value");
    }
    if (flag->value && !equals && *at + 1 == count) {
        return fail(error, name, "this flag needs a value");
    }
    const char *value = "";
    if (flag->value) {
        value = equals ? equals + 1 : arguments[++*at];
    }
    options->help |= flag == &FLAG_HELP;
    options->version |= flag == &FLAG_VERSION;
    vec_push(&options->given, (GivenFlag){flag, value});
    return (flag != &FLAG_SET || add_override(options, value, error)) &&
           (flag != &FLAG_SEED || set_seed(options, value, error)) &&
           (flag != &FLAG_BUDGET || set_budget(options, value, error));
}

static bool take_command(const char *word, Options *options, Error *error) {
    Suggestion suggestion = suggestion_for(word);
    for (size_t i = 0; command_at(i); i++) {
        if (strcmp(word, command_at(i)->name) == 0) {
            options->command = command_at(i);
            return true;
        }
        suggestion_offer(&suggestion, command_at(i)->name);
    }
    if (strcmp(word, "help") == 0) {
        options->help = true;
        return true;
    }
    return fail(error, NULL, "there is no command '%s'%s", word,
                suggestion.best ? suggestion_text(&suggestion).text : "; see 'lockstep --help'");
}

static bool flags_fit_command(const Options *options, Error *error) {
    const char *name = options->command->name;
    vec_each (given, &options->given) {
        Suggestion suggestion = suggestion_for(given->flag->name);
        if (flag_among(options->command->flags, &suggestion) != given->flag) {
            return fail(error, given->flag->name, "'%s' does not take this flag; see 'lockstep %s --help'", name, name);
        }
    }
    return true;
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
        } else if (!options->command) {
            sound = take_command(argument, options, error);
        } else {
            vec_push(&options->arguments, argument);
        }
    }
    if (!sound || options->help || options->version) {
        return sound;
    }
    if (!options->command) {
        return fail(error, NULL,
                    "give a command, as in 'lockstep check DUMPS/' or 'lockstep run PROFILES/'; see 'lockstep --help'");
    }
    return flags_fit_command(options, error);
}

void options_free(Options *options) {
    vec_free(&options->arguments);
    vec_free(&options->given);
    vec_free(&options->overrides);
    arena_free(&options->arena);
}

const char *option_value(const Options *options, const Flag *flag) {
    const char *value = NULL;
    vec_each (given, &options->given) {
        value = given->flag == flag ? given->value : value;
    }
    return value;
}
