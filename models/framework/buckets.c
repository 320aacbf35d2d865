// How DDP puts gradients into buckets.
#include "models/framework/ddp.h"

#define FIRST_BUCKET_CAP MIB
#define USUAL_BUCKET_CAP (25 * MIB)

// A rank's experts are its own.
bool ddp_reduces(const Instance *unit) {
    return unit->params && !unit->layer->experts;
}

// A bucket closes once it has reached its cap, so it overshoots and no tensor is split.
static Buckets fill(Builder *builder, const Module *module, const IntVec *order, int64_t first_cap, int64_t cap) {
    Buckets buckets = {.bytes = arena_new(&builder->scratch, int64_t, order->count),
                       .of_unit = arena_new(&builder->scratch, int, module->count)};
    for (int unit = 0; unit < module->count; unit++) {
        buckets.of_unit[unit] = NONE;
    }
    bool closed = true;
    vec_each (unit, order) {
        buckets.count += closed;
        buckets.of_unit[*unit] = buckets.count - 1;
        buckets.bytes[buckets.count - 1] += module->units[*unit].params;
        closed = buckets.bytes[buckets.count - 1] >= (buckets.count == 1 ? first_cap : cap);
    }
    return buckets;
}

static void reverse(const Module *module, Buckets *buckets) {
    for (int low = 0, high = buckets->count - 1; low < high; low++, high--) {
        int64_t bytes = buckets->bytes[low];
        buckets->bytes[low] = buckets->bytes[high];
        buckets->bytes[high] = bytes;
    }
    for (int unit = 0; unit < module->count; unit++) {
        int *bucket = &buckets->of_unit[unit];
        *bucket = *bucket == NONE ? NONE : buckets->count - 1 - *bucket;
    }
}

static bool is_never_used(Builder *builder, const Instance *unit) {
    const ModelPlan *plan = plan_of(builder);
    bool skipped = plan->graph_count > 0;
    for (int graph = 0; skipped && graph < plan->graph_count; graph++) {
        skipped = call_names_layer(plan->graphs[graph], (int)(unit->layer - builder->model->layers.items));
    }
    return skipped;
}

// As the gradients became ready, and then those that a static graph does not use.
static IntVec order_of_readiness(Builder *builder, const Module *module) {
    IntVec order = {0};
    for (int unit = module->count - 1; unit >= 0; unit--) {
        if (ddp_reduces(&module->units[unit]) && !is_never_used(builder, &module->units[unit])) {
            vec_push(&order, unit);
        }
    }
    for (int unit = 0; unit < module->count; unit++) {
        if (ddp_reduces(&module->units[unit]) && is_never_used(builder, &module->units[unit])) {
            vec_push(&order, unit);
        }
    }
    return order;
}

void plan_buckets(Builder *builder, const Module *module, Ddp *ddp) {
    const Model *model = builder->model;
    const Settings *settings = &builder->schedule->settings;
    int64_t given = settings->bucket_cap == NONE ? model->bucket_cap : settings->bucket_cap;
    int64_t cap = given == NONE ? USUAL_BUCKET_CAP : given;
    int64_t first_cap = given == NONE || settings->torch < TORCH(2, 4) ? FIRST_BUCKET_CAP : cap;
    IntVec defined = {0};
    for (int unit = 0; unit < module->count; unit++) {
        if (ddp_reduces(&module->units[unit])) {
            vec_push(&defined, unit);
            ddp->can_race |=
                module->units[unit].layer->grad_stream != module->units[defined.items[0]].layer->grad_stream;
        }
    }
    bool searches = model->find_unused_parameters && !model->static_graph;
    ddp->parameters = (int)defined.count;
    ddp->rebuilds = defined.count && !searches && !model->reduces_after_backward;
    if (searches) {
        ddp->first = fill(builder, module, &defined, first_cap, cap);
        reverse(module, &ddp->first);
    } else {
        ddp->first = fill(builder, module, &defined, INT64_MAX, INT64_MAX);
    }
    IntVec ready = order_of_readiness(builder, module);
    ddp->rebuilt = fill(builder, module, &ready, first_cap, cap);
    vec_free(&ready);
    vec_free(&defined);
}
