// A group of calls becomes one kernel, in which every member talks to the others directly.
#include "tests/gpu_double/double.h"
#include "validate/clock.h"

typedef struct {
    ncclComm_t comm;
    cudaStream_t stream;
    Legs legs, handshakes;
    // Of a reduction: each member's part arrives in `parts`.
    char *parts, *output;
    size_t count;
    ncclDataType_t type;
    ncclRedOp_t op;
} Kernel;

static _Thread_local Kernel group;
static _Thread_local int depth;
static _Thread_local char token;

ncclResult_t ncclGroupStart(void) {
    depth++;
    return ncclSuccess;
}

// A communicator runs its kernels in the order of their launch, whatever their streams.
static void run_kernel(const LaneJob *job) {
    Kernel *kernel = job->context;
    while (kernel->comm->finished < job->first) {
        sleep_until(clock_now() + 100 * MICROSECOND);
    }
    if (move_legs(kernel->comm, &kernel->legs) && kernel->parts) {
        reduce_parts(kernel->parts, kernel->comm->size, kernel->count, kernel->type, kernel->op, kernel->output);
    }
    kernel->comm->finished++;
    free(kernel->parts);
    free(kernel);
}

ncclResult_t ncclGroupEnd(void) {
    if (--depth || !group.comm) {
        return depth < 0 ? ncclInvalidUsage : ncclSuccess;
    }
    Kernel *kernel = memory_zeroed(1, sizeof *kernel);
    *kernel = group;
    group = (Kernel){0};
    if (move_legs(kernel->comm, &kernel->handshakes) &&
        add_job(kernel->stream, (LaneJob){run_kernel, kernel, kernel->comm->launched++, 0}) == cudaSuccess) {
        return ncclSuccess;
    }
    free(kernel);
    return ncclUnhandledCudaError;
}

// Every call is a group of its own, unless it is in another.
static ncclResult_t begin_call(const char *name, ncclComm_t comm, cudaStream_t stream, int rank) {
    if (!comm || rank < 0 || rank >= comm->size || is_made_to_fail(name)) {
        return ncclInvalidArgument;
    }
    group.comm = comm;
    group.stream = stream;
    return ncclGroupStart();
}

static void add_leg(Legs *legs, SocketUse use, bool sends, int rank, const void *at, size_t bytes) {
    const Peer *peer = &group.comm->peers[rank];
    vec_push(legs, (Leg){sends ? peer->out[use] : peer->in[use], sends, (char *)at, bytes});
}

// The first message in a direction blocks the host until the peer has come.
static ncclResult_t add_message(bool sends, int rank, const void *at, size_t bytes) {
    Peer *peer = &group.comm->peers[rank];
    if (!peer->connected[sends] && rank != group.comm->rank) {
        SocketUse use = sends == (rank > group.comm->rank) ? FOR_CONNECTING_UP : FOR_CONNECTING_DOWN;
        add_leg(&group.handshakes, use, true, rank, &token, 1);
        add_leg(&group.handshakes, use, false, rank, &token, 1);
    }
    peer->connected[sends] = true;
    add_leg(&group.legs, FOR_MESSAGES, sends, rank, at, bytes);
    return ncclGroupEnd();
}

ncclResult_t ncclSend(const void *input, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
    ncclResult_t result = begin_call(__func__, comm, stream, peer);
    return result != ncclSuccess ? result : add_message(true, peer, input, count * size_of_type(type));
}

ncclResult_t ncclRecv(void *output, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
    ncclResult_t result = begin_call(__func__, comm, stream, peer);
    return result != ncclSuccess ? result : add_message(false, peer, output, count * size_of_type(type));
}

// With each member, at `stride` bytes after the one before.
static void add_legs(bool sends, const char *at, size_t stride, size_t bytes) {
    for (int rank = 0; rank < group.comm->size; rank++) {
        add_leg(&group.legs, FOR_COLLECTIVES, sends, rank, at + rank * stride, bytes);
    }
}

static void add_reduction(void *output, size_t count, ncclDataType_t type, ncclRedOp_t op) {
    size_t bytes = count * size_of_type(type);
    group.parts = memory_zeroed(group.comm->size, bytes + 1);
    group.output = output;
    group.count = count;
    group.type = type;
    group.op = op;
    add_legs(false, group.parts, bytes, bytes);
}

ncclResult_t ncclAllReduce(const void *input, void *output, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
    ncclResult_t result = begin_call(__func__, comm, stream, 0);
    if (result != ncclSuccess) {
        return result;
    }
    add_legs(true, input, 0, count * size_of_type(type));
    add_reduction(output, count, type, op);
    return ncclGroupEnd();
}

ncclResult_t ncclAllGather(const void *input, void *output, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
    size_t bytes = count * size_of_type(type);
    ncclResult_t result = begin_call(__func__, comm, stream, 0);
    if (result != ncclSuccess) {
        return result;
    }
    add_legs(true, input, 0, bytes);
    add_legs(false, output, bytes, bytes);
    return ncclGroupEnd();
}

ncclResult_t ncclReduceScatter(const void *input, void *output, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream) {
    size_t bytes = count * size_of_type(type);
    ncclResult_t result = begin_call(__func__, comm, stream, 0);
    if (result != ncclSuccess) {
        return result;
    }
    add_legs(true, input, bytes, bytes);
    add_reduction(output, count, type, op);
    return ncclGroupEnd();
}

ncclResult_t ncclBroadcast(const void *input, void *output, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
    size_t bytes = count * size_of_type(type);
    ncclResult_t result = begin_call(__func__, comm, stream, root);
    if (result != ncclSuccess) {
        return result;
    }
    if (root == comm->rank) {
        add_legs(true, input, 0, bytes);
    }
    add_leg(&group.legs, FOR_COLLECTIVES, false, root, output, bytes);
    return ncclGroupEnd();
}

ncclResult_t ncclReduce(const void *input, void *output, size_t count, ncclDataType_t type, ncclRedOp_t op, int root,
                        ncclComm_t comm, cudaStream_t stream) {
    ncclResult_t result = begin_call(__func__, comm, stream, root);
    if (result != ncclSuccess) {
        return result;
    }
    add_leg(&group.legs, FOR_COLLECTIVES, true, root, input, count * size_of_type(type));
    if (root == comm->rank) {
        add_reduction(output, count, type, op);
    }
    return ncclGroupEnd();
}
