// What one layer does, whatever wraps it: kernels, SyncBatchNorm, tensor and expert parallelism, checkpoints, hooks.
#include "models/framework/plan.h"

static bool is_empty(StatementRange span) {
    return span.first == span.end;
}

bool communicates_in_backward(const Pass *pass, const Layer *layer) {
    return (layer->sync_bn && !pass->graph->eval) || layer->tp_pairs || layer->experts ||
           !is_empty(layer->on_backward) || (layer->checkpoint && !is_empty(layer->on_forward));
}

const Expr *layer_activations(const Model *model, const Layer *layer) {
    return layer->activations ? layer->activations : model->activations;
}

int activation_dtype(const Model *model) {
    return model->param_dtype ? model->param_dtype : model->dtype;
}

static Transfer transfer_of(Builder *builder, const Instance *unit, Purpose purpose, int family, const char *what) {
    return (Transfer){.family = family,
                      .stream = unit->layer->stream,
                      .label = build_text(builder, "%s: %s", unit->name, what),
                      .purpose = purpose,
                      .layer = unit->layer};
}

// The forward gathers each rank's means, deviations and count, and reads the counts. The backward sums two vectors.
static void synchronise_batch_norm(Builder *builder, const Pass *pass, const Instance *unit, bool backward) {
    const Model *model = builder->model;
    int64_t floats = 2 * (int64_t)unit->layer->sync_bn + !backward;
    int family = model->sync_bn_group == NONE ? model->group : model->sync_bn_group;
    if (!unit->layer->sync_bn || pass->graph->eval) {
        return;
    }
    const Expr *size = group_facts(builder, family)->size;
    Transfer transfer = transfer_of(builder, unit, FOR_SYNC_BN, family, backward ? "gradient sums" : "statistics");
    transfer.kind = backward ? OP_ALL_REDUCE : OP_ALL_GATHER;
    transfer.bytes = whole(builder, floats * (int64_t)sizeof(float));
    transfer.bytes = backward ? transfer.bytes : combined(builder, transfer.bytes, EXPR_MULTIPLY, size);
    build_if(builder, combined(builder, size, EXPR_GREATER, whole(builder, 1)));
    build_transfer(builder, transfer);
    if (!backward) {
        build_sync(builder, transfer.stream);
    }
    build_end(builder);
}

static void exchange_tokens(Builder *builder, const Instance *unit, const char *what) {
    if (unit->layer->experts && group_size(builder, builder->model->ep) > 1) {
        Transfer transfer = transfer_of(builder, unit, FOR_EXPERTS, builder->model->ep, what);
        transfer.kind = OP_ALL_TO_ALL;
        transfer.bytes = unit->layer->experts;
        transfer.dtype = activation_dtype(builder->model);
        build_transfer(builder, transfer);
    }
}

// The host needs the counts to split the tokens.
static void exchange_token_counts(Builder *builder, const Instance *unit) {
    int ranks = unit->layer->experts ? group_size(builder, builder->model->ep) : 1;
    if (ranks > 1) {
        Transfer transfer = transfer_of(builder, unit, FOR_EXPERTS, builder->model->ep, "token counts");
        transfer.kind = OP_ALL_TO_ALL;
        transfer.bytes = whole(builder, ranks * (int64_t)sizeof(int64_t));
        transfer.dtype = dtype_named("int64");
        build_transfer(builder, transfer);
        build_sync(builder, transfer.stream);
    }
}

static void share_activations(Builder *builder, const Instance *unit, OpKind kind, bool backward) {
    const Model *model = builder->model;
    Transfer transfer = transfer_of(builder, unit, FOR_TENSOR_PARALLELISM, model->tp,
                                    backward ? "activation gradients" : "activations");
    transfer.kind = kind;
    transfer.bytes = layer_activations(model, unit->layer);
    transfer.dtype = activation_dtype(model);
    build_transfer(builder, transfer);
}

// A pair of a column-wise and a row-wise product leaves each rank a part of a sum, in either direction.
static void compute(Builder *builder, const Instance *unit, bool backward) {
    const Model *model = builder->model;
    const Layer *layer = unit->layer;
    const Expr *time = backward ? layer->backward : layer->forward;
    const char *label = build_text(builder, "%s %s", unit->name, backward ? "backward" : "forward");
    if (!layer->tp_pairs || group_size(builder, model->tp) == 1) {
        build_compute(builder, time, layer->stream, label);
        return;
    }
    time = time ? combined(builder, time, EXPR_DIVIDE, whole(builder, layer->tp_pairs)) : NULL;
    for (int pair = 0; pair < layer->tp_pairs && !builder->failed; pair++) {
        if (model->sequence_parallel) {
            share_activations(builder, unit, OP_ALL_GATHER, backward);
        }
        build_compute(builder, time, layer->stream, label);
        share_activations(builder, unit, model->sequence_parallel ? OP_REDUCE_SCATTER : OP_ALL_REDUCE, backward);
    }
}

void unit_forward(Builder *builder, const Pass *pass, const Instance *unit) {
    exchange_token_counts(builder, unit);
    exchange_tokens(builder, unit, "tokens to the experts");
    compute(builder, unit, false);
    exchange_tokens(builder, unit, "tokens from the experts");
    synchronise_batch_norm(builder, pass, unit, false);
    build_hook(builder, unit->layer, FOR_FORWARD_HOOK);
}

void unit_backward(Builder *builder, const Pass *pass, const Instance *unit) {
    if (unit->layer->checkpoint) {
        unit_forward(builder, pass, unit);
    }
    synchronise_batch_norm(builder, pass, unit, true);
    exchange_tokens(builder, unit, "gradients to the experts");
    compute(builder, unit, true);
    exchange_tokens(builder, unit, "gradients from the experts");
    build_hook(builder, unit->layer, FOR_BACKWARD_HOOK);
}
