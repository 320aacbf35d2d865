#include "cli/conversion.h"

#include <string.h>
#include <strings.h>

#include "analysis/convert.h"
#include "base/output_file.h"
#include "cli/input.h"
#include "traces/language/outline.h"
#include "traces/load.h"
#include "traces/printer/issued.h"
#include "traces/printer/print.h"
#include "traces/recorder/plain.h"
#include "traces/variant.h"

// The plain form cannot apply these later, since they rewrite a recording's operations.
static bool rewrites_recording(const Assignment *setting) {
    return strcasecmp(setting->key, "world") == 0 || strcasecmp(setting->key, "bucket_cap") == 0 ||
           strcasecmp(setting->key, "compression") == 0;
}

// The recorder's reader works some settings into the times and the ranks, so it needs them all.
static bool read_recording_as(const Options *options, const char *form, Schedule *schedule, Screen *messages,
                              Error *error) {
    Options again = *options;
    again.overrides = (Assignments){0};
    vec_each (override, &options->overrides) {
        vec_push(&again.overrides, *override);
    }
    vec_push(&again.overrides, (Assignment){.key = form, .value = ""});
    schedule_free(schedule);
    bool sound = read_input(&again, FROM_DUMPS, schedule, messages, error);
    vec_free(&again.overrides);
    return sound;
}

// Settings go into the text, where they can be seen and changed, so a recording is read as it was recorded.
static bool read_unchanged(const Options *options, bool plain, Schedule *schedule, Screen *messages, Error *error) {
    Options bare = {.command = options->command, .arguments = options->arguments};
    const Flag *cluster = option_value(options, &FLAG_RECORDED_ON) ? &FLAG_RECORDED_ON : &FLAG_CLUSTER;
    if (option_value(options, cluster)) {
        vec_push(&bare.given, (GivenFlag){cluster, option_value(options, cluster)});
    }
    vec_each (override, &options->overrides) {
        if (plain && rewrites_recording(override)) {
            vec_push(&bare.overrides, *override);
        }
    }
    bool sound = read_evidence(&bare, schedule, NULL, messages, error);
    if (sound && schedule->log_facts && !schedule->threads.count) {
        sound = fail(
            error, options->arguments.items[0],
            "logs hold no schedule, so only 'lockstep check' and 'lockstep info' can use them; "
            "for this command, give Flight Recorder dumps, torch.profiler's traces, or what 'lockstep record' writes");
    }
    vec_free(&bare.given);
    vec_free(&bare.overrides);
    if (sound && is_from_recorder(schedule)) {
        return read_recording_as(options, plain ? PLAIN_RECORDING_KEY : FOLDED_RECORDING_KEY, schedule, messages,
                                 error);
    }
    // A schedule may be valid only with its settings, and is parsed again with them.
    return sound || (schedule->source.text && options->overrides.count && !plain);
}

static bool output_is_free(const Options *options, const Conversion *conversion, Error *error) {
    const Schedule *input = &conversion->input;
    NameVec inputs = {0};
    vec_each (path, &options->arguments) {
        vec_push(&inputs, *path);
    }
    vec_each (path, &input->files) {
        vec_push(&inputs, *path);
    }
    vec_each (given, &options->given) {
        if (given->flag == &FLAG_HOSTFILE || given->flag == &FLAG_CLUSTER || given->flag == &FLAG_RECORDED_ON) {
            vec_push(&inputs, given->value);
        }
    }
    bool sound = output_file_check(conversion->output, &inputs, error);
    vec_free(&inputs);
    return sound;
}

static bool add_settings(const Options *options, bool made_plain, const Text *bare, Conversion *conversion,
                         Error *error) {
    Assignments all = input_settings(options);
    Assignments settings = {0};
    bool is_recording = conversion->input.origin != FROM_TEXT && !made_plain;
    vec_each (setting, &all) {
        if (!(made_plain && rewrites_recording(setting)) &&
            (is_recording || strcmp(setting->key, "recorded_on") != 0)) {
            vec_push(&settings, *setting);
        }
    }
    bool sound = text_with_overrides(conversion->name, text_string(bare), &settings, &conversion->text, error);
    vec_free(&all);
    vec_free(&settings);
    return sound;
}

static bool add_machines(const char *hostfile, Conversion *conversion, Error *error) {
    Outline outline;
    bool sound = outline_parse(conversion->name, conversion->text.items, &(Assignments){0}, &outline, error) &&
                 load_hosts(hostfile, &outline.schedule, error);
    if (sound) {
        text_add(&conversion->text, "%s", vec_last(&conversion->text) == '\n' ? "" : "\n");
        print_machines(&outline.schedule, &conversion->text);
    }
    outline_free(&outline);
    return sound;
}

// What a model issues depends on the settings, so it is read again with them.
static bool list_what_models_issue(const Options *options, Conversion *conversion, Error *error) {
    Assignments settings = input_settings(options);
    const ScheduleSource *source = &conversion->input.source;
    Outline outline;
    bool sound = outline_parse(source->path, source->text, &settings, &outline, error) &&
                 print_issued(&outline.schedule, &conversion->text, error);
    outline_free(&outline);
    vec_free(&settings);
    return sound;
}

bool convert_input(const Options *options, bool plain, Conversion *conversion, Screen *messages, Error *error) {
    const char *output = option_value(options, &FLAG_OUTPUT);
    const char *hostfile = option_value(options, &FLAG_HOSTFILE);
    *conversion = (Conversion){.output = output ? output : "-"};
    const Schedule *input = &conversion->input;
    if (!read_unchanged(options, plain, &conversion->input, messages, error) ||
        !output_is_free(options, conversion, error)) {
        return false;
    }
    if (strcmp(conversion->output, "-") == 0 && option_value(options, &FLAG_JSON)) {
        return fail(error, FLAG_JSON.name, "the schedule would go to standard output too; give -o FILE");
    }
    if (plain && input->framework) {
        return list_what_models_issue(options, conversion, error);
    }
    bool made_plain = plain && input->origin != FROM_TEXT;
    bool is_text = !made_plain && input->source.path && !is_from_recorder(input);
    conversion->is_written = is_text && input->origin == FROM_TEXT;
    conversion->name = is_text ? input->source.path : CONVERTED_NAME;

    Text bare = {0};
    Text caveat = {0};
    bool sound = (made_plain ? convert_plainly : convert_schedule)(input, &bare, &caveat, error) &&
                 add_settings(options, made_plain, &bare, conversion, error) &&
                 (!hostfile || add_machines(hostfile, conversion, error));
    if (sound && input->log_facts) {
        screen_warning(messages, "a schedule cannot hold what the logs beside the dumps say, so 'check' may know more "
                                 "of the folder than of this file");
    }
    if (sound && caveat.count) {
        screen_warning(messages, caveat.items);
    }
    vec_free(&caveat);
    vec_free(&bare);
    return sound;
}

void conversion_free(Conversion *conversion) {
    schedule_free(&conversion->input);
    vec_free(&conversion->text);
}

Screen summary_screen(const Conversion *conversion, const Screen *messages) {
    return strcmp(conversion->output, "-") == 0 ? *messages : screen_for(stdout);
}
