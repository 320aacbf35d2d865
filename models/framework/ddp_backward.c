// What a backward asks of DDP's reducer, by the wrapper's options and by how far training has come.
#include "models/framework/ddp.h"

static void build_if_rebuilt(Builder *builder, const Ddp *ddp) {
    build_if(builder, store_is(builder, ddp->phase, PHASE_REBUILT));
}

static void reduce_by_phase(Builder *builder, Pass pass, const Pass *expected) {
    const Ddp *ddp = pass.module->state;
    build_if_rebuilt(builder, ddp);
    reducer_follow(builder, pass, &ddp->rebuilt, expected);
    build_else(builder);
    reducer_follow(builder, pass, &ddp->first, expected);
    build_let(builder, ddp->phase, PHASE_ORDERED);
    build_end(builder);
}

static void raise_at_once(Builder *builder, TroubleKind kind, const Layer *layer, const Site *site) {
    build_trouble(builder, (Trouble){.kind = kind, .layer = layer, .site = site});
    build_raise(builder);
}

// The first backward only notes which parameters are used, and every later one must use the same.
static void reduce_static_graph(Builder *builder, Pass pass) {
    const ModelPlan *plan = plan_of(builder);
    const Ddp *ddp = pass.module->state;
    build_if(builder, store_is(builder, ddp->phase, PHASE_FIRST));
    run_backward(builder, pass);
    reducer_share_usage(builder, pass.module, MAIN_STREAM);
    reducer_await(builder, pass.module);
    build_sync(builder, MAIN_STREAM);
    reducer_launch_all(builder, pass.module, &ddp->first);
    reducer_finish(builder, pass.module, false);
    build_let(builder, ddp->phase, PHASE_SECOND);
    build_let(builder, ddp->first_graph, pass.kind == PASS_ALONE ? graph_of(plan, pass.graph) : 0);
    build_else(builder);
    for (int graph = 0; graph < MAX(plan->graph_count, 1) && !builder->failed; graph++) {
        Pass first = {.module = pass.module, .graph = plan->graph_count ? plan->graphs[graph] : pass.graph};
        const Layer *added = layer_left_out(&first, &pass);
        build_if(builder, store_is(builder, ddp->first_graph, graph));
        if (added) {
            raise_at_once(builder, TROUBLE_GRAPH_CHANGED, added, pass.graph->written);
        } else {
            reduce_by_phase(builder, pass, &first);
        }
        build_end(builder);
    }
    build_end(builder);
}

// The search for unused parameters cannot see into a reentrant checkpoint, and so marks its parameters too early.
static void reduce_what_is_used(Builder *builder, Pass pass) {
    const Module *module = pass.module;
    for (const Instance *unit = module->units; unit < module->units + module->count; unit++) {
        if (ddp_reduces(unit) && pass_runs(&pass, unit) && unit->layer->checkpoint == CHECKPOINT_REENTRANT) {
            raise_at_once(builder, TROUBLE_MARKED_TWICE, unit->layer, unit->layer->site);
            return;
        }
    }
    reducer_follow(builder, pass, &((const Ddp *)module->state)->first, &pass);
}

static void reduce(Builder *builder, Pass pass) {
    const Model *model = builder->model;
    const Ddp *ddp = pass.module->state;
    ddp_raise_if_unfinished(builder, pass.module);
    if (model->reduces_after_backward || !ddp->parameters) {
        run_backward(builder, pass);
        reducer_launch_all(builder, pass.module, &ddp->first);
        reducer_finish(builder, pass.module, false);
    } else if (model->static_graph) {
        reduce_static_graph(builder, pass);
    } else if (model->find_unused_parameters) {
        reduce_what_is_used(builder, pass);
    } else {
        reduce_by_phase(builder, pass, NULL);
    }
}

// no_sync acts in the forward, by not arming the reducer. A pipeline arms it for a stage's last backward.
void ddp_backward(Builder *builder, Pass pass) {
    if (pass.kind == PASS_ALONE) {
        build_if(builder, stored(builder, ((const Ddp *)pass.module->state)->disarmed));
        run_backward(builder, pass);
        build_else(builder);
        reduce(builder, pass);
        build_end(builder);
    } else {
        (pass.kind == PASS_LAST_MICROBATCH ? reduce : run_backward)(builder, pass);
    }
}

void ddp_shadow_backward(Builder *builder, Module *module) {
    const Ddp *ddp = module->state;
    build_if_rebuilt(builder, ddp);
    reducer_launch_all(builder, module, &ddp->rebuilt);
    build_else(builder);
    reducer_launch_all(builder, module, &ddp->first);
    build_let(builder, ddp->phase, ddp->rebuilds ? PHASE_ORDERED : PHASE_FIRST);
    build_end(builder);
    reducer_await(builder, module);
}
