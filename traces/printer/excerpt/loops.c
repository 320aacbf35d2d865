// A loop loses the rounds that are cut, and is unrolled where its rounds differ.
#include <string.h>

#include "traces/printer/excerpt/excerpting.h"

enum { LONGEST_UNROLLED = 256 };

static bool uses_variable(const Expr *formula, int loop) {
    return formula && formula->varies &&
           (formula->kind == EXPR_VARIABLE
                ? formula->loop == loop
                : uses_variable(formula->left, loop) ||
                      (formula->right != formula->left && uses_variable(formula->right, loop)));
}

// Frees the body.
static void add_rounds(Text *text, const char *header, int64_t rounds, Text *body) {
    if (rounds == 1 && !header) {
        text_add_bytes(text, text_string(body), body->count);
    } else if (rounds > 0 && body->count) {
        text_add(text, "%s {\n", header ? header : phrase("repeat %lld", (long long)rounds).text);
        add_indented(text, body);
        text_add(text, "}\n");
    }
    vec_free(body);
}

static void add_unrolled(Excerpting *state, const Branch *loop, Loop bounds, const Ranks *present, Text *text) {
    Text last = {0};
    int64_t rounds = 0;
    for (int64_t value = bounds.value; value <= bounds.last && !state->failed; value++) {
        state->loops[state->outline->words.items[loop->first + 1].loop].value = value;
        Text body = block_text(state, loop, present);
        if (strcmp(text_string(&body), text_string(&last)) != 0) {
            add_rounds(text, NULL, rounds, &last);
            rounds = 0;
        }
        vec_free(&last);
        last = body;
        rounds++;
    }
    add_rounds(text, NULL, rounds, &last);
}

// The word after the clause, which is a loop.
static int end_of(const Outline *outline, int clause) {
    int depth = outline->clauses.items[clause].depth;
    size_t next = clause + 1;
    while (next < outline->clauses.count && outline->clauses.items[next].depth > depth) {
        next++;
    }
    return next < outline->clauses.count ? outline->clauses.items[next].branches.items[0].first
                                         : (int)outline->words.count;
}

static Text loop_text(Excerpting *state, int clause, Loop bounds, const Ranks *present) {
    const Outline *outline = state->outline;
    const Branch *loop = outline->clauses.items[clause].branches.items;
    const Word *variable = &outline->words.items[loop->first + 1];
    int64_t rounds = bounds.last - bounds.value + 1;
    bool counts = clause_is(outline, clause, "for") &&
                  words_mention(outline, loop->end, end_of(outline, clause), uses_variable, variable->loop);
    Text text = {0};
    Text header = {0};
    if (counts && rounds <= LONGEST_UNROLLED) {
        add_unrolled(state, loop, bounds, present, &text);
    } else if (rounds > 0) {
        if (counts) {
            text_add(&header, "for %s in %lld..%lld", variable->token.text, (long long)bounds.value,
                     (long long)bounds.last);
            state->open_variables[variable->loop] = variable->token.text;
        }
        Text body = block_text(state, loop, present);
        add_rounds(&text, header.items, rounds, &body);
    }
    if (counts) {
        state->open_variables[variable->loop] = NULL;
    }
    vec_free(&header);
    return text;
}

// The first is NULL for a `repeat`.
static void bounds_of(const Outline *outline, int clause, const Expr *formulas[2]) {
    int word = outline->clauses.items[clause].branches.items[0].first;
    bool counted = clause_is(outline, clause, "for");
    formulas[0] = counted ? outline->words.items[word + 3].formula : NULL;
    formulas[1] = outline->words.items[counted ? word_after(outline, word + 3) + 1 : word + 1].formula;
}

int64_t constant_rounds(const Outline *outline, int clause) {
    const Expr *formulas[2] = {NULL, NULL};
    int64_t bounds[2] = {1, 0};
    Error ignored;
    if (clause_is_loop(outline, clause)) {
        bounds_of(outline, clause, formulas);
    }
    for (int i = 0; i < 2; i++) {
        if (formulas[i] && (formulas[i]->varies || !expr_whole(formulas[i], &(Scope){.world = outline->schedule.world},
                                                               &bounds[i], &ignored))) {
            return 0;
        }
    }
    return MAX(bounds[1] - bounds[0] + 1, 0);
}

typedef struct {
    Loop bounds;
    Ranks ranks;
} Looping;

void add_loop(Excerpting *state, int clause, const Ranks *present, Text *text) {
    const Cut *cut = &state->excerpt->cuts[clause];
    const Expr *formulas[2];
    bounds_of(state->outline, clause, formulas);
    VEC(Looping) alike = {0};
    Map by_bounds = {0};
    bool open = false;
    vec_reserve(&alike, 1);
    vec_each (rank, present) {
        Value first = {.whole = 1};
        Value last = {0};
        open |= (formulas[0] && !work_out(state, formulas[0], *rank, &first)) ||
                !work_out(state, formulas[1], *rank, &last);
        Loop bounds = {first.whole + cut->first_rounds, last.whole - cut->last_rounds};
        size_t index = map_number(&by_bounds, hash_mix((uint64_t)bounds.value) + (uint64_t)bounds.last);
        if (index >= alike.count) {
            index = vec_push(&alike, (Looping){.bounds = bounds});
        }
        vec_push(&alike.items[index].ranks, *rank);
    }
    Cases cases = {0};
    vec_each (each, &alike) {
        if (!open) {
            Text own = loop_text(state, clause, each->bounds, &each->ranks);
            ranks_add_all(case_of(&cases, &own), &each->ranks);
        }
        vec_free(&each->ranks);
    }
    add_cases(&cases, present, text);
    vec_free(&alike);
    map_free(&by_bounds);
    if (open) {
        const Clause *loop = &state->outline->clauses.items[clause];
        const Word *variable = &state->outline->words.items[loop->branches.items[0].first + 1];
        const char **name = formulas[0] ? &state->open_variables[variable->loop] : &(const char *){NULL};
        *name = variable->token.text;
        add_statement(state, loop, present, text);
        *name = NULL;
    }
}
