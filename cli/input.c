#include "cli/input.h"

#include "traces/load.h"

bool read_input(const Options *options, Origin preferred, Schedule *schedule, Screen *messages, Error *error) {
    const char *hostfile = option_value(options, &FLAG_HOSTFILE);
    schedule_init(schedule);
    if (!options->arguments.count) {
        return fail(error, NULL, "'%s' needs an input: a file, a folder, or - for standard input",
                    options->command->name);
    }
    LoadRequest request = {.paths = options->arguments, .overrides = options->overrides, .preferred = preferred};
    bool sound = load_input(&request, schedule, error) && (!hostfile || load_hosts(hostfile, schedule, error));
    vec_each (warning, &schedule->warnings) {
        screen_warning(messages, *warning);
    }
    return sound;
}
