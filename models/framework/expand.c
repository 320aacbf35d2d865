// Copies the parsed program, with each call replaced by what it stands for.
#include "models/framework/wrapper.h"

enum { CALL_NESTING_LIMIT = 8, NO_GRAPH = -1 };

// How a span is changed on its way into the program.
typedef struct {
    int loops;          // That are open around it now, and were not when it was parsed.
    const Layer *layer; // Whose hook it is, or NULL.
    Purpose purpose;
} Splice;

static int graph_store(Builder *builder) {
    return store_named(builder, build_text(builder, "%s: graph", builder->model->name));
}

static void expand_construction(Builder *builder) {
    const ModelPlan *plan = plan_of(builder);
    const Model *model = builder->model;
    build_let(builder, graph_store(builder), NO_GRAPH);
    build_if(builder, group_facts(builder, model->group)->is_member);
    for (int stage = 0; stage < plan->stage_count && !builder->failed; stage++) {
        build_if_place(builder, stage % plan->ranks);
        if (model->wrapper->construct) {
            model->wrapper->construct(builder, &plan->stages[stage]);
        }
        build_end(builder);
    }
    build_end(builder);
}

// In a pipeline that is written by hand, each rank runs its own stage.
static void run_own_stage(Builder *builder, void (*run)(Builder *, Pass), PassKind kind, const ModelCall *graph) {
    const ModelPlan *plan = plan_of(builder);
    for (int stage = 0; stage < plan->stage_count && !builder->failed; stage++) {
        build_if_place(builder, stage);
        run(builder, (Pass){.module = &plan->stages[stage], .kind = kind, .graph = graph});
        build_end(builder);
    }
}

static void expand_forward(Builder *builder) {
    const ModelCall *call = builder->call;
    run_own_stage(builder, call->unwrapped ? run_forward : builder->model->wrapper->forward, PASS_ALONE, call);
    if (!call->no_grad) {
        build_let(builder, graph_store(builder), graph_of(plan_of(builder), call));
    }
}

static void raise_without_graph(Builder *builder) {
    build_if(builder, store_is(builder, graph_store(builder), NO_GRAPH));
    build_trouble(builder, (Trouble){.kind = TROUBLE_NO_GRAPH, .site = builder->statement->operation.site});
    build_raise(builder);
    build_end(builder);
}

static void expand_backward(Builder *builder) {
    const ModelPlan *plan = plan_of(builder);
    raise_without_graph(builder);
    for (int graph = 0; graph < plan->graph_count && !builder->failed; graph++) {
        build_if(builder, store_is(builder, graph_store(builder), graph));
        run_own_stage(builder, builder->model->wrapper->backward, PASS_ALONE, plan->graphs[graph]);
        build_end(builder);
    }
}

static void expand_grad(Builder *builder) {
    run_own_stage(builder, run_backward, PASS_GRAD, builder->call);
}

// Of the models that share a name, a rank runs the one that it has constructed.
static void expand_alternative(Builder *builder, void (*expand)(Builder *)) {
    int chosen = store_named(builder, build_text(builder, "%s: alternative", builder->model->name));
    int own = builder->model->earlier == NONE ? 0 : builder->call->model;
    if (builder->call->kind == MODEL_CALL_JOIN) {
        build_fail(builder, builder->call->written, "join needs a model that is declared only once");
    } else if (builder->call->kind == MODEL_CALL_CONSTRUCT) {
        build_let(builder, chosen, own);
    }
    build_if(builder, store_is(builder, chosen, own));
    expand(builder);
    build_end(builder);
}

static void expand_call(Builder *builder, const Statement *statement) {
    static void (*const expanders[])(Builder *) = {
        [MODEL_CALL_CONSTRUCT] = expand_construction, [MODEL_CALL_FORWARD] = expand_forward,
        [MODEL_CALL_BACKWARD] = expand_backward,      [MODEL_CALL_GRAD] = expand_grad,
        [MODEL_CALL_PIPELINE] = expand_pipeline,      [MODEL_CALL_JOIN] = expand_join,
        [MODEL_CALL_END_JOIN] = expand_end_join,      [MODEL_CALL_OBJECTS] = expand_objects};
    const Statement *outer = builder->statement;
    const ModelCall *outer_call = builder->call;
    const Model *outer_model = builder->model;
    const ModelCall *call = &builder->framework->calls.items[statement->name];
    builder->statement = statement;
    builder->call = call;
    builder->model = call->model == NONE ? NULL : &builder->framework->models.items[call->model];
    if (++builder->nesting > CALL_NESTING_LIMIT) {
        build_fail(builder, call->written,
                   "this runs the layer whose hook it is in, or is nested more than %d deep; name the layers to pass "
                   "through, as in 'grad %s layers=...'",
                   CALL_NESTING_LIMIT, builder->model ? builder->model->name : "NAME");
    } else if (builder->model && builder->model->has_alternative) {
        expand_alternative(builder, expanders[call->kind]);
    } else {
        expanders[call->kind](builder);
    }
    builder->nesting--;
    builder->statement = outer;
    builder->call = outer_call;
    builder->model = outer_model;
}

static const Expr *in_deeper_loops(Arena *arena, const Expr *expr, int loops) {
    if (!expr_mentions(expr, EXPR_VARIABLE)) {
        return expr;
    }
    Expr *moved = arena_copy(arena, expr, sizeof *expr);
    moved->loop += expr->kind == EXPR_VARIABLE ? loops : 0;
    moved->left = in_deeper_loops(arena, expr->left, loops);
    moved->right = expr->right == expr->left ? moved->left : in_deeper_loops(arena, expr->right, loops);
    return moved;
}

static const Formulas *move_formulas(Arena *arena, const Formulas *formulas, int loops) {
    Formulas *moved = arena_copy(arena, formulas, sizeof *formulas);
    const Expr **fields[] = {&moved->amount, &moved->last, &moved->peer, &moved->time};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        *fields[i] = in_deeper_loops(arena, *fields[i], loops);
    }
    BufferFormula *uses = arena_new(arena, BufferFormula, formulas->use_count);
    for (int i = 0; i < formulas->use_count; i++) {
        uses[i] = formulas->uses[i];
        uses[i].first = in_deeper_loops(arena, uses[i].first, loops);
        uses[i].end = in_deeper_loops(arena, uses[i].end, loops);
    }
    moved->uses = uses;
    return moved;
}

static Statement spliced(Builder *builder, Statement statement, Splice splice) {
    StatementKind kind = statement.kind;
    if (splice.loops && statement.formulas) {
        statement.formulas = move_formulas(&builder->schedule->arena, statement.formulas, splice.loops);
    }
    if (kind == STMT_LOOP || kind == STMT_END_LOOP || kind == STMT_ANY_ORDER) {
        statement.name += splice.loops;
    }
    if (splice.layer) {
        statement.stream = statement.stream == MAIN_STREAM ? splice.layer->stream : statement.stream;
        note_site_role(builder, statement.operation.site, splice.purpose, splice.layer);
    }
    return statement;
}

static bool has_jump(StatementKind kind) {
    return kind == STMT_BATCH || (kind >= STMT_THREAD && kind <= STMT_END_STEP && kind != STMT_LET);
}

// A hook is parsed under an `if` that is never taken, and its calls are expanded only where it is copied to.
static bool is_dead(const Builder *builder, int at) {
    vec_each (model, &builder->framework->models) {
        if (at >= model->body.first && at < model->body.end) {
            return true;
        }
    }
    return false;
}

// `moved` gets the place of each statement.
static void copy_span(Builder *builder, StatementRange span, Splice splice, int *moved) {
    const Statement *parsed = builder->parsed->items;
    for (int at = span.first; at < span.end && !builder->failed; at++) {
        Statement statement = spliced(builder, parsed[at], splice);
        StatementKind kind = statement.kind;
        if (kind == STMT_CALL) {
            if (splice.layer || !is_dead(builder, at)) {
                expand_call(builder, &statement);
            }
            continue;
        }
        if (kind == STMT_COMMUNICATE) {
            build_debug_check(builder, &statement);
        }
        builder->loops += kind == STMT_LOOP || kind == STMT_ANY_ORDER;
        builder->loops -= kind == STMT_END_LOOP || (kind == STMT_END && parsed[statement.jump].kind == STMT_ANY_ORDER);
        builder->schedule->loop_depth = MAX(builder->schedule->loop_depth, builder->loops);
        moved[at - span.first] = (int)builder->program.count;
        build_copy(builder, statement);
    }
    for (int at = span.first; at < span.end && !builder->failed; at++) {
        if (has_jump(parsed[at].kind)) {
            builder->program.items[moved[at - span.first]].jump = moved[parsed[at].jump - span.first];
        }
    }
}

void build_hook(Builder *builder, const Layer *layer, Purpose purpose) {
    StatementRange span = purpose == FOR_FORWARD_HOOK ? layer->on_forward : layer->on_backward;
    if (span.end > span.first) {
        int *moved = memory_zeroed(span.end - span.first, sizeof *moved);
        copy_span(builder, span, (Splice){builder->loops, layer, purpose}, moved);
        free(moved);
    }
}

static void builder_free(Builder *builder) {
    Map *maps[] = {&builder->streams, &builder->events, &builder->stores, &builder->buffers, &builder->by_purpose};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        map_free(maps[i]);
    }
    vec_free(&builder->open);
    vec_free(&builder->sites);
    arena_free(&builder->scratch);
}

bool framework_expand(Schedule *schedule, Statements *program, Error *error) {
    if (!schedule->framework && !schedule->settings.debug_detail) {
        return true;
    }
    Builder builder = {.schedule = schedule, .framework = framework_of(schedule), .error = error, .parsed = program};
    builder.plans = arena_new(&builder.scratch, ModelPlan, builder.framework->models.count);
    builder.groups = arena_new(&builder.scratch, const GroupFacts *, schedule->families.count);
    builder.twins = arena_new(&builder.scratch, int, schedule->families.count);
    size_t written_choices = schedule->choices.count;
    int *moved = arena_new(&builder.scratch, int, program->count);
    copy_span(&builder, (StatementRange){0, (int)program->count}, (Splice){0}, moved);
    for (size_t choice = 0; choice < written_choices; choice++) {
        schedule->choices.items[choice] = moved[schedule->choices.items[choice]];
    }
    vec_free(program);
    *program = builder.program;
    builder_free(&builder);
    return !builder.failed;
}
