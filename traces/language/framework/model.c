// `model` and `layer`.
#include <stddef.h>

#include "traces/language/framework/framework.h"

#define CHOICES(...)                                                                                                   \
    .choices = (const char *const[]) {                                                                                 \
        __VA_ARGS__, NULL                                                                                              \
    }
#define OF_MODEL(member) .offset = offsetof(Model, member)
#define OF_WRAPPER(member) OF_MODEL(member), .of_wrapper = true
#define OF_LAYER(member) .offset = offsetof(Layer, member)

static const Keyword MODEL_KEYWORDS[] = {
    {"wrap", ARGUMENT_WRAPPER, OF_MODEL(wrapper)},
    {"group", ARGUMENT_GROUP, OF_MODEL(group)},
    {"process_group", ARGUMENT_GROUP, OF_WRAPPER(group)},
    {"mesh", ARGUMENT_GROUP, OF_WRAPPER(group)},
    {"dtype", ARGUMENT_DTYPE, OF_MODEL(dtype)},
    {"activations", ARGUMENT_FORMULA, OF_MODEL(activations)},
    {"sync_bn_group", ARGUMENT_GROUP, OF_MODEL(sync_bn_group)},
    {"tp", ARGUMENT_GROUP, OF_MODEL(tp)},
    {"sequence_parallel", ARGUMENT_SWITCH, OF_MODEL(sequence_parallel)},
    {"pp", ARGUMENT_GROUP, OF_MODEL(pp)},
    {"stages_per_rank", ARGUMENT_COUNT, OF_MODEL(stages_per_rank), .least = 1},
    {"ep", ARGUMENT_GROUP, OF_MODEL(ep)},
    {"edp", ARGUMENT_GROUP, OF_MODEL(edp)},
    {"find_unused_parameters", ARGUMENT_SWITCH, OF_WRAPPER(find_unused_parameters)},
    {"broadcast_buffers", ARGUMENT_SWITCH, OF_WRAPPER(broadcast_buffers)},
    {"forward_sync_buffers", ARGUMENT_CHOICE, OF_WRAPPER(forward_sync_buffers), CHOICES("no", "yes")},
    {"skip_all_reduce_unused_params", ARGUMENT_SWITCH, OF_WRAPPER(skip_all_reduce_unused_params)},
    {"static_graph", ARGUMENT_SWITCH, OF_WRAPPER(static_graph)},
    {"init_sync", ARGUMENT_SWITCH, OF_WRAPPER(init_sync)},
    {"bucket_cap_mb", ARGUMENT_MIB, OF_WRAPPER(bucket_cap)},
    {"gradient_as_bucket_view", ARGUMENT_SWITCH, OF_WRAPPER(gradient_as_bucket_view)},
    {"comm_hook", ARGUMENT_CHOICE, OF_WRAPPER(comm_hook), CHOICES("none", "fp16", "bf16")},
    {"reduce", ARGUMENT_CHOICE, OF_MODEL(reduces_after_backward), CHOICES("in_backward", "after_backward")},
    {"replicate", ARGUMENT_GROUP, OF_WRAPPER(replicate)},
    {"reshard_after_forward", ARGUMENT_SWITCH, OF_WRAPPER(reshard_after_forward),
     .not_a_count = "resharding to a smaller group is not modelled"},
    {"forward_prefetch", ARGUMENT_COUNT, OF_WRAPPER(forward_prefetch)},
    {"backward_prefetch", ARGUMENT_COUNT, OF_WRAPPER(backward_prefetch)},
    {"param_dtype", ARGUMENT_DTYPE, OF_WRAPPER(param_dtype)},
    {"reduce_dtype", ARGUMENT_DTYPE, OF_WRAPPER(reduce_dtype)},
    {0},
};

static const Keyword LAYER_KEYWORDS[] = {
    {"count", ARGUMENT_COUNT, OF_LAYER(count)},
    {"params", ARGUMENT_SIZE, OF_LAYER(params)},
    {"forward", ARGUMENT_FORMULA, OF_LAYER(forward)},
    {"backward", ARGUMENT_FORMULA, OF_LAYER(backward)},
    {"buffers", ARGUMENT_SIZE, OF_LAYER(buffers)},
    {"counters", ARGUMENT_COUNT, OF_LAYER(counters)},
    {"sync_bn", ARGUMENT_COUNT, OF_LAYER(sync_bn)},
    {"stream", ARGUMENT_STREAM, OF_LAYER(stream)},
    {"grad_stream", ARGUMENT_STREAM, OF_LAYER(grad_stream)},
    {"checkpoint", ARGUMENT_CHOICE, OF_LAYER(checkpoint), CHOICES("no", "yes", "reentrant")},
    {"activations", ARGUMENT_FORMULA, OF_LAYER(activations)},
    {"tp_pairs", ARGUMENT_COUNT, OF_LAYER(tp_pairs)},
    {"experts", ARGUMENT_FORMULA, OF_LAYER(experts)},
    {"stage", ARGUMENT_COUNT, OF_LAYER(stage), .least = -LAYER_LIMIT},
    {0},
};

// Models do not nest, so the one that is being read is the last. So is its layer, and its fork.
static Model *open_model(const Parser *parser) {
    return &vec_last(&parser->schedule->framework->models);
}

static bool refuse_in_hook(Parser *parser, StatementRange span) {
    for (int at = span.first; at < span.end; at++) {
        const Statement *statement = &parser->program.items[at];
        bool joins = statement->kind == STMT_CALL &&
                     parser->schedule->framework->calls.items[statement->name].kind == MODEL_CALL_JOIN;
        if (statement->kind == STMT_STEP || joins) {
            return fail_at(parser->error, statement->operation.site, "this cannot be inside a layer");
        }
    }
    return true;
}

static bool parse_hook(Parser *parser) {
    Layer *layer = &vec_last(&open_model(parser)->layers);
    bool backward = looking_at(parser, "on_backward");
    if (!backward && !looking_at(parser, "on_forward")) {
        return expected(parser, "on_forward or on_backward");
    }
    StatementRange *span = backward ? &layer->on_backward : &layer->on_forward;
    if (span->end) {
        return fail_at(parser->error, &parser->token.site, "this layer already has an '%s'", parser->token.text);
    }
    span->first = (int)parser->program.count;
    bool sound = advance(parser) && parse_block_of(parser, parse_statement);
    span->end = (int)parser->program.count;
    return sound && refuse_in_hook(parser, *span);
}

// Whether the layer's options fit its model's.
static bool check_layer(Parser *parser, const Model *model, const Layer *layer) {
    const char *lack = NULL;
    int64_t total = 0;
    vec_each (other, &model->layers) {
        if (other != layer && strcmp(other->name, layer->name) == 0) {
            return fail_at(parser->error, layer->site, "there is already a layer '%s'", layer->name);
        }
        total += other->count;
    }
    if (total > LAYER_LIMIT || model->layers.count > LAYER_LINE_LIMIT) {
        return fail_at(parser->error, layer->site, "a model can have %d layers, in %d statements", LAYER_LIMIT,
                       LAYER_LINE_LIMIT);
    }
    if (layer->tp_pairs && model->tp == NONE) {
        lack = "tp_pairs= needs tp=GROUP on the model";
    } else if (layer->tp_pairs && !layer->activations && !model->activations) {
        lack = "tp_pairs= needs activations=SIZE, on the layer or on the model";
    } else if (layer->experts && model->ep == NONE) {
        lack = "experts= needs ep=GROUP on the model";
    } else if (layer->stage != UNPINNED && model->pp == NONE) {
        lack = "stage= needs pp=GROUP on the model";
    }
    return !lack || fail_at(parser->error, layer->site, "%s", lack);
}

// Told here, a mistake is found even if no rank runs the layer.
static bool check_constants(Parser *parser, const Layer *layer) {
    const Scope scope = {.world = parser->world};
    const Expr *formulas[] = {layer->forward, layer->backward, layer->activations, layer->experts};
    for (size_t i = 0; i < COUNT_OF(formulas); i++) {
        const Expr *formula = formulas[i];
        if (formula && !formula->varies &&
            !(i < 2 ? expr_time(formula, &scope, &(Value){0}, parser->error)
                    : expr_size(formula, &scope, &(int64_t){0}, parser->error))) {
            return false;
        }
    }
    return true;
}

static bool parse_layer(Parser *parser, int fork, int branch) {
    Token word = parser->token;
    Token name;
    if (!looking_at(parser, "layer")) {
        return expected(parser, fork == NONE ? "a layer or an any_order" : "a layer");
    }
    if (!advance(parser) || !take_name(parser, "the layer's name", &name)) {
        return false;
    }
    if (looking_at(parser, "=")) {
        return fail_at(parser->error, &name.site, "expected the layer's name before its options");
    }
    Model *model = open_model(parser);
    Layer layer = {.name = intern_string(&parser->schedule->interner, name.text),
                   .site = arena_copy(&parser->schedule->arena, &word.site, sizeof(Site)),
                   .count = 1,
                   .stage = UNPINNED,
                   .fork = fork,
                   .branch = branch};
    if (!parse_keywords(parser, &word, (Keywords){LAYER_KEYWORDS, &layer, model, NULL})) {
        return false;
    }
    vec_push(&model->layers, layer);
    if (!check_layer(parser, model, &vec_last(&model->layers)) || !check_constants(parser, &layer)) {
        return false;
    }
    if (!looking_at(parser, "{") && !at_statement_end(parser)) {
        return expected(parser, "the end of the statement");
    }
    return skip_breaks(parser) && (!looking_at(parser, "{") || parse_block_of(parser, parse_hook));
}

static bool parse_layer_of_branch(Parser *parser) {
    const Model *model = open_model(parser);
    return parse_layer(parser, (int)model->forks.count - 1, vec_last(&model->forks).branches);
}

static bool parse_branch(Parser *parser) {
    if (++vec_last(&open_model(parser)->forks).branches > ANY_ORDER_LIMIT) {
        return fail_at(parser->error, &parser->token.site, "an any_order can have %d branches", ANY_ORDER_LIMIT);
    }
    return looking_at(parser, "do") ? advance(parser) && parse_block_of(parser, parse_layer_of_branch)
                                    : parse_layer_of_branch(parser);
}

static bool parse_model_item(Parser *parser) {
    if (looking_at(parser, "do")) {
        return advance(parser) && parse_block_of(parser, parse_model_item);
    }
    if (!looking_at(parser, "any_order")) {
        return parse_layer(parser, NONE, NONE);
    }
    Fork fork = {.site = arena_copy(&parser->schedule->arena, &parser->token.site, sizeof(Site)), .choice = NONE};
    vec_push(&open_model(parser)->forks, fork);
    return advance(parser) && parse_block_of(parser, parse_branch);
}

static bool check_model(Parser *parser, const Model *model) {
    const char *lack = NULL;
    if (model->sequence_parallel && model->tp == NONE) {
        lack = "sequence_parallel= needs tp=GROUP";
    } else if (model->stages_per_rank > 1 && model->pp == NONE) {
        lack = "stages_per_rank= needs pp=GROUP";
    } else if (model->edp != NONE && model->ep == NONE) {
        lack = "edp= needs ep=GROUP";
    } else if (model->reduces_after_backward && !wrapper_takes(model->wrapper, "reduce")) {
        return fail_at(parser->error, model->site, "reduce= needs %s", wrappers_taking("reduce").text);
    }
    return !lack || fail_at(parser->error, model->site, "%s", lack);
}

static bool may_declare(Parser *parser, const Token *word, const Token *name) {
    const Framework *framework = framework_of(parser->schedule);
    if (parser->loops.count || (framework->models.count && !open_model(parser)->body.end)) {
        return fail_at(parser->error, &word->site, "a model cannot be declared inside a loop or another model");
    }
    if (looking_at(parser, "=")) {
        return fail_at(parser->error, &name->site, "expected the model's name before its options");
    }
    if (framework->models.count == MODEL_LIMIT) {
        return fail_at(parser->error, &word->site, "there are more than %d models, which is the limit", MODEL_LIMIT);
    }
    int earlier = model_named(parser, name->text);
    bool in_branches = in_branch(parser);
    vec_each (call, &framework->calls) {
        in_branches &= call->kind != MODEL_CALL_CONSTRUCT || call->model != earlier || call->in_branch;
    }
    return earlier == NONE || in_branches ||
           fail_at(parser->error, &name->site,
                   "there is already a model '%s'; ranks that build it differently each declare it under an 'if'",
                   name->text);
}

// As in PyTorch, the newer option wins, and leaves the constructor alone.
static void settle_buffer_options(Model *model) {
    if (model->forward_sync_buffers == NONE) {
        model->forward_sync_buffers = model->broadcast_buffers;
    } else {
        model->broadcast_buffers = true;
    }
}

// The hooks' statements stay in the program, under an `if` that is never taken, and are copied from there.
bool parse_model(Parser *parser, const Token *word) {
    Token name;
    if (!take_name(parser, "the model's name", &name) || !may_declare(parser, word, &name)) {
        return false;
    }
    Formulas *formulas = NULL;
    Statement construction = begin_call(parser, word, &formulas);
    int earlier = model_named(parser, name.text);
    if (earlier != NONE) {
        parser->schedule->framework->models.items[earlier].has_alternative = true;
    }
    int index = (int)vec_push(&parser->schedule->framework->models,
                              (Model){.name = intern_string(&parser->schedule->interner, name.text),
                                      .site = formulas->written,
                                      .earlier = earlier,
                                      .has_alternative = earlier != NONE,
                                      .wrapper = &NO_WRAPPER,
                                      .dtype = DTYPE_FLOAT32,
                                      .stages_per_rank = 1,
                                      .sync_bn_group = NONE,
                                      .replicate = NONE,
                                      .tp = NONE,
                                      .pp = NONE,
                                      .ep = NONE,
                                      .edp = NONE,
                                      .broadcast_buffers = true,
                                      .forward_sync_buffers = NONE,
                                      .init_sync = true,
                                      .bucket_cap = NONE,
                                      .reshard_after_forward = true,
                                      .backward_prefetch = 1});
    Model *model = open_model(parser);
    Statement never = construction;
    never.kind = STMT_IF;
    formulas->amount = arena_copy(&parser->schedule->arena, &(Expr){.size = 1, .site = word->site}, sizeof(Expr));
    model->body.first = (int)vec_push(&parser->program, never);
    if (!parse_keywords(parser, word, (Keywords){MODEL_KEYWORDS, model, model, formulas}) ||
        !check_model(parser, model) || !parse_block_of(parser, parse_model_item)) {
        return false;
    }
    settle_buffer_options(model);
    model->body.end = close_block(parser, model->body.first, STMT_END);
    add_call(parser, construction, (ModelCall){.kind = MODEL_CALL_CONSTRUCT, .model = index});
    return true;
}
