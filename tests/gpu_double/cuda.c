#include <pthread.h>
#include <stdio.h>

#include "tests/gpu_double/double.h"
#include "validate/clock.h"

#define MEMORY_SIZE (512 * MIB)
enum { STREAM_LIMIT = 64 };

struct FakeStream {
    ThreadLane *lane;
    int device;
};

struct FakeEvent {
    bool timed;
    int64_t recorded, reached; // How often.
    Time time;
};

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    ThreadLane *lanes;
    struct FakeStream streams[STREAM_LIMIT];
    int stream_count;
    cudaStream_t legacy;
} gpu = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static _Thread_local int thread_device;

int current_device(void) {
    return thread_device;
}

static cudaError_t result_of(const char *call) {
    return is_made_to_fail(call) ? cudaErrorUnknown : cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error) {
    return (const char *[]){"no error",
                            "invalid argument",
                            "out of memory",
                            "no CUDA-capable device is detected",
                            "invalid resource handle",
                            "device not ready",
                            "unknown error"}[error];
}

cudaError_t cudaGetDeviceCount(int *count) {
    const char *text = getenv("DOUBLE_GPUS");
    *count = text ? (int)strtol(text, NULL, 10) : 0;
    return *count ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaSetDevice(int device) {
    int count = 0;
    thread_device = device;
    return cudaGetDeviceCount(&count) == cudaSuccess && device < count ? result_of(__func__) : cudaErrorInvalidValue;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    (void)device;
    strcpy(properties->name, "test double of an H100");
    return result_of(__func__);
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int size, int device) {
    snprintf(text, size, "0000:%02x:00.0", device);
    return result_of(__func__);
}

cudaError_t cudaDeviceSynchronize(void) {
    if (gpu.lanes) {
        lanes_drain(gpu.lanes, STREAM_LIMIT);
    }
    return result_of(__func__);
}

cudaError_t cudaMalloc(void **memory, size_t size) {
    *memory = size <= MEMORY_SIZE ? malloc(size) : NULL;
    return *memory ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaMemset(void *memory, int value, size_t size) {
    memset(memory, value, size);
    return result_of(__func__);
}

cudaError_t cudaFree(void *memory) {
    cudaDeviceSynchronize();
    free(memory);
    return result_of(__func__);
}

cudaError_t cudaHostAlloc(void **memory, size_t size, unsigned flags) {
    return flags == cudaHostAllocMapped ? cudaMalloc(memory, size) : cudaErrorInvalidValue;
}

cudaError_t cudaFreeHost(void *memory) {
    return cudaFree(memory);
}

// A blocking stream would be ordered with the legacy one, which none of PyTorch's is.
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    if (flags != cudaStreamNonBlocking || gpu.stream_count == STREAM_LIMIT) {
        return cudaErrorInvalidValue;
    }
    gpu.lanes = gpu.lanes ? gpu.lanes : lanes_new(STREAM_LIMIT);
    *stream = &gpu.streams[gpu.stream_count];
    **stream = (struct FakeStream){lane_at(gpu.lanes, gpu.stream_count++), thread_device};
    return result_of(__func__);
}

cudaStream_t fake_legacy_stream(void) {
    if (!gpu.legacy) {
        cudaStreamCreateWithFlags(&gpu.legacy, cudaStreamNonBlocking);
    }
    return gpu.legacy;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    stream->device = -1;
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    lane_drain(stream->lane);
    return result_of(__func__);
}

cudaError_t add_job(cudaStream_t stream, LaneJob job) {
    if (stream->device != thread_device) {
        return cudaErrorInvalidResourceHandle;
    }
    lane_push(stream->lane, job);
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    *event = memory_zeroed(1, sizeof **event);
    (*event)->timed = flags != cudaEventDisableTiming;
    return result_of(__func__);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    free(event);
    return cudaSuccess;
}

static void reach_event(const LaneJob *job) {
    cudaEvent_t event = job->context;
    pthread_mutex_lock(&gpu.mutex);
    event->reached = MAX(event->reached, job->first);
    event->time = clock_now();
    pthread_mutex_unlock(&gpu.mutex);
    pthread_cond_broadcast(&gpu.changed);
}

static void await_event(const LaneJob *job) {
    cudaEvent_t event = job->context;
    pthread_mutex_lock(&gpu.mutex);
    while (event->reached < job->first) {
        pthread_cond_wait(&gpu.changed, &gpu.mutex);
    }
    pthread_mutex_unlock(&gpu.mutex);
}

static struct FakeEvent state_of(cudaEvent_t event, bool records) {
    pthread_mutex_lock(&gpu.mutex);
    event->recorded += records;
    struct FakeEvent state = *event;
    pthread_mutex_unlock(&gpu.mutex);
    return state;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return is_made_to_fail(__func__)
               ? cudaErrorUnknown
               : add_job(stream, (LaneJob){reach_event, event, state_of(event, true).recorded, 0});
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    if (!event || flags || is_made_to_fail(__func__)) {
        return cudaErrorInvalidValue;
    }
    return add_job(stream, (LaneJob){await_event, event, state_of(event, false).recorded, 0});
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    if (!event) {
        return cudaErrorInvalidResourceHandle;
    }
    struct FakeEvent state = state_of(event, false);
    return state.reached == state.recorded ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    await_event(&(LaneJob){.context = event, .first = state_of(event, false).recorded});
    return result_of(__func__);
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t begin, cudaEvent_t end) {
    if (!begin || !end || !begin->timed || !end->timed || !begin->recorded || !end->recorded) {
        return cudaErrorInvalidResourceHandle;
    }
    if (cudaEventQuery(begin) != cudaSuccess || cudaEventQuery(end) != cudaSuccess) {
        return cudaErrorNotReady;
    }
    *milliseconds = (float)(end->time - begin->time) / MILLISECOND;
    return result_of(__func__);
}
