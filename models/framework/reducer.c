// DDP's reducer. A gradient's hook copies it into its bucket, and launches the buckets that are then full, strictly in
// their order and behind that hook's stream alone.
//
// Which hook launches which bucket is worked out here, except within an `any_order`, where stores count the gradients.
#include "models/framework/ddp.h"

typedef struct {
    const Ddp *ddp;
    const Buckets *buckets;
    int *missing;      // By bucket: its gradients that have yet to come.
    bool *skipped;     // By bucket: skip_all_reduce_unused_params leaves it out.
    int next;          // The first bucket that has not been launched.
    bool has_gradient; // Some hook has run.
    bool in_fork;
    int fork_end; // The first bucket that is still not launched after the fork.
} Reduction;

static const char *reduction_handle(Builder *builder, const Module *module) {
    return build_text(builder, "%s.buckets", module->name);
}

static const char *bucket_label(Builder *builder, int bucket) {
    return build_text(builder, "%s: gradient bucket %d", builder->model->name, bucket);
}

static BufferFormula *bucket_use(Builder *builder, const Module *module, int bucket) {
    int buffer = buffer_named(builder, build_text(builder, "%s.bucket%d", module->name, bucket));
    return arena_copy(&builder->schedule->arena, &(BufferFormula){.buffer = buffer, .writes = true},
                      sizeof(BufferFormula));
}

static void reduce_bucket(Builder *builder, const Module *module, const Buckets *buckets, int bucket, int stream) {
    static const char *const wire_types[] = {[COMM_HOOK_FP16] = "float16", [COMM_HOOK_BF16] = "bfloat16"};
    const Model *model = builder->model;
    int dtype = model->comm_hook ? dtype_named(wire_types[model->comm_hook]) : model->dtype;
    int64_t bytes = buckets->bytes[bucket];
    if (model->comm_hook) {
        bytes = MAX(bytes / dtype_info(model->dtype)->bytes, 1) * dtype_info(dtype)->bytes;
    }
    build_transfer(
        builder,
        (Transfer){.kind = OP_ALL_REDUCE,
                   .bytes = whole(builder, bytes),
                   .dtype = dtype,
                   .family = model->group,
                   .stream = stream,
                   .handle = reduction_handle(builder, module),
                   .label = bucket_label(builder, bucket),
                   .purpose = FOR_GRADIENTS,
                   .use = ((const Ddp *)module->state)->can_race ? bucket_use(builder, module, bucket) : NULL});
}

void reducer_share_usage(Builder *builder, const Module *module, int stream) {
    int64_t bytes = ((const Ddp *)module->state)->parameters * (int64_t)sizeof(int32_t);
    Transfer transfer = ddp_transfer(builder, OP_ALL_REDUCE, bytes, FOR_GRADIENTS, "which parameters were used");
    transfer.dtype = dtype_named("int32");
    transfer.stream = stream;
    transfer.handle = reduction_handle(builder, module);
    build_transfer(builder, transfer);
}

static bool searches_each_time(const Model *model) {
    return model->find_unused_parameters && !model->static_graph;
}

static void launch(Builder *builder, const Module *module, const Reduction *reduction, int bucket, int stream) {
    if (!reduction->skipped || !reduction->skipped[bucket]) {
        reduce_bucket(builder, module, reduction->buckets, bucket, stream);
    }
    if (bucket == reduction->buckets->count - 1 && searches_each_time(builder->model)) {
        reducer_share_usage(builder, module, stream);
    }
}

void reducer_await(Builder *builder, const Module *module) {
    build_ordering(builder, STMT_WAIT, handle_named(builder, reduction_handle(builder, module)), MAIN_STREAM);
}

static int missing_store(Builder *builder, const Pass *pass, int bucket) {
    const Reduction *reduction = pass->context;
    return module_store(builder, pass->module, phrase("missing %d", bucket - reduction->next).text);
}

// The gradients that a fork brings to one bucket.
typedef struct {
    int count;
    bool from_other_branch, after_last_collective; // Of the branch that communicates.
} BucketShare;

static BucketShare share_of(const Pass *pass, const Instance *first, const Instance *end, int bucket) {
    const Reduction *reduction = pass->context;
    const Instance *last = first;
    while (last < end && !(pass_runs(pass, last) && communicates_in_backward(pass, last->layer))) {
        last++;
    }
    BucketShare share = {0};
    for (const Instance *unit = first; unit < end; unit++) {
        if (ddp_reduces(unit) && pass_runs(pass, unit) && reduction->buckets->of_unit[unit->index] == bucket) {
            bool beside = last == end || unit->layer->branch != last->layer->branch;
            share.count++;
            share.from_other_branch |= beside;
            share.after_last_collective |= !beside && unit <= last;
        }
    }
    return share;
}

// Buckets are launched in their own order. So that of the branches matters only for which hook launches one, or for its
// place among a branch's own collectives. That place is fixed if the branch alone fills it, or has issued them all.
static bool minds_order(const Pass *pass, const Instance *first, const Instance *end, int communicating) {
    const Reduction *reduction = pass->context;
    bool can_race = reduction->ddp->can_race;
    bool has_gradients = false;
    for (const Instance *unit = first; unit < end; unit++) {
        has_gradients |= ddp_reduces(unit) && pass_runs(pass, unit);
    }
    for (int bucket = reduction->next;
         has_gradients && (communicating || can_race) && bucket < reduction->buckets->count; bucket++) {
        BucketShare share = share_of(pass, first, end, bucket);
        if (share.count != reduction->missing[bucket] || (share.after_last_collective && !can_race)) {
            return false;
        }
        // Any hook launches a bucket that waits for nothing.
        if (can_race || share.from_other_branch || (bucket == reduction->next && !share.count)) {
            return true;
        }
    }
    return false;
}

static void enter_fork(Builder *builder, Pass *pass, const Instance *first, const Instance *end) {
    Reduction *reduction = pass->context;
    const Buckets *buckets = reduction->buckets;
    int *before = arena_copy(&builder->scratch, reduction->missing, buckets->count * sizeof(int));
    for (const Instance *unit = first; unit < end; unit++) {
        if (ddp_reduces(unit) && pass_runs(pass, unit)) {
            reduction->missing[buckets->of_unit[unit->index]]--;
            reduction->has_gradient = true;
        }
    }
    reduction->in_fork = true;
    int bucket = reduction->next;
    for (; reduction->has_gradient && bucket < buckets->count && !reduction->missing[bucket]; bucket++) {
        build_let(builder, missing_store(builder, pass, bucket), before[bucket]);
    }
    reduction->fork_end = bucket;
}

// The store `launched` counts from the fork's first bucket.
static void launch_in_fork(Builder *builder, Pass *pass, const Instance *unit) {
    const Reduction *reduction = pass->context;
    int launched = module_store(builder, pass->module, "launched");
    int own = reduction->buckets->of_unit[unit->index];
    if (own < reduction->fork_end) {
        build_add(builder, missing_store(builder, pass, own), -1);
    }
    for (int bucket = reduction->next; bucket < reduction->fork_end && !builder->failed; bucket++) {
        build_if(builder, combined(builder, store_is(builder, launched, bucket - reduction->next), EXPR_AND,
                                   store_is(builder, missing_store(builder, pass, bucket), 0)));
        launch(builder, pass->module, reduction, bucket, unit->layer->grad_stream);
        build_add(builder, launched, 1);
        build_end(builder);
    }
}

static void leave_fork(Builder *builder, Pass *pass) {
    Reduction *reduction = pass->context;
    build_let(builder, module_store(builder, pass->module, "launched"), 0);
    reduction->next = reduction->fork_end;
    reduction->in_fork = false;
}

// It takes no time, and is there only where it can race.
static void copy_into_bucket(Builder *builder, const Module *module, const Instance *unit, int bucket) {
    Formulas *formulas = NULL;
    BufferFormula *use = bucket_use(builder, module, bucket);
    use->first = whole(builder, unit->index);
    use->end = whole(builder, unit->index + 1);
    Statement *copy =
        build_statement(builder, STMT_COMPUTE, site_for(builder, FOR_BUCKET_COPY, unit->layer), &formulas);
    copy->activity = ACTIVITY_COMPUTE;
    copy->stream = unit->layer->grad_stream;
    copy->operation.label = build_text(builder, "%s into its bucket", unit->name);
    formulas->time = whole(builder, 0);
    formulas->uses = use;
    formulas->use_count = 1;
}

static void gradient_ready(Builder *builder, Pass *pass, const Instance *unit) {
    Reduction *reduction = pass->context;
    const Buckets *buckets = reduction->buckets;
    if (!ddp_reduces(unit)) {
        return;
    }
    if (reduction->ddp->can_race) {
        copy_into_bucket(builder, pass->module, unit, buckets->of_unit[unit->index]);
    }
    if (reduction->in_fork) {
        launch_in_fork(builder, pass, unit);
        return;
    }
    reduction->has_gradient = true;
    reduction->missing[buckets->of_unit[unit->index]]--;
    for (; reduction->next < buckets->count && !reduction->missing[reduction->next]; reduction->next++) {
        launch(builder, pass->module, reduction, reduction->next, unit->layer->grad_stream);
    }
}

// Experts that several ranks hold are reduced among those, after the rest.
static void reduce_experts(Builder *builder, const Module *module) {
    const Model *model = builder->model;
    int64_t bytes = 0;
    for (int unit = 0; unit < module->count; unit++) {
        bytes += module->units[unit].layer->experts ? module->units[unit].params : 0;
    }
    if (bytes && group_size(builder, model->edp) > 1) {
        Transfer transfer = ddp_transfer(builder, OP_ALL_REDUCE, bytes, FOR_GRADIENTS, "experts' gradients");
        transfer.family = model->edp;
        transfer.dtype = model->dtype;
        build_transfer(builder, transfer);
    }
}

void reducer_finish(Builder *builder, const Module *module, bool reads_usage) {
    reducer_await(builder, module);
    if (reads_usage) {
        build_sync(builder, MAIN_STREAM);
    }
    build_ordering(builder, STMT_RECORD, ddp_reduced_event(builder, module), MAIN_STREAM);
    build_let(builder, ((const Ddp *)module->state)->disarmed, true);
    reduce_experts(builder, module);
}

const Layer *layer_left_out(const Pass *pass, const Pass *other) {
    for (int index = pass->module->count - 1; index >= 0; index--) {
        const Instance *unit = &pass->module->units[index];
        if (ddp_reduces(unit) && !pass_runs(pass, unit) && (!other || pass_runs(other, unit))) {
            return unit->layer;
        }
    }
    return NULL;
}

void reducer_follow(Builder *builder, Pass pass, const Buckets *buckets, const Pass *expected) {
    const Module *module = pass.module;
    const Ddp *ddp = module->state;
    Reduction reduction = {
        .ddp = ddp, .buckets = buckets, .missing = arena_new(&builder->scratch, int, buckets->count)};
    for (const Instance *unit = module->units; unit < module->units + module->count; unit++) {
        if (ddp_reduces(unit) && (!expected || pass_runs(expected, unit))) {
            reduction.missing[buckets->of_unit[unit->index]]++;
        }
    }
    if (builder->model->skip_all_reduce_unused_params) {
        reduction.skipped = arena_new(&builder->scratch, bool, buckets->count);
        for (int bucket = 0; bucket < buckets->count; bucket++) {
            reduction.skipped[bucket] = !reduction.missing[bucket];
        }
    }
    pass.after = gradient_ready;
    pass.minds_order = minds_order;
    pass.enter_fork = enter_fork;
    pass.leave_fork = leave_fork;
    pass.context = &reduction;
    run_backward(builder, pass);
    const Layer *unused = layer_left_out(&pass, expected);
    if (unused) {
        build_trouble(builder, (Trouble){.kind = builder->model->static_graph ? TROUBLE_GRAPH_CHANGED : TROUBLE_UNUSED,
                                         .layer = unused,
                                         .site = pass.graph->written,
                                         .first_lost = bucket_label(builder, reduction.next)});
        build_let(builder, ddp->unfinished, reduction.has_gradient);
    } else if (reduction.has_gradient) {
        reducer_finish(builder, module, searches_each_time(builder->model) && layer_left_out(&pass, NULL));
    }
}

void reducer_launch_all(Builder *builder, const Module *module, const Buckets *buckets) {
    for (int bucket = 0; bucket < buckets->count && !builder->failed; bucket++) {
        launch(builder, module, &(Reduction){.buckets = buckets}, bucket, MAIN_STREAM);
    }
}
