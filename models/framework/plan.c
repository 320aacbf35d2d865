#include "models/framework/plan.h"

static int64_t own_params(Builder *builder, const Layer *layer) {
    const Model *model = builder->model;
    int64_t element = dtype_info(model->dtype)->bytes;
    int64_t shares = (int64_t)(layer->tp_pairs ? group_size(builder, model->tp) : 1) *
                     (layer->experts ? group_size(builder, model->ep) : 1);
    return shares == 1 ? layer->params : (layer->params + shares * element - 1) / (shares * element) * element;
}

// The units that no `stage=` pins are spread evenly, the first stages taking what is left over.
static int stage_of(const Layer *layer, int unpinned_before, int unpinned, int stages) {
    if (layer->stage != UNPINNED) {
        return layer->stage < 0 ? stages + layer->stage : layer->stage;
    }
    int least = unpinned / stages;
    int in_larger_stages = unpinned % stages * (least + 1);
    return unpinned_before < in_larger_stages
               ? unpinned_before / (least + 1)
               : unpinned % stages + (unpinned_before - in_larger_stages) / MAX(least, 1);
}

static void add_unit(Builder *builder, ModelPlan *plan, Instance *unit, int stage, const Instance *previous) {
    const Layer *layer = unit->layer;
    if (stage < 0 || stage >= plan->stage_count) {
        build_fail(builder, layer->site, "there is no stage %d: the pipeline has %d", layer->stage, plan->stage_count);
        return;
    }
    Module *module = &plan->stages[stage];
    bool follows = module->count && module->units + module->count == unit;
    if (module->count ? !follows : stage + 1 < plan->stage_count && module[1].count) {
        build_fail(builder, layer->site, "this layer would be in stage %d, but a layer before it is in a later one",
                   stage);
    } else if (!follows && previous && layer->fork != NONE && previous->layer->fork == layer->fork) {
        build_fail(builder, layer->site, "stage %d would start inside an any_order; give its layers one stage=", stage);
    }
    module->units = module->count ? module->units : unit;
    unit->index = module->count++;
}

static void make_stages(Builder *builder, ModelPlan *plan) {
    const Model *model = builder->model;
    int total = 0;
    int unpinned = 0;
    vec_each (layer, &model->layers) {
        total += layer->count;
        unpinned += layer->stage == UNPINNED ? layer->count : 0;
    }
    plan->ranks = group_size(builder, model->pp);
    int64_t stages = (int64_t)plan->ranks * model->stages_per_rank;
    if (stages > MAX(total, 1)) {
        build_fail(builder, model->site, "%d layers are too few for %lld stages", total, (long long)stages);
        return;
    }
    plan->stage_count = (int)stages;
    plan->stages = arena_new(&builder->scratch, Module, stages);
    Instance *units = arena_new(&builder->scratch, Instance, total);
    Instance *unit = units;
    int placed = 0;
    vec_each (layer, &model->layers) {
        for (int i = 0; i < layer->count && !builder->failed; i++, unit++) {
            Phrase index = layer->count > 1 ? phrase("[%d]", i) : (Phrase){""};
            *unit = (Instance){.layer = layer,
                               .name = build_text(builder, "%s.%s%s", model->name, layer->name, index.text),
                               .params = own_params(builder, layer)};
            add_unit(builder, plan, unit, stage_of(layer, placed, unpinned, plan->stage_count),
                     unit > units ? unit - 1 : NULL);
            placed += layer->stage == UNPINNED;
        }
    }
    for (int stage = 0; stage < plan->stage_count; stage++) {
        Module *module = &plan->stages[stage];
        module->model = model;
        module->units = module->count ? module->units : units;
        module->name = model->stages_per_rank == 1
                           ? model->name
                           : build_text(builder, "%s chunk %d", model->name, stage / plan->ranks);
        if (!module->count && total) {
            build_fail(builder, model->site, "stage %d of %d gets no layer", stage, plan->stage_count);
        }
    }
}

static void find_streams(const Model *model, ModelPlan *plan) {
    vec_each (layer, &model->layers) {
        plan->uses_streams |= layer->stream != MAIN_STREAM || layer->grad_stream != MAIN_STREAM;
    }
}

// Each forward that skips layers is a graph of its own, so that a finding can name its line.
static bool builds_alike(const ModelCall *a, const ModelCall *b) {
    return a == b || (!a->layers.count && !b->layers.count && a->eval == b->eval && a->no_sync == b->no_sync);
}

int graph_of(const ModelPlan *plan, const ModelCall *forward) {
    int graph = 0;
    while (graph < plan->graph_count && !builds_alike(plan->graphs[graph], forward)) {
        graph++;
    }
    return graph;
}

static void find_graphs(Builder *builder, ModelPlan *plan) {
    plan->graphs = arena_new(&builder->scratch, const ModelCall *, builder->framework->calls.count);
    vec_each (call, &builder->framework->calls) {
        if (call->kind == MODEL_CALL_FORWARD && call->model == builder->call->model && !call->no_grad &&
            graph_of(plan, call) == plan->graph_count) {
            plan->graphs[plan->graph_count++] = call;
        }
    }
}

ModelPlan *plan_of(Builder *builder) {
    ModelPlan *plan = &builder->plans[builder->call->model];
    if (!plan->ranks) {
        make_stages(builder, plan);
        find_streams(builder->model, plan);
        find_graphs(builder, plan);
        look_for_caveats(builder);
    }
    return plan;
}

bool pass_runs(const Pass *pass, const Instance *unit) {
    bool named = call_names_layer(pass->graph, (int)(unit->layer - pass->module->model->layers.items));
    return pass->kind == PASS_GRAD ? named || !pass->graph->layers.count : !named;
}

int module_store(Builder *builder, const Module *module, const char *name) {
    return store_named(builder, build_text(builder, "%s: %s", module->name, name));
}

void build_if_place(Builder *builder, int place) {
    const Model *model = builder->model;
    const Expr *own = model->pp == NONE ? whole(builder, 0) : group_facts(builder, model->pp)->place;
    build_if(builder, combined(builder, own, EXPR_EQUAL, whole(builder, place)));
}
