#include <string.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/json/whatif.h"
#include "cli/pictures/sweep_page.h"
#include "cli/store/sweeps.h"
#include "cli/text/whatif.h"

static const Flag FLAG_BEST = {"--best", NULL, "find the fastest setting that passes check; KEY=LOW..HIGH is searched",
                               NULL};

// `--best KEY=LOW..HIGH` reads so naturally that it is taken for a --set, unless a file has that name.
static bool add_axes(const Options *options, WhatifSweep *sweep, NameVec *inputs, Error *error) {
    bool searches = option_value(options, &FLAG_BEST);
    bool sound = true;
    vec_each (given, &options->overrides) {
        sound = sound && sweep_add_axis(sweep, given, searches, error);
    }
    vec_each (argument, &options->arguments) {
        const char *equals = strchr(*argument, '=');
        if (!searches || !equals || access(*argument, F_OK) == 0) {
            vec_push(inputs, *argument);
            continue;
        }
        Site site = {.file = arena_format(&sweep->arena, "--best %s", *argument)};
        Assignment given = {arena_string(&sweep->arena, *argument, equals - *argument), equals + 1, site, site};
        sound = sound && sweep_add_axis(sweep, &given, true, error);
    }
    return sound && (sweep->axes.count ||
                     fail(error, NULL, "'whatif' needs something to change, as in --set nic_gbps=100,200,400"));
}

static int whatif(const Options *options, Screen *messages, Error *error) {
    bool json = option_value(options, &FLAG_JSON);
    bool searches = option_value(options, &FLAG_BEST);
    Schedule schedule;
    ProgressLine progress = progress_on(messages->file);
    WhatifSweep sweep = {.base = &schedule,
                         .request = {.seed = options->seed, .budget = options->budget},
                         .describe = json || option_value(options, &FLAG_DB) ? variant_as_json : NULL,
                         .progress = &progress};
    Options unchanged = *options;
    unchanged.overrides = (Assignments){0};
    unchanged.arguments = (NameVec){0};
    bool sound = add_axes(options, &sweep, &unchanged.arguments, error);
    if (sound) {
        StoredSweep stored = {0};
        sound = read_input(&unchanged, FROM_PROFILES, &schedule, messages, error) &&
                stored_sweep_open(&unchanged, &sweep, &stored, error) && sweep_run(&sweep, error);
        progress_clear(&progress);
        Screen screen = screen_for(stdout);
        bool is_whole = sound && stored.hooks.shares <= 1;
        if (sound) {
            stored_sweep_report(options, &stored, messages);
        }
        if (is_whole && json) {
            print_sweep_json(stdout, &sweep, searches);
        } else if (is_whole) {
            print_sweep(&screen, &sweep, searches, option_value(options, &FLAG_ALL));
        }
        if (is_whole) {
            sound = write_sweep_page(options, &sweep, error);
        } else if (sound && option_value(options, &FLAG_HTML)) {
            screen_warning(messages, "a share has no page; merge the databases, and run the whole sweep on the result");
        }
        stored_sweep_close(&stored);
        schedule_free(&schedule);
    }
    sweep_free(&sweep);
    vec_free(&unchanged.arguments);
    return sound ? STATUS_OK : STATUS_BAD_INPUT;
}

const Command WHATIF_COMMAND = {
    .name = "whatif",
    .arguments = "INPUT --set KEY=V1,V2 ... [FLAGS]",
    .summary = "step time under other networks, sizes, buckets and settings",
    .description =
        "Checks and runs a schedule, a recording or torch.profiler's traces under each combination of the values,\n"
        "and prints them beside the unchanged input. It exits with 0 unless the input is bad.\n\n"
        "A KEY is any that 'run --set' takes: cluster, a cluster's key such as nic_gbps, world, bucket_cap,\n"
        "compression, a scale such as compute_scale@3 for one slow GPU, or a schedule's parameter.\n",
    .flags = (const Flag *const[]){&FLAG_SET, &FLAG_BEST, &FLAG_CLUSTER, &FLAG_RECORDED_ON, &FLAG_JSON, &FLAG_ALL,
                                   &FLAG_HOSTFILE, &FLAG_SEED, &FLAG_BUDGET, &FLAG_DB, &FLAG_HTML, &FLAG_SHARE, NULL},
    .examples = "  lockstep whatif examples/ddp.sched --set nic_gbps=50,100 --set world=16,256\n"
                "  lockstep whatif examples/profiles --set cpu_scale@1=1.2,1.5\n"
                "  lockstep whatif examples/profiles --best --set bucket_cap=256KiB..25MiB\n",
    .run = whatif,
};
