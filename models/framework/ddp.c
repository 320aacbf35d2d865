#include "models/framework/ddp.h"

#define BROADCAST_CHUNK (250 * MIB)

// DDP times its first iterations and then every so many, and reads the clocks in the next forward.
enum { FIRST_TIMED = 10, TIMED_EVERY = 100 };

Transfer ddp_transfer(Builder *builder, OpKind kind, int64_t bytes, Purpose purpose, const char *what) {
    const Model *model = builder->model;
    return (Transfer){.kind = kind,
                      .bytes = whole(builder, bytes),
                      .peer = kind == OP_BROADCAST ? group_facts(builder, model->group)->first : NULL,
                      .family = model->group,
                      .label = build_text(builder, "%s: %s", model->name, what),
                      .purpose = purpose};
}

static void exchange_and_read(Builder *builder, Transfer transfer, const char *dtype) {
    transfer.dtype = dtype_named(dtype);
    transfer.bytes =
        combined(builder, transfer.bytes, EXPR_MULTIPLY, whole(builder, dtype_info(transfer.dtype)->bytes));
    build_transfer(builder, transfer);
    build_sync(builder, MAIN_STREAM);
}

// Tensors of one dtype, flattened.
typedef struct {
    int dtype;
    int64_t bytes;
} Chunk;

typedef struct {
    VEC(Chunk) chunks; // In the order of their first tensors.
    int open[2];       // For floats and for counters: the chunk that still takes tensors, plus one.
} Coalescing;

static void coalesce(Coalescing *coalescing, bool counters, int dtype, int64_t bytes) {
    int *open = &coalescing->open[counters];
    if (bytes) {
        *open = *open ? *open : 1 + (int)vec_push(&coalescing->chunks, (Chunk){dtype, 0});
        Chunk *chunk = &coalescing->chunks.items[*open - 1];
        chunk->bytes += bytes;
        *open = chunk->bytes < BROADCAST_CHUNK ? *open : 0;
    }
}

static void broadcast_tensors(Builder *builder, const Module *module, bool parameters, const Expr *root,
                              Purpose purpose) {
    const Model *model = builder->model;
    const Instance *end = module->units + module->count;
    Coalescing coalescing = {0};
    for (const Instance *unit = module->units; parameters && unit < end; unit++) {
        coalesce(&coalescing, false, model->dtype, ddp_reduces(unit) ? unit->params : 0);
    }
    bool buffers = purpose == FOR_CONSTRUCTION ? model->broadcast_buffers : model->forward_sync_buffers;
    for (const Instance *unit = module->units; buffers && unit < end; unit++) {
        coalesce(&coalescing, false, model->dtype, unit->layer->buffers);
        coalesce(&coalescing, true, dtype_named("int64"), unit->layer->counters * (int64_t)sizeof(int64_t));
    }
    vec_each (chunk, &coalescing.chunks) {
        Transfer transfer =
            ddp_transfer(builder, OP_BROADCAST, chunk->bytes, purpose, parameters ? "state" : "buffers");
        transfer.dtype = chunk->dtype;
        transfer.peer = root ? root : transfer.peer;
        build_transfer(builder, transfer);
    }
    vec_free(&coalescing.chunks);
}

void ddp_broadcast_state(Builder *builder, const Module *module, const Expr *root, Purpose purpose) {
    broadcast_tensors(builder, module, true, root, purpose);
}

// Each parameter is taken for a matrix, with two sizes and two strides.
static void verify_shapes(Builder *builder, const Ddp *ddp) {
    Transfer counts = ddp_transfer(builder, OP_ALL_GATHER, 1, FOR_CONSTRUCTION, "number of parameters");
    counts.bytes = group_facts(builder, counts.family)->size;
    exchange_and_read(builder, counts, "int64");
    exchange_and_read(builder,
                      ddp_transfer(builder, OP_BROADCAST, 4 * (int64_t)ddp->parameters, FOR_CONSTRUCTION, "shapes"),
                      "int64");
}

static void construct(Builder *builder, Module *module) {
    Ddp *ddp = module->state = arena_new(&builder->scratch, Ddp, 1);
    plan_buckets(builder, module, ddp);
    vec_each (call, &builder->framework->calls) {
        ddp->joins |= call->kind == MODEL_CALL_JOIN && call->model == builder->call->model;
    }
    ddp->phase = module_store(builder, module, "phase");
    ddp->disarmed = module_store(builder, module, "disarmed");
    ddp->buffers_held = module_store(builder, module, "buffers held");
    ddp->unfinished = module_store(builder, module, "unfinished");
    ddp->iterations = module_store(builder, module, "iterations");
    ddp->first_graph = builder->model->static_graph ? module_store(builder, module, "first graph") : NONE;
    ddp->joined = ddp->joins ? module_store(builder, module, "joined") : NONE;
    build_let(builder, ddp->phase, PHASE_FIRST);
    build_let(builder, ddp->disarmed, true);
    if (builder->model->init_sync) {
        verify_shapes(builder, ddp);
        ddp_broadcast_state(builder, module, NULL, FOR_CONSTRUCTION);
    }
}

static void read_timers(Builder *builder, const Module *module) {
    const Ddp *ddp = module->state;
    const Expr *count = stored(builder, ddp->iterations);
    const Expr *early = combined(builder, count, EXPR_LESS_OR_EQUAL, whole(builder, FIRST_TIMED));
    const Expr *remainder = combined(builder, count, EXPR_REMAINDER, whole(builder, TIMED_EVERY));
    build_if(builder, combined(builder, early, EXPR_OR, combined(builder, remainder, EXPR_EQUAL, whole(builder, 0))));
    build_ordering(builder, STMT_SYNC_EVENT, ddp_reduced_event(builder, module), NONE);
    build_end(builder);
    build_add(builder, ddp->iterations, 1);
}

int ddp_reduced_event(Builder *builder, const Module *module) {
    return event_named(builder, build_text(builder, "%s reduced", module->name));
}

void ddp_raise_if_unfinished(Builder *builder, const Module *module) {
    build_if(builder, stored(builder, ((const Ddp *)module->state)->unfinished));
    build_raise(builder);
    build_end(builder);
}

void ddp_rebuild_if_due(Builder *builder, const Module *module) {
    const Ddp *ddp = module->state;
    ddp_raise_if_unfinished(builder, module);
    if (ddp->rebuilds) {
        build_if(builder, store_is(builder, ddp->phase, PHASE_ORDERED));
        exchange_and_read(
            builder, ddp_transfer(builder, OP_BROADCAST, ddp->parameters + 1, FOR_REBUILDING, "order of gradients"),
            "int32");
        exchange_and_read(builder,
                          ddp_transfer(builder, OP_BROADCAST, ddp->rebuilt.count, FOR_REBUILDING, "sizes of buckets"),
                          "int32");
        build_let(builder, ddp->phase, PHASE_REBUILT);
        build_end(builder);
    }
}

void ddp_broadcast_buffers_if_due(Builder *builder, const Module *module, const Expr *joined_root) {
    bool has_buffers = false;
    for (int unit = 0; unit < module->count; unit++) {
        has_buffers |= module->units[unit].layer->buffers || module->units[unit].layer->counters;
    }
    if (has_buffers && builder->model->forward_sync_buffers) {
        build_if(builder, store_is(builder, ((const Ddp *)module->state)->buffers_held, false));
        if (joined_root) {
            join_agree_on_root(builder);
        }
        broadcast_tensors(builder, module, false, joined_root, FOR_BUFFERS);
        build_end(builder);
    }
}

static void prepare_forward(Builder *builder, const Pass *pass, bool joined) {
    if (joined) {
        join_announce_forward(builder);
    }
    if (!pass->graph->no_grad) {
        ddp_rebuild_if_due(builder, pass->module);
    }
    if (joined) {
        join_share_buffers(builder, pass->module);
    } else {
        ddp_broadcast_buffers_if_due(builder, pass->module, NULL);
    }
}

// The previous forward decides whether this one broadcasts the buffers, and eval() plays no part.
static void forward(Builder *builder, Pass pass) {
    const Ddp *ddp = pass.module->state;
    bool trains = !pass.graph->no_grad && !pass.graph->no_sync && pass.kind == PASS_ALONE;
    if (trains) {
        read_timers(builder, pass.module);
    }
    if (ddp->joins && !builder->call->in_join) {
        // Leaving the block does not switch join() off.
        build_if(builder, stored(builder, ddp->joined));
        prepare_forward(builder, &pass, true);
        build_else(builder);
        prepare_forward(builder, &pass, false);
        build_end(builder);
    } else {
        prepare_forward(builder, &pass, ddp->joins);
    }
    run_forward(builder, pass);
    build_let(builder, ddp->buffers_held, !trains);
    if (trains) {
        build_let(builder, ddp->disarmed, false);
    }
}

static const char *const OPTIONS[] = {"process_group",
                                      "find_unused_parameters",
                                      "broadcast_buffers",
                                      "forward_sync_buffers",
                                      "skip_all_reduce_unused_params",
                                      "static_graph",
                                      "init_sync",
                                      "bucket_cap_mb",
                                      "gradient_as_bucket_view",
                                      "comm_hook",
                                      "reduce",
                                      NULL};

const Wrapper DDP_WRAPPER = {"ddp", OPTIONS, forward, ddp_backward, .construct = construct};
