#include "validate/nccl/kernels.h"

namespace {

constexpr int THREADS = 256;
constexpr int64_t MOST_BLOCKS = 4096;

__device__ uint64_t gpu_clock() {
    uint64_t nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}

__device__ int64_t first_index() {
    return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ int64_t index_stride() {
    return static_cast<int64_t>(gridDim.x) * blockDim.x;
}

__global__ void spin(uint64_t nanoseconds) {
    for (uint64_t start = gpu_clock(); gpu_clock() - start < nanoseconds;) {
    }
}

__global__ void load(float *values, int64_t count, int rounds) {
    constexpr int OPERATIONS_PER_VALUE = 64;
    for (int round = 0; round < rounds; round++) {
        for (int64_t i = first_index(); i < count; i += index_stride()) {
            float value = values[i];
            for (int k = 0; k < OPERATIONS_PER_VALUE; k++) {
                value = fmaf(value, 0.5F, 1.0F);
            }
            values[i] = value;
        }
    }
}

__global__ void fill(Pattern pattern, unsigned char *buffer) {
    for (int64_t i = first_index(); i < pattern.shares * pattern.share_length; i += index_stride()) {
        payload_fill(&pattern, buffer, i);
    }
}

// One write for a block at most, since each crosses the bus.
__global__ void check(Pattern pattern, const unsigned char *buffer, volatile int *wrong) {
    bool right = true;
    for (int64_t i = first_index(); right && i < pattern.shares * pattern.share_length; i += index_stride()) {
        right = payload_is_right(&pattern, buffer, i);
    }
    if (__syncthreads_or(!right) && threadIdx.x == 0) {
        *wrong = 1;
        __threadfence_system();
    }
}

__global__ void set_flag(volatile int *flag, int value) {
    *flag = value;
    __threadfence_system();
}

unsigned blocks_for(int64_t count) {
    int64_t blocks = count / THREADS + 1;
    return static_cast<unsigned>(blocks < MOST_BLOCKS ? blocks : MOST_BLOCKS);
}

} // namespace

cudaError_t launch_spin(cudaStream_t stream, int64_t nanoseconds) {
    spin<<<1, 1, 0, stream>>>(nanoseconds);
    return cudaGetLastError();
}

cudaError_t launch_load(cudaStream_t stream, void *buffer, int64_t bytes, int rounds) {
    int64_t count = bytes / static_cast<int64_t>(sizeof(float));
    load<<<blocks_for(count), THREADS, 0, stream>>>(static_cast<float *>(buffer), count, rounds);
    return cudaGetLastError();
}

cudaError_t launch_fill(cudaStream_t stream, Pattern pattern, void *buffer) {
    unsigned blocks = blocks_for(pattern.shares * pattern.share_length);
    fill<<<blocks, THREADS, 0, stream>>>(pattern, static_cast<unsigned char *>(buffer));
    return cudaGetLastError();
}

cudaError_t launch_check(cudaStream_t stream, Pattern pattern, const void *buffer, volatile int *wrong) {
    unsigned blocks = blocks_for(pattern.shares * pattern.share_length);
    check<<<blocks, THREADS, 0, stream>>>(pattern, static_cast<const unsigned char *>(buffer), wrong);
    return cudaGetLastError();
}

cudaError_t launch_flag(cudaStream_t stream, volatile int *flag, int value) {
    set_flag<<<1, 1, 0, stream>>>(flag, value);
    return cudaGetLastError();
}
