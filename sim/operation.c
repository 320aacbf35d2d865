#include "sim/operation.h"

#include <string.h>
#include <strings.h>

static const OpInfo OPS[] = {
    [OP_ALL_REDUCE] = {"all_reduce", FLOW_AMONG_ALL, ROUTING_RING_TWICE, .reduces = true},
    [OP_ALL_GATHER] = {"all_gather", FLOW_AMONG_ALL, ROUTING_RING, .gathers = true},
    [OP_REDUCE_SCATTER] = {"reduce_scatter", FLOW_AMONG_ALL, ROUTING_RING, .reduces = true, .scatters = true},
    [OP_ALL_TO_ALL] = {"all_to_all", FLOW_AMONG_ALL, ROUTING_MESH, .gathers = true, .scatters = true, .uneven = true},
    [OP_BARRIER] = {"barrier", FLOW_AMONG_ALL, .routing = ROUTING_RING_TWICE},
    [OP_BROADCAST] = {"broadcast", FLOW_FROM_ROOT, .routing = ROUTING_CHAIN},
    [OP_REDUCE] = {"reduce", FLOW_TO_ROOT, ROUTING_CHAIN, .reduces = true},
    [OP_GATHER] = {"gather", FLOW_TO_ROOT, ROUTING_STAR, .gathers = true},
    [OP_SCATTER] = {"scatter", FLOW_FROM_ROOT, ROUTING_STAR, .scatters = true},
    [OP_SEND] = {"send", FLOW_MESSAGE, .routing = ROUTING_PAIR},
    [OP_RECV] = {"recv", FLOW_MESSAGE, .routing = ROUTING_PAIR},
    [OP_OTHER] = {"collective", FLOW_UNKNOWN, .routing = ROUTING_RING_TWICE},
    [OP_NONE] = {"nothing", .flow = FLOW_UNKNOWN},
};

static const Dtype DTYPES[] = {
    [DTYPE_UNKNOWN] = {"unknown", "", "", 1},
    [DTYPE_FLOAT32] = {"float32", "Float", "float", 4},
    {"float16", "Half", "c10::Half", 2},
    {"bfloat16", "BFloat16", "c10::BFloat16", 2},
    {"float64", "Double", "double", 8},
    {"int8", "Char", "signed char", 1},
    {"uint8", "Byte", "unsigned char", 1},
    {"int16", "Short", "short int", 2},
    {"int32", "Int", "int", 4},
    {"int64", "Long", "long int", 8},
    {"uint16", "UInt16", "short unsigned int", 2},
    {"uint32", "UInt32", "unsigned int", 4},
    {"uint64", "UInt64", "long unsigned int", 8},
    {"bool", "Bool", "bool", 1},
    {"complex64", "ComplexFloat", "c10::complex<float>", 8},
    {"complex128", "ComplexDouble", "c10::complex<double>", 16},
    {"float8_e4m3fn", "Float8_e4m3fn", "c10::Float8_e4m3fn", 1},
    {"float8_e5m2", "Float8_e5m2", "c10::Float8_e5m2", 1},
};

const OpInfo *op_info(OpKind kind) {
    return &OPS[kind];
}

const Dtype *dtype_info(int dtype) {
    return (size_t)dtype < COUNT_OF(DTYPES) ? &DTYPES[dtype] : NULL;
}

int dtype_named(const char *name) {
    for (size_t i = DTYPE_FLOAT32; i < COUNT_OF(DTYPES); i++) {
        if (strcasecmp(name, DTYPES[i].name) == 0 || strcasecmp(name, DTYPES[i].scalar_type) == 0) {
            return (int)i;
        }
    }
    return DTYPE_UNKNOWN;
}

int dtype_recorded_as(const char *name) {
    for (size_t i = DTYPE_FLOAT32; i < COUNT_OF(DTYPES); i++) {
        if (strcmp(name, DTYPES[i].scalar_type) == 0 || strcmp(name, DTYPES[i].c_type) == 0) {
            return (int)i;
        }
    }
    return DTYPE_UNKNOWN;
}

const char *reduce_op_name(int reduce) {
    static const char *const names[] = {"sum", "avg", "product", "min", "max", "band", "bor", "bxor", "premul_sum"};
    return (size_t)reduce < COUNT_OF(names) ? names[reduce] : NULL;
}

static bool sizes_differ(const Operation *a, const Operation *b) {
    if (a->bytes == b->bytes || a->bytes == SIZE_UNKNOWN || b->bytes == SIZE_UNKNOWN || OPS[a->kind].uneven) {
        return false;
    }
    if (!a->by_elements) {
        return true;
    }
    return a->bytes / DTYPES[a->dtype].bytes != b->bytes / DTYPES[b->dtype].bytes;
}

static Difference argument_difference(const Operation *a, const Operation *b) {
    if (sizes_differ(a, b)) {
        return DIFFERENT_SIZE;
    }
    if (a->dtype != b->dtype && a->dtype != DTYPE_UNKNOWN && b->dtype != DTYPE_UNKNOWN) {
        return DIFFERENT_DTYPE;
    }
    if (a->peer != b->peer && a->peer != NONE && b->peer != NONE && !is_message(a->kind)) {
        return DIFFERENT_ROOT;
    }
    return a->reduce != b->reduce ? DIFFERENT_REDUCE_OP : NO_DIFFERENCE;
}

// A barrier has a size only on NCCL, where it is an all-reduce of that size.
static bool barrier_passes_for(const Operation *barrier, const Operation *other) {
    return barrier->kind == OP_BARRIER && other->kind == OP_ALL_REDUCE && barrier->bytes > 0 &&
           argument_difference(barrier, other) == NO_DIFFERENCE;
}

Difference operation_difference(const Operation *a, const Operation *b) {
    bool labels_differ = a->label && b->label && a->label != b->label;
    if (a->kind == OP_OTHER || b->kind == OP_OTHER) {
        // Names that we do not know may be two spellings of one thing, unless both ranks use such names.
        return a->kind == b->kind && labels_differ ? DIFFERENT_OP : NO_DIFFERENCE;
    }
    if (a->kind != b->kind && !(is_message(a->kind) && is_message(b->kind)) && !barrier_passes_for(a, b) &&
        !barrier_passes_for(b, a)) {
        return DIFFERENT_OP;
    }
    Difference difference = argument_difference(a, b);
    return difference == NO_DIFFERENCE && labels_differ ? DIFFERENT_LABEL : difference;
}

void operation_absorb(Operation *model, const Operation *other) {
    if (other->kind == OP_OTHER) {
        return;
    }
    if (model->kind == OP_OTHER) {
        *model = *other;
    }
    model->label = model->label ? model->label : other->label;
    model->peer = model->peer != NONE ? model->peer : other->peer;
    if (model->bytes == SIZE_UNKNOWN && other->bytes != SIZE_UNKNOWN) {
        model->bytes = other->bytes;
        model->dtype = other->dtype;
    }
}
