#include "cli/validation_sweep.h"

#include <string.h>
#include <strings.h>

#include "base/output_file.h"
#include "cli/input.h"
#include "cli/pictures/measured_pages.h"
#include "cli/store/calibrations.h"
#include "cli/text/calibration.h"
#include "cli/text/validation.h"
#include "validate/sweep.h"

const Flag FLAG_SWEEP = {"--sweep", NULL, "measure these machines, and fit a cluster file to them", NULL};
const Flag FLAG_MAX_SIZE = {"--max-size", "SIZE", "the sweep's largest operation (default 1GiB; 64MiB on MPI)", NULL};
const Flag FLAG_OPERATIONS = {"--operations", "OP,...", "what the sweep measures (default: all)", NULL};

enum { USUAL_REPEATS = 3 };

typedef struct {
    const char *cluster; // The file to write.
    int world;
    Assignments known; // What the user says of the hardware.
    SizeSweepRequest sweep;
    Arena arena;
} Errand;

static bool read_operations(const char *list, int *kinds, Error *error) {
    for (const char *at = list; at; at = strchr(at, ',')) {
        at += at != list;
        Phrase name = phrase("%.*s", (int)MIN(strcspn(at, ","), 40), at);
        int kind = collective_named(name.text);
        if (kind == NONE) {
            return fail(error, FLAG_OPERATIONS.name, "there is no operation '%s'", name.text);
        }
        *kinds |= 1 << costed_as(kind);
    }
    return true;
}

static bool read_extent(const Options *options, SizeSweepRequest *request, Error *error) {
    const char *size = option_value(options, &FLAG_MAX_SIZE);
    if (size && (!parse_quantity(size, UNIT_BYTES, &request->max_bytes) || request->max_bytes < KIB)) {
        return fail(error, FLAG_MAX_SIZE.name, "expected a size of 1KiB or more, such as 256MiB, not '%s'", size);
    }
    return read_operations(option_value(options, &FLAG_OPERATIONS), &request->kinds, error);
}

// A wrong key is refused now, and not by the fit after minutes of measuring.
static bool read_settings(const Options *options, const Launch *launch, Errand *errand, Error *error) {
    Assignments all = input_settings(options);
    Settings trial = settings_default();
    bool sound = true;
    errand->world = sweep_usual_world(launch);
    vec_each (setting, &all) {
        if (strcasecmp(setting->key, "world") == 0) {
            sound =
                sound && parse_count(setting->value_site.file, setting->value, 2, WORLD_LIMIT, &errand->world, error);
        } else {
            sound = sound && settings_assign_cluster(&trial, setting, error);
            vec_push(&errand->known, *setting);
        }
    }
    settings_free(&trial);
    vec_free(&all);
    return sound && (errand->world > 1 || fail(error, FLAG_SWEEP.name, "a sweep needs two ranks or more")) &&
           launch_fits(launch, errand->world, error);
}

static bool read_paths(const Options *options, Errand *errand, Error *error) {
    const char *path = errand->cluster = option_value(options, &FLAG_OUTPUT);
    const char *description = option_value(options, &FLAG_CLUSTER);
    if (!path || strcmp(path, "-") == 0 || ends_with(path, ".csv")) {
        return fail(error, FLAG_SWEEP.name,
                    "name the cluster file, as in '-o ours.ini'; the measurements go to ours.csv");
    }
    const char *dot = strrchr(base_name(path), '.');
    NameVec inputs = {.items = &description, .count = description != NULL};
    errand->sweep.csv =
        arena_format(&errand->arena, "%.*s.csv", (int)(dot ? (size_t)(dot - path) : strlen(path)), path);
    return output_file_check(path, &inputs, error) && output_file_check(errand->sweep.csv, &inputs, error);
}

// The times of ranks that share a GPU say nothing of any cluster.
static bool write_launch_alone(const Errand *errand, const Team *team, const SizeSweepResult *result, Error *error) {
    int gpu = gpu_named(team->members[0].hello.device.model);
    Text text = {0};
    text_add(&text,
             "# Measured by ranks that shared a GPU, so communication is not calibrated.\nversion = 1\n\n[hardware]\n");
    if (gpu != NONE) {
        text_add(&text, "gpu = %s\n", gpu_name(gpu));
    }
    text_add(&text, "\n[performance]\nlaunch = %.3fus\n", (double)result->launch / MICROSECOND);
    bool sound = output_file_write(errand->cluster, &text, error);
    vec_free(&text);
    return sound;
}

static bool fit(const Options *options, const Errand *errand, Screen *screen, Screen *messages, Error *error) {
    const char *csv = errand->sweep.csv;
    Calibration calibration = {0};
    bool sound = calibrate_files(&(NameVec){.items = &csv, .count = 1}, &errand->known, &calibration, error);
    vec_each (warning, &calibration.warnings) {
        screen_warning(messages, *warning);
    }
    sound = sound && calibration_write(&calibration, errand->cluster, error);
    if (sound) {
        print_calibration(screen, &calibration);
    }
    sound = sound && store_calibration(options, &calibration, error) &&
            write_calibration_page(options, &calibration, error);
    calibration_free(&calibration);
    return sound;
}

static bool conclude(const Options *options, Errand *errand, const Team *team, const SizeSweepResult *result,
                     Screen *messages, Error *error) {
    Screen screen = screen_for(stdout);
    bool shared = team->ranks_per_gpu > 1;
    Phrase slowdown = team->gpus && result->slowdown
                          ? phrase(", and communication slows a kernel %.2f times", result->slowdown)
                          : (Phrase){""};
    print_team(&screen, team);
    screen_wrap(&screen, STYLE_PLAIN, 0,
                arena_format(&errand->arena, "%d measurements are in %s. A launch takes %s%s.", result->points,
                             errand->sweep.csv, format_time(result->launch).text, slowdown.text));
    screen_end_line(&screen);
    if (shared) {
        screen_wrap(&screen, STYLE_WARNING, 0,
                    "The ranks took turns on a shared GPU and talked through sockets, so the times of operations say "
                    "nothing of a cluster. Only the launch cost is kept. Run the sweep with one GPU for each rank.");
    }
    if (shared ? !write_launch_alone(errand, team, result, error) : !fit(options, errand, &screen, messages, error)) {
        return false;
    }
    screen_end_line(&screen);
    screen_wrap(&screen, STYLE_BOLD, 0,
                arena_format(&errand->arena, "Predict for these machines with --cluster %s.", errand->cluster));
    return true;
}

bool sweep_and_fit(const Options *options, const Launch *launch, int repeats, Team *team, Screen *messages,
                   Error *error) {
    ProgressLine progress = progress_on(stderr);
    Errand errand = {.sweep = {.repeats = repeats == NONE ? USUAL_REPEATS : MAX(repeats, 1), .progress = &progress}};
    SizeSweepResult result = {0};
    bool sound = read_paths(options, &errand, error) && read_extent(options, &errand.sweep, error) &&
                 read_settings(options, launch, &errand, error) && team_open(team, launch, errand.world, error) &&
                 run_sweep(team, &errand.sweep, &result, error);
    if (!sound && result.points) {
        screen_warning(messages,
                       arena_format(&errand.arena,
                                    "the %d measurements so far are in %s; 'lockstep calibrate' fits a cluster to them",
                                    result.points, errand.sweep.csv));
    }
    sound = sound && conclude(options, &errand, team, &result, messages, error);
    vec_free(&errand.known);
    arena_free(&errand.arena);
    return sound;
}
