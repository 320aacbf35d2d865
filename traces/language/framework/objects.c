// all_gather_object and its kin.
#include <stddef.h>

#include "traces/language/framework/framework.h"

static const struct {
    const char *word;
    const char *peer; // The option that names it, or NULL.
} OBJECTS[OP_KIND_COUNT] = {
    [OP_ALL_GATHER] = {"all_gather_object", NULL}, [OP_BROADCAST] = {"broadcast_object_list", "root"},
    [OP_GATHER] = {"gather_object", "root"},       [OP_SCATTER] = {"scatter_object_list", "root"},
    [OP_SEND] = {"send_object_list", "to"},        [OP_RECV] = {"recv_object_list", "from"},
};

typedef struct {
    int family, stream;
    const Expr *peer;
} Placing;

int object_collective_named(const char *word) {
    for (int kind = 0; kind < OP_KIND_COUNT; kind++) {
        if (OBJECTS[kind].word && same_word(word, OBJECTS[kind].word)) {
            return kind;
        }
    }
    return NONE;
}

void offer_objects(Suggestion *suggestion) {
    for (int kind = 0; kind < OP_KIND_COUNT; kind++) {
        if (OBJECTS[kind].word) {
            suggestion_offer(suggestion, OBJECTS[kind].word);
        }
    }
}

bool parse_objects(Parser *parser, const Token *word, OpKind kind) {
    const Keyword keywords[] = {{"group", ARGUMENT_GROUP, .offset = offsetof(Placing, family)},
                                {"stream", ARGUMENT_STREAM, .offset = offsetof(Placing, stream)},
                                {OBJECTS[kind].peer, ARGUMENT_FORMULA, .offset = offsetof(Placing, peer)},
                                {0}};
    Placing placing = {0};
    Formulas *formulas = NULL;
    Statement statement = begin_call(parser, word, &formulas);
    if (!take_formula(parser, "the size of a pickle, such as 1KiB", &formulas->amount) ||
        !parse_keywords(parser, word, (Keywords){keywords, &placing, NULL, formulas})) {
        return false;
    }
    if (OBJECTS[kind].peer && !placing.peer) {
        return expected(parser, phrase("%s=RANK", OBJECTS[kind].peer).text);
    }
    if (expr_mentions(formulas->amount, EXPR_VARIABLE) || expr_mentions(formulas->amount, EXPR_STORED)) {
        return fail_at(parser->error, &formulas->amount->site, "the size of a pickle can depend only on the rank");
    }
    statement.operation.kind = kind;
    statement.family = placing.family;
    statement.stream = placing.stream;
    formulas->peer = placing.peer;
    add_call(parser, statement, (ModelCall){.kind = MODEL_CALL_OBJECTS, .model = NONE});
    return at_statement_end(parser) || expected(parser, "the end of the statement");
}
