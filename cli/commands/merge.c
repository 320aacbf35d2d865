#include "cli/store/merge.h"

#include <sys/stat.h>

#include "cli/options.h"

static bool is_same_file(const char *a, const char *b) {
    struct stat one;
    struct stat other;
    return stat(a, &one) == 0 && stat(b, &other) == 0 && one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

static int merge(const Options *options, Screen *messages, Error *error) {
    (void)messages;
    const char *target = option_value(options, &FLAG_OUTPUT);
    if (!target || !options->arguments.count) {
        error_set(error, NULL, "'merge' needs databases and an output, as in 'lockstep merge sweep.*.db -o sweep.db'");
        return STATUS_BAD_INPUT;
    }
    // A pattern such as *.db takes in the output as well.
    NameVec sources = {0};
    vec_each (path, &options->arguments) {
        if (!is_same_file(*path, target)) {
            vec_push(&sources, *path);
        }
    }
    MergeCounts counts = {0};
    bool sound = database_check(target, &sources, error) && merge_databases(&sources, target, &counts, error);
    if (sound) {
        printf("Runs added: %lld. Already there: %lld.\n", (long long)counts.added, (long long)counts.known);
    }
    vec_free(&sources);
    return sound ? STATUS_OK : STATUS_BAD_INPUT;
}

const Command MERGE_COMMAND = {
    .name = "merge",
    .arguments = "DB... -o DB",
    .summary = "bring stored results into one database",
    .description = "Adds the runs of the databases to the output, all or none. Runs that it has already are left out.\n"
                   "The shares of a 'whatif --db' merge into the rows that one process would have stored.\n",
    .flags = (const Flag *const[]){&FLAG_OUTPUT, NULL},
    .examples = "  lockstep merge sweep.*.db -o sweep.db\n",
    .run = merge,
};
