// Finds the workers' programs, and starts them.
#include "validate/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/map.h"

// Rank 0 reads the input and predicts before it listens.
enum { SECONDS_FOR_RANK_0 = 300 };

// They lie beside `lockstep`, unless LOCKSTEP_WORKERS names another folder.
static bool find_worker(const char *name, Launch *launch) {
    char own[PATH_MAX] = "";
    const char *folder = getenv("LOCKSTEP_WORKERS");
    if (!folder && readlink("/proc/self/exe", own, sizeof own - 1) > 0) {
        own[base_name(own) - own - 1] = '\0';
    }
    return snprintf(launch->worker, sizeof launch->worker, "%s/%s", folder ? folder : own, name) < PATH_MAX &&
           access(launch->worker, X_OK) == 0;
}

typedef struct {
    NameVec arguments; // The first is the program.
    int output;        // Where its standard output goes.
    int ending;        // The signal that it gets if this process dies.
    bool apart;        // In a process group of its own, so that Ctrl-C reaches only the coordinator.
} Spawn;

static void replace_process(Spawn *spawn) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    dup2(spawn->output, STDOUT_FILENO);
    vec_push(&spawn->arguments, NULL);
    execvp(spawn->arguments.items[0], (char *const *)spawn->arguments.items);
}

static void run_child(Spawn *spawn, int failures) {
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    prctl(PR_SET_PDEATHSIG, spawn->ending);
    if (spawn->apart) {
        setpgid(0, 0);
        signal(SIGTTOU, SIG_IGN); // It may still write to the terminal.
    }
    replace_process(spawn);
    int problem = errno;
    _exit(write(failures, &problem, sizeof problem) < 0);
}

// Gives the child, or NONE. Takes the arguments.
static pid_t start_child(Spawn *spawn, Error *error) {
    int failures[2];
    pid_t child = NONE;
    int problem = pipe2(failures, O_CLOEXEC) == 0 ? 0 : errno;
    if (!problem) {
        child = fork();
        problem = child < 0 ? errno : 0;
        if (child == 0) {
            run_child(spawn, failures[1]);
        }
        close(failures[1]);
        if (child > 0 && read(failures[0], &problem, sizeof problem) > 0) {
            waitpid(child, NULL, 0);
        }
        close(failures[0]);
    }
    if (problem) {
        error_set(error, NULL, "cannot start %s: %s", spawn->arguments.items[0], strerror(problem));
    }
    vec_free(&spawn->arguments);
    return problem ? NONE : child;
}

// Asks the NCCL worker, which alone is linked with CUDA. Says in `error` why there are none.
static int count_gpus(Launch *launch, Error *error) {
    int output[2];
    char answer[256] = "";
    if (!find_worker("lockstep-nccl", launch) || pipe2(output, O_CLOEXEC) != 0) {
        error_set(error, NULL, "lockstep-nccl was not built; install the CUDA Toolkit and NCCL, and run 'make' again");
        return 0;
    }
    Spawn spawn = {.output = output[1], .ending = SIGKILL};
    vec_push(&spawn.arguments, launch->worker);
    vec_push(&spawn.arguments, "--probe");
    pid_t child = start_child(&spawn, error);
    close(output[1]);
    if (child != NONE) {
        bool answered = read(output[0], answer, sizeof answer - 1) > 0;
        answer[strcspn(answer, "\n")] = '\0';
        error_set(error, NULL, "%s%s", answered ? "CUDA finds no GPU" : "lockstep-nccl does not run",
                  answer + strcspn(answer, ":"));
        waitpid(child, NULL, 0);
    }
    close(output[0]);
    return (int)strtol(answer, NULL, 10);
}

static bool choose_backend(HarnessBackend wanted, Launch *launch, Error *error) {
    Error no_gpu = {.message = ""};
    launch->gpus = wanted == HARNESS_MPI ? 0 : count_gpus(launch, &no_gpu);
    launch->backend = launch->gpus ? HARNESS_NCCL : HARNESS_MPI;
    if (launch->gpus) {
        return true;
    }
    if (wanted == HARNESS_NCCL) {
        return fail(error, "--backend", "%s", no_gpu.message);
    }
    if (wanted == HARNESS_AUTO && access("/dev/nvidiactl", F_OK) == 0) {
        launch->warning = phrase("this machine has NVIDIA's driver, but %.120s", no_gpu.message);
    }
    return find_worker("lockstep-mpi", launch) ||
           fail(error, NULL,
                "%s%slockstep-mpi was not built; install Open MPI (libopenmpi-dev and openmpi-bin on Debian), and run "
                "'make' again",
                no_gpu.message, *no_gpu.message ? ". And " : "");
}

bool launch_detect(HarnessBackend wanted, const char *rendezvous, Launch *launch, Error *error) {
    bool has_mpi = false;
    *launch = (Launch){0};
    if (!read_launcher(rendezvous, launch, &has_mpi, error) || !choose_backend(wanted, launch, error)) {
        return false;
    }
    if (launch->launcher && launch->backend == HARNESS_MPI && !has_mpi) {
        if (launch->spans_hosts) {
            return fail(error, NULL,
                        "without GPUs the ranks use MPI, which %s has not set up; use mpirun, or srun --mpi=pmix",
                        launch->launcher);
        }
        launch->idle = launch->rank > 0;
        launch->launcher = NULL;
    }
    if (!launch->launcher) {
        launch->rendezvous = (Address){.host = "127.0.0.1"};
        if (getrandom(&launch->token, sizeof launch->token, 0) != sizeof launch->token) {
            launch->token = hash_mix(getpid());
        }
    }
    return true;
}

bool launch_fits(const Launch *launch, int world, Error *error) {
    if (launch->launcher && launch->size != world) {
        return fail(error, NULL,
                    "%s started %d processes, and there are %d ranks; start one for each rank, or add --set world=%d",
                    launch->launcher, launch->size, world, launch->size);
    }
    if (!launch->launcher && world > LOCAL_RANK_LIMIT) {
        return fail(error, NULL,
                    "there are %d ranks, and one machine runs %d at most; use fewer with --set world=N or "
                    "'lockstep shrink', or start one process for each rank with mpirun, srun or torchrun",
                    world, LOCAL_RANK_LIMIT);
    }
    return true;
}

static void add_worker(const Launch *launch, int rank, int local_rank, Arena *arena, NameVec *arguments) {
    setenv(TOKEN_VARIABLE, arena_format(arena, "%" PRIu64, launch->token), 1);
    vec_push(arguments, launch->worker);
    vec_push(arguments, launch->rendezvous.host);
    const int numbers[] = {launch->rendezvous.port, launch->rank && launch->launcher ? SECONDS_FOR_RANK_0 : 0, rank,
                           local_rank};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        vec_push(arguments, arena_format(arena, "%d", numbers[i]));
    }
}

void launch_become_worker(const Launch *launch, Error *error) {
    Arena arena = {0};
    Spawn spawn = {.output = STDERR_FILENO};
    add_worker(launch, launch->rank, launch->local_rank, &arena, &spawn.arguments);
    replace_process(&spawn);
    error_set(error, NULL, "cannot start %s: %s", launch->worker, strerror(errno));
    vec_free(&spawn.arguments);
    arena_free(&arena);
}

// On this machine alone, through shared memory, however few its cores.
static void add_mpirun(int world, Arena *arena, NameVec *arguments) {
    const char *const words[] = {"mpirun",
                                 "--allow-run-as-root",
                                 "--oversubscribe",
                                 "--bind-to",
                                 "none",
                                 "--host",
                                 arena_format(arena, "localhost:%d", world),
                                 "-np",
                                 arena_format(arena, "%d", world)};
    setenv("OMPI_MCA_orte_execute_quiet", "1", 0); // Open MPI 5 has no --quiet.
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", "self,vader", 0);
    setenv("OMPI_MCA_oob_tcp_if_include", "lo", 0);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        vec_push(arguments, words[i]);
    }
}

bool launch_workers(const Launch *launch, int world, IntVec *children, Error *error) {
    bool through_mpirun = !launch->launcher && launch->backend == HARNESS_MPI;
    int count = launch->launcher || through_mpirun ? 1 : world;
    Arena arena = {0};
    bool sound = true;
    for (int rank = 0; sound && rank < count; rank++) {
        Spawn spawn = {
            .output = STDERR_FILENO, .ending = through_mpirun ? SIGTERM : SIGKILL, .apart = !launch->launcher};
        if (through_mpirun) {
            add_mpirun(world, &arena, &spawn.arguments);
        }
        add_worker(launch, rank, launch->launcher ? launch->local_rank : rank, &arena, &spawn.arguments);
        pid_t child = start_child(&spawn, error);
        sound = child != NONE;
        if (sound) {
            vec_push(children, child);
        }
    }
    arena_free(&arena);
    return sound;
}
