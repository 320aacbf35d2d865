// The man page and the shells' completions, written from the table of commands so that they cannot fall behind it.
#include "cli/options.h"
#include "cli/store/schema.h"
#include "include/lockstep.h"

static void put_roff(const char *text) {
    for (bool starts_line = true; *text; starts_line = *text++ == '\n') {
        fputs(starts_line && (*text == '.' || *text == '\'') ? "\\&" : "", stdout);
        if (starts_line && *text == '\n') {
            puts(".PP");
        } else if (*text == '-' || *text == '\\') {
            fputs(*text == '-' ? "\\-" : "\\e", stdout);
        } else {
            putchar(*text);
        }
    }
}

static void put_roff_line(const char *before, const char *text) {
    fputs(before, stdout);
    put_roff(text);
    fputs(ends_with(text, "\n") ? "" : "\n", stdout);
}

static void put_man_command(const Command *command) {
    printf(".SS lockstep %s ", command->name);
    put_roff_line("", command->arguments);
    put_roff_line("", command->description);
    for (const Flag *const *flag = command->flags; *flag; flag++) {
        put_roff_line(".TP\n.B ", flag_usage(*flag).text);
        put_roff_line("", (*flag)->help);
    }
    put_roff_line(".PP\n.EX\n", command->examples);
    puts(".EE");
}

static void put_man_page(void) {
    puts(".TH LOCKSTEP 1 \"\" \"lockstep " LOCKSTEP_VERSION "\"\n"
         ".SH NAME\nlockstep \\- explain and predict the hangs and the timing of distributed training\n"
         ".SH SYNOPSIS\n.B lockstep\n.I COMMAND\n.RI [ INPUT ]\n.RI [ FLAGS ]\n"
         ".SH DESCRIPTION\nlockstep simulates the communication of a distributed PyTorch job, from its logs, dumps or "
         "profiles, or from a short written schedule.\n.PP");
    put_roff_line("", HELP_ON_INPUTS);
    puts(".SH COMMANDS");
    for (size_t i = 0; command_at(i); i++) {
        put_man_command(command_at(i));
    }
    put_roff_line(".SH EXIT STATUS\n", HELP_ON_STATUSES);
    puts(".SH ENVIRONMENT\n.TP\n.B NO_COLOR\nIf it is set, the text has no colour.\n"
         ".TP\n.B LOCKSTEP_WORKERS\nThe folder of the programs that validate starts, if they are not beside lockstep.\n"
         ".SH SEE ALSO\nThe manual and the examples are in share/doc/lockstep, under the same prefix as the program.");
}

static void put_stored_names(void) {
    for (size_t i = 0; schema_object(i); i++) {
        printf(" %s", schema_object(i)->name);
    }
}

static void put_bash(void) {
    fputs("_lockstep() {\n    local word=${COMP_WORDS[COMP_CWORD]} flags='' words=''\n    case ${COMP_WORDS[1]} in\n",
          stdout);
    for (size_t i = 0; command_at(i); i++) {
        printf("    %s) flags='--help", command_at(i)->name);
        for (const Flag *const *flag = command_at(i)->flags; *flag; flag++) {
            printf(" %s", (*flag)->name);
        }
        puts("' ;;");
    }
    fputs("    esac\n    if [[ $COMP_CWORD == 1 ]]; then\n        words='--help --version", stdout);
    for (size_t i = 0; command_at(i); i++) {
        printf(" %s", command_at(i)->name);
    }
    fputs("'\n    elif [[ $word == -* ]]; then\n        words=$flags\n"
          "    elif [[ ${COMP_WORDS[1]} == query && $COMP_CWORD == 3 ]]; then\n        words='",
          stdout);
    put_stored_names();
    puts("'\n    fi\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\n"
         "complete -o default -F _lockstep lockstep");
}

// Within single quotes, and within the brackets and colons of zsh's descriptions.
static void put_zsh_text(const char *text) {
    for (; *text; text++) {
        fputs(*text == '\'' ? "'\\'" : strchr("[]:\\", *text) ? "\\" : "", stdout);
        putchar(*text);
    }
}

static void put_zsh_command(const Command *command) {
    printf("%s) _arguments '--help[show the flags]'", command->name);
    for (const Flag *const *flag = command->flags; *flag; flag++) {
        printf(" \\\n    '*%s[", (*flag)->name);
        put_zsh_text((*flag)->help);
        putchar(']');
        if ((*flag)->value) {
            putchar(':');
            put_zsh_text((*flag)->value);
            fputs(strstr((*flag)->value, "FILE") ? ":_files" : ":", stdout);
        }
        putchar('\'');
    }
    if (command == &QUERY_COMMAND) {
        fputs(" '1:database:_files' '2:view:(", stdout);
        put_stored_names();
    }
    puts(command == &QUERY_COMMAND ? ")' ;;" : " '*:file:_files' ;;");
}

static void put_zsh(void) {
    puts("#compdef lockstep\nif (( CURRENT == 2 )); then\n    local -a subcommands=(");
    for (size_t i = 0; command_at(i); i++) {
        printf("        '%s:", command_at(i)->name);
        put_zsh_text(command_at(i)->summary);
        puts("'");
    }
    puts("    )\n    _describe command subcommands\n    return\nfi\nshift words\n(( CURRENT-- ))\ncase $words[1] in");
    for (size_t i = 0; command_at(i); i++) {
        put_zsh_command(command_at(i));
    }
    puts("esac");
}

static int generate(const Options *options, Screen *messages, Error *error) {
    static const struct {
        const char *name;
        void (*put)(void);
    } kinds[] = {{"man", put_man_page}, {"bash", put_bash}, {"zsh", put_zsh}};
    (void)messages;
    for (size_t i = 0; options->arguments.count == 1 && i < COUNT_OF(kinds); i++) {
        if (strcmp(options->arguments.items[0], kinds[i].name) == 0) {
            kinds[i].put();
            return STATUS_OK;
        }
    }
    error_set(error, NULL, "'generate' takes one of man, bash and zsh");
    return STATUS_BAD_INPUT;
}

const Command GENERATE_COMMAND = {
    .name = "generate",
    .arguments = "man|bash|zsh",
    .summary = "print the man page, or a shell's completion",
    .description = "Prints the man page, or the completion for a shell. 'make install' puts them in their places.\n",
    .flags = (const Flag *const[]){NULL},
    .examples = "  source <(lockstep generate bash)\n",
    .run = generate,
};
