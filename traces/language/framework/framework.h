// The statements that speak of models: model.c reads `model` and its layers, calls.c what runs one, objects.c the
// object collectives, and mesh.c `mesh`. Each describes its options in a table, which keywords.c reads.
#ifndef LOCKSTEP_TRACES_LANGUAGE_FRAMEWORK_FRAMEWORK_H
#define LOCKSTEP_TRACES_LANGUAGE_FRAMEWORK_FRAMEWORK_H

#include "models/framework/wrapper.h"
#include "traces/language/parser.h"

// calls.c
// `*known` says whether the word starts one of these statements.
bool parse_framework_statement(Parser *parser, const Token *word, bool *known);
void offer_framework_statements(Suggestion *suggestion);
// A STMT_CALL that is yet to be added, with add_call().
Statement begin_call(Parser *parser, const Token *word, Formulas **formulas);
void add_call(Parser *parser, Statement statement, ModelCall call);
bool in_branch(const Parser *parser);
// The latest of that name, or NONE.
int model_named(const Parser *parser, const char *name);

bool parse_model(Parser *parser, const Token *word);
bool parse_mesh(Parser *parser, const Token *word);
// The operation that carries the pickles, or NONE.
int object_collective_named(const char *word);
bool parse_objects(Parser *parser, const Token *word, OpKind kind);
void offer_objects(Suggestion *suggestion);

// keywords.c
typedef enum {
    ARGUMENT_SWITCH,  // bool. The name alone means yes.
    ARGUMENT_COUNT,   // int, from `least`.
    ARGUMENT_SIZE,    // int64_t
    ARGUMENT_MIB,     // int64_t, given in MiB.
    ARGUMENT_FORMULA, // const Expr *
    ARGUMENT_CHOICE,  // int. Where the choices are "no", "yes" and more, a formula can pick between those two.
    ARGUMENT_WRAPPER, // const Wrapper *
    ARGUMENT_GROUP,   // int
    ARGUMENT_STREAM,  // int
    ARGUMENT_DTYPE,   // int
    ARGUMENT_LAYERS,  // IntVec
} ArgumentType;

typedef struct {
    const char *name;
    ArgumentType type;
    size_t offset;
    const char *const *choices; // Ended by NULL.
    int least;
    bool of_wrapper;         // A model takes it only if its wrapper lists it.
    const char *not_a_count; // Why a switch that PyTorch also takes as a number refuses one above 1. Or NULL.
} Keyword;

typedef struct {
    const Keyword *keywords; // Ended by one without a name.
    void *target;
    const Model *model; // Whose layers can be named, and whose wrapper must take the options.
    Formulas *formulas; // Takes at=. Or NULL.
} Keywords;

bool parse_keywords(Parser *parser, const Token *word, Keywords keywords);
bool constant_whole(Parser *parser, const Expr *expr, int64_t *value);

#endif
