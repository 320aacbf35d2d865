#include "cli/input.h"

#include "traces/load.h"
#include "traces/variant.h"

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

bool option_count(const Options *options, const Flag *flag, int *count, Error *error) {
    Assignment given = {.value = option_value(options, flag), .value_site.file = flag->name};
    return !given.value || property_store(&(Property){.name = "this flag", .type = TYPE_COUNT}, &given, count, error);
}

void warn_of_assumptions(const Cluster *cluster, Screen *messages) {
    KeySet assumed = cluster->assumed & ~cluster->overridden;
    if (assumed) {
        Text text = {0};
        text_add(&text, "%s does not say everything; assuming ", cluster->name);
        text_add_keys(&text, cluster, assumed);
        screen_warning(messages, text.items);
        vec_free(&text);
    }
}

bool check_has_input(const Options *options, Error *error) {
    return options->arguments.count ||
           fail(error, NULL, "'%s' needs an input: a file, a folder, or - for standard input", options->command->name);
}

static bool read_request(const Options *options, LoadRequest request, Schedule *schedule, Screen *messages,
                         Error *error) {
    const char *hostfile = option_value(options, &FLAG_HOSTFILE);
    schedule_init(schedule);
    if (!check_has_input(options, error)) {
        return false;
    }
    request.paths = options->arguments;
    request.overrides = input_settings(options);
    bool sound = load_input(&request, schedule, error) && (!hostfile || load_hosts(hostfile, schedule, error));
    vec_free(&request.overrides);
    if (sound && schedule->origin == FROM_TEXT && !is_from_recorder(schedule) &&
        option_value(options, &FLAG_RECORDED_ON)) {
        return fail(error, FLAG_RECORDED_ON.name, "a schedule was not recorded anywhere; --cluster gives its cluster");
    }
    warn_of_assumptions(&schedule->settings.cluster, messages);
    vec_each (warning, &schedule->warnings) {
        screen_warning(messages, *warning);
    }
    return sound;
}

bool read_input(const Options *options, Origin preferred, Schedule *schedule, Screen *messages, Error *error) {
    return read_request(options, (LoadRequest){.preferred = preferred}, schedule, messages, error);
}

bool read_evidence(const Options *options, Schedule *schedule, Schedule *aside, Screen *messages, Error *error) {
    return read_request(options, (LoadRequest){.preferred = FROM_DUMPS, .takes_logs = true, .aside = aside}, schedule,
                        messages, error);
}
