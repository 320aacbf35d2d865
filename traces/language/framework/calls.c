// The statements that run a model.
#include <stddef.h>

#include "traces/language/framework/framework.h"
#include "traces/language/recorded/recorded.h"

#define OF_CALL(member) .offset = offsetof(ModelCall, member)

static const Keyword NO_KEYWORDS[] = {{0}};

static const Keyword FORWARD_KEYWORDS[] = {
    {"no_grad", ARGUMENT_SWITCH, OF_CALL(no_grad)}, {"eval", ARGUMENT_SWITCH, OF_CALL(eval)},
    {"no_sync", ARGUMENT_SWITCH, OF_CALL(no_sync)}, {"unwrapped", ARGUMENT_SWITCH, OF_CALL(unwrapped)},
    {"skip", ARGUMENT_LAYERS, OF_CALL(layers)},     {0},
};

static const Keyword GRAD_KEYWORDS[] = {{"layers", ARGUMENT_LAYERS, OF_CALL(layers)}, {0}};

static const Keyword PIPELINE_KEYWORDS[] = {
    {"schedule", ARGUMENT_CHOICE, OF_CALL(order),
     .choices = (const char *const[]){"1f1b", "gpipe", "interleaved", NULL}},
    {"microbatches", ARGUMENT_COUNT, OF_CALL(microbatches), .least = 1},
    {"no_grad", ARGUMENT_SWITCH, OF_CALL(no_grad)},
    {"eval", ARGUMENT_SWITCH, OF_CALL(eval)},
    {0},
};

static const struct {
    const char *word;
    ModelCallKind kind;
    const Keyword *keywords;
} CALLS[] = {
    {"forward", MODEL_CALL_FORWARD, FORWARD_KEYWORDS},
    {"backward", MODEL_CALL_BACKWARD, NO_KEYWORDS},
    {"grad", MODEL_CALL_GRAD, GRAD_KEYWORDS},
    {"pipeline", MODEL_CALL_PIPELINE, PIPELINE_KEYWORDS},
    {"join", MODEL_CALL_JOIN, NO_KEYWORDS},
};

int model_named(const Parser *parser, const char *name) {
    const Framework *framework = parser->schedule->framework;
    int model = framework ? (int)framework->models.count - 1 : NONE;
    while (model != NONE && strcmp(framework->models.items[model].name, name) != 0) {
        model--;
    }
    return model;
}

bool in_branch(const Parser *parser) {
    return parser->nesting > (int)parser->loops.count + parser->in_step;
}

Statement begin_call(Parser *parser, const Token *word, Formulas **formulas) {
    framework_of(parser->schedule);
    return begin_statement(parser, STMT_CALL, word, formulas);
}

void add_call(Parser *parser, Statement statement, ModelCall call) {
    call.written = statement.formulas->written;
    call.at = (int)parser->program.count;
    call.in_branch = in_branch(parser);
    statement.kind = STMT_CALL;
    statement.name = (int)vec_push(&parser->schedule->framework->calls, call);
    vec_push(&parser->program, statement);
}

static bool take_model(Parser *parser, int *model) {
    Token name;
    if (!take_name(parser, "a model's name", &name)) {
        return false;
    }
    *model = model_named(parser, name.text);
    Suggestion suggestion = suggestion_for(name.text);
    vec_each (known, &framework_of(parser->schedule)->models) {
        suggestion_offer(&suggestion, known->name);
    }
    return *model != NONE || fail_at(parser->error, &name.site, "no model '%s' is declared above%s", name.text,
                                     suggestion_text(&suggestion).text);
}

// Why the model cannot take this call, or NULL.
static const char *objection_to(const ModelCall *call, const Model *model) {
    if (call->kind == MODEL_CALL_PIPELINE) {
        if (model->pp == NONE || !call->microbatches) {
            return model->pp == NONE ? "this needs pp=GROUP on the model" : "this needs microbatches=N";
        }
        return model->stages_per_rank > 1 && call->order != PIPELINE_INTERLEAVED
                   ? "with several stages on a rank, the schedule must be interleaved"
                   : NULL;
    }
    if (model->stages_per_rank > 1) {
        return "this model has several stages on a rank, so only 'pipeline' can run it";
    }
    if (call->kind == MODEL_CALL_JOIN && (model->wrapper != &DDP_WRAPPER || model->pp != NONE)) {
        return "join needs wrap=ddp, and no pipeline";
    }
    if (call->kind == MODEL_CALL_JOIN && model->in_join) {
        return "this is already inside a join of the model";
    }
    const char *of_wrapper = model->wrapper->objection_to ? model->wrapper->objection_to(call) : NULL;
    if (of_wrapper) {
        return of_wrapper;
    }
    return !model->body.end && call->kind != MODEL_CALL_GRAD ? "only 'grad' can run a model from inside its own layers"
                                                             : NULL;
}

static bool parse_join_block(Parser *parser, Statement statement, int model) {
    Framework *framework = parser->schedule->framework;
    framework->models.items[model].in_join = true;
    if (!parse_block_of(parser, parse_statement)) {
        return false;
    }
    framework->models.items[model].in_join = false;
    add_call(parser, statement, (ModelCall){.kind = MODEL_CALL_END_JOIN, .model = model});
    return true;
}

// The same call to the model that other ranks declare under this name. Layers go by their names.
static ModelCall call_to_earlier(const Framework *framework, const ModelCall *call) {
    const Model *model = &framework->models.items[call->model];
    const Model *earlier = &framework->models.items[model->earlier];
    ModelCall moved = *call;
    moved.model = model->earlier;
    moved.layers = (IntVec){0};
    vec_each (named, &call->layers) {
        vec_each (layer, &earlier->layers) {
            if (layer->name == model->layers.items[*named].name) {
                vec_push(&moved.layers, (int)(layer - earlier->layers.items));
            }
        }
    }
    return moved;
}

// One for each model of the name. A layer's hook means the model that it is in.
static const char *add_calls(Parser *parser, Statement statement, ModelCall call) {
    const Framework *framework = parser->schedule->framework;
    for (;;) {
        const Model *model = &framework->models.items[call.model];
        const char *objection = objection_to(&call, model);
        add_call(parser, statement, call);
        if (objection || model->earlier == NONE || !model->body.end) {
            return objection;
        }
        call = call_to_earlier(framework, &vec_last(&framework->calls));
    }
}

static bool parse_call(Parser *parser, const Token *word, ModelCallKind kind, const Keyword *keywords) {
    ModelCall call = {.kind = kind};
    Formulas *formulas = NULL;
    if (!take_model(parser, &call.model)) {
        return false;
    }
    const Model *model = &parser->schedule->framework->models.items[call.model];
    Statement statement = begin_call(parser, word, &formulas);
    call.in_join = model->in_join;
    call.order = model->stages_per_rank > 1 ? PIPELINE_INTERLEAVED : PIPELINE_1F1B;
    bool sound = parse_keywords(parser, word, (Keywords){keywords, &call, model, formulas});
    const char *objection = add_calls(parser, statement, call);
    if (!sound || objection) {
        return sound && fail_at(parser->error, &word->site, "%s", objection);
    }
    return kind == MODEL_CALL_JOIN ? parse_join_block(parser, statement, call.model)
                                   : at_statement_end(parser) || expected(parser, "the end of the statement");
}

static bool may_stand_here(Parser *parser, const Token *word) {
    if (parser->schedule->origin != FROM_TEXT) {
        return refuse_for_origin(parser, &word->site, phrase("'%s'", word->text).text, FROM_TEXT);
    }
    return refuse_in_batch(parser, word);
}

bool parse_framework_statement(Parser *parser, const Token *word, bool *known) {
    *known = true;
    for (size_t i = 0; i < COUNT_OF(CALLS); i++) {
        bool joins_thread = CALLS[i].kind == MODEL_CALL_JOIN && model_named(parser, parser->token.text) == NONE;
        if (same_word(word->text, CALLS[i].word) && !joins_thread) {
            return may_stand_here(parser, word) && parse_call(parser, word, CALLS[i].kind, CALLS[i].keywords);
        }
    }
    if (same_word(word->text, "model")) {
        return may_stand_here(parser, word) && parse_model(parser, word);
    }
    if (same_word(word->text, "layer")) {
        return fail_at(parser->error, &word->site, "a layer must be inside a model");
    }
    int kind = object_collective_named(word->text);
    *known = kind != NONE;
    return !*known || (may_stand_here(parser, word) && parse_objects(parser, word, kind));
}

void offer_framework_statements(Suggestion *suggestion) {
    for (size_t i = 0; i < COUNT_OF(CALLS); i++) {
        suggestion_offer(suggestion, CALLS[i].word);
    }
    suggestion_offer(suggestion, "model");
    offer_objects(suggestion);
}
