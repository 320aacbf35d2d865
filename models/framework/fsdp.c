// FSDP2, with a unit for each layer. Gathers and reductions run on streams of their own, tied to the layer's by events.
//
// Whether a unit is gathered is worked out here if every call ends with all units sharded and visits them in a known
// order. Otherwise each unit has a store.
#include "models/framework/wrapper.h"

// A unit's forward, which a backward has yet to undo.
typedef struct {
    const Instance *unit;
    int previous; // The same unit's visit before, or NONE.
} Visit;

typedef struct {
    bool in_stores;
    bool *gathered; // By unit.
    int *latest;    // By unit: its last visit, or NONE.
    Visit *visits;  // Oldest first.
    int visit_count, visit_capacity;
} Fsdp;

static int own_stream(Builder *builder, const char *name) {
    return stream_named(builder, build_text(builder, "%s.%s", builder->model->name, name));
}

static int own_event(Builder *builder, const Module *module, const char *name) {
    return event_named(builder, build_text(builder, "%s %s", module->name, name));
}

static int gather_event(Builder *builder, const Module *module, const Instance *unit) {
    return own_event(builder, module, phrase("gathered %d", unit->index).text);
}

static int gathered_store(Builder *builder, const Module *module, const Instance *unit) {
    return module_store(builder, module, phrase("gathered %d", unit->index).text);
}

static int shard_family(const Model *model, const Instance *unit) {
    return unit->layer->experts ? model->edp : model->group;
}

// Shards are padded to one size.
static int64_t shard_bytes(Builder *builder, const Instance *unit, int dtype) {
    int64_t per_element =
        (int64_t)dtype_info(builder->model->dtype)->bytes * group_size(builder, shard_family(builder->model, unit));
    return (unit->params + per_element - 1) / per_element * dtype_info(dtype)->bytes;
}

static void exchange(Builder *builder, const Instance *unit, OpKind kind, const char *stream) {
    const Model *model = builder->model;
    bool gathers = kind == OP_ALL_GATHER;
    int family = kind == OP_ALL_REDUCE ? model->replicate : shard_family(model, unit);
    int dtype = !gathers && model->reduce_dtype ? model->reduce_dtype : activation_dtype(model);
    int shards = kind == OP_ALL_REDUCE ? 1 : group_size(builder, family);
    // A mean of half-precision floats could overflow, so those are scaled apart and summed.
    bool averages = !gathers && dtype != dtype_named("float16");
    if (group_size(builder, family) > 1) {
        build_transfer(builder, (Transfer){.kind = kind,
                                           .bytes = whole(builder, shards * shard_bytes(builder, unit, dtype)),
                                           .dtype = dtype,
                                           .reduce = averages ? reduce_op_named("avg") : REDUCE_SUM,
                                           .family = family,
                                           .stream = own_stream(builder, stream),
                                           .label = build_text(builder, "%s: %s", unit->name,
                                                               gathers ? "parameters" : "gradients"),
                                           .purpose = FOR_FSDP,
                                           .layer = unit->layer});
    }
}

static void set_gathered(Builder *builder, const Module *module, const Instance *unit, bool gathered) {
    Fsdp *fsdp = module->state;
    if (fsdp->in_stores && unit->params) {
        build_let(builder, gathered_store(builder, module, unit), gathered);
    } else {
        fsdp->gathered[unit->index] = gathered;
    }
}

static void gather(Builder *builder, const Module *module, const Instance *unit) {
    const Fsdp *fsdp = module->state;
    if (!unit->params || fsdp->gathered[unit->index]) {
        return;
    }
    if (fsdp->in_stores) {
        build_if(builder, store_is(builder, gathered_store(builder, module, unit), false));
    }
    exchange(builder, unit, OP_ALL_GATHER, "all_gather");
    build_ordering(builder, STMT_RECORD, gather_event(builder, module, unit), own_stream(builder, "all_gather"));
    set_gathered(builder, module, unit, true);
    if (fsdp->in_stores) {
        build_end(builder);
    }
}

static void hold_gathers(Builder *builder, const Module *module) {
    build_ordering(builder, STMT_WAIT_EVENT, own_event(builder, module, "copied out"),
                   own_stream(builder, "all_gather"));
}

// Later gathers wait until this unit has been copied out, which bounds how far they run ahead. A forward holds them
// only to the unit before.
static void use(Builder *builder, const Module *module, const Instance *unit, bool backward) {
    gather(builder, module, unit);
    if (!backward) {
        hold_gathers(builder, module);
    }
    build_ordering(builder, STMT_WAIT_EVENT, gather_event(builder, module, unit), unit->layer->stream);
    build_ordering(builder, STMT_RECORD, own_event(builder, module, "copied out"), unit->layer->stream);
    if (backward) {
        hold_gathers(builder, module);
    }
}

static void forget_visits(const Module *module) {
    Fsdp *fsdp = module->state;
    fsdp->visit_count = 0;
    for (int unit = 0; unit < module->count; unit++) {
        fsdp->latest[unit] = NONE;
    }
}

static void note_visit(Builder *builder, const Module *module, const Instance *unit) {
    Fsdp *fsdp = module->state;
    if (fsdp->visit_count == fsdp->visit_capacity) {
        Visit *visits = arena_new(&builder->scratch, Visit, 2 * fsdp->visit_capacity);
        fsdp->visits = memcpy(visits, fsdp->visits, fsdp->visit_count * sizeof(Visit));
        fsdp->visit_capacity *= 2;
    }
    fsdp->visits[fsdp->visit_count] = (Visit){unit, fsdp->latest[unit->index]};
    fsdp->latest[unit->index] = fsdp->visit_count++;
}

static void before_forward(Builder *builder, Pass *pass, const Instance *unit) {
    const Module *module = pass->module;
    if (!unit->params) {
        return;
    }
    use(builder, module, unit, false);
    int ahead = builder->model->forward_prefetch;
    for (const Instance *next = unit + 1; ahead && next < module->units + module->count; next++) {
        if (next->params && pass_runs(pass, next)) {
            gather(builder, module, next);
            ahead--;
        }
    }
}

static void after_forward(Builder *builder, Pass *pass, const Instance *unit) {
    if (unit->params && builder->model->reshard_after_forward) {
        set_gathered(builder, pass->module, unit, false);
    }
    if (unit->params && pass->kind != PASS_ALONE && !pass->graph->no_grad) {
        note_visit(builder, pass->module, unit);
    }
}

// The last unit with parameters that the forward runs, plus one.
static int last_visited(Module *module, const ModelCall *forward) {
    int end = module->count;
    while (end && !(module->units[end - 1].params &&
                    pass_runs(&(Pass){.module = module, .graph = forward}, &module->units[end - 1]))) {
        end--;
    }
    return end;
}

// FSDP forgets its visits only when a backward ends. So after an evaluation, the first layer's backward prefetches the
// last layer of that earlier forward, to no purpose.
static void prefetch_from_earlier_forward(Builder *builder, Module *module) {
    bool *tried = arena_new(&builder->scratch, bool, module->count + 1);
    vec_each (call, &builder->framework->calls) {
        int end =
            call->kind == MODEL_CALL_FORWARD && call->model == builder->call->model ? last_visited(module, call) : 0;
        if (end && !tried[end]) {
            tried[end] = true;
            build_if(builder, store_is(builder, module_store(builder, module, "visited earlier"), end));
            gather(builder, module, &module->units[end - 1]);
            build_end(builder);
        }
    }
}

static void forward(Builder *builder, Pass pass) {
    build_ordering(builder, STMT_WAIT_STREAM, MAIN_STREAM, own_stream(builder, "all_gather"));
    pass.before = before_forward;
    pass.after = after_forward;
    run_forward(builder, pass);
    hold_gathers(builder, pass.module);
    if (pass.kind == PASS_ALONE) {
        int visited = module_store(builder, pass.module, "visited");
        build_store(builder, module_store(builder, pass.module, "visited earlier"), stored(builder, visited));
        build_let(builder, visited, last_visited(pass.module, pass.graph));
    }
}

// A unit prefetches those whose forwards came just before its own latest.
static void before_backward(Builder *builder, Pass *pass, const Instance *unit) {
    Fsdp *fsdp = pass->module->state;
    if (!unit->params) {
        return;
    }
    use(builder, pass->module, unit, true);
    int visit = fsdp->latest[unit->index];
    fsdp->latest[unit->index] = fsdp->visits[visit].previous;
    for (int earlier = visit - 1; earlier >= 0 && visit - earlier <= builder->model->backward_prefetch; earlier--) {
        gather(builder, pass->module, fsdp->visits[earlier].unit);
    }
    if (!visit && builder->model->backward_prefetch == 1 && pass->kind == PASS_ALONE) {
        prefetch_from_earlier_forward(builder, pass->module);
    }
}

// The layer's stream waits for the previous reduce-scatter, whose input it is about to let go.
static void reduce_unit(Builder *builder, const Module *module, const Instance *unit) {
    int scatters = own_stream(builder, "reduce_scatter");
    set_gathered(builder, module, unit, false);
    build_ordering(builder, STMT_WAIT_STREAM, scatters, unit->layer->stream);
    build_ordering(builder, STMT_WAIT_STREAM, unit->layer->stream, scatters);
    exchange(builder, unit, OP_REDUCE_SCATTER, "reduce_scatter");
    if (builder->model->replicate != NONE) {
        build_ordering(builder, STMT_WAIT_STREAM, scatters, own_stream(builder, "all_reduce"));
        exchange(builder, unit, OP_ALL_REDUCE, "all_reduce");
    }
}

// A pipeline keeps the parameters and the gradients until the end of its step.
static void after_backward(Builder *builder, Pass *pass, const Instance *unit) {
    if (!unit->params || pass->kind != PASS_ALONE) {
        return;
    }
    if (pass->graph->no_sync || builder->model->reduces_after_backward) {
        set_gathered(builder, pass->module, unit, false);
    } else {
        reduce_unit(builder, pass->module, unit);
    }
}

static void reshard(Builder *builder, Module *module) {
    for (int unit = 0; unit < module->count; unit++) {
        set_gathered(builder, module, &module->units[unit], false);
    }
}

static void finish_backward(Builder *builder, Module *module) {
    build_ordering(builder, STMT_WAIT_STREAM, own_stream(builder, "reduce_scatter"), MAIN_STREAM);
    if (builder->model->replicate != NONE) {
        build_ordering(builder, STMT_WAIT_STREAM, own_stream(builder, "all_reduce"), MAIN_STREAM);
    }
    build_ordering(builder, STMT_WAIT_STREAM, own_stream(builder, "all_gather"), MAIN_STREAM);
    build_let(builder, module_store(builder, module, "visited"), 0);
    reshard(builder, module);
    forget_visits(module);
}

static bool minds_order(const Pass *pass, const Instance *first, const Instance *end, int communicating) {
    (void)communicating;
    while (first < end && !(first->params && pass_runs(pass, first))) {
        first++;
    }
    return first < end;
}

static void backward(Builder *builder, Pass pass) {
    Module *module = pass.module;
    for (const Instance *unit = module->units; pass.kind == PASS_ALONE && unit < module->units + module->count;
         unit++) {
        if (unit->params && pass_runs(&pass, unit)) {
            note_visit(builder, module, unit);
        }
    }
    pass.minds_order = minds_order;
    pass.before = before_backward;
    pass.after = after_backward;
    run_backward(builder, pass);
    if (pass.kind != PASS_ALONE) {
        return;
    }
    bool delayed = builder->model->reduces_after_backward && !pass.graph->no_sync;
    for (const Instance *unit = module->units; delayed && unit < module->units + module->count; unit++) {
        if (unit->params && pass_runs(&pass, unit)) {
            reduce_unit(builder, module, unit);
        }
    }
    finish_backward(builder, module);
}

static void unshard(Builder *builder, Module *module) {
    build_ordering(builder, STMT_WAIT_STREAM, MAIN_STREAM, own_stream(builder, "all_gather"));
    for (int unit = 0; unit < module->count; unit++) {
        gather(builder, module, &module->units[unit]);
    }
}

static void reduce(Builder *builder, Module *module) {
    for (int unit = 0; unit < module->count; unit++) {
        if (module->units[unit].params) {
            reduce_unit(builder, module, &module->units[unit]);
        }
    }
    finish_backward(builder, module);
}

static void construct(Builder *builder, Module *module) {
    Fsdp *fsdp = module->state = arena_new(&builder->scratch, Fsdp, 1);
    *fsdp = (Fsdp){.in_stores = !builder->model->reshard_after_forward || builder->model->forks.count,
                   .gathered = arena_new(&builder->scratch, bool, module->count),
                   .latest = arena_new(&builder->scratch, int, module->count),
                   .visits = arena_new(&builder->scratch, Visit, module->count + 1),
                   .visit_capacity = module->count + 1};
    forget_visits(module);
}

static const char *objection_to(const ModelCall *call) {
    if (call->unwrapped) {
        return "FSDP hooks into the layers themselves, so no forward goes around it";
    }
    return call->kind == MODEL_CALL_GRAD ? "grad is not modelled under FSDP" : NULL;
}

static const char *const OPTIONS[] = {"mesh",
                                      "replicate",
                                      "reshard_after_forward",
                                      "forward_prefetch",
                                      "backward_prefetch",
                                      "param_dtype",
                                      "reduce_dtype",
                                      "reduce",
                                      NULL};

const Wrapper FSDP_WRAPPER = {"fsdp", OPTIONS, forward, backward, construct, objection_to, unshard, reshard, reduce};
