#include <errno.h>
#include <string.h>

#include "cli/artifacts.h"
#include "include/lockstep.h"

int main(int count, char **arguments) {
    Screen messages = screen_for(stderr);
    Options options = {0};
    Error error = {.caret = 0};
    int status = STATUS_OK;
    if (!options_parse(count, arguments, &options, &error)) {
        status = STATUS_BAD_INPUT;
    } else if (options.help) {
        print_help(stdout, options.command);
    } else if (options.version) {
        puts("lockstep " LOCKSTEP_VERSION);
    } else {
        status =
            check_artifacts(&options, &error) ? options.command->run(&options, &messages, &error) : STATUS_BAD_INPUT;
    }
    if (status != STATUS_BAD_INPUT && (fflush(stdout) != 0 || ferror(stdout))) {
        error_set(&error, NULL, "cannot write the result: %s", strerror(errno));
        status = STATUS_BAD_INPUT;
    }
    if (status == STATUS_BAD_INPUT) {
        screen_error(&messages, &error);
    }
    options_free(&options);
    return status;
}
