// One rank's side of a collective or a message, and the rule by which two sides match.
#ifndef LOCKSTEP_SIM_OPERATION_H
#define LOCKSTEP_SIM_OPERATION_H

#include "base/error.h"
#include "base/map.h"
#include "base/ranks.h"

// Each has a row in operation.c, which is all that the language, the cost models and the harness know of it.
typedef enum {
    OP_ALL_REDUCE,
    OP_ALL_GATHER,
    OP_REDUCE_SCATTER,
    OP_ALL_TO_ALL,
    OP_BARRIER,
    OP_BROADCAST,
    OP_REDUCE,
    OP_GATHER,
    OP_SCATTER,
    OP_SEND,
    OP_RECV,
    OP_OTHER, // A recorded collective that we do not know. Its label is its name, if it has one.
    OP_KIND_COUNT,
    OP_NONE = OP_KIND_COUNT // Of a statement that does not communicate.
} OpKind;

typedef enum {
    FLOW_AMONG_ALL, // Nobody finishes until everybody has started.
    FLOW_FROM_ROOT,
    FLOW_TO_ROOT,
    FLOW_MESSAGE,
    FLOW_UNKNOWN
} Flow;

// The way that the data takes among the members.
typedef enum {
    ROUTING_RING,       // Once around.
    ROUTING_RING_TWICE, // Once to reduce each share, and once to pass it on.
    ROUTING_CHAIN,      // From or to the root, through all the others.
    ROUTING_STAR,       // Straight between the root and each of the others.
    ROUTING_MESH,       // Straight between every two.
    ROUTING_PAIR
} Routing;

// An operation's size is that of its larger buffer. One that gathers or scatters cuts it into a share for each member.
typedef struct {
    const char *name;
    Flow flow;
    Routing routing;
    bool reduces;
    bool gathers;  // The output has a share from each member.
    bool scatters; // The input has a share for each member.
    bool uneven;   // The members' sizes may rightly differ. Only for a mesh.
} OpInfo;

const OpInfo *op_info(OpKind kind);

typedef struct {
    const char *name;        // As in a schedule.
    const char *scalar_type; // As in dumps and NCCL kernels' arguments.
    const char *c_type;      // As in a profile's shapes.
    int bytes;
} Dtype;

enum { DTYPE_UNKNOWN, DTYPE_FLOAT32 };

// NULL past the last.
const Dtype *dtype_info(int dtype);
// Takes the name in a schedule, or one of PyTorch's aliases for it.
int dtype_named(const char *name);
int dtype_recorded_as(const char *name);

enum { REDUCE_SUM };

// NULL past the last.
const char *reduce_op_name(int reduce);

enum { SIZE_UNKNOWN = -1 };

// It has no padding, so that programs can be interned.
typedef struct {
    int64_t bytes;     // Or SIZE_UNKNOWN.
    const Site *site;  // Or NULL.
    const char *label; // Interned, or NULL.
    int32_t peer;      // The root, or the other end of a message. NONE if there is none or it is not known.
    uint8_t kind;
    uint8_t dtype;
    uint8_t reduce;
    bool by_elements; // The size came from a count of elements, so a change of dtype alone changes it too.
} Operation;

// In the order in which they are reported.
typedef enum {
    DIFFERENT_OP,
    DIFFERENT_SIZE,
    DIFFERENT_DTYPE,
    DIFFERENT_ROOT,
    DIFFERENT_REDUCE_OP,
    DIFFERENT_LABEL,
    NO_DIFFERENCE
} Difference;

// What either side leaves unknown does not differ.
Difference operation_difference(const Operation *a, const Operation *b);
// Fills in what `model` leaves unknown, so that one comparison with it stands for all the earlier sides.
void operation_absorb(Operation *model, const Operation *other);

// It leaves nothing open. Otherwise, whether three sides match can depend on which of them came first.
static inline bool operation_is_definite(const Operation *operation) {
    return operation->kind != OP_OTHER && operation->bytes != SIZE_UNKNOWN && operation->dtype != DTYPE_UNKNOWN &&
           (!operation->by_elements || operation->bytes % dtype_info(operation->dtype)->bytes == 0);
}

static inline bool needs_everyone(OpKind kind) {
    return op_info(kind)->flow == FLOW_AMONG_ALL;
}

static inline bool has_root(OpKind kind) {
    return op_info(kind)->flow == FLOW_FROM_ROOT || op_info(kind)->flow == FLOW_TO_ROOT;
}

static inline bool is_routed(OpKind kind, Routing routing) {
    return op_info(kind)->routing == routing;
}

static inline bool has_shares(OpKind kind) {
    return op_info(kind)->gathers || op_info(kind)->scatters;
}

// What a member passes in is one share, and not the whole size.
static inline bool takes_one_share(OpKind kind) {
    return op_info(kind)->gathers && !op_info(kind)->scatters;
}

static inline bool is_message(OpKind kind) {
    return kind == OP_SEND || kind == OP_RECV;
}

#endif
