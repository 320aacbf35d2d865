// The order in which a pass visits the layers, and the events that carry it from one stream to another.
#include "models/framework/plan.h"

// The layers whose results the next one needs. NULL stands for the caller, on the main stream.
typedef VEC(const Layer *) Frontier;

typedef struct {
    Builder *builder;
    Pass *pass;
    const ModelPlan *plan;
    bool backward;
    Frontier frontier;
} Walk;

static int event_after(const Walk *walk, const Layer *layer) {
    // A `grad` can run inside the backward whose events are still needed.
    const char *pass = walk->pass->kind == PASS_GRAD ? "grad" : "pass";
    return event_named(walk->builder, build_text(walk->builder, "%s.%s %s", walk->pass->module->model->name,
                                                 layer ? layer->name : "", pass));
}

static void await_frontier(const Walk *walk, int stream) {
    vec_each (layer, &walk->frontier) {
        if ((*layer ? (*layer)->stream : MAIN_STREAM) != stream) {
            build_ordering(walk->builder, STMT_WAIT_EVENT, event_after(walk, *layer), stream);
        }
    }
}

static void advance_to(Walk *walk, const Layer *layer) {
    if (walk->plan->uses_streams) {
        build_ordering(walk->builder, STMT_RECORD, event_after(walk, layer), layer ? layer->stream : MAIN_STREAM);
        walk->frontier.count = 0;
        vec_push(&walk->frontier, layer);
    }
}

static void visit(Walk *walk, const Instance *unit) {
    Builder *builder = walk->builder;
    Pass *pass = walk->pass;
    const Layer *layer = unit->layer;
    if (!pass_runs(pass, unit) || builder->failed) {
        return;
    }
    await_frontier(walk, layer->stream);
    if (pass->before) {
        pass->before(builder, pass, unit);
    }
    (walk->backward ? unit_backward : unit_forward)(builder, pass, unit);
    advance_to(walk, layer);
    if (walk->backward && unit->params && pass->kind != PASS_GRAD && layer->grad_stream != layer->stream) {
        build_ordering(builder, STMT_WAIT_EVENT, event_after(walk, layer), layer->grad_stream);
    }
    if (pass->after) {
        pass->after(builder, pass, unit);
    }
}

// Units are counted in the order of the pass.
static const Instance *unit_at(const Walk *walk, int step) {
    const Module *module = walk->pass->module;
    return &module->units[walk->backward ? module->count - 1 - step : step];
}

// An order that can change no sequence of collectives is not left open, which spares the search.
static bool order_matters(const Walk *walk, const Instance *first, const Instance *end) {
    const Pass *pass = walk->pass;
    uint64_t communicating = 0;
    for (const Instance *unit = first; unit < end; unit++) {
        communicating |= (uint64_t)(pass_runs(pass, unit) && communicates_in_backward(pass, unit->layer))
                         << unit->layer->branch;
    }
    int branches = __builtin_popcountll(communicating);
    return first->layer->branch != end[-1].layer->branch &&
           (branches > 1 || (pass->minds_order && pass->minds_order(pass, first, end, branches)));
}

static void open_order(const Walk *walk, int first, int end) {
    Builder *builder = walk->builder;
    Fork *fork = &builder->model->forks.items[unit_at(walk, first)->layer->fork];
    if (walk->pass->enter_fork) {
        walk->pass->enter_fork(builder, walk->pass, unit_at(walk, end - 1), unit_at(walk, first) + 1);
    }
    if (fork->choice == NONE) {
        fork->choice = (int)vec_push(&builder->schedule->choices, (int)builder->program.count);
    }
    Formulas *formulas = NULL;
    build_open(builder, STMT_ANY_ORDER, fork->site, &formulas);
    formulas->choice = fork->choice;
}

// Every branch starts from what came before the fork, and what follows needs them all.
static void visit_fork(Walk *walk, int first, int end) {
    Builder *builder = walk->builder;
    bool open = walk->backward && order_matters(walk, unit_at(walk, end - 1), unit_at(walk, first) + 1);
    Frontier start = walk->frontier;
    Frontier ends = {0};
    if (open) {
        open_order(walk, first, end);
    }
    for (int step = first; step < end;) {
        const Layer *leading = unit_at(walk, step)->layer;
        walk->frontier = (Frontier){0};
        vec_each (layer, &start) {
            vec_push(&walk->frontier, *layer);
        }
        if (open) {
            build_open(builder, STMT_DO, leading->site, NULL);
        }
        for (; step < end && unit_at(walk, step)->layer->branch == leading->branch; step++) {
            visit(walk, unit_at(walk, step));
        }
        if (open) {
            build_end(builder);
        }
        if (walk->frontier.count && (!start.count || walk->frontier.items[0] != start.items[0])) {
            vec_push(&ends, walk->frontier.items[0]);
        }
        vec_free(&walk->frontier);
    }
    if (open) {
        build_end(builder);
    }
    if (open && walk->pass->leave_fork) {
        walk->pass->leave_fork(builder, walk->pass);
    }
    walk->frontier = ends.count ? ends : start;
    if (ends.count) {
        vec_free(&start);
    }
}

// The caller's stream ends up behind every accumulator.
static void await_accumulators(const Walk *walk) {
    Map awaited = {0};
    for (int step = 0; step < walk->pass->module->count; step++) {
        const Instance *unit = unit_at(walk, step);
        int stream = unit->layer->grad_stream;
        if (stream != MAIN_STREAM && pass_runs(walk->pass, unit) && map_get(&awaited, stream) == NONE) {
            map_put(&awaited, stream, step);
            build_ordering(walk->builder, STMT_WAIT_STREAM, stream, MAIN_STREAM);
        }
    }
    map_free(&awaited);
}

static void run_pass(Builder *builder, Pass *pass, bool backward) {
    Walk walk = {builder, pass, plan_of(builder), backward, {0}};
    int count = pass->module->count;
    advance_to(&walk, NULL);
    for (int step = 0, end = 1; step < count; step = end++) {
        int fork = unit_at(&walk, step)->layer->fork;
        while (fork != NONE && end < count && unit_at(&walk, end)->layer->fork == fork) {
            end++;
        }
        if (fork == NONE) {
            visit(&walk, unit_at(&walk, step));
        } else {
            visit_fork(&walk, step, end);
        }
    }
    await_frontier(&walk, MAIN_STREAM);
    if (backward && pass->kind != PASS_GRAD) {
        await_accumulators(&walk);
    }
    vec_free(&walk.frontier);
}

void run_forward(Builder *builder, Pass pass) {
    run_pass(builder, &pass, false);
}

void run_backward(Builder *builder, Pass pass) {
    run_pass(builder, &pass, true);
}
