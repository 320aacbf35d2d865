// Each of these adds one kernel to the stream.
#ifndef LOCKSTEP_VALIDATE_NCCL_KERNELS_H
#define LOCKSTEP_VALIDATE_NCCL_KERNELS_H

#include <cuda_runtime_api.h>

#include "validate/nccl/payload.h"

#ifdef __cplusplus
extern "C" {
#endif

// Runs for that long on the GPU's own clock.
cudaError_t launch_spin(cudaStream_t stream, int64_t nanoseconds);
// Does a fixed amount of arithmetic and memory traffic on the whole GPU, so that what runs beside it slows it.
cudaError_t launch_load(cudaStream_t stream, void *buffer, int64_t bytes, int rounds);
cudaError_t launch_fill(cudaStream_t stream, Pattern pattern, void *buffer);
// Sets `*wrong` to 1 if an element differs. Flags are in mapped host memory.
cudaError_t launch_check(cudaStream_t stream, Pattern pattern, const void *buffer, volatile int *wrong);
cudaError_t launch_flag(cudaStream_t stream, volatile int *flag, int value);

#ifdef __cplusplus
}
#endif

#endif
