#include "cli/input.h"

#include "traces/load.h"

static void add_cluster(Assignments *settings, const char *key, const Options *options, const Flag *flag) {
    const char *name = option_value(options, flag);
    if (name) {
        vec_push(settings, (Assignment){key, name, {.file = flag->name}, {.file = flag->name}});
    }
}

Assignments input_settings(const Options *options) {
    Assignments settings = {0};
    bool moved = option_value(options, &FLAG_RECORDED_ON);
    bool aimed = option_value(options, &FLAG_CLUSTER);
    // Either flag alone stands for both.
    add_cluster(&settings, "recorded_on", options, moved ? &FLAG_RECORDED_ON : &FLAG_CLUSTER);
    add_cluster(&settings, "cluster", options, aimed ? &FLAG_CLUSTER : &FLAG_RECORDED_ON);
    vec_each (override, &options->overrides) {
        vec_push(&settings, *override);
    }
    return settings;
}

bool read_input(const Options *options, Origin preferred, Schedule *schedule, Screen *messages, Error *error) {
    const char *hostfile = option_value(options, &FLAG_HOSTFILE);
    schedule_init(schedule);
    if (!options->arguments.count) {
        return fail(error, NULL, "'%s' needs an input: a file, a folder, or - for standard input",
                    options->command->name);
    }
    LoadRequest request = {.paths = options->arguments, .overrides = input_settings(options), .preferred = preferred};
    bool sound = load_input(&request, schedule, error) && (!hostfile || load_hosts(hostfile, schedule, error));
    vec_free(&request.overrides);
    if (sound && schedule->origin == FROM_TEXT && option_value(options, &FLAG_RECORDED_ON)) {
        return fail(error, FLAG_RECORDED_ON.name, "a schedule was not recorded anywhere; --cluster gives its cluster");
    }
    vec_each (warning, &schedule->warnings) {
        screen_warning(messages, *warning);
    }
    return sound;
}
