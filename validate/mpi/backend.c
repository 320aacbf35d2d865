// The back end for machines without GPUs: a stream is a thread, a kernel is a sleep, and messages go through MPI.
#include "validate/worker/backend.h"

#include <stdio.h>
#include <string.h>

#include "validate/clock.h"
#include "validate/mpi/route.h"
#include "validate/worker/lane.h"

typedef struct {
    BackEnd *backend;
    Time free_at; // When its last work would have ended if every sleep were exact.
} Stream;

typedef struct {
    ActionReach reach;
    int transfers_left;
} ActionProgress;

struct BackEnd {
    Wire *wire;
    const Script *script;
    int stream_count, channel_count;
    ThreadLane *stream_lanes, *channel_lanes;
    Stream *streams;
    SendBuffer *buffers; // One for each channel.
    bool *created;       // One for each communicator.
    Time origin;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    Time *markers; // When each was reached, or 0.
    ActionProgress *progress;
};

int backend_probe(Error *error) {
    (void)error;
    return 0;
}

BackEnd *backend_open(int local_rank, Uplink *uplink, Hello *hello, Error *error) {
    (void)local_rank;
    (void)uplink;
    Phrase library;
    strcpy(hello->device.backend, "mpi");
    Wire *wire = wire_open(&hello->rank, &library, error);
    if (!wire) {
        return NULL;
    }
    snprintf(hello->device.library, sizeof hello->device.library, "%.60s", library.text);
    BackEnd *backend = memory_zeroed(1, sizeof *backend);
    *backend = (BackEnd){.wire = wire, .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    return backend;
}

void backend_welcome(BackEnd *backend, const Welcome *welcome) {
    (void)backend;
    (void)welcome;
}

static void unload(BackEnd *backend) {
    thread_lanes_free(backend->stream_lanes, backend->stream_count);
    thread_lanes_free(backend->channel_lanes, backend->channel_count);
    for (int i = 0; i < backend->channel_count; i++) {
        send_buffer_drain(backend->wire, &backend->buffers[i]);
    }
    free(backend->streams);
    free(backend->buffers);
    free(backend->created);
    free(backend->markers);
    free(backend->progress);
}

void backend_close(BackEnd *backend) {
    unload(backend);
    wire_close(backend->wire);
    wire_free(backend->wire);
    free(backend);
}

void backend_abort(BackEnd *backend) {
    wire_close(backend->wire);
}

bool backend_enter(BackEnd *backend, Error *error) {
    (void)backend;
    (void)error;
    return true;
}

bool backend_load(BackEnd *backend, const Script *script, Error *error) {
    (void)error;
    unload(backend);
    backend->script = script;
    backend->stream_count = all_streams(script);
    backend->channel_count = script->shape.channel_count;
    backend->stream_lanes = lanes_new(backend->stream_count);
    backend->channel_lanes = lanes_new(backend->channel_count);
    backend->streams = memory_zeroed(backend->stream_count + 1, sizeof(Stream));
    backend->buffers = memory_zeroed(backend->channel_count + 1, sizeof(SendBuffer));
    backend->created = memory_zeroed(script->communicators.count + 1, sizeof(bool));
    backend->markers = memory_zeroed(script->actions.count + 1, MARKERS_PER_ACTION * sizeof(Time));
    backend->progress = memory_zeroed(script->actions.count + 1, sizeof(ActionProgress));
    for (int i = 0; i < backend->stream_count; i++) {
        backend->streams[i].backend = backend;
    }
    return true;
}

void backend_prepare(BackEnd *backend, ScriptPassKind pass) {
    (void)pass;
    memset(backend->markers, 0, backend->script->actions.count * MARKERS_PER_ACTION * sizeof(Time));
    for (size_t i = 0; i < backend->script->actions.count; i++) {
        backend->progress[i] = (ActionProgress){REACH_ISSUED, backend->script->actions.items[i].transfer_count};
    }
}

bool backend_start(BackEnd *backend, Error *error) {
    (void)error;
    backend->origin = clock_now();
    return true;
}

// A communicator is only a tag, so there is nothing to make once its members have met.
bool backend_has_communicator(BackEnd *backend, int communicator) {
    return backend->created[communicator];
}

bool backend_create_communicator(BackEnd *backend, int communicator, bool connected, Error *error) {
    (void)connected;
    (void)error;
    backend->created[communicator] = true;
    return true;
}

bool backend_destroy_communicator(BackEnd *backend, int communicator, Error *error) {
    (void)error;
    backend->created[communicator] = false;
    return true;
}

bool backend_connects(const BackEnd *backend) {
    (void)backend;
    return false;
}

static void reach_marker(BackEnd *backend, int marker) {
    pthread_mutex_lock(&backend->mutex);
    backend->markers[marker] = clock_now();
    pthread_mutex_unlock(&backend->mutex);
    pthread_cond_broadcast(&backend->changed);
}

static Time await_marker(BackEnd *backend, int marker) {
    pthread_mutex_lock(&backend->mutex);
    while (!backend->markers[marker]) {
        pthread_cond_wait(&backend->changed, &backend->mutex);
    }
    Time reached = backend->markers[marker];
    pthread_mutex_unlock(&backend->mutex);
    return reached;
}

static void run_record(const LaneJob *job) {
    reach_marker(((Stream *)job->context)->backend, (int)job->first);
}

static void run_wait(const LaneJob *job) {
    Stream *stream = job->context;
    Time reached = await_marker(stream->backend, (int)job->first);
    stream->free_at = MAX(stream->free_at, reached);
}

static void run_compute(const LaneJob *job) {
    Stream *stream = job->context;
    Time duration = job->first;
    Time issued = job->second;
    stream->free_at = time_add(MAX(stream->free_at, issued), duration);
    if (stream->free_at > clock_now()) {
        sleep_until(stream->free_at);
    }
}

bool backend_transfer(BackEnd *backend, const Action *action, const ScriptTransfer *transfer) {
    return route_transfer(backend->wire, backend->script, action, transfer, &backend->buffers[transfer->channel]);
}

// An operation that has met the wrong data never ends.
static void run_part(const LaneJob *job) {
    BackEnd *backend = job->context;
    const Action *action = &backend->script->actions.items[job->first];
    ActionProgress *progress = &backend->progress[job->first];
    bool matched =
        backend_transfer(backend, action, &backend->script->transfers.items[action->first_transfer + job->second]);
    pthread_mutex_lock(&backend->mutex);
    bool last = matched && --progress->transfers_left == 0;
    progress->reach = !matched ? REACH_WRONG : last ? REACH_DONE : progress->reach;
    pthread_mutex_unlock(&backend->mutex);
    if (last) {
        reach_marker(backend, marker_of((int)job->first, MARKER_END));
    }
}

// The parts of a batch progress independently, each in the thread of its channel.
static void run_communication(const LaneJob *job) {
    Stream *stream = job->context;
    BackEnd *backend = stream->backend;
    int index = (int)job->first;
    const Action *action = &backend->script->actions.items[index];
    pthread_mutex_lock(&backend->mutex);
    backend->progress[index].reach = REACH_STARTED;
    backend->markers[marker_of(index, MARKER_BEGIN)] = clock_now();
    pthread_mutex_unlock(&backend->mutex);
    for (int i = 0; i < action->transfer_count; i++) {
        LaneJob part = {run_part, backend, index, i};
        if (action->transfer_count == 1) {
            run_part(&part);
        } else {
            lane_push(
                lane_at(backend->channel_lanes, backend->script->transfers.items[action->first_transfer + i].channel),
                part);
        }
    }
    stream->free_at = await_marker(backend, marker_of(index, MARKER_END));
}

static bool add_to_stream(BackEnd *backend, int stream, void (*run)(const LaneJob *), int64_t argument, Error *error) {
    (void)error;
    lane_push(lane_at(backend->stream_lanes, stream), (LaneJob){run, &backend->streams[stream], argument, clock_now()});
    return true;
}

bool backend_record(BackEnd *backend, int stream, int marker, Error *error) {
    return add_to_stream(backend, stream, run_record, marker, error);
}

bool backend_wait(BackEnd *backend, int stream, int marker, Error *error) {
    return add_to_stream(backend, stream, run_wait, marker, error);
}

bool backend_compute(BackEnd *backend, int stream, Time duration, Error *error) {
    return add_to_stream(backend, stream, run_compute, duration, error);
}

bool backend_communicate(BackEnd *backend, int stream, int action, Error *error) {
    return add_to_stream(backend, stream, run_communication, action, error);
}

bool backend_sync_marker(BackEnd *backend, int marker, Error *error) {
    (void)error;
    await_marker(backend, marker);
    return true;
}

bool backend_sync_stream(BackEnd *backend, int stream, Error *error) {
    (void)error;
    lane_drain(lane_at(backend->stream_lanes, stream));
    return true;
}

// What other threads issue while it waits is not waited for.
bool backend_sync_device(BackEnd *backend, Error *error) {
    (void)error;
    lanes_drain(backend->stream_lanes, backend->stream_count);
    return true;
}

ActionReach backend_reach(BackEnd *backend, int action) {
    pthread_mutex_lock(&backend->mutex);
    ActionReach reach = backend->progress[action].reach;
    pthread_mutex_unlock(&backend->mutex);
    return reach;
}

bool backend_poll(BackEnd *backend, int64_t *progress, Error *error) {
    return wire_poll(backend->wire, progress, error);
}

bool backend_times(BackEnd *backend, int action, JournalEntry *entry, Error *error) {
    (void)error;
    entry->begin = backend->markers[marker_of(action, MARKER_BEGIN)] - backend->origin;
    entry->end = backend->markers[marker_of(action, MARKER_END)] - backend->origin;
    return true;
}
