#include <string.h>
#include <strings.h>

#include "cli/input.h"
#include "cli/validation_output.h"

enum { STATUS_OF_SIGNAL = 128 };

static const Flag FLAG_BACKEND = {"--backend", "nccl|mpi", "what to run on (default: nccl if there is a GPU)", NULL};
static const Flag FLAG_DEADLINE = {"--deadline", "TIME", "end each pass after this long (default: from the prediction)",
                                   NULL};
static const Flag FLAG_REPEATS = {"--repeats", "N", "timed passes after the checked one (default 3; 1 if it is long)",
                                  NULL};
static const Flag FLAG_RENDEZVOUS = {"--rendezvous", "HOST:PORT", "where rank 0 listens, if the launcher does not tell",
                                     NULL};

static bool read_launch(const Options *options, Launch *launch, Error *error) {
    const char *name = option_value(options, &FLAG_BACKEND);
    HarnessBackend wanted = !name ? HARNESS_AUTO : strcasecmp(name, "nccl") == 0 ? HARNESS_NCCL : HARNESS_MPI;
    if (wanted == HARNESS_MPI && strcasecmp(name, "mpi") != 0) {
        return fail(error, FLAG_BACKEND.name, "expected nccl or mpi, not '%s'", name);
    }
    return launch_detect(wanted, option_value(options, &FLAG_RENDEZVOUS), launch, error);
}

// Leaves `count` as it is if the flag was not given.
static bool read_count_flag(const Options *options, const Flag *flag, int least, int most, int *count, Error *error) {
    const char *text = option_value(options, flag);
    return !text || parse_count(flag->name, text, least, most, count, error);
}

static bool read_request(const Options *options, ValidationRequest *request, Error *error) {
    enum { REPEAT_LIMIT = 1000 };
    const char *deadline = option_value(options, &FLAG_DEADLINE);
    *request =
        (ValidationRequest){.conditions = {.resolution = MOST_LIKELY, .draws.seed = options->seed}, .repeats = NONE};
    if (deadline && (!parse_quantity(deadline, UNIT_TIME, &request->deadline) || request->deadline < SECOND)) {
        return fail(error, FLAG_DEADLINE.name, "expected a time of 1s or more, such as 30s or 5min, not '%s'",
                    deadline);
    }
    return read_count_flag(options, &FLAG_REPEATS, 0, REPEAT_LIMIT, &request->repeats, error);
}

// An interrupted command ends as shells expect it to.
static int dismiss(Team *team, int status, Screen *messages) {
    int signal = team->signal;
    fflush(stdout);
    if (!team_close(team)) {
        screen_warning(messages, "a rank's process failed while it was ending");
    }
    return signal ? STATUS_OF_SIGNAL + signal : status;
}

static int validate_input(const Options *options, const Launch *launch, Screen *messages, Error *error) {
    ValidationRequest request;
    if (!read_request(options, &request, error)) {
        return STATUS_BAD_INPUT;
    }
    Schedule schedule;
    Validation validation = {0};
    int status = STATUS_BAD_INPUT;
    if (read_input(options, FROM_PROFILES, &schedule, messages, error) &&
        validate(&schedule, launch, request, &validation, error)) {
        Screen screen = screen_for(stdout);
        if (option_value(options, &FLAG_JSON)) {
            print_validation_json(stdout, &validation);
        } else {
            print_validation(&screen, &validation, option_value(options, &FLAG_ALL));
        }
        status = status_of(validation.verdict);
    }
    status = dismiss(&validation.team, status, messages);
    validation_free(&validation);
    schedule_free(&schedule);
    return status;
}

static int validate_command(const Options *options, Screen *messages, Error *error) {
    Launch launch;
    if (!read_launch(options, &launch, error)) {
        return STATUS_BAD_INPUT;
    }
    if (launch.idle) {
        return STATUS_OK;
    }
    if (launch.launcher && launch.rank > 0) {
        launch_become_worker(&launch, error);
        return STATUS_BAD_INPUT;
    }
    if (*launch.warning.text) {
        screen_warning(messages, launch.warning.text);
    }
    return validate_input(options, &launch, messages, error);
}

const Command VALIDATE_COMMAND = {
    .name = "validate",
    .arguments = "INPUT [FLAGS]",
    .summary = "run it for real, on NCCL or MPI, beside the prediction",
    .description =
        "Runs a schedule for real, and prints what happened beside what was predicted: the verdict, where each\n"
        "rank stopped, and the times. It uses NCCL where there is a GPU, and MPI elsewhere. By itself it starts\n"
        "all ranks on this machine. For several machines, start it once for each rank with mpirun, srun or torchrun.\n",
    .flags = (const Flag *const[]){&FLAG_SET, &FLAG_CLUSTER, &FLAG_JSON, &FLAG_ALL, &FLAG_SEED, &FLAG_BACKEND,
                                   &FLAG_DEADLINE, &FLAG_REPEATS, &FLAG_RENDEZVOUS, NULL},
    .examples = "  lockstep validate examples/ddp.sched\n"
                "  lockstep validate examples/exchange.sched --set size=1GiB\n",
    .run = validate_command,
};
