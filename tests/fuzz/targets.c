// A libFuzzer target for each parser. FUZZ_TARGET names the one to run.
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "models/clusters/load.h"
#include "models/witness.h"
#include "traces/language/parser.h"
#include "traces/load.h"
#include "validate/calibration/measurements.h"

// The same bytes, for readers of each kind.
typedef struct {
    Extent extent;
    const char *path, *text;
    Schedule *schedule;
    Error *error;
} Input;

static void read_as(const Input *input, const Format *format, size_t ranks) {
    InputFile files[] = {{.path = "rank0", .archive = input->path, .stored = input->extent},
                         {.path = "rank1", .archive = input->path, .stored = input->extent}};
    input->schedule->origin = format->origin;
    format->read(&(InputFiles){files, ranks, ranks}, &(Assignments){0}, input->schedule, input->error);
}

static void fuzz_survey(const Input *input) {
    Survey survey = {.arena = &input->schedule->arena};
    survey_paths(&survey, &(NameVec){(const char *[]){input->path}, 1, 1}, input->error);
    survey_free(&survey);
}

static void fuzz_cluster(const Input *input) {
    Cluster cluster;
    cluster_load(input->path, &(Site){.file = "--cluster"}, &input->schedule->arena, &cluster, input->error);
}

static void fuzz_measurements(const Input *input) {
    Measurements measurements = {0};
    measurements_read(&(NameVec){(const char *[]){input->path}, 1, 1}, &(Hints){0}, &measurements, input->error);
    measurements_free(&measurements);
}

static void fuzz_hosts(const Input *input) {
    input->schedule->world = 8;
    load_hosts(input->path, input->schedule, input->error);
}

static void fuzz_witness(const Input *input) {
    static const char text[] = "world 2\nthread saver { mark saved }\nmaybe 0.5 { barrier }\nany_order { sync; sync }";
    Witness witness = {0};
    if (!parse_schedule("job.sched", text, &(Assignments){0}, input->schedule, input->error)) {
        abort();
    }
    witness_read(input->text, input->schedule, &witness, input->error);
    witness_free(&witness);
}

typedef struct {
    const char *name;
    void (*run)(const Input *input); // Or else:
    const Format *format;
    size_t ranks; // Where a file's name gives its rank, it is read as two, which then have to be joined.
} Target;

static const Target TARGETS[] = {
    {"schedule", .format = &SCHEDULE_FORMAT, 1},
    {"pickle", .format = &FLIGHT_RECORDER_FORMAT, 2},
    {"dump_json", .format = &FLIGHT_RECORDER_FORMAT, 2},
    {"profile", .format = &KINETO_FORMAT, 2},
    {"nsight", .format = &NSIGHT_FORMAT, 1},
    {"chakra", .format = &CHAKRA_FORMAT, 2},
    {"recording", .format = &RECORDER_FORMAT, 1},
    {"log", .format = &JOB_LOG_FORMAT, 1},
    {"archive", .run = fuzz_survey},
    {"cluster", .run = fuzz_cluster},
    {"measurements", .run = fuzz_measurements},
    {"hosts", .run = fuzz_hosts},
    {"witness", .run = fuzz_witness},
};

static const Target *chosen_target(void) {
    const char *name = getenv("FUZZ_TARGET");
    for (size_t i = 0; name && i < COUNT_OF(TARGETS); i++) {
        if (strcmp(name, TARGETS[i].name) == 0) {
            return &TARGETS[i];
        }
    }
    fputs("FUZZ_TARGET must name one of the targets in tests/fuzz/targets.c\n", stderr);
    abort();
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's name.
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const Target *target = chosen_target();
    int file = memfd_create("input", 0);
    if (file < 0 || write(file, bytes, size) != (ssize_t)size) {
        abort();
    }
    Schedule schedule;
    Error error;
    schedule_init(&schedule);
    Input input = {{file, 0, (int64_t)size},
                   arena_format(&schedule.arena, "/dev/fd/%d", file),
                   arena_string(&schedule.arena, (const char *)bytes, size),
                   &schedule,
                   &error};
    if (target->run) {
        target->run(&input);
    } else if (size) {
        read_as(&input, target->format, target->ranks);
    }
    schedule_free(&schedule);
    close(file);
    return 0;
}
// NOLINTEND(readability-identifier-naming)
