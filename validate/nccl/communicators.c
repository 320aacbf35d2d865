// Making, watching and ending NCCL's communicators.
#include <string.h>

#include "validate/nccl/gpu.h"
#include "validate/worker/lane.h"

_Static_assert(sizeof(ncclUniqueId) <= sizeof((Arrival){0}.note), "a communicator's id must fit a note");

static ncclComm_t exchange_handle(BackEnd *backend, GpuCommunicator *communicator, ncclComm_t handle) {
    pthread_mutex_lock(&backend->mutex);
    ncclComm_t before = communicator->handle;
    communicator->handle = handle;
    pthread_mutex_unlock(&backend->mutex);
    return before;
}

static bool destroy(BackEnd *backend, GpuCommunicator *communicator, Error *error) {
    // It stays listed while it is finalized, so that it can be aborted if that hangs.
    return !communicator->handle || (NCCL(ncclCommFinalize(communicator->handle)) &&
                                     NCCL(ncclCommDestroy(exchange_handle(backend, communicator, NULL))));
}

static bool discard(BackEnd *backend, GpuCommunicator *communicator, Error *error) {
    return destroy(backend, communicator, error) && buffer_release(&communicator->input, error) &&
           buffer_release(&communicator->output, error);
}

static bool reserve_buffers(BackEnd *backend, int index, Error *error) {
    const Script *script = backend->script;
    int64_t most_input = MAX(script->communicators.items[index].size, KIB);
    int64_t most_output = most_input;
    vec_each (action, &script->actions) {
        int64_t input = 0;
        int64_t output = 0;
        if (action->kind == PRIM_COMMUNICATE && action->communicator == index && !runs_on_host(action)) {
            buffer_needs(script, action, &input, &output);
        }
        most_input = MAX(most_input, input);
        most_output = MAX(most_output, output);
    }
    return buffer_reserve(&backend->communicators.items[index].input, most_input, error) &&
           buffer_reserve(&backend->communicators.items[index].output, most_output, error);
}

bool load_communicators(BackEnd *backend, Error *error) {
    const Script *script = backend->script;
    size_t count = script->communicators.count;
    GpuCommunicator *loaded = memory_zeroed(count + 1, sizeof *loaded);
    bool sound = true;
    vec_each (old, &backend->communicators) {
        size_t kept = 0;
        while (kept < count && script->communicators.items[kept].key != old->key) {
            kept++;
        }
        sound = sound && (kept < count || discard(backend, old, error));
        loaded[kept] = *old;
    }
    pthread_mutex_lock(&backend->mutex);
    free(backend->communicators.items);
    backend->communicators.items = loaded;
    backend->communicators.count = backend->communicators.capacity = count;
    pthread_mutex_unlock(&backend->mutex);
    for (size_t i = 0; sound && i < count; i++) {
        loaded[i].key = script->communicators.items[i].key;
        sound = script->communicators.items[i].on_host || reserve_buffers(backend, (int)i, error);
    }
    return sound;
}

void close_communicators(BackEnd *backend) {
    Error ignored;
    vec_each (communicator, &backend->communicators) {
        discard(backend, communicator, &ignored);
    }
    vec_free(&backend->communicators);
}

bool backend_has_communicator(BackEnd *backend, int communicator) {
    return backend->communicators.items[communicator].handle != NULL;
}

// One byte each way with every peer, and then one collective.
static bool connect_all(BackEnd *backend, int index, Error *error) {
    const ScriptCommunicator *communicator = &backend->script->communicators.items[index];
    const GpuCommunicator *gpu = &backend->communicators.items[index];
    cudaStream_t stream = backend->streams.items[own_stream(backend->script, index)];
    bool sound = NCCL(ncclGroupStart());
    for (int i = 0; sound && i < communicator->peer_count; i++) {
        int peer = backend->script->ranks.items[communicator->first_peer + i];
        sound = NCCL(ncclSend(gpu->input.memory, 1, ncclUint8, peer, gpu->handle, stream)) &&
                NCCL(ncclRecv(gpu->output.memory + i, 1, ncclUint8, peer, gpu->handle, stream));
    }
    ncclResult_t ended = ncclGroupEnd();
    return sound && nccl_succeeded(ended, "ncclGroupEnd", error) &&
           NCCL(ncclAllReduce(gpu->input.memory, gpu->output.memory, 1, ncclUint8, ncclSum, gpu->handle, stream)) &&
           CUDA(cudaStreamSynchronize(stream));
}

bool backend_create_communicator(BackEnd *backend, int communicator, bool connected, Error *error) {
    const ScriptCommunicator *members = &backend->script->communicators.items[communicator];
    Arrival arrival = {
        .key = meeting_key(OCCASION_IDENTIFY, members), .size = members->size, .has_note = members->member == 0};
    ncclUniqueId id = {{0}};
    ncclComm_t handle = NULL;
    if (arrival.has_note && !NCCL(ncclGetUniqueId(&id))) {
        return false;
    }
    memcpy(arrival.note, &id, sizeof id);
    arrival = uplink_meet(backend->uplink, &arrival);
    memcpy(&id, arrival.note, sizeof id);
    if (!NCCL(ncclCommInitRank(&handle, members->size, id, members->member))) {
        return false;
    }
    exchange_handle(backend, &backend->communicators.items[communicator], handle);
    return !connected || connect_all(backend, communicator, error);
}

bool backend_destroy_communicator(BackEnd *backend, int communicator, Error *error) {
    return destroy(backend, &backend->communicators.items[communicator], error);
}

bool backend_connects(const BackEnd *backend) {
    return backend->pass == PASS_CHECKED;
}

bool backend_poll(BackEnd *backend, int64_t *progress, Error *error) {
    bool sound = true;
    *progress = 0;
    pthread_mutex_lock(&backend->mutex);
    vec_each (communicator, &backend->communicators) {
        ncclResult_t state = ncclSuccess;
        sound = sound && (!communicator->handle || NCCL(ncclCommGetAsyncError(communicator->handle, &state))) &&
                (state == ncclInProgress || nccl_succeeded(state, "NCCL", error));
    }
    pthread_mutex_unlock(&backend->mutex);
    return sound;
}

static void abort_one(const LaneJob *job) {
    BackEnd *backend = job->context;
    ncclComm_t handle = exchange_handle(backend, &backend->communicators.items[job->first], NULL);
    if (handle && cudaSetDevice(backend->device) == cudaSuccess) {
        ncclCommAbort(handle); // Nothing more can be done if it fails.
    }
}

// All at once: an abort frees memory, which waits for the kernels of the other communicators.
void backend_abort(BackEnd *backend) {
    int count = (int)backend->communicators.count;
    ThreadLane *lanes = lanes_new(count);
    for (int i = 0; i < count; i++) {
        lane_push(lane_at(lanes, i), (LaneJob){abort_one, backend, i, 0});
    }
    thread_lanes_free(lanes, count);
}

// Gloo is not there to be called, so its operations meet at the coordinator and carry nothing but their stamp.
bool backend_transfer(BackEnd *backend, const Action *action, const ScriptTransfer *transfer) {
    const ScriptCommunicator *communicator = &backend->script->communicators.items[action->communicator];
    Arrival arrival = {
        .key = meeting_key(OCCASION_TRANSFER, communicator), .stamp = transfer->stamp, .size = communicator->size};
    if (is_message(transfer->kind)) {
        arrival.key = message_key(OCCASION_TRANSFER, communicator, transfer);
        arrival.size = 2;
    }
    return !uplink_meet(backend->uplink, &arrival).stamps_differ;
}
