// The GPU, its streams and its events.
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "validate/nccl/gpu.h"

#define LOAD_BYTES (256 * MIB)

static int call_name_length(const char *call) {
    return (int)strcspn(call, "(");
}

bool cuda_succeeded(cudaError_t result, const char *call, Error *error) {
    return result == cudaSuccess ||
           fail(error, NULL, "%.*s: %s", call_name_length(call), call, cudaGetErrorString(result));
}

bool nccl_succeeded(ncclResult_t result, const char *call, Error *error) {
    if (result == ncclSuccess) {
        return true;
    }
    const char *detail = ncclGetLastError(NULL);
    const char *summary = ncclGetErrorString(result);
    return fail(error, NULL, "%.*s: %s", call_name_length(call), call, detail && *detail ? detail : summary);
}

int backend_probe(Error *error) {
    int count = 0;
    return CUDA(cudaGetDeviceCount(&count)) ? count : 0;
}

static bool describe_device(int device, DeviceInfo *info, Error *error) {
    struct cudaDeviceProp properties;
    int version = 0;
    if (!CUDA(cudaGetDeviceProperties(&properties, device)) ||
        !CUDA(cudaDeviceGetPCIBusId(info->identity, sizeof info->identity, device)) ||
        !NCCL(ncclGetVersion(&version))) {
        return false;
    }
    snprintf(info->model, sizeof info->model, "%.120s", properties.name);
    snprintf(info->version, sizeof info->version, "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
    snprintf(info->library, sizeof info->library, "NCCL %s", info->version);
    return true;
}

BackEnd *backend_open(int local_rank, Uplink *uplink, Hello *hello, Error *error) {
    // Otherwise a kernel's first launch can wait for those that are running, which no schedule says.
    setenv("CUDA_MODULE_LOADING", "EAGER", 0);
    strcpy(hello->device.backend, "nccl");
    error_set(error, NULL, "there is no GPU");
    int count = backend_probe(error);
    cudaEvent_t origin = NULL;
    if (!count || !CUDA(cudaSetDevice(local_rank % count)) ||
        !describe_device(local_rank % count, &hello->device, error) ||
        !CUDA(cudaEventCreateWithFlags(&origin, cudaEventDefault))) {
        return NULL;
    }
    BackEnd *backend = memory_zeroed(1, sizeof *backend);
    *backend = (BackEnd){.device = local_rank % count,
                         .rank = hello->rank,
                         .uplink = uplink,
                         .origin = origin,
                         .mutex = PTHREAD_MUTEX_INITIALIZER};
    vec_push(&backend->streams, cudaStreamLegacy);
    return backend;
}

// NCCL refuses two ranks on one GPU of one host, so each rank claims a host of its own, and data goes through sockets.
void backend_welcome(BackEnd *backend, const Welcome *welcome) {
    if (!welcome->gpus_shared) {
        return;
    }
    setenv("NCCL_HOSTID", phrase("lockstep-rank-%d", backend->rank).text, 1);
    setenv("NCCL_NET", "Socket", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);
    setenv("NCCL_NVLS_ENABLE", "0", 1);
    setenv("NCCL_MNNVL_ENABLE", "0", 1);
    setenv("NCCL_RAS_ENABLE", "0", 1);
    if (welcome->one_host) {
        setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    }
}

bool buffer_release(Buffer *buffer, Error *error) {
    char *memory = buffer->memory;
    *buffer = (Buffer){0};
    return !memory || CUDA(cudaFree(memory));
}

bool buffer_reserve(Buffer *buffer, int64_t size, Error *error) {
    void *memory = NULL;
    if (size <= buffer->size) {
        return true;
    }
    if (!buffer_release(buffer, error)) {
        return false;
    }
    cudaError_t result = cudaMalloc(&memory, size);
    if (result != cudaSuccess) {
        return fail(error, NULL, "cannot get a buffer of %s on the GPU: %s", format_size(size).text,
                    cudaGetErrorString(result));
    }
    *buffer = (Buffer){memory, size};
    return CUDA(cudaMemset(memory, 0, size));
}

// The result has been reported by now, and the end of the process frees whatever fails to be freed here.
void backend_close(BackEnd *backend) {
    Error ignored;
    backend_enter(backend, &ignored);
    close_communicators(backend);
    buffer_release(&backend->load, &ignored);
    for (size_t i = 1; i < backend->streams.count; i++) {
        cudaStreamDestroy(backend->streams.items[i]);
    }
    vec_each (marker, &backend->markers) {
        if (*marker) {
            cudaEventDestroy(*marker);
        }
    }
    cudaEventDestroy(backend->origin);
    cudaFreeHost(backend->flags);
    vec_free(&backend->streams);
    vec_free(&backend->markers);
    free(backend);
}

bool backend_enter(BackEnd *backend, Error *error) {
    return CUDA(cudaSetDevice(backend->device));
}

static bool load_streams(BackEnd *backend, Error *error) {
    while ((int)backend->streams.count < all_streams(backend->script)) {
        cudaStream_t stream = NULL;
        if (!CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking))) {
            return false;
        }
        vec_push(&backend->streams, stream);
    }
    return true;
}

// All memory is taken here, since taking or freeing it can wait for the GPU.
bool backend_load(BackEnd *backend, const Script *script, Error *error) {
    void *flags = backend->flags;
    backend->script = script;
    backend->flags = NULL;
    if (script->shape.warm) {
        setenv("NCCL_RUNTIME_CONNECT", "0", 0); // Every algorithm connects when its communicator is made.
    }
    while (backend->markers.count < script->actions.count * MARKERS_PER_ACTION) {
        vec_push(&backend->markers, NULL);
    }
    // With unified addressing, which every 64-bit Linux has, the GPU can use the host's pointer.
    if (!CUDA(cudaFreeHost(flags)) ||
        !CUDA(cudaHostAlloc(&flags, (script->actions.count + 1) * sizeof(Flags), cudaHostAllocMapped))) {
        return false;
    }
    backend->flags = flags;
    return load_streams(backend, error) && load_communicators(backend, error) &&
           buffer_reserve(&backend->load, script->shape.real_compute ? LOAD_BYTES : 0, error) &&
           CUDA(cudaDeviceSynchronize());
}

void backend_prepare(BackEnd *backend, ScriptPassKind pass) {
    backend->pass = pass;
    for (size_t i = 0; i < backend->script->actions.count; i++) {
        backend->flags[i] = (Flags){.reach = REACH_ISSUED};
    }
}

bool backend_start(BackEnd *backend, Error *error) {
    return CUDA(cudaEventRecord(backend->origin, cudaStreamLegacy)) && CUDA(cudaEventSynchronize(backend->origin));
}

bool backend_record(BackEnd *backend, int stream, int marker, Error *error) {
    cudaEvent_t *event = &backend->markers.items[marker];
    unsigned flags = marker % MARKERS_PER_ACTION == MARKER_READY ? cudaEventDisableTiming : cudaEventDefault;
    return (*event || CUDA(cudaEventCreateWithFlags(event, flags))) &&
           CUDA(cudaEventRecord(*event, backend->streams.items[stream]));
}

bool backend_wait(BackEnd *backend, int stream, int marker, Error *error) {
    return CUDA(cudaStreamWaitEvent(backend->streams.items[stream], backend->markers.items[marker], 0));
}

bool backend_compute(BackEnd *backend, int stream, Time duration, Error *error) {
    const Time round = 250 * MICROSECOND; // Roughly, on a recent GPU.
    cudaStream_t handle = backend->streams.items[stream];
    if (backend->script->shape.real_compute) {
        return CUDA(launch_load(handle, backend->load.memory, LOAD_BYTES, (int)(duration / round)));
    }
    return CUDA(launch_spin(handle, duration));
}

bool backend_sync_marker(BackEnd *backend, int marker, Error *error) {
    return CUDA(cudaEventSynchronize(backend->markers.items[marker]));
}

bool backend_sync_stream(BackEnd *backend, int stream, Error *error) {
    return CUDA(cudaStreamSynchronize(backend->streams.items[stream]));
}

bool backend_sync_device(BackEnd *backend, Error *error) {
    (void)backend;
    return CUDA(cudaDeviceSynchronize());
}

// A query that fails counts as not yet. The error is sticky, so the host's next call reports it.
static bool has_reached(const BackEnd *backend, int action, MarkerRole role) {
    return cudaEventQuery(backend->markers.items[marker_of(action, role)]) == cudaSuccess;
}

ActionReach backend_reach(BackEnd *backend, int action) {
    if (backend->pass == PASS_CHECKED) {
        ActionReach reach = (ActionReach)backend->flags[action].reach;
        atomic_thread_fence(memory_order_acquire);
        return backend->flags[action].wrong ? REACH_WRONG : reach;
    }
    if (has_reached(backend, action, MARKER_END)) {
        return REACH_DONE;
    }
    return backend->pass == PASS_TIMED && has_reached(backend, action, MARKER_BEGIN) ? REACH_STARTED : REACH_ISSUED;
}

// Elapsed times are floats, so the length is taken by itself and not as the difference of two large ones.
bool backend_times(BackEnd *backend, int action, JournalEntry *entry, Error *error) {
    cudaEvent_t begin = backend->markers.items[marker_of(action, MARKER_BEGIN)];
    cudaEvent_t end = backend->markers.items[marker_of(action, MARKER_END)];
    float before = 0;
    float length = 0;
    if (!CUDA(cudaEventElapsedTime(&before, backend->origin, begin)) ||
        !CUDA(cudaEventElapsedTime(&length, begin, end))) {
        return false;
    }
    entry->begin = time_scale(MILLISECOND, MAX(before, 0));
    entry->end = entry->begin + time_scale(MILLISECOND, MAX(length, 0));
    return true;
}
