// A stand-in for CUDA and NCCL, against which the NCCL back end's own code runs without a GPU.
//
// A stream is a thread, device memory is the heap, and operations move untagged bytes through sockets, so that a
// mismatch hangs or mixes data up as NCCL's would. The environment sets it up:
//
//     DOUBLE_GPUS=N      the machine's GPUs (default none)
//     DOUBLE_FAIL=NAME   this call fails
//     DOUBLE_LOG=FILE    gets a line for each communicator that is made, destroyed or aborted
#ifndef LOCKSTEP_TESTS_GPU_DOUBLE_DOUBLE_H
#define LOCKSTEP_TESTS_GPU_DOUBLE_DOUBLE_H

#include <nccl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/vec.h"
#include "validate/worker/lane.h"

static inline bool is_made_to_fail(const char *call) {
    const char *failing = getenv("DOUBLE_FAIL");
    return failing && strcmp(failing, call) == 0;
}

// cuda.c
int current_device(void);
// Fails, as CUDA does, unless the stream is of the calling thread's device.
cudaError_t add_job(cudaStream_t stream, LaneJob job);

// Each pair of members has a socket for each use.
typedef enum { FOR_COLLECTIVES, FOR_MESSAGES, FOR_CONNECTING_UP, FOR_CONNECTING_DOWN, SOCKET_USES } SocketUse;

typedef struct {
    int out[SOCKET_USES], in[SOCKET_USES];
    bool connected[2]; // For receiving, and for sending.
} Peer;

struct FakeCommunicator {
    int size, rank;
    Peer *peers;
    atomic_int launched, finished;
    atomic_bool aborted, broken;
};

// Bytes that go to a member or come from one.
typedef struct {
    int socket;
    bool sends;
    char *at;
    size_t left;
} Leg;

typedef VEC(Leg) Legs;

// communicator.c
// Moves all the legs side by side, those of one socket in order. False if the communicator was aborted.
bool move_legs(ncclComm_t comm, Legs *legs);

// arithmetic.c
size_t size_of_type(ncclDataType_t type);
// Folds `parts` arrays of `count` elements, which lie one after another, into `output`.
void reduce_parts(const char *input, int parts, size_t count, ncclDataType_t type, ncclRedOp_t op, char *output);

#endif
