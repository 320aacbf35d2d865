// Blocks and control flow, and which part of the parser reads a statement.

#include "traces/language/framework/framework.h"
#include "traces/language/options.h"

bool parse_items(Parser *parser, ItemParser *parse_item) {
    while (skip_breaks(parser)) {
        if (at_statement_end(parser)) {
            return true;
        }
        if (!parse_item(parser)) {
            break;
        }
    }
    return false;
}

bool parse_block_of(Parser *parser, ItemParser *parse_item) {
    Token end_of_line = parser->token;
    if (!skip_breaks(parser)) {
        return false;
    }
    Site opening = parser->token.site;
    if (!looking_at(parser, "{")) {
        parser->token = end_of_line;
        return expected(parser, "'{'");
    }
    if (++parser->nesting > NESTING_LIMIT) {
        return fail_at(parser->error, &opening, "blocks are nested more than %d deep, which is the limit",
                       NESTING_LIMIT);
    }
    if (!advance(parser) || !parse_items(parser, parse_item)) {
        return false;
    }
    parser->nesting--;
    return parser->token.kind == TOKEN_END ? fail_at(parser->error, &opening, "this '{' is never closed")
                                           : advance(parser);
}

static bool parse_block(Parser *parser) {
    return parse_block_of(parser, parse_statement);
}

bool refuse_in_batch(Parser *parser, const Token *word) {
    return parser->in_batch ? fail_at(parser->error, &word->site,
                                      "'%s' cannot be inside a batch; put it around the batch", word->text)
                            : true;
}

int close_block(Parser *parser, int opener, StatementKind kind) {
    Statement closer = statement_of(kind, parser->program.items[opener].operation.site);
    closer.jump = opener;
    closer.name = parser->program.items[opener].name;
    int at = (int)vec_push(&parser->program, closer);
    parser->program.items[opener].jump = at;
    return at;
}

// Reads one `if` or `maybe` of a chain, and gives the statement that is still open after it.
static bool parse_branch(Parser *parser, const Token *word, int *open, bool *has_else) {
    Formulas *formulas = NULL;
    bool chance = same_word(word->text, "maybe");
    *open = (int)vec_push(&parser->program, begin_statement(parser, chance ? STMT_MAYBE : STMT_IF, word, &formulas));
    bool sound =
        chance ? parse_odds(parser, word, *open, formulas) : (formulas->amount = parse_expression(parser)) != NULL;
    if (!sound || !parse_block(parser) || !skip_breaks(parser)) {
        return false;
    }
    *has_else = looking_at(parser, "else");
    if (*has_else) {
        *open = close_block(parser, *open, STMT_ELSE);
    }
    return !*has_else || advance(parser);
}

// A chain is read in a loop, since one with a branch for each rank can be long.
static bool parse_if(Parser *parser, const Token *first_word) {
    IntVec open = {0};
    Token word = *first_word;
    bool sound = true;
    for (bool chained = true; sound && chained;) {
        bool has_else = false;
        vec_push(&open, NONE);
        sound = parse_branch(parser, &word, &vec_last(&open), &has_else);
        word = parser->token;
        chained = has_else && (looking_at(parser, "if") || looking_at(parser, "maybe"));
        sound = sound && (!has_else || (chained ? advance(parser) : parse_block(parser)));
    }
    while (sound && open.count) {
        close_block(parser, vec_pop(&open), STMT_END);
    }
    vec_free(&open);
    return sound;
}

static bool parse_loop_body(Parser *parser, Statement loop, const char *variable) {
    loop.name = (int)vec_push(&parser->loops, variable);
    parser->schedule->loop_depth = MAX(parser->schedule->loop_depth, loop.name + 1);
    int opener = (int)vec_push(&parser->program, loop);
    if (!parse_block(parser)) {
        return false;
    }
    parser->loops.count--;
    close_block(parser, opener, STMT_END_LOOP);
    return true;
}

static bool parse_repeat(Parser *parser, const Token *word) {
    Formulas *formulas = NULL;
    Statement loop = begin_statement(parser, STMT_LOOP, word, &formulas);
    formulas->last = parse_bound(parser);
    return formulas->last && parse_loop_body(parser, loop, NULL);
}

static bool parse_for(Parser *parser, const Token *word) {
    Formulas *formulas = NULL;
    Statement loop = begin_statement(parser, STMT_LOOP, word, &formulas);
    Token variable;
    if (!take_name(parser, "the loop variable's name", &variable) || !expect(parser, "in")) {
        return false;
    }
    if (is_reserved(variable.text)) {
        return fail_at(parser->error, &variable.site, "the name '%s' is already in use", variable.text);
    }
    formulas->amount = parse_bound(parser);
    formulas->last = formulas->amount && expect(parser, "..") ? parse_bound(parser) : NULL;
    return formulas->last && parse_loop_body(parser, loop, variable.text);
}

// A step or a batch, neither of which can be inside a batch or inside its own kind.
static bool parse_enclosure(Parser *parser, const Token *word, StatementKind kind, bool *inside) {
    if (parser->in_batch || *inside) {
        return fail_at(parser->error, &word->site, "a %s cannot be inside a %s", word->text,
                       parser->in_batch ? "batch" : "step");
    }
    Formulas *formulas = NULL;
    Statement statement = begin_statement(parser, kind, word, &formulas);
    if (!parse_options(parser, word, &statement, formulas)) {
        return false;
    }
    int opener = (int)vec_push(&parser->program, statement);
    *inside = true;
    if (!parse_block(parser)) {
        return false;
    }
    *inside = false;
    close_block(parser, opener, kind == STMT_STEP ? STMT_END_STEP : STMT_END);
    return true;
}

static bool parse_step(Parser *parser, const Token *word) {
    return parse_enclosure(parser, word, STMT_STEP, &parser->in_step);
}

static bool parse_batch(Parser *parser, const Token *word) {
    return parse_enclosure(parser, word, STMT_BATCH, &parser->in_batch);
}

static bool parse_let(Parser *parser, const Token *word) {
    Formulas *formulas = NULL;
    Statement statement = begin_statement(parser, STMT_LET, word, &formulas);
    Token name;
    if (!refuse_in_batch(parser, word) || !take_name(parser, "a name", &name) || !expect(parser, "=")) {
        return false;
    }
    if (is_reserved(name.text) || name_find(parser, &parser->parameters, name.text)) {
        return fail_at(parser->error, &name.site, "the name '%s' is already in use", name.text);
    }
    Name *store = name_mention(parser, &parser->stores, &name);
    store->defined = true;
    statement.name = store->index;
    formulas->amount = parse_expression(parser);
    vec_push(&parser->program, statement);
    return formulas->amount && (at_statement_end(parser) || expected(parser, "the end of the statement"));
}

static const struct {
    const char *word;
    bool (*parse)(Parser *parser, const Token *word);
} BLOCKS[] = {
    {"if", parse_if},       {"repeat", parse_repeat}, {"for", parse_for},   {"step", parse_step},
    {"batch", parse_batch}, {"maybe", parse_if},      {"do", parse_do},     {"any_order", parse_any_order},
    {"let", parse_let},     {"thread", parse_thread}, {"lock", parse_lock},
};

static bool refuse_statement(Parser *parser, const Token *word) {
    if (same_word(word->text, "else")) {
        return fail_at(parser->error, &word->site, "this 'else' follows no 'if' or 'maybe'");
    }
    Suggestion suggestion = suggestion_for(word->text);
    offer_actions(parser, &suggestion);
    offer_declarations(&suggestion);
    offer_framework_statements(&suggestion);
    for (size_t i = 0; i < COUNT_OF(BLOCKS); i++) {
        suggestion_offer(&suggestion, BLOCKS[i].word);
    }
    return fail_at(parser->error, &word->site, "there is no statement '%.60s'%s", word->text,
                   suggestion_text(&suggestion).text);
}

static bool parse_by_word(Parser *parser) {
    Token word;
    bool known = false;
    if (!take_name(parser, "a statement", &word)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(BLOCKS); i++) {
        if (same_word(word.text, BLOCKS[i].word)) {
            return BLOCKS[i].parse(parser, &word);
        }
    }
    bool sound = parse_framework_statement(parser, &word, &known);
    if (known) {
        return sound;
    }
    if (!parse_declaration(parser, &word, &known) || (!known && !parse_action(parser, &word, &known))) {
        return false;
    }
    if (!known) {
        return refuse_statement(parser, &word);
    }
    return at_statement_end(parser) || expected(parser, "the end of the statement");
}

bool parse_statement(Parser *parser) {
    size_t first = parser->program.count;
    Site start = parser->token.site;
    if (!parse_by_word(parser)) {
        return false;
    }
    parser->statements_read = true;
    const Statement *statement = first < parser->program.count ? &parser->program.items[first] : NULL;
    if (statement && statement->operation.site->line == start.line &&
        statement->operation.site->column == start.column) {
        Formulas *formulas = (Formulas *)statement->formulas;
        formulas->end_line = parser->used_end.line;
        formulas->end_column = parser->used_end.column;
    }
    return true;
}
