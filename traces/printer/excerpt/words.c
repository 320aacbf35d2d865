// A statement's words for one rank of an excerpt.
#include <string.h>

#include "traces/printer/excerpt/excerpting.h"

static bool is_open(const Excerpting *state, const Expr *formula) {
    if (!formula || !formula->varies) {
        return false;
    }
    if (formula->kind == EXPR_STORED || formula->kind == EXPR_VARIABLE) {
        return formula->kind == EXPR_STORED || state->open_variables[formula->loop];
    }
    return is_open(state, formula->left) || (formula->right != formula->left && is_open(state, formula->right));
}

bool work_out(Excerpting *state, const Expr *formula, int rank, Value *value) {
    Error ignored;
    Scope scope = {
        .rank = state->excerpt->ranks->items[rank], .world = state->outline->schedule.world, .loops = state->loops};
    if (is_open(state, formula)) {
        // One side may settle it.
        bool settles = formula->kind == EXPR_OR;
        bool logical = settles || formula->kind == EXPR_AND;
        bool truth = false;
        for (int side = 0; logical && side < 2; side++) {
            const Expr *operand = side ? formula->right : formula->left;
            if (!is_open(state, operand) && expr_truth(operand, &scope, &truth, &ignored) && truth == settles) {
                *value = (Value){.whole = truth};
                return true;
            }
        }
        return false;
    }
    if (!expr_value(formula, &scope, value, &ignored)) {
        *value = (Value){0};
        state->failed = true;
    }
    return true;
}

static void add_value(Text *text, Value value, bool is_size) {
    if (value.kind == VALUE_REAL) {
        Phrase digits = phrase("%.15g", value.real);
        digits = strtod(digits.text, NULL) == value.real ? digits : phrase("%.17g", value.real);
        text_add(text, "%s%s", digits.text, strpbrk(digits.text, ".e") ? "" : ".0");
    } else if (value.kind == VALUE_TIME) {
        text_add(text, "%s", exact_time(value.whole).text);
        if (value.spread) {
            text_add(text, "..%s", exact_time(value.whole + value.spread).text);
        }
    } else {
        text_add(text, "%s", is_size ? exact_size(value.whole).text : phrase("%lld", (long long)value.whole).text);
    }
}

static void add_formula(Excerpting *state, const Expr *formula, int rank, Text *text) {
    static const char *const symbols[] = {
        [EXPR_NEGATE] = "-",   [EXPR_NOT] = "not ",   [EXPR_AND] = "and",     [EXPR_OR] = "or",
        [EXPR_EQUAL] = "==",   [EXPR_UNEQUAL] = "!=", [EXPR_LESS] = "<",      [EXPR_LESS_OR_EQUAL] = "<=",
        [EXPR_GREATER] = ">",  [EXPR_ADD] = "+",      [EXPR_SUBTRACT] = "-",  [EXPR_GREATER_OR_EQUAL] = ">=",
        [EXPR_MULTIPLY] = "*", [EXPR_DIVIDE] = "/",   [EXPR_REMAINDER] = "%", [EXPR_RANGE] = ".."};
    Value value;
    if (work_out(state, formula, rank, &value)) {
        add_value(text, value, false);
    } else if (formula->kind == EXPR_STORED) {
        text_add(text, "%s", state->outline->schedule.stores.items[formula->loop]);
    } else if (formula->kind == EXPR_VARIABLE) {
        text_add(text, "%s", state->open_variables[formula->loop]);
    } else if (formula->kind == EXPR_NEGATE || formula->kind == EXPR_NOT) {
        text_add(text, "(%s", symbols[formula->kind]);
        add_formula(state, formula->left, rank, text);
        text_add(text, ")");
    } else {
        text_add(text, "(");
        add_formula(state, formula->left, rank, text);
        text_add(text, " %s ", symbols[formula->kind]);
        add_formula(state, formula->right, rank, text);
        text_add(text, ")");
    }
}

static bool follows_key(const Outline *outline, int word, const char *key) {
    return word >= 2 && word_is(outline, word - 1, "=") && word_is(outline, word - 2, key);
}

static bool is_size(const Outline *outline, int word) {
    for (int kind = 0; kind < OP_KIND_COUNT; kind++) {
        if (word_is(outline, word - 1, op_info(kind)->name)) {
            return true;
        }
    }
    return follows_key(outline, word, "params") || follows_key(outline, word, "buffers");
}

static bool is_literal(const Outline *outline, int word) {
    for (int i = word; i < word_after(outline, word); i++) {
        if (outline->words.items[i].token.kind == TOKEN_NAME && !word_is(outline, i, "yes") &&
            !word_is(outline, i, "no")) {
            return false;
        }
    }
    return true;
}

static void add_as_written(const Outline *outline, int word, bool spaced, Text *text) {
    const Token *token = &outline->words.items[word].token;
    text_add_bytes(text, " ", spaced);
    if (token->kind == TOKEN_STRING) {
        add_quoted(text, token->text);
    } else {
        text_add(text, "%s", token->text);
    }
}

static bool is_spaced(const Outline *outline, int word) {
    return outline->words.items[word].token.begin != outline->words.items[word - 1].token.end;
}

static int renumbered(const Excerpting *state, int64_t rank) {
    return rank >= 0 && rank < state->outline->schedule.world ? state->new_rank[rank] : NONE;
}

static bool add_argument(Excerpting *state, int word, int rank, int stand_in, Text *text) {
    const Outline *outline = state->outline;
    const Expr *formula = outline->words.items[word].formula;
    bool partner = follows_key(outline, word, "to") || follows_key(outline, word, "from");
    bool names_rank = partner || follows_key(outline, word, "root") || follows_key(outline, word, "awaits");
    Value value;
    if (state->count && follows_key(outline, word, "count")) {
        text_add(text, "%lld", (long long)state->count);
    } else if (!work_out(state, formula, rank, &value)) {
        state->failed |= names_rank && state->excerpt->ranks->count < (size_t)outline->schedule.world;
        add_formula(state, formula, rank, text);
    } else if (names_rank) {
        int peer = renumbered(state, value.whole);
        if (state->peers_around) {
            text_add(text, "%s", peer_around(rank, peer, (int)state->excerpt->ranks->count).text);
        } else {
            text_add(text, "%d", peer == NONE ? stand_in : peer);
        }
        return peer != NONE || !partner;
    } else if (is_literal(outline, word)) {
        for (int i = word; i < word_after(outline, word); i++) {
            add_as_written(outline, i, i > word && is_spaced(outline, i), text);
        }
    } else {
        add_value(text, value, is_size(outline, word));
    }
    return true;
}

// Reads a list of ranks, and gives the word after it.
static int renumber_list(Excerpting *state, int word, IntVec *ranks) {
    const Outline *outline = state->outline;
    for (word++; !word_is(outline, word, "]"); word += word_is(outline, word, ",")) {
        Value ends[2] = {{0}};
        for (int end = 0; end < 2; end++) {
            const Expr *formula = outline->words.items[word].formula;
            state->failed |= !formula || !work_out(state, formula, 0, &ends[end]);
            if (!end && word_is(outline, word_after(outline, word), "..")) {
                word = word_after(outline, word) + 1;
            }
        }
        word = word_after(outline, word);
        for (int64_t rank = ends[0].whole; rank <= ends[1].whole; rank++) {
            if (renumbered(state, rank) != NONE) {
                vec_push(ranks, renumbered(state, rank));
            }
        }
    }
    return word + 1;
}

// A buffer's range stands in brackets too, but has a colon.
static bool opens_rank_list(const Outline *outline, int word) {
    return word_is(outline, word, "[") && !word_is(outline, word_after(outline, word + 1), ":");
}

bool add_words(Excerpting *state, int first, int end, int rank, int stand_in, Text *text) {
    const Outline *outline = state->outline;
    bool applies = true;
    size_t before_option = text->count;
    state->failed |= --state->steps_left < 0;
    for (int word = first; applies && word < end;) {
        const char *dropped = state->excerpt->dropped_option;
        if (dropped && word + 2 < end && follows_key(outline, word + 2, dropped)) {
            word += 3;
            continue;
        }
        before_option = word_is(outline, word + 1, "=") ? text->count : before_option;
        text_add_bytes(text, " ", word > first && is_spaced(outline, word));
        if (opens_rank_list(outline, word)) {
            IntVec ranks = {0};
            bool optional = word > first + 3;
            word = renumber_list(state, word, &ranks);
            add_rank_list(text, ranks.items, ranks.count);
            if (!ranks.count) {
                applies = optional;
                text->count = before_option;
                text_add_bytes(text, "", 0);
            }
            vec_free(&ranks);
            continue;
        }
        if (outline->words.items[word].formula) {
            applies = add_argument(state, word, rank, stand_in, text);
        } else {
            add_as_written(outline, word, false, text);
        }
        word = word_after(outline, word);
    }
    return applies;
}
