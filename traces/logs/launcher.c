// What launchers say of their workers.
#include <signal.h>

#include "traces/logs/log.h"

enum { NEAR = 64 };

static Clue *add_exit(LogReader *reader, int64_t status, bool first) {
    Clue *clue = add_clue(reader, CLUE_EXITED);
    clue->status = (int)MAX(MIN(status, 255), -255);
    clue->first = first;
    reader->desync_reports = 0;
    return clue;
}

static int pid_after(const char *text, const char *words) {
    int64_t pid = number_after(text, NEAR, words);
    return pid > 0 && pid <= INT32_MAX ? (int)pid : NONE;
}

static void read_terminated(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    reader->terminated_at = reader->terminated ? reader->terminated_at : reader->clock;
    reader->terminated += take(&rest, "SIGTERM") && reader->terminated < WORLD_LIMIT;
}

// DeepSpeed's "Killing subprocess 4411".
static void read_killing(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    (void)rest;
    reader->edges.stop_line = reader->line;
}

// "E0307 14:03:14.630000 4400 torch/..."
static int64_t pid_of_writer(const char *record) {
    const char *at = clock_at(skip_blanks(record)) == NONE ? NULL : after(record, NEAR, ".");
    int64_t pid = 0;
    return at && take_number(&at, &pid) && take_number(&at, &pid) ? pid : 0;
}

// "failed (exitcode: -6) local_rank: 2 (pid: 4412) of binary: python"
static void read_first_failure(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    int64_t status = 0;
    if (take_number(&rest, &status)) {
        int local = rank_after(rest, NEAR, "local_rank:");
        int workers = MAX(reader->terminated, local) + 1;
        add_world(reader, workers, false);
        Clue *clue = add_exit(reader, status, true);
        clue->member = local;
        clue->pid = pid_after(rest, "pid:");
        clue->count = workers;
        clue->launcher = pid_of_writer(reader->record);
        // This line waits until the workers are gone, which takes a stuck one half a minute.
        clue->clock = reader->terminated && reader->terminated_at != NONE ? reader->terminated_at : clue->clock;
    }
    reader->terminated = 0;
    reader->root_cause = false;
}

// torchrun's summary has a paragraph for each worker: its host, its rank, its exit code, and perhaps its traceback.
static void read_summary_host(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    if (take(&rest, ":")) {
        rest = skip_blanks(rest);
        reader->subject = blank_clue(CLUE_EXITED);
        reader->subject.host = quote(reader, rest, strcspn(rest, " "));
    }
}

static void read_summary_rank(LogReader *reader, const char *cue, const char *rest) {
    const char *rank = last_before(reader->record, cue, ":");
    const char *host = reader->subject.kind == CLUE_EXITED ? reader->subject.host : NULL;
    reader->subject = blank_clue(CLUE_EXITED);
    reader->subject.host = host;
    reader->subject.rank = rank ? rank_after(rank, NEAR, ":") : NONE;
    take_rank(&rest, &reader->subject.member);
}

static void read_summary_exit(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    int64_t status = 0;
    if (reader->subject.kind == CLUE_EXITED && reader->subject.rank != NONE && take(&rest, ":") &&
        take_number(&rest, &status)) {
        Clue *clue = add_exit(reader, status, reader->root_cause);
        clue->rank = reader->subject.rank;
        clue->member = reader->subject.member;
        clue->host = reader->subject.host;
        clue->pid = pid_after(rest, "pid:");
        clue->retold = true;
        reader->root_cause = false;
    }
}

static void read_summary_traceback(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    if (reader->subject.kind == CLUE_EXITED && take(&rest, "Traceback")) {
        reader->subject.kind = CLUE_RAISED;
    }
}

static void read_root_cause(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    (void)rest;
    reader->root_cause = true;
}

// srun's and multiprocessing's names for how a process ended.
static int status_named(const char *text) {
    static const struct {
        const char *words;
        int signal;
    } names[] = {{"Killed", SIGKILL},  {"Out Of Memory", SIGKILL}, {"SIGKILL", SIGKILL}, {"Segmentation", SIGSEGV},
                 {"SIGSEGV", SIGSEGV}, {"Bus error", SIGBUS},      {"SIGBUS", SIGBUS},   {"Aborted", SIGABRT},
                 {"SIGABRT", SIGABRT}, {"Terminated", SIGTERM},    {"SIGTERM", SIGTERM}};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (after(text, NEAR, names[i].words)) {
            return -names[i].signal;
        }
    }
    return rank_after(text, NEAR, "exit code") > 0 ? rank_after(text, NEAR, "exit code") : 1;
}

// "srun: error: node07: tasks 8-10,12: Aborted (core dumped)". A task may be a node's launcher.
static void read_tasks(LogReader *reader, const char *cue, const char *rest) {
    enum { MOST_TASKS = 256 };
    (void)cue;
    size_t host_length = strcspn(rest, ": ");
    const char *at = rest + host_length;
    const char *ending = NULL;
    if (!(take(&at, ": tasks") || take(&at, ": task")) || !(ending = after(at, REACH, ":"))) {
        return;
    }
    int listed = 0;
    for (int first = 0; take_rank(&at, &first); take(&at, ",")) {
        int last = first;
        if (take(&at, "-")) {
            take_rank(&at, &last);
        }
        for (int task = first; task <= last && listed < MOST_TASKS; task++, listed++) {
            Clue *clue = add_exit(reader, status_named(ending), false);
            clue->host = quote(reader, rest, host_length);
            clue->sequence = task;
            clue->text = starts_with(skip_blanks(ending), "Out Of Memory") ? "out of memory" : NULL;
        }
    }
}

// "mpirun noticed that process rank 3 with PID 0 on node node07 exited on signal 9 (Killed)."
static void read_mpi_exit(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    int rank = NONE;
    int signal = rank_after(rest, REACH, "on signal");
    const char *host = after(rest, NEAR, "on node ");
    if (take_rank(&rest, &rank) && signal > 0) {
        Clue *clue = add_exit(reader, -signal, true);
        clue->rank = rank;
        clue->host = host ? quote(reader, host, strcspn(host, " ")) : NULL;
    }
}

// "-- Process 2 terminated with the following error:" and "process 2 terminated with signal SIGKILL"
static void read_spawned(LogReader *reader, const char *cue, const char *rest) {
    const char *process = last_before(reader->record, cue, "rocess ");
    int rank = process ? rank_after(process, NEAR, " ") : NONE;
    if (rank != NONE && take(&rest, "the following error")) {
        reader->subject = blank_clue(CLUE_RAISED);
        reader->subject.rank = rank;
    } else if (rank != NONE) {
        add_exit(reader, status_named(rest), true)->member = rank;
    }
}

// DeepSpeed's "exits with return code = -9", which names no rank.
static void read_return_code(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    int64_t status = 0;
    if (take_number(&rest, &status)) {
        add_exit(reader, status, true);
    }
}

// "slurmstepd: error: *** JOB 4102 ON node01 CANCELLED AT 2025-03-07T14:00:50 DUE TO TIME LIMIT ***"
static void read_cancellation(LogReader *reader, const char *cue, const char *rest) {
    const char *reason = after(rest, NEAR, "DUE TO ");
    if (last_before(reader->record, cue, "*** ")) {
        add_clue(reader, CLUE_CANCELLED)->text = reason ? quote(reader, reason, strcspn(reason, "*,")) : NULL;
    }
}

// "srun: error: Node failure on node02"
static void read_node_failure(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    Clue *clue = add_clue(reader, CLUE_CANCELLED);
    clue->text = intern_string(reader->interner, "NODE FAILURE");
    clue->host = quote(reader, rest, strcspn(rest, " "));
}

static void read_start(LogReader *reader, const char *cue, const char *rest) {
    (void)rest;
    reader->desync_reports = 0;
    reader->terminated = 0;
    reader->subject = blank_clue(CLUE_STACK);
    add_clue(reader, *cue == 'w' ? CLUE_RESTART : CLUE_START);
}

const MessageRule LAUNCHER_CUES[] = {
    {"closing signal ", read_terminated},
    {"failed (exitcode: ", read_first_failure},
    {"(local_rank: ", read_summary_rank},
    {"Root Cause (first observed failure)", read_root_cause},
    {"srun: error: ", read_tasks},
    {"noticed that process rank ", read_mpi_exit},
    {"Setting OMP_NUM_THREADS environment", read_start},
    {"Starting elastic_operator", read_start},
    {"will restart worker group", read_start},
    {"exits with return code = ", read_return_code},
    {" CANCELLED AT ", read_cancellation},
    {"error: Node failure on ", read_node_failure},

    {0},
};

// Their words alone do not show that a file is a log.
const MessageRule SUMMARY_CUES[] = {
    {"host  ", read_summary_host},         {"exitcode ", read_summary_exit},
    {"Killing subprocess ", read_killing}, {"traceback : ", read_summary_traceback},
    {" terminated with ", read_spawned},   {0},
};
