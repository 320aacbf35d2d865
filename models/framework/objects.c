// Object collectives. Ranks first exchange the sizes of their pickles, so those need not agree.
#include "models/framework/plan.h"

static bool shares_sizes(const Statement *a, const Statement *b) {
    OpKind kind = a->operation.kind;
    return a->family == b->family && (kind == b->operation.kind || (is_message(kind) && is_message(b->operation.kind)));
}

static int64_t largest_pickle_at(Builder *builder, const Statement *statement) {
    const Expr *size = statement->formulas->amount;
    int world = builder->schedule->world;
    int64_t largest = 0;
    for (Scope scope = {.world = world}; scope.rank < (size->varies ? world : 1) && !builder->failed; scope.rank++) {
        int64_t bytes = 0;
        builder->failed = !expr_size(size, &scope, &bytes, builder->error);
        largest = MAX(largest, bytes);
    }
    return largest;
}

// Calls in branches can meet calls on other lines, so then all that could meet take one size.
static int64_t largest_pickle(Builder *builder) {
    const Statement *own = builder->statement;
    bool any_in_branch = false;
    vec_each (call, &builder->framework->calls) {
        any_in_branch |=
            call->kind == MODEL_CALL_OBJECTS && call->in_branch && shares_sizes(own, &builder->parsed->items[call->at]);
    }
    int64_t largest = largest_pickle_at(builder, own);
    vec_each (call, &builder->framework->calls) {
        const Statement *other = &builder->parsed->items[call->at];
        if (any_in_branch && call->kind == MODEL_CALL_OBJECTS && shares_sizes(own, other)) {
            int64_t bytes = largest_pickle_at(builder, other);
            largest = MAX(largest, bytes);
        }
    }
    return largest;
}

static void exchange(Builder *builder, OpKind kind, int64_t bytes, const char *dtype, const char *what) {
    const Statement *statement = builder->statement;
    const Expr *size = whole(builder, bytes);
    if (kind == OP_ALL_GATHER || kind == OP_GATHER || kind == OP_SCATTER) {
        size = combined(builder, size, EXPR_MULTIPLY, group_facts(builder, statement->family)->size);
    }
    build_transfer(builder, (Transfer){.kind = kind,
                                       .bytes = size,
                                       .dtype = dtype_named(dtype),
                                       .peer = kind == OP_ALL_GATHER ? NULL : statement->formulas->peer,
                                       .family = statement->family,
                                       .stream = statement->stream,
                                       .label = build_text(builder, "%s", what),
                                       .purpose = FOR_OBJECTS});
}

// The host of a rank that unpickles waits for the data.
static void read_result(Builder *builder, OpKind kind) {
    const Statement *statement = builder->statement;
    bool only_some = kind == OP_BROADCAST || kind == OP_GATHER;
    if (kind == OP_SEND) {
        return;
    }
    if (only_some) {
        build_if(builder, combined(builder, own_rank(builder), kind == OP_GATHER ? EXPR_EQUAL : EXPR_UNEQUAL,
                                   statement->formulas->peer));
    }
    build_sync(builder, statement->stream);
    if (only_some) {
        build_end(builder);
    }
}

void expand_objects(Builder *builder) {
    OpKind kind = builder->statement->operation.kind;
    OpKind for_sizes = kind == OP_GATHER ? OP_ALL_GATHER : kind == OP_SCATTER ? OP_BROADCAST : kind;
    exchange(builder, for_sizes, sizeof(int64_t), "int64", "sizes of objects");
    read_result(builder, kind == OP_SCATTER ? kind : for_sizes);
    exchange(builder, kind, largest_pickle(builder), "uint8", "pickled objects");
    if (kind == OP_SCATTER) {
        exchange(builder, kind, sizeof(int64_t), "int64", "sizes of objects");
    }
    read_result(builder, kind);
}
