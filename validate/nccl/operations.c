// Each operation as PyTorch would ask NCCL for it, between the filling and the checking of its buffers.
#include <string.h>

#include "validate/nccl/gpu.h"

enum { BUFFER_ALIGNMENT = 256 };

typedef struct {
    const char *name;
    ncclDataType_t nccl;
    ElementType element;
} GpuType;

// A type that NCCL lacks, or has only on some GPUs, travels as bytes.
static const GpuType *type_of(int dtype) {
    static const GpuType types[] = {
        {"uint8", ncclUint8, {1, 0}},      {"int8", ncclInt8, {1, 0}},         {"int32", ncclInt32, {4, 0}},
        {"uint32", ncclUint32, {4, 0}},    {"int64", ncclInt64, {8, 0}},       {"uint64", ncclUint64, {8, 0}},
        {"float16", ncclFloat16, {2, 10}}, {"bfloat16", ncclBfloat16, {2, 7}}, {"float32", ncclFloat32, {4, 23}},
        {"float64", ncclFloat64, {8, 52}},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(types[i].name, dtype_info(dtype)->name) == 0) {
            return &types[i];
        }
    }
    return &types[0];
}

typedef struct {
    const char *name;
    ncclRedOp_t nccl;
    Content content;
} Reduction;

// An average would not be exact, and NCCL has no bitwise reductions. Those run as sums, with the same traffic.
static const Reduction *reduction_of(int reduce) {
    static const Reduction reductions[] = {{"sum", ncclSum, CONTENT_TERM},
                                           {"max", ncclMax, CONTENT_TERM},
                                           {"min", ncclMin, CONTENT_CANDIDATE_FOR_LEAST},
                                           {"product", ncclProd, CONTENT_FACTOR}};
    for (size_t i = 0; i < COUNT_OF(reductions); i++) {
        if (strcmp(reductions[i].name, reduce_op_name(reduce)) == 0) {
            return &reductions[i];
        }
    }
    return &reductions[0];
}

// A transfer, with what its buffers hold. A side that it lacks has no shares.
typedef struct {
    const Script *script;
    const ScriptTransfer *transfer;
    const ScriptCommunicator *communicator;
    Pattern sent, received;
    char *input, *output;
} Exchange;

static int64_t elements_in(int64_t bytes, ElementType type) {
    return (bytes + type.bytes - 1) / type.bytes;
}

static int64_t all_to_all_count(const Exchange *exchange, int other) {
    return elements_in(all_to_all_share(exchange->script, exchange->transfer, exchange->communicator, other),
                       exchange->sent.type);
}

static Pattern pattern_of(Pattern base, bool present, Content content, int from, int to) {
    base.shares = !present ? 0 : from == EACH_MEMBER || to == EACH_MEMBER ? base.members : 1;
    base.content = content;
    base.from = from;
    base.to = to;
    return base;
}

static void choose_patterns(Exchange *exchange, Pattern base) {
    const ScriptTransfer *transfer = exchange->transfer;
    int own = exchange->communicator->member;
    int peer = transfer->peer;
    const OpInfo *info = op_info(transfer->kind);
    if (is_message(transfer->kind)) {
        exchange->sent = pattern_of(base, transfer->kind == OP_SEND, CONTENT_COPY, own, peer);
        exchange->received = pattern_of(base, transfer->kind == OP_RECV, CONTENT_COPY, peer, own);
        return;
    }
    // A barrier runs as an all-reduce.
    bool reduces = info->reduces || info->routing == ROUTING_RING_TWICE;
    bool from_root = info->flow == FLOW_FROM_ROOT;
    int source = info->gathers ? EACH_MEMBER : from_root ? peer : 0;
    exchange->sent =
        pattern_of(base, !from_root || own == peer, reduces ? reduction_of(transfer->reduce)->content : CONTENT_COPY,
                   from_root ? peer : own, info->scatters ? EACH_MEMBER : 0);
    exchange->received = pattern_of(base, info->flow != FLOW_TO_ROOT || own == peer,
                                    reduces ? CONTENT_RESULT : CONTENT_COPY, source, info->scatters ? own : 0);
}

static Exchange exchange_of(const Script *script, const Action *action, int part) {
    const ScriptTransfer *transfer = &script->transfers.items[action->first_transfer + part];
    Exchange exchange = {
        .script = script, .transfer = transfer, .communicator = &script->communicators.items[action->communicator]};
    Pattern base = {
        .stamp = transfer->stamp, .type = type_of(transfer->dtype)->element, .members = exchange.communicator->size};
    base.filled = base.share_length = elements_in(member_share(transfer, exchange.communicator), base.type);
    choose_patterns(&exchange, base);
    for (int other = 0; transfer->uneven_sizes != NONE && other < base.members; other++) {
        exchange.received.filled = MIN(exchange.received.filled, all_to_all_count(&exchange, other));
    }
    return exchange;
}

static int64_t room_for(const Pattern *pattern) {
    int64_t bytes = pattern->shares * pattern->share_length * pattern->type.bytes;
    return (bytes + BUFFER_ALIGNMENT - 1) / BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;
}

void buffer_needs(const Script *script, const Action *action, int64_t *input, int64_t *output) {
    for (int i = 0; i < action->transfer_count; i++) {
        Exchange exchange = exchange_of(script, action, i);
        *input += room_for(&exchange.sent);
        *output += room_for(&exchange.received);
    }
}

// All-to-all, gather and scatter: a message to or from each member.
static bool call_for_each_member(const Exchange *exchange, ncclComm_t handle, cudaStream_t stream, Error *error) {
    const OpInfo *info = op_info(exchange->transfer->kind);
    int root = exchange->transfer->peer;
    ncclDataType_t type = type_of(exchange->transfer->dtype)->nccl;
    int64_t stride = exchange->sent.share_length * exchange->sent.type.bytes;
    bool sound = true;
    for (int other = 0; sound && other < exchange->communicator->size; other++) {
        size_t count = info->uneven ? all_to_all_count(exchange, other) : exchange->sent.share_length;
        bool sends = info->scatters ? exchange->sent.shares > 0 : other == root;
        bool receives = info->gathers ? exchange->received.shares > 0 : other == root;
        const char *input = exchange->input + (info->scatters && sends ? other * stride : 0);
        char *output = exchange->output + (info->gathers && receives ? other * stride : 0);
        sound = (!sends || NCCL(ncclSend(input, count, type, other, handle, stream))) &&
                (!receives || NCCL(ncclRecv(output, count, type, other, handle, stream)));
    }
    return sound;
}

static bool call(const Exchange *exchange, ncclComm_t handle, cudaStream_t stream, Error *error) {
    const ScriptTransfer *transfer = exchange->transfer;
    const char *input = exchange->input;
    char *output = exchange->output;
    size_t count = exchange->sent.share_length;
    ncclDataType_t type = type_of(transfer->dtype)->nccl;
    ncclRedOp_t reduce = reduction_of(transfer->reduce)->nccl;
    const OpInfo *info = op_info(transfer->kind);
    switch (info->routing) {
    case ROUTING_RING:
        return info->gathers ? NCCL(ncclAllGather(input, output, count, type, handle, stream))
                             : NCCL(ncclReduceScatter(input, output, count, type, reduce, handle, stream));
    case ROUTING_CHAIN:
        return info->reduces ? NCCL(ncclReduce(input, output, count, type, reduce, transfer->peer, handle, stream))
                             : NCCL(ncclBroadcast(input, output, count, type, transfer->peer, handle, stream));
    case ROUTING_PAIR:
        return transfer->kind == OP_SEND ? NCCL(ncclSend(input, count, type, transfer->peer, handle, stream))
                                         : NCCL(ncclRecv(output, count, type, transfer->peer, handle, stream));
    case ROUTING_STAR:
    case ROUTING_MESH:
        return call_for_each_member(exchange, handle, stream, error);
    default:
        return NCCL(ncclAllReduce(input, output, count, type, reduce, handle, stream));
    }
}

typedef enum { PHASE_FILL, PHASE_CALL, PHASE_CHECK } ExchangePhase;

// The parts of a batch lie one after another in the communicator's buffers.
static bool for_each_part(BackEnd *backend, cudaStream_t stream, int index, ExchangePhase phase, Error *error) {
    const Action *action = &backend->script->actions.items[index];
    const GpuCommunicator *communicator = &backend->communicators.items[action->communicator];
    char *input = communicator->input.memory;
    char *output = communicator->output.memory;
    bool sound = true;
    for (int i = 0; sound && i < action->transfer_count; i++) {
        Exchange exchange = exchange_of(backend->script, action, i);
        exchange.input = input;
        exchange.output = output;
        if (phase == PHASE_CALL) {
            sound = call(&exchange, communicator->handle, stream, error);
        } else if (phase == PHASE_FILL && room_for(&exchange.sent)) {
            sound = CUDA(launch_fill(stream, exchange.sent, input));
        } else if (phase == PHASE_CHECK && room_for(&exchange.received)) {
            sound = CUDA(launch_check(stream, exchange.received, output, &backend->flags[index].wrong));
        }
        input += room_for(&exchange.sent);
        output += room_for(&exchange.received);
    }
    return sound;
}

// A group that was started must be ended, whatever failed within it.
static bool call_as_group(BackEnd *backend, cudaStream_t stream, int index, Error *error) {
    if (!NCCL(ncclGroupStart())) {
        return false;
    }
    bool sound = for_each_part(backend, stream, index, PHASE_CALL, error);
    ncclResult_t ended = ncclGroupEnd();
    return sound && nccl_succeeded(ended, "ncclGroupEnd", error);
}

bool backend_communicate(BackEnd *backend, int stream, int action, Error *error) {
    cudaStream_t handle = backend->streams.items[stream];
    volatile int *reach = &backend->flags[action].reach;
    bool sound = true;
    if (backend->pass == PASS_CHECKED) {
        sound = for_each_part(backend, handle, action, PHASE_FILL, error) &&
                CUDA(launch_flag(handle, reach, REACH_STARTED)) && call_as_group(backend, handle, action, error) &&
                for_each_part(backend, handle, action, PHASE_CHECK, error) &&
                CUDA(launch_flag(handle, reach, REACH_DONE));
    } else {
        sound =
            (backend->pass != PASS_TIMED || backend_record(backend, stream, marker_of(action, MARKER_BEGIN), error)) &&
            call_as_group(backend, handle, action, error);
    }
    return sound && backend_record(backend, stream, marker_of(action, MARKER_END), error);
}
