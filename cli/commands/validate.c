#include <strings.h>

#include "cli/injection.h"
#include "cli/input.h"
#include "cli/json/validation.h"
#include "cli/pictures/measured_pages.h"
#include "cli/store/validations.h"
#include "cli/text/validation.h"
#include "cli/validation_sweep.h"
#include "cli/witness.h"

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

static bool read_request(const Options *options, ValidationRequest *request, Error *error) {
    enum { REPEAT_LIMIT = 1000 };
    const char *deadline = option_value(options, &FLAG_DEADLINE);
    const char *repeats = option_value(options, &FLAG_REPEATS);
    *request = (ValidationRequest){.check = {.seed = options->seed, .budget = options->budget}, .repeats = NONE};
    if (deadline && (!parse_quantity(deadline, UNIT_TIME, &request->deadline) || request->deadline < SECOND)) {
        return fail(error, FLAG_DEADLINE.name, "expected a time of 1s or more, such as 30s or 5min, not '%s'",
                    deadline);
    }
    return !repeats || parse_count(FLAG_REPEATS.name, repeats, 0, REPEAT_LIMIT, &request->repeats, error);
}

static bool check_mode(const Options *options, Error *error) {
    const Flag *const *foreign = (const Flag *const[]){&FLAG_OUTPUT, &FLAG_MAX_SIZE, &FLAG_OPERATIONS, NULL};
    const Flag *const *foreign_to_sweep =
        (const Flag *const[]){&FLAG_JSON, &FLAG_WITNESS, &FLAG_INJECT, &FLAG_DEADLINE, NULL};
    bool sweep = option_value(options, &FLAG_SWEEP);
    for (const Flag *const *flag = sweep ? foreign_to_sweep : foreign; *flag; flag++) {
        if (option_value(options, *flag)) {
            return fail(error, (*flag)->name, "this flag %s --sweep", sweep ? "does not go with" : "needs");
        }
    }
    return !sweep || !options->arguments.count || fail(error, FLAG_SWEEP.name, "a sweep takes no input");
}

// An interrupted command ends as shells expect it to.
static int dismiss(Team *team, int status, Screen *messages, const Error *error) {
    int signal = team->signal;
    fflush(stdout);
    if (signal && status == STATUS_BAD_INPUT) {
        screen_error(messages, error);
    }
    if (!team_close(team)) {
        screen_warning(messages, "a rank's process failed while it was ending");
    }
    return signal ? STATUS_OF_SIGNAL + signal : status;
}

static void warn_if_long(const Validation *validation, Screen *messages) {
    if (validation->forecast.longest > MINUTE && !validation->request.deadline) {
        screen_warning(
            messages,
            phrase("the run is real, and is predicted to take %s; Ctrl-C ends it and shows where each rank stood",
                   format_time(validation->forecast.longest).text)
                .text);
    }
}

static int print_outcome(const Options *options, const Validation *validation) {
    Screen screen = screen_for(stdout);
    if (option_value(options, &FLAG_JSON)) {
        print_validation_json(stdout, validation);
    } else {
        print_validation(&screen, validation, option_value(options, &FLAG_ALL));
    }
    return status_of(validation->verdict);
}

static int validate_input(const Options *options, const Launch *launch, ValidationRequest request, Screen *messages,
                          Error *error) {
    Schedule schedule;
    Witness witness = {0};
    Validation validation = {0};
    int status = STATUS_BAD_INPUT;
    request.witness = option_value(options, &FLAG_WITNESS) ? &witness : NULL;
    if (read_input(options, FROM_PROFILES, &schedule, messages, error) && apply_injection(options, &schedule, error) &&
        (!request.witness || read_witness(options, &schedule, &witness, error)) &&
        validation_plan(&schedule, launch, request, &validation, error)) {
        warn_if_long(&validation, messages);
        if (validation_run(&validation, launch, error)) {
            status = print_outcome(options, &validation);
            bool kept =
                store_validation(options, &validation, error) && write_validation_page(options, &validation, error);
            status = kept ? status : STATUS_BAD_INPUT;
        }
    }
    status = dismiss(&validation.team, status, messages, error);
    validation_free(&validation);
    witness_free(&witness);
    schedule_free(&schedule);
    return status;
}

static int validate_command(const Options *options, Screen *messages, Error *error) {
    Launch launch;
    ValidationRequest request;
    if (!check_mode(options, error) || !read_request(options, &request, error) ||
        !read_launch(options, &launch, error)) {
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
    if (!option_value(options, &FLAG_SWEEP)) {
        return validate_input(options, &launch, request, messages, error);
    }
    Team team = {0};
    bool sound = sweep_and_fit(options, &launch, request.repeats, &team, messages, error);
    return dismiss(&team, sound ? STATUS_OK : STATUS_BAD_INPUT, messages, error);
}

const Command VALIDATE_COMMAND = {
    .name = "validate",
    .arguments = "INPUT [FLAGS], or --sweep -o CLUSTER [FLAGS]",
    .summary = "run it for real, on NCCL or MPI, beside the prediction",
    .description =
        "Runs a schedule for real, and prints what happened beside what was predicted: the verdict, where each\n"
        "rank stopped, and the times. It uses NCCL where there is a GPU, and MPI elsewhere. By itself it starts\n"
        "all ranks on this machine. For several machines, start it once for each rank with mpirun, srun or "
        "torchrun.\n\n"
        "The exit status is the real run's, so a may-fail that finishes gives 0. A signal gives 128 plus its "
        "number.\n\n"
        "--sweep measures operations over sizes and group shapes, writes them to a CSV file beside CLUSTER, and fits\n"
        "CLUSTER to them. --set world=N gives its ranks, and --cluster and other settings describe the hardware.\n",
    .flags =
        (const Flag *const[]){&FLAG_SET, &FLAG_CLUSTER, &FLAG_JSON, &FLAG_ALL, &FLAG_SEED, &FLAG_INJECT, &FLAG_WITNESS,
                              &FLAG_BUDGET, &FLAG_BACKEND, &FLAG_DEADLINE, &FLAG_REPEATS, &FLAG_RENDEZVOUS, &FLAG_SWEEP,
                              &FLAG_OUTPUT, &FLAG_MAX_SIZE, &FLAG_OPERATIONS, &FLAG_DB, &FLAG_HTML, NULL},
    .examples = "  lockstep validate examples/ddp.sched\n"
                "  lockstep validate examples/exchange.sched --witness first\n"
                "  lockstep validate --sweep -o ours.ini\n",
    .run = validate_command,
};
