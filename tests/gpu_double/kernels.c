// The back end's kernels, on the host. They share payload.h with the real ones.
#include "validate/nccl/kernels.h"

#include "tests/gpu_double/double.h"
#include "validate/clock.h"

typedef struct {
    Pattern pattern;
    unsigned char *buffer;
    volatile int *flag;
} Arguments;

static cudaError_t launch(const char *call, cudaStream_t stream, void (*run)(const LaneJob *), Arguments arguments,
                          int64_t value) {
    Arguments *copy = memory_zeroed(1, sizeof *copy);
    *copy = arguments;
    cudaError_t result = is_made_to_fail(call) ? cudaErrorUnknown : add_job(stream, (LaneJob){run, copy, value, 0});
    if (result != cudaSuccess) {
        free(copy);
    }
    return result;
}

static void spin(const LaneJob *job) {
    sleep_until(clock_now() + job->first);
    free(job->context);
}

cudaError_t launch_spin(cudaStream_t stream, int64_t nanoseconds) {
    return launch(__func__, stream, spin, (Arguments){0}, nanoseconds);
}

cudaError_t launch_load(cudaStream_t stream, void *buffer, int64_t bytes, int rounds) {
    return buffer && bytes ? launch_spin(stream, rounds * MICROSECOND) : cudaErrorInvalidValue;
}

static void fill(const LaneJob *job) {
    Arguments *arguments = job->context;
    for (int64_t i = 0; i < arguments->pattern.shares * arguments->pattern.share_length; i++) {
        payload_fill(&arguments->pattern, arguments->buffer, i);
    }
    free(arguments);
}

cudaError_t launch_fill(cudaStream_t stream, Pattern pattern, void *buffer) {
    return launch(__func__, stream, fill, (Arguments){.pattern = pattern, .buffer = buffer}, 0);
}

static void check(const LaneJob *job) {
    Arguments *arguments = job->context;
    for (int64_t i = 0; i < arguments->pattern.shares * arguments->pattern.share_length; i++) {
        if (!payload_is_right(&arguments->pattern, arguments->buffer, i)) {
            *arguments->flag = 1;
        }
    }
    free(arguments);
}

cudaError_t launch_check(cudaStream_t stream, Pattern pattern, const void *buffer, volatile int *wrong) {
    return launch(__func__, stream, check, (Arguments){pattern, (unsigned char *)buffer, wrong}, 0);
}

static void set_flag(const LaneJob *job) {
    *((Arguments *)job->context)->flag = (int)job->first;
    free(job->context);
}

cudaError_t launch_flag(cudaStream_t stream, volatile int *flag, int value) {
    return launch(__func__, stream, set_flag, (Arguments){.flag = flag}, value);
}
