// DDP's join(): a rank that has run out of batches goes on meeting the wrapper's collectives, and no others, until
// every rank has.
#include "models/framework/ddp.h"

static void reduce_flag(Builder *builder, const char *what, bool reads) {
    Transfer transfer = ddp_transfer(builder, OP_ALL_REDUCE, sizeof(float), FOR_JOIN, what);
    transfer.handle = reads ? NULL : build_text(builder, "%s.join", builder->model->name);
    build_transfer(builder, transfer);
    if (reads) {
        build_sync(builder, MAIN_STREAM);
    }
}

static void count_trainers(Builder *builder, bool reads) {
    reduce_flag(builder, "who still trains", reads);
}

static void ask_whether_to_reduce(Builder *builder, bool reads) {
    reduce_flag(builder, "whether backward reduces", reads);
}

void join_agree_on_root(Builder *builder) {
    Transfer transfer = ddp_transfer(builder, OP_ALL_REDUCE, sizeof(int64_t), FOR_JOIN, "who broadcasts");
    transfer.dtype = dtype_named("int64");
    transfer.reduce = reduce_op_named("max");
    build_transfer(builder, transfer);
    build_sync(builder, MAIN_STREAM);
}

void join_announce_forward(Builder *builder) {
    count_trainers(builder, false);
}

void join_share_buffers(Builder *builder, const Module *module) {
    const Census *census = builder->call->in_join ? census_of(builder) : NULL;
    ddp_broadcast_buffers_if_due(builder, module,
                                 census ? census->root : group_facts(builder, builder->model->group)->last);
    ask_whether_to_reduce(builder, false);
    if (census) {
        build_add(builder, census->round, 1);
    }
}

void expand_join(Builder *builder) {
    build_let(builder, ((const Ddp *)plan_of(builder)->stages->state)->joined, true);
}

static void shadow_iteration(Builder *builder, Module *module, const Census *census) {
    const Ddp *ddp = module->state;
    count_trainers(builder, true);
    ddp_rebuild_if_due(builder, module);
    ddp_broadcast_buffers_if_due(builder, module, census->root);
    ask_whether_to_reduce(builder, true);
    build_let(builder, ddp->buffers_held, true);
    build_if(builder, census->synchronises);
    build_let(builder, ddp->buffers_held, false);
    ddp_shadow_backward(builder, module);
    build_end(builder);
    build_add(builder, census->round, 1);
}

void expand_end_join(Builder *builder) {
    Module *module = plan_of(builder)->stages;
    const Census *census = census_of(builder);
    build_repeat(builder, census->rounds_left);
    shadow_iteration(builder, module, census);
    build_end(builder);
    count_trainers(builder, true);
    join_agree_on_root(builder);
    ddp_broadcast_state(builder, module, census->root, FOR_JOIN);
    build_add(builder, census->round, 1);
}
