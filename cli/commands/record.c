#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/options.h"
#include "traces/recorder/module.h"

static const Flag FLAG_FOLDER = {"--output", "DIR", "the folder to record into", "-o"};
static const Flag FLAG_BACKEND = {"--backend", "gloo", "run on Gloo whatever asks for NCCL", NULL};

enum { STATUS_AFTER_SIGNAL = 128 };

// Passes on the signals that are meant for the job. A terminal's have reached it already.
static int await(pid_t job, const sigset_t *signals) {
    int status = 0;
    while (waitpid(job, &status, WNOHANG) == 0) {
        siginfo_t signal;
        if (sigwaitinfo(signals, &signal) > 0 && signal.si_signo != SIGCHLD && signal.si_code == SI_USER) {
            kill(job, signal.si_signo);
        }
    }
    return WIFSIGNALED(status) ? STATUS_AFTER_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

static bool run_job(const NameVec *command, int *status, Error *error) {
    static const int passed_on[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigset_t before;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(passed_on); i++) {
        sigaddset(&signals, passed_on[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, &before);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &before);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    char **arguments = memory_zeroed(command->count + 1, sizeof *arguments);
    memcpy(arguments, command->items, command->count * sizeof *arguments);
    pid_t job = 0;
    int failure = posix_spawnp(&job, command->items[0], NULL, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    free(arguments);
    if (failure) {
        return fail(error, command->items[0], "cannot run it: %s", strerror(failure));
    }
    *status = await(job, &signals);
    return true;
}

static bool check_request(const Options *options, const char *folder, const char *backend, Error *error) {
    if (!folder || !*folder || !options->arguments.count) {
        return fail(error, NULL, "give a folder and a command, as in 'lockstep record -o DIR -- torchrun train.py'");
    }
    if (backend && strcasecmp(backend, "gloo") != 0) {
        return fail(error, FLAG_BACKEND.name, "only gloo can stand in for NCCL, not '%s'", backend);
    }
    return recorder_count_ranks(folder)
               ? fail(error, folder, "it holds a recording already; remove it, or name another")
               : true;
}

static void report(const char *folder, int ranks, Screen *messages) {
    Text text = {0};
    if (ranks) {
        text_add(&text, "Recorded %d %s. Next: lockstep check %s", ranks, ranks == 1 ? "rank" : "ranks", folder);
        screen_wrap(messages, STYLE_BOLD, 0, text.items);
    } else {
        screen_warning(messages, "nothing was recorded: no process reached init_process_group, or Python did not get "
                                 "PYTHONPATH, as with -I or -E, in a container, or over ssh");
    }
    vec_free(&text);
}

static int record(const Options *options, Screen *messages, Error *error) {
    const char *folder = option_value(options, &FLAG_FOLDER);
    const char *backend = option_value(options, &FLAG_BACKEND);
    int status = STATUS_OK;
    if (!check_request(options, folder, backend, error) || !recorder_install(folder, backend != NULL, error) ||
        !run_job(&options->arguments, &status, error)) {
        return STATUS_BAD_INPUT;
    }
    report(folder, recorder_count_ranks(folder), messages);
    if (status == STATUS_BAD_INPUT) {
        error_set(error, options->arguments.items[0], "it ended with status %d", status);
    }
    return status;
}

const Command RECORD_COMMAND = {
    .name = "record",
    .arguments = "-o DIR [FLAGS] -- COMMAND...",
    .summary = "record what each rank of a PyTorch script does, for check and run",
    .description = "Runs a PyTorch job unchanged, and records each rank's collectives, messages, waits and lines.\n"
                   "The recording survives a hang or a kill, and 'lockstep check DIR' can read it while the job runs.\n"
                   "The exit status is the command's.\n",
    .flags = (const Flag *const[]){&FLAG_FOLDER, &FLAG_BACKEND, NULL},
    .examples = "  lockstep record -o run1 -- torchrun --nproc-per-node 8 train.py\n"
                "  lockstep record -o run2 --backend gloo -- torchrun --nproc-per-node 2 train.py\n",
    .run = record,
};
