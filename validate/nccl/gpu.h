// The state of the NCCL back end.
#ifndef LOCKSTEP_VALIDATE_NCCL_GPU_H
#define LOCKSTEP_VALIDATE_NCCL_GPU_H

#include <nccl.h>

#include "validate/nccl/kernels.h"
#include "validate/worker/backend.h"

typedef struct {
    char *memory;
    int64_t size;
} Buffer;

typedef struct {
    uint64_t key;
    ncclComm_t handle; // NULL until it is made, and once it is destroyed. Changes under the back end's mutex.
    Buffer input, output;
} GpuCommunicator;

// The GPU writes these to host memory in a checked pass. Reading them takes no call that a hang could block.
typedef struct {
    volatile int reach;
    volatile int wrong;
} Flags;

struct BackEnd {
    int device;
    int rank;
    Uplink *uplink;
    const Script *script;
    ScriptPassKind pass;
    VEC(cudaStream_t) streams; // The first is the legacy default stream, as PyTorch's is.
    VEC(cudaEvent_t) markers;  // NULL until they are first recorded.
    cudaEvent_t origin;
    Flags *flags; // One for each action.
    Buffer load;
    pthread_mutex_t mutex;
    VEC(GpuCommunicator) communicators;
};

bool cuda_succeeded(cudaError_t result, const char *call, Error *error);
bool nccl_succeeded(ncclResult_t result, const char *call, Error *error);
#define CUDA(call) cuda_succeeded(call, #call, error)
#define NCCL(call) nccl_succeeded(call, #call, error)

// Makes it at least that large. The contents are lost.
bool buffer_reserve(Buffer *buffer, int64_t size, Error *error);
bool buffer_release(Buffer *buffer, Error *error);

// communicators.c
// Replaces the last script's by this one's, and gives each its buffers.
bool load_communicators(BackEnd *backend, Error *error);
void close_communicators(BackEnd *backend);

// operations.c
// The bytes that the action needs in each of its communicator's buffers.
void buffer_needs(const Script *script, const Action *action, int64_t *input, int64_t *output);

#endif
