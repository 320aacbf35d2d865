// A worker: one rank's process, which `lockstep validate` starts.
//
// The main thread reads the link and calls nothing that can hang, so the process can always be ended. One
// thread carries out the coordinator's orders, and another watches that one and answers for it.
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "validate/clock.h"
#include "validate/worker/executor.h"

#define BEAT_INTERVAL (50 * MILLISECOND)
enum { SECONDS_TO_ABORT = 5 };
enum { DRIVER, WATCHER, LANE_COUNT };

typedef struct {
    Uplink uplink;
    Executor executor;
    ThreadLane *lanes;
    FrameKind order;
    Text argument;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool finished; // The last order has been carried out.
    bool stopped;
} Worker;

static void announce(Worker *worker, bool *flag, bool value) {
    pthread_mutex_lock(&worker->mutex);
    *flag = value;
    pthread_mutex_unlock(&worker->mutex);
    pthread_cond_broadcast(&worker->changed);
}

static void carry_out(const LaneJob *job) {
    Worker *worker = job->context;
    Welcome welcome;
    ScriptPassKind pass = PASS_CHECKED;
    if (worker->order == FRAME_WELCOME && frame_read(&worker->argument, &welcome, sizeof welcome)) {
        backend_welcome(worker->executor.backend, &welcome);
    } else if (worker->order == FRAME_LOAD) {
        executor_load(&worker->executor, &worker->argument);
    } else if (worker->order == FRAME_PREPARE && frame_read(&worker->argument, &pass, sizeof pass)) {
        executor_prepare(&worker->executor, pass);
    } else if (worker->order == FRAME_GO) {
        executor_run(&worker->executor);
    }
    announce(worker, &worker->finished, true);
}

// Waits for one beat. True once the order is to be answered.
static bool is_over(Worker *worker, bool *finished) {
    struct timespec until = timespec_of(clock_now() + BEAT_INTERVAL);
    pthread_mutex_lock(&worker->mutex);
    if (!worker->finished && !worker->stopped) {
        pthread_cond_clockwait(&worker->changed, &worker->mutex, CLOCK_MONOTONIC, &until);
    }
    *finished = worker->finished;
    bool over = worker->finished || worker->stopped;
    pthread_mutex_unlock(&worker->mutex);
    return over;
}

static void watch_order(const LaneJob *job) {
    Worker *worker = job->context;
    bool running = worker->order == FRAME_GO;
    Journal journal = {0};
    Text bytes = {0};
    Error error;
    if (!backend_enter(worker->executor.backend, &error)) {
        executor_note_fault(&worker->executor, MISHAP_ERROR, NONE, error.message);
    }
    for (Beat last = {0}; !is_over(worker, &journal.head.finished);) {
        Beat beat = executor_watch(&worker->executor, running);
        if (beat.progress != last.progress || beat.creating || beat.faulty != last.faulty) {
            uplink_send(&worker->uplink, FRAME_BEAT, &beat, sizeof beat);
        }
        last = beat;
    }
    executor_journal(&worker->executor, running, &journal);
    journal_pack(&journal, &bytes);
    uplink_send(&worker->uplink, FRAME_JOURNAL, bytes.items, bytes.count);
    vec_free(&journal.entries);
    vec_free(&bytes);
}

static void stop(Worker *worker) {
    worker->executor.halted = true;
    announce(worker, &worker->stopped, true);
}

// Takes the frame's bytes.
static void take_order(Worker *worker, FrameKind order, Text *frame) {
    vec_free(&worker->argument);
    worker->order = order;
    worker->argument = *frame;
    *frame = (Text){0};
    announce(worker, &worker->finished, false);
    lane_push(lane_at(worker->lanes, DRIVER), (LaneJob){.run = carry_out, .context = worker});
    lane_push(lane_at(worker->lanes, WATCHER), (LaneJob){.run = watch_order, .context = worker});
}

// Returns true if it was told to quit after all went well.
static bool serve(Worker *worker, int signals) {
    struct pollfd sources[] = {{.fd = worker->uplink.link, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
    Text frame = {0};
    FrameKind kind = FRAME_HELLO;
    while (kind != FRAME_QUIT && (poll(sources, COUNT_OF(sources), -1) > 0 || errno == EINTR)) {
        Arrival answer;
        int signal = signals_take(signals);
        if (signal) {
            // The coordinator will stop the others too, and then end this one. If it cannot, the alarm does.
            executor_note_fault(&worker->executor, MISHAP_SIGNAL, NONE, strsignal(signal));
            alarm(2 * SECONDS_TO_ABORT);
        } else if (!sources[0].revents) {
            continue;
        } else if (!link_receive(worker->uplink.link, SIZE_MAX / 2, &kind, &frame)) {
            break;
        } else if (kind == FRAME_MET && frame_read(&frame, &answer, sizeof answer)) {
            uplink_deliver(&worker->uplink, &answer);
        } else if (kind == FRAME_STOP) {
            stop(worker);
        } else if (kind != FRAME_QUIT) {
            take_order(worker, kind, &frame);
        }
    }
    vec_free(&frame);
    return kind == FRAME_QUIT && !worker->stopped;
}

static int probe(void) {
    Error error = {.message = ""};
    int gpus = backend_probe(&error);
    printf("%d%s%s\n", gpus, *error.message ? ": " : "", error.message);
    return 0;
}

static int number_in(const char *text) {
    return (int)strtol(text, NULL, 10);
}

static int usage(const char *program) {
    fprintf(stderr, "%s is started by 'lockstep validate', and is of no use by itself.\n", base_name(program));
    return 2;
}

int main(int count, char **arguments) {
    enum { HOST = 1, PORT, SECONDS_OF_PATIENCE, RANK, LOCAL_RANK, ARGUMENT_COUNT };
    if (count == 2 && strcmp(arguments[1], "--probe") == 0) {
        return probe();
    }
    const char *token = getenv(TOKEN_VARIABLE);
    if (count != ARGUMENT_COUNT || !token) {
        return usage(arguments[0]);
    }
    Address address = {.port = number_in(arguments[PORT])};
    Error error;
    snprintf(address.host, sizeof address.host, "%s", arguments[HOST]);
    int link = link_connect(&address, number_in(arguments[SECONDS_OF_PATIENCE]) * SECOND, &error);
    if (link == NONE) {
        fprintf(stderr, "error: %s\n", error.message);
        return 2;
    }

    Worker worker = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    Hello hello = {.token = strtoull(token, NULL, 10), .build = link_build(), .rank = number_in(arguments[RANK])};
    int signals = signals_capture();
    prctl(PR_SET_TIMERSLACK, 1UL); // Sleeps stand for work, and end as exactly as they can.
    gethostname(hello.host, sizeof hello.host - 1);
    uplink_init(&worker.uplink, link);
    BackEnd *backend = backend_open(number_in(arguments[LOCAL_RANK]), &worker.uplink, &hello, &error);
    if (!backend) {
        snprintf(hello.problem, sizeof hello.problem, "%.500s", error.message);
    }
    uplink_send(&worker.uplink, FRAME_HELLO, &hello, sizeof hello);
    if (!backend) {
        return 0; // The coordinator says why. A launcher would end it for any other status.
    }

    worker.lanes = lanes_new(LANE_COUNT);
    executor_init(&worker.executor, backend, &worker.uplink);
    if (!serve(&worker, signals)) {
        stop(&worker);
        alarm(SECONDS_TO_ABORT);
        backend_abort(backend);
        _exit(0); // Threads are stuck in the libraries, whose exit handlers would wait for them.
    }
    alarm(6 * SECONDS_TO_ABORT);
    thread_lanes_free(worker.lanes, LANE_COUNT);
    executor_free(&worker.executor);
    backend_close(backend);
    uplink_free(&worker.uplink);
    vec_free(&worker.argument);
    return 0;
}
