// One step of a schedule of torch.distributed.pipelining. Each place in the pipeline gets a branch of its own.
#include "models/framework/interleaving.h"
#include "models/framework/wrapper.h"

// From this release on, only a list of both sends and receives goes out as a batch, and the first step takes a vote.
enum { UNBATCHED_FROM = TORCH(2, 13) };

typedef struct {
    Builder *builder;
    const ModelPlan *plan;
    const Wrapper *wrapper;
    int microbatches;
} Pipeline;

static const char *handle_for(const Pipeline *pipeline, const char *what) {
    return build_text(pipeline->builder, "%s.%s", pipeline->builder->model->name, what);
}

static void await(const Pipeline *pipeline, const char *handle) {
    Builder *builder = pipeline->builder;
    build_ordering(builder, STMT_WAIT, handle_named(builder, handle_for(pipeline, handle)), MAIN_STREAM);
}

static Transfer message_to(const Pipeline *pipeline, OpKind kind, bool later_stage) {
    int family = pipeline->builder->model->pp;
    const GroupFacts *group = group_facts(pipeline->builder, family);
    return (Transfer){
        .kind = kind, .peer = later_stage ? group->next : group->previous, .family = family, .purpose = FOR_PIPELINE};
}

// False where there is no such message, as at the ends of the pipeline.
static bool describe(const Pipeline *pipeline, PipelineMove move, Transfer *message) {
    Builder *builder = pipeline->builder;
    const Model *model = builder->model;
    bool later_stage = (move.kind == MOVE_SEND) != move.backward;
    int border = move.stage - !later_stage; // The stage whose output it is about.
    if (border < 0 || border >= pipeline->plan->stage_count - 1 || (move.backward && builder->call->no_grad)) {
        return false;
    }
    const Module *module = &pipeline->plan->stages[border];
    const Layer *last = module->units[module->count - 1].layer;
    const Expr *bytes = layer_activations(model, last);
    if (!bytes) {
        build_fail(builder, last->site, "stage %d ends with this layer, so it or its model needs activations=SIZE",
                   border);
        return false;
    }
    *message = message_to(pipeline, move.kind == MOVE_SEND ? OP_SEND : OP_RECV, later_stage);
    message->bytes = model->sequence_parallel
                         ? combined(builder, bytes, EXPR_DIVIDE, whole(builder, group_size(builder, model->tp)))
                         : bytes;
    message->dtype = activation_dtype(model);
    message->label = build_text(builder, "%s: %s of stage %d, microbatch %d", model->name,
                                move.backward ? "gradient" : "output", border, move.microbatch);
    return true;
}

static void post(const Pipeline *pipeline, const char *handle, const PipelineMove *moves, int count) {
    Transfer messages[2];
    int found = 0;
    for (int i = 0; i < count; i++) {
        if (describe(pipeline, moves[i], &messages[found])) {
            messages[found++].handle = handle_for(pipeline, handle);
        }
    }
    if (found == 1 && pipeline->builder->schedule->settings.torch >= UNBATCHED_FROM) {
        build_transfer(pipeline->builder, messages[0]);
    } else if (found) {
        build_batch(pipeline->builder, messages, found);
    }
}

static void send(const Pipeline *pipeline, int stage, int microbatch, bool backward) {
    post(pipeline, "sends", &(PipelineMove){MOVE_SEND, backward, stage, microbatch}, 1);
}

static void receive(const Pipeline *pipeline, int stage, int microbatch, bool backward) {
    post(pipeline, "receives", &(PipelineMove){MOVE_RECEIVE, backward, stage, microbatch}, 1);
    await(pipeline, "receives");
}

// Fusing the two is what keeps neighbours from both sending first.
static void send_and_receive(const Pipeline *pipeline, int stage, int sent, int received, bool sends_gradient) {
    post(pipeline, "receives",
         (PipelineMove[]){{MOVE_SEND, sends_gradient, stage, sent}, {MOVE_RECEIVE, !sends_gradient, stage, received}},
         2);
    await(pipeline, "receives");
}

static void compute(const Pipeline *pipeline, int stage, int microbatch, bool backward) {
    Builder *builder = pipeline->builder;
    bool last = backward && microbatch == pipeline->microbatches - 1;
    Pass pass = {.module = &pipeline->plan->stages[stage],
                 .kind = last ? PASS_LAST_MICROBATCH : PASS_MICROBATCH,
                 .graph = builder->call};
    if (!builder->failed && !(backward && builder->call->no_grad)) {
        (backward ? pipeline->wrapper->backward : pipeline->wrapper->forward)(builder, pass);
    }
}

static void ask_wrapper(const Pipeline *pipeline, void (*callback)(Builder *, Module *), int stage) {
    if (callback && !pipeline->builder->failed) {
        callback(pipeline->builder, &pipeline->plan->stages[stage]);
    }
}

static void reduce(const Pipeline *pipeline, int stage) {
    ask_wrapper(pipeline, pipeline->builder->call->no_grad ? NULL : pipeline->wrapper->reduce, stage);
}

static void run_gpipe(const Pipeline *pipeline, int stage) {
    for (int backward = 0; backward < 2; backward++) {
        for (int microbatch = 0; microbatch < pipeline->microbatches; microbatch++) {
            receive(pipeline, stage, microbatch, backward);
            compute(pipeline, stage, microbatch, backward);
            send(pipeline, stage, microbatch, backward);
        }
        await(pipeline, "sends");
    }
    reduce(pipeline, stage);
}

static void run_1f1b(const Pipeline *pipeline, int stage) {
    int total = pipeline->microbatches;
    int warm_up = MIN(total, pipeline->plan->stage_count - stage);
    for (int forward = 0; forward < warm_up; forward++) {
        receive(pipeline, stage, forward, false);
        compute(pipeline, stage, forward, false);
        await(pipeline, "sends");
        if (forward < warm_up - 1) {
            send(pipeline, stage, forward, false);
        }
    }
    int backward = 0;
    for (int forward = warm_up; forward <= total; forward++, backward++) {
        send_and_receive(pipeline, stage, forward - 1, backward, false);
        compute(pipeline, stage, backward, true);
        if (forward < total) {
            send_and_receive(pipeline, stage, backward, forward, true);
            compute(pipeline, stage, forward, false);
        }
    }
    send(pipeline, stage, backward - 1, true);
    for (; backward < total; backward++) {
        receive(pipeline, stage, backward, true);
        compute(pipeline, stage, backward, true);
        await(pipeline, "sends");
        send(pipeline, stage, backward, true);
    }
    await(pipeline, "sends");
    reduce(pipeline, stage);
}

// Each receive that is under way has a slot, and with it a handle. A free slot holds something else.
static size_t slot_of(const PipelineMoves *slots, PipelineMove wanted) {
    size_t slot = 0;
    for (; slot < slots->count; slot++) {
        const PipelineMove *held = &slots->items[slot];
        if (held->kind == wanted.kind && held->stage == wanted.stage && held->microbatch == wanted.microbatch &&
            held->backward == wanted.backward) {
            break;
        }
    }
    return slot;
}

static void post_receive(const Pipeline *pipeline, PipelineMoves *slots, PipelineMove move) {
    size_t slot = slot_of(slots, (PipelineMove){0});
    if (slot == slots->count) {
        vec_push(slots, move);
    }
    slots->items[slot] = move;
    post(pipeline, phrase("receive%zu", slot).text, &move, 1);
}

static void compute_when_received(const Pipeline *pipeline, PipelineMoves *slots, PipelineMove move) {
    size_t slot = slot_of(slots, (PipelineMove){MOVE_RECEIVE, move.backward, move.stage, move.microbatch});
    if (slot < slots->count) {
        await(pipeline, phrase("receive%zu", slot).text);
        slots->items[slot] = (PipelineMove){0};
    }
    compute(pipeline, move.stage, move.microbatch, move.backward);
}

static void run_list(const Pipeline *pipeline, const PipelineMoves *moves) {
    PipelineMoves slots = {0};
    for (const PipelineMove *move = moves->items; move < moves->items + moves->count && !pipeline->builder->failed;
         move++) {
        switch (move->kind) {
        case MOVE_COMPUTE:
            compute_when_received(pipeline, &slots, *move);
            break;
        case MOVE_SEND:
            send(pipeline, move->stage, move->microbatch, move->backward);
            break;
        case MOVE_RECEIVE:
            post_receive(pipeline, &slots, *move);
            break;
        case MOVE_REDUCE:
            reduce(pipeline, move->stage);
            break;
        default:
            ask_wrapper(pipeline, move->kind == MOVE_UNSHARD ? pipeline->wrapper->unshard : pipeline->wrapper->reshard,
                        move->stage);
        }
    }
    await(pipeline, "sends");
    vec_free(&slots);
}

static void pass_vote(const Pipeline *pipeline, OpKind kind, bool later_stage) {
    Builder *builder = pipeline->builder;
    Transfer vote = message_to(pipeline, kind, later_stage);
    vote.bytes = whole(builder, sizeof(int32_t));
    vote.dtype = dtype_named("int32");
    vote.label = build_text(builder, "%s: whether shapes are known", builder->model->name);
    build_transfer(builder, vote);
}

// The vote runs down the stages and its result back. It is taken again when training and evaluation alternate.
static void vote_on_shapes(const Pipeline *pipeline, int place) {
    Builder *builder = pipeline->builder;
    const ModelPlan *plan = pipeline->plan;
    int prepared = store_named(builder, build_text(builder, "%s: prepared for", builder->model->name));
    int mode = 1 + builder->call->no_grad;
    build_if(builder, combined(builder, stored(builder, prepared), EXPR_UNEQUAL, whole(builder, mode)));
    int stage = place;
    for (; stage < plan->stage_count; stage += plan->ranks) {
        if (stage > 0) {
            pass_vote(pipeline, OP_RECV, false);
        }
        if (stage < plan->stage_count - 1) {
            pass_vote(pipeline, OP_SEND, true);
        }
    }
    for (stage -= plan->ranks; stage >= 0; stage -= plan->ranks) {
        if (stage < plan->stage_count - 1) {
            pass_vote(pipeline, OP_RECV, true);
        }
        if (stage > 0) {
            pass_vote(pipeline, OP_SEND, false);
        }
        build_sync(builder, MAIN_STREAM);
    }
    build_let(builder, prepared, mode);
    build_end(builder);
}

static bool can_run(Builder *builder, PipelineShape shape) {
    const ModelCall *call = builder->call;
    int64_t passes = (int64_t)shape.ranks * shape.stages_per_rank * shape.microbatches;
    if (call->order == PIPELINE_1F1B && shape.microbatches < shape.ranks) {
        build_fail(builder, call->written, "1F1B needs at least as many microbatches as its %d stages", shape.ranks);
    } else if (call->order == PIPELINE_INTERLEAVED && shape.microbatches % interleaving_rounds(shape)) {
        build_fail(builder, call->written, "%d microbatches do not divide into %d rounds; use a multiple of %d",
                   shape.microbatches, interleaving_rounds(shape), shape.ranks);
    } else if (passes > PIPELINE_LIMIT) {
        build_fail(builder, call->written, "its stages times its microbatches are more than %d, which is the limit",
                   PIPELINE_LIMIT);
    }
    return !builder->failed;
}

void expand_pipeline(Builder *builder) {
    const ModelCall *call = builder->call;
    Pipeline pipeline = {builder, plan_of(builder), builder->model->wrapper, call->microbatches};
    PipelineShape shape = {pipeline.plan->ranks, builder->model->stages_per_rank, call->microbatches};
    if (!can_run(builder, shape)) {
        return;
    }
    if (call->order == PIPELINE_INTERLEAVED && builder->schedule->settings.torch < TORCH(2, 10)) {
        schedule_warn(builder->schedule,
                      "%s:%d: the interleaved schedule posts its messages as PyTorch 2.10 does; "
                      "earlier releases differ",
                      call->written->file, call->written->line);
    }
    PipelineMoves *lists = call->order == PIPELINE_INTERLEAVED ? interleave(shape) : NULL;
    for (int place = 0; place < shape.ranks; place++) {
        build_if_place(builder, place);
        if (shape.ranks > 1 && builder->schedule->settings.torch >= UNBATCHED_FROM) {
            vote_on_shapes(&pipeline, place);
        }
        if (lists) {
            run_list(&pipeline, &lists[place]);
            vec_free(&lists[place]);
        } else if (!builder->failed) {
            (call->order == PIPELINE_GPIPE ? run_gpipe : run_1f1b)(&pipeline, place);
        }
        build_end(builder);
    }
    free(lists);
}
