// Expressions, with Python's precedence. Constant parts are worked out as they are read.
#include <string.h>

#include "traces/language/parser.h"

// Parameters can double an expression at each line, and evaluation recurses.
enum { EXPRESSION_SIZE_LIMIT = 4096 };

typedef enum { LEVEL_OR, LEVEL_AND, LEVEL_NOT, LEVEL_COMPARISON, LEVEL_SUM, LEVEL_PRODUCT, LEVEL_OPERAND } Level;

typedef struct {
    const char *text;
    Level level;
    ExprKind kind;
} Operator;

static const Operator OPERATORS[] = {
    {"or", LEVEL_OR, EXPR_OR},
    {"and", LEVEL_AND, EXPR_AND},
    {"==", LEVEL_COMPARISON, EXPR_EQUAL},
    {"!=", LEVEL_COMPARISON, EXPR_UNEQUAL},
    {"<", LEVEL_COMPARISON, EXPR_LESS},
    {"<=", LEVEL_COMPARISON, EXPR_LESS_OR_EQUAL},
    {">", LEVEL_COMPARISON, EXPR_GREATER},
    {">=", LEVEL_COMPARISON, EXPR_GREATER_OR_EQUAL},
    {"+", LEVEL_SUM, EXPR_ADD},
    {"-", LEVEL_SUM, EXPR_SUBTRACT},
    {"*", LEVEL_PRODUCT, EXPR_MULTIPLY},
    {"/", LEVEL_PRODUCT, EXPR_DIVIDE},
    {"//", LEVEL_PRODUCT, EXPR_DIVIDE},
    {"%", LEVEL_PRODUCT, EXPR_REMAINDER},
};

bool is_reserved(const char *name) {
    static const char *const words[] = {"rank", "world", "and", "or", "not"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (same_word(name, words[i])) {
            return true;
        }
    }
    return false;
}

static const Expr *keep(Parser *parser, Expr expr) {
    Error ignored;
    Value value;
    // A failure is left for the run to report, since it may be in a branch that no rank takes.
    if (!expr.varies && expr_value(&expr, &(Scope){.world = parser->world}, &value, &ignored)) {
        expr = (Expr){.kind = EXPR_CONSTANT, .value = value, .size = 1, .site = expr.site};
    }
    if (expr.size > EXPRESSION_SIZE_LIMIT) {
        error_set_at(parser->error, &expr.site, "this expression has more than %d parts, which is the limit",
                     EXPRESSION_SIZE_LIMIT);
        return NULL;
    }
    return arena_copy(&parser->schedule->arena, &expr, sizeof expr);
}

static const Expr *combine(Parser *parser, ExprKind kind, Site site, const Expr *left, const Expr *right) {
    if (!left || !right) {
        return NULL;
    }
    parser->schedule->draws_times |= kind == EXPR_RANGE;
    bool unary = kind == EXPR_NEGATE || kind == EXPR_NOT;
    return keep(parser, (Expr){.kind = kind,
                               .left = left,
                               .right = right,
                               .size = 1 + left->size + (unary ? 0 : right->size),
                               .varies = left->varies || right->varies,
                               .site = site});
}

static const Expr *unknown_name(Parser *parser, const Token *token) {
    Suggestion suggestion = suggestion_for(token->text);
    suggestion_offer(&suggestion, "rank");
    suggestion_offer(&suggestion, "world");
    names_offer(&parser->parameters, &suggestion);
    names_offer(&parser->stores, &suggestion);
    vec_each (variable, &parser->loops) {
        if (*variable) {
            suggestion_offer(&suggestion, *variable);
        }
    }
    error_set_at(parser->error, &token->site, "'%s' is not a parameter or a loop variable here%s", token->text,
                 suggestion_text(&suggestion).text);
    return NULL;
}

static const Expr *named_value(Parser *parser, const Token *token) {
    Expr expr = {.size = 1, .varies = true, .site = token->site};
    for (expr.loop = (int)parser->loops.count - 1; expr.loop >= 0; expr.loop--) {
        if (parser->loops.items[expr.loop] && strcmp(parser->loops.items[expr.loop], token->text) == 0) {
            expr.kind = EXPR_VARIABLE;
            return keep(parser, expr);
        }
    }
    const Name *parameter = name_find(parser, &parser->parameters, token->text);
    const Name *store = name_find(parser, &parser->stores, token->text);
    if (store) {
        expr.kind = EXPR_STORED;
        expr.loop = store->index;
    } else if (parameter) {
        expr = *parser->parameter_values.items[parameter->index];
        expr.site = token->site;
    } else if (same_word(token->text, "rank")) {
        expr.kind = EXPR_RANK;
    } else if (same_word(token->text, "world")) {
        expr.kind = EXPR_WORLD;
        expr.varies = false;
    } else {
        bool yes = same_word(token->text, "yes") || same_word(token->text, "true");
        if (!yes && !same_word(token->text, "no") && !same_word(token->text, "false")) {
            return unknown_name(parser, token);
        }
        expr = (Expr){.value.whole = yes, .size = 1, .site = token->site};
    }
    return keep(parser, expr);
}

static const Expr *parse_level(Parser *parser, Level level);

// Reads what follows the present token, which opens a level of nesting.
static const Expr *parse_nested(Parser *parser, Level level) {
    if (parser->nesting == 2 * NESTING_LIMIT) {
        error_set_at(parser->error, &parser->token.site, "this is nested more than %d deep, which is the limit",
                     2 * NESTING_LIMIT);
        return NULL;
    }
    bool parenthesis = looking_at(parser, "(");
    const Expr *inner = NULL;
    parser->nesting++;
    if (advance(parser)) {
        inner = parenthesis ? parse_expression(parser) : parse_level(parser, level);
    }
    parser->nesting--;
    return inner;
}

static const Expr *parse_operand(Parser *parser) {
    Token token = parser->token;
    if (looking_at(parser, "(")) {
        const Expr *inner = parse_nested(parser, LEVEL_OR);
        if (inner && !looking_at(parser, ")")) {
            error_set_at(parser->error, parser->token.site.line == token.site.line ? &parser->token.site : &token.site,
                         "expected ')' to close the '(' at column %d", token.site.column);
            return NULL;
        }
        return inner && advance(parser) ? inner : NULL;
    }
    if (looking_at(parser, "-")) {
        const Expr *inner = parse_nested(parser, LEVEL_OPERAND);
        return combine(parser, EXPR_NEGATE, token.site, inner, inner);
    }
    if (token.kind != TOKEN_NUMBER && token.kind != TOKEN_NAME) {
        expected(parser, "a number, a name or '('");
        return NULL;
    }
    const Expr *expr = token.kind == TOKEN_NAME
                           ? named_value(parser, &token)
                           : keep(parser, (Expr){.value = token.value, .size = 1, .site = token.site});
    return expr && advance(parser) ? expr : NULL;
}

static const Operator *operator_at(const Parser *parser, Level level) {
    for (size_t i = 0; i < COUNT_OF(OPERATORS); i++) {
        if (OPERATORS[i].level == level && looking_at(parser, OPERATORS[i].text)) {
            return &OPERATORS[i];
        }
    }
    return NULL;
}

static const Expr *parse_level(Parser *parser, Level level) {
    Site site = parser->token.site;
    if (level == LEVEL_OPERAND) {
        return parse_operand(parser);
    }
    if (level == LEVEL_NOT && looking_at(parser, "not")) {
        const Expr *inner = parse_nested(parser, LEVEL_NOT);
        return combine(parser, EXPR_NOT, site, inner, inner);
    }
    const Expr *result = parse_level(parser, level + 1);
    const Expr *compared = NULL;
    for (const Operator *op; result && (op = operator_at(parser, level));) {
        site = parser->token.site;
        const Expr *right = advance(parser) ? parse_level(parser, level + 1) : NULL;
        // As in Python, a < b < c means a < b and b < c.
        result = compared ? combine(parser, EXPR_AND, site, result, combine(parser, op->kind, site, compared, right))
                          : combine(parser, op->kind, site, result, right);
        compared = level == LEVEL_COMPARISON ? right : NULL;
    }
    return result;
}

static const Expr *parse_range(Parser *parser, Level level) {
    const Expr *low = parse_level(parser, level);
    Site site = parser->token.site;
    if (!low || !looking_at(parser, "..")) {
        return low;
    }
    return combine(parser, EXPR_RANGE, site, low, advance(parser) ? parse_level(parser, level) : NULL);
}

static const Expr *parse_noted(Parser *parser, const Expr *(*parse)(Parser *, Level), Level level) {
    size_t first = parser->words ? parser->words->count - 1 : 0;
    const Expr *expr = parse(parser, level);
    if (parser->words) {
        parser->words->items[first].formula = expr;
        parser->words->items[first].formula_end = (int)parser->words->count - 1;
    }
    return expr;
}

const Expr *parse_bound(Parser *parser) {
    return parse_noted(parser, parse_level, LEVEL_OR);
}

const Expr *parse_expression(Parser *parser) {
    const Expr *expr = parse_noted(parser, parse_range, LEVEL_OR);
    const char *meant = looking_at(parser, "=") ? "==" : NULL;
    meant = looking_at(parser, "&&") ? "and" : meant;
    meant = looking_at(parser, "||") ? "or" : meant;
    if (expr && meant) {
        error_set_at(parser->error, &parser->token.site, "unexpected '%s'; did you mean '%s'?", parser->token.text,
                     meant);
        return NULL;
    }
    return expr;
}

const Expr *parse_argument(Parser *parser) {
    const Expr *expr = parse_noted(parser, parse_range, LEVEL_OPERAND);
    if (expr && (operator_at(parser, LEVEL_SUM) || operator_at(parser, LEVEL_PRODUCT))) {
        error_set_at(parser->error, &parser->token.site, "arithmetic needs parentheses here, as in to=(rank + 1)");
        return NULL;
    }
    return expr;
}
