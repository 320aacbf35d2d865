// What mpirun, srun and torchrun tell their processes.
#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "base/ranks.h"
#include "validate/launch.h"

enum { LAST_PORT = 65535 };

// The innermost comes first: srun may start torchrun or mpirun, and not the other way round.
static const struct Launcher {
    const char *name;
    const char *rank, *size, *local_rank;
    const char *local_size; // Or NULL.
    const char *job;
} LAUNCHERS[] = {
    {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
    {"mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE", "PMIX_NAMESPACE"},
    {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", NULL, "SLURM_JOB_ID"},
};

static const char *variable(const char *name) {
    const char *value = name ? getenv(name) : NULL;
    return value && *value ? value : NULL;
}

bool parse_count(const char *place, const char *text, int least, int most, int *number, Error *error) {
    char *end = NULL;
    long value = strtol(text, &end, 10);
    *number = (int)value;
    return (is_digit(*text) && !*end && value >= least && value <= most) ||
           fail(error, place, "expected a number from %d to %d, not '%s'", least, most, text);
}

// Leaves `number` as it is if the variable is not set.
static bool read_variable(const char *name, int least, int most, int *number, Error *error) {
    return !variable(name) || parse_count(name, variable(name), least, most, number, error);
}

// "gpu03" for "gpu[03-04,07],login".
static Phrase first_slurm_host(const char *list) {
    Text host = {0};
    for (const char *at = list; *at && *at != ',';) {
        bool range = *at == '[';
        at += range;
        size_t length = strcspn(at, range ? ",-]" : ",[");
        text_add_bytes(&host, at, length);
        at += range ? strcspn(at, "]") : length;
        at += range && *at;
    }
    Phrase result = phrase("%s", text_string(&host));
    vec_free(&host);
    return result;
}

static bool parse_rendezvous(const char *text, Address *address, Error *error) {
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text || colon - text >= (int)sizeof address->host) {
        return fail(error, "--rendezvous", "expected HOST:PORT, not '%s'", text);
    }
    bool bracketed = *text == '[' && colon[-1] == ']';
    snprintf(address->host, sizeof address->host, "%.*s", (int)(colon - text) - 2 * bracketed, text + bracketed);
    return parse_count("--rendezvous", colon + 1, 1, LAST_PORT, &address->port, error);
}

static bool guess_rendezvous(const struct Launcher *launcher, Launch *launch, Error *error) {
    enum { FIRST_OWN_PORT = 20000, OWN_PORTS = 9000 };
    Address *address = &launch->rendezvous;
    const char *nodes = variable("SLURM_STEP_NODELIST");
    if (!launch->spans_hosts) {
        strcpy(address->host, "127.0.0.1");
    } else if (variable("MASTER_ADDR")) {
        snprintf(address->host, sizeof address->host, "%s", variable("MASTER_ADDR"));
    } else if (nodes && strcmp(launcher->name, "srun") == 0) {
        snprintf(address->host, sizeof address->host, "%s", first_slurm_host(nodes).text);
    } else {
        return fail(error, NULL,
                    "%s does not say where rank 0 is; add --rendezvous HOST:PORT, with that rank's machine",
                    launcher->name);
    }
    address->port = FIRST_OWN_PORT + (int)(launch->token % OWN_PORTS);
    if (!read_variable("MASTER_PORT", 1, LAST_PORT - 1, &address->port, error)) {
        return false;
    }
    address->port += strcmp(launcher->name, "torchrun") == 0; // Its own store listens on MASTER_PORT.
    return true;
}

static bool read_place(const struct Launcher *launcher, Launch *launch, Error *error) {
    int hosts = 0;
    int local_size = 0;
    if (!read_variable(launcher->size, 1, WORLD_LIMIT, &launch->size, error) ||
        !read_variable(launcher->rank, 0, launch->size - 1, &launch->rank, error)) {
        return false;
    }
    launch->local_rank = launch->rank;
    if (!read_variable(launcher->local_rank, 0, WORLD_LIMIT, &launch->local_rank, error) ||
        !read_variable(launcher->local_size, 1, WORLD_LIMIT, &local_size, error) ||
        !read_variable(launcher->local_size ? NULL : "SLURM_STEP_NUM_NODES", 1, WORLD_LIMIT, &hosts, error)) {
        return false;
    }
    launch->spans_hosts = local_size != launch->size && hosts != 1;
    return true;
}

bool read_launcher(const char *rendezvous, Launch *launch, bool *has_mpi, Error *error) {
    const struct Launcher *launcher = LAUNCHERS;
    while (launcher < LAUNCHERS + COUNT_OF(LAUNCHERS) && !(variable(launcher->rank) && variable(launcher->size))) {
        launcher++;
    }
    bool launched = launcher < LAUNCHERS + COUNT_OF(LAUNCHERS);
    if (launched && !read_place(launcher, launch, error)) {
        return false;
    }
    *has_mpi = launched && strcmp(launcher->name, "torchrun") != 0 && variable("PMIX_RANK");
    // One process, as in a batch script or an interactive job, starts the ranks itself. MPI cannot within MPI.
    if (!launched || (launch->size == 1 && strcmp(launcher->name, "mpirun") != 0)) {
        return !rendezvous || fail(error, "--rendezvous", "this is for runs under mpirun, srun or torchrun");
    }
    const char *job = variable(launcher->job) ? variable(launcher->job) : "";
    const char *step =
        strcmp(launcher->name, "srun") == 0 && variable("SLURM_STEP_ID") ? variable("SLURM_STEP_ID") : "";
    launch->launcher = launcher->name;
    launch->token = hash_mix(hash_bytes(job, strlen(job))) + hash_bytes(step, strlen(step));
    return rendezvous ? parse_rendezvous(rendezvous, &launch->rendezvous, error)
                      : guess_rendezvous(launcher, launch, error);
}
