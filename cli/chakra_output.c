#include "cli/chakra_output.h"

#include <sys/stat.h>
#include <unistd.h>

#include "analysis/convert.h"
#include "analysis/timing/run.h"
#include "base/output_file.h"
#include "cli/input.h"
#include "cli/json/writer.h"
#include "traces/chakra/export.h"
#include "traces/chakra/origin.h"

// A folder gets a prefix inside it.
static const char *prefix_for(const char *output, Arena *arena) {
    struct stat status;
    if (ends_with(output, "/")) {
        mkdir(output, ACCESSPERMS); // If this fails, so does the first file, which says why.
        return arena_format(arena, "%sjob", output);
    }
    return stat(output, &status) == 0 && S_ISDIR(status.st_mode) ? arena_format(arena, "%s/job", output) : output;
}

static bool can_write(Schedule *schedule, const char *prefix, Error *error) {
    Ranks missing = schedule_missing_ranks(schedule);
    const char *beyond = arena_format(&schedule->arena, "%s.%d.et", prefix, schedule->world);
    bool sound = true;
    if (schedule->origin == FROM_DUMPS) {
        sound =
            fail(error, "--to", "dumps hold no durations; 'lockstep convert --plain' makes a schedule of them first");
    } else if (missing.count) {
        sound = fail(error, "--to", "a Chakra workload needs every rank, and there is no profile of %s",
                     ranks_phrase(&missing).text);
    } else if (is_from_chakra(schedule) && schedule->has_doubts) {
        sound = fail(error, "--to", "these traces do not hold the whole job; 'lockstep check' says what they lack");
    } else if (access(beyond, F_OK) == 0) {
        sound =
            fail(error, beyond, "this is of a larger workload, and would be read with the new one; remove that first");
    }
    // No trace can be an input unless the first is, since their names give the ranks.
    sound = sound && output_file_check(arena_format(&schedule->arena, "%s.0.et", prefix), &schedule->files, error);
    vec_free(&missing);
    return sound;
}

static bool write_files(ChakraExport *export, Schedule *schedule, const char *prefix, NameVec *paths, Error *error) {
    Text bytes = {0};
    bool sound = true;
    for (int rank = 0; sound && rank < schedule->world; rank++) {
        vec_push(paths, arena_format(&schedule->arena, "%s.%d.et", prefix, rank));
        sound = chakra_write_rank(export, rank, &bytes, error) && output_file_write(vec_last(paths), &bytes, error);
        bytes.count = 0;
    }
    const char *groups = arena_format(&schedule->arena, "%s.groups.json", prefix);
    if (sound && (export->has_groups || access(groups, F_OK) == 0)) {
        vec_push(paths, groups);
        chakra_write_groups(export, &bytes);
        sound = output_file_write(groups, &bytes, error);
    }
    vec_free(&bytes);
    return sound;
}

static void warn_of_losses(const ChakraExport *export, const Schedule *schedule, const NameVec *paths,
                           Screen *messages) {
    Text caveat = {0};
    compare_export(schedule, paths, &caveat);
    if (caveat.count) {
        screen_warning(messages, caveat.items);
    }
    vec_free(&caveat);
    if (schedule->choices.count || schedule->slots.count || schedule->draws_times) {
        screen_warning(messages, "a trace has no choices, so these hold one way that the schedule can go");
    }
    if (export->drops_peers) {
        screen_warning(messages, "communication whose kind, size or peer was not recorded is written as compute");
    }
    if (export->exceeds_astra) {
        screen_warning(messages, "ASTRA-sim does not run reduce, gather or scatter, which these traces have");
    }
}

static void print_summary(const Options *options, const ChakraExport *export, Schedule *schedule, const char *prefix) {
    if (option_value(options, &FLAG_JSON)) {
        yajl_gen json = json_begin(stdout);
        put_string(key(json, "output"), prefix);
        yajl_gen_integer(key(json, "world"), schedule->world);
        yajl_gen_integer(key(json, "nodes"), export->nodes);
        json_end(json, stdout);
        return;
    }
    Screen screen = screen_for(stdout);
    screen_put(&screen, STYLE_PLAIN,
               arena_format(&schedule->arena, "Wrote %lld nodes to %s.*.et", (long long)export->nodes, prefix));
    if (export->has_groups) {
        screen_put(&screen, STYLE_PLAIN, arena_format(&schedule->arena, ", and the groups to %s.groups.json", prefix));
    }
    screen_end_line(&screen);
}

bool convert_to_chakra(const Options *options, Screen *messages, Error *error) {
    const char *output = option_value(options, &FLAG_OUTPUT);
    if (!output || strcmp(output, "-") == 0) {
        return fail(error, "--to", "Chakra has a file for each rank, so give -o PREFIX or -o FOLDER/");
    }
    Schedule schedule;
    bool sound = read_input(options, FROM_PROFILES, &schedule, messages, error);
    const char *prefix = sound ? prefix_for(output, &schedule.arena) : NULL;
    sound = sound && can_write(&schedule, prefix, error);
    if (sound) {
        NameVec paths = {0};
        ChakraExport export;
        chakra_begin(&export, &schedule, likely_conditions(0));
        sound = write_files(&export, &schedule, prefix, &paths, error);
        if (sound) {
            warn_of_losses(&export, &schedule, &paths, messages);
            print_summary(options, &export, &schedule, prefix);
        }
        chakra_end(&export);
        vec_free(&paths);
    }
    schedule_free(&schedule);
    return sound;
}
