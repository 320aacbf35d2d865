// Each function writes for a set of the new ranks, without indentation. Where their texts differ, it adds an `if`.
#include "traces/printer/excerpting.h"

#include <string.h>

static const char MARK[] = "  # line ";

enum { LONGEST_UNROLLED = 256, STEP_LIMIT = 20 * 1000 * 1000 };

int marked_line(const Site *site, Marks marks) {
    const char *mark = NULL;
    for (const char *at = site->source; marks == MARKS_KEPT && at && (at = strstr(at, MARK)); at++) {
        mark = at;
    }
    return mark ? (int)strtol(mark + strlen(MARK), NULL, 10) : site->line;
}

static void end_marked(const Excerpting *state, int word, Text *text) {
    if (state->excerpt->marks != MARKS_NONE) {
        const Site *site = &state->outline->words.items[word].token.site;
        text_add(text, "%s%d", MARK, marked_line(site, state->excerpt->marks));
    }
    text_add(text, "\n");
}

static void add_indented(Text *text, const Text *body) {
    for (const char *line = text_string(body); *line;) {
        size_t length = strcspn(line, "\n") + 1;
        text_add_bytes(text, "  ", 2);
        text_add_bytes(text, line, length);
        line += length;
    }
}

// Ranks with the same text.
typedef struct {
    Ranks ranks;
    Text text;
} Case;

typedef struct {
    VEC(Case) all;
    Map by_text;
} Cases;

// Empties the text, and gives the ranks that have it so far.
static Ranks *case_of(Cases *cases, Text *text) {
    size_t index = map_number(&cases->by_text, hash_bytes(text_string(text), text->count));
    if (index >= cases->all.count) {
        index = vec_push(&cases->all, (Case){.text = *text});
        *text = (Text){0};
    }
    vec_free(text);
    return &cases->all.items[index].ranks;
}

static void cases_free(Cases *cases) {
    vec_each (each, &cases->all) {
        vec_free(&each->ranks);
        vec_free(&each->text);
    }
    vec_free(&cases->all);
    map_free(&cases->by_text);
}

static int compare_cases(const void *left, const void *right) {
    const Case *a = left;
    const Case *b = right;
    return a->ranks.count != b->ranks.count ? ORDER(a->ranks.count, b->ranks.count)
                                            : ORDER(a->ranks.items[0], b->ranks.items[0]);
}

// Frees the cases.
static void add_cases(Cases *cases, const Ranks *present, Text *text) {
    size_t left = present->count;
    vec_each (each, &cases->all) {
        ranks_tidy(&each->ranks);
    }
    vec_sort(&cases->all, compare_cases);
    const char *lead = "";
    vec_each (each, &cases->all) {
        if (each->ranks.count == present->count) {
            text_add_bytes(text, text_string(&each->text), each->text.count);
            continue;
        }
        left -= each->text.count ? each->ranks.count : 0;
        for (size_t covered = 0; each->text.count && covered < each->ranks.count; lead = "} else ") {
            text_add(text, "%s%s", lead, left ? "if " : "");
            covered = left ? add_rank_condition(text, &each->ranks, covered, present) : each->ranks.count;
            text_add(text, "%s{\n", left ? " " : "");
            add_indented(text, &each->text);
        }
    }
    text_add(text, "%s", *lead ? "}\n" : "");
    cases_free(cases);
}

static void add_clause(Excerpting *state, int clause, const Ranks *present, Text *text);

static int count_statements(const Text *text) {
    int count = 0;
    for (const char *line = text_string(text); *line; line += strcspn(line, "\n") + 1) {
        count += *line != ' ' && *line != '}';
    }
    return count;
}

static Text block_text(Excerpting *state, const Branch *branch, const Ranks *present) {
    Text text = {0};
    bool ordered = word_is(state->outline, branch->first, "any_order");
    vec_each (child, &branch->children) {
        Text own = {0};
        add_clause(state, *child, present, &own);
        if (ordered && count_statements(&own) > 1) {
            text_add(&text, "do {\n");
            add_indented(&text, &own);
            text_add(&text, "}\n");
        } else {
            text_add_bytes(&text, text_string(&own), own.count);
        }
        vec_free(&own);
    }
    return text;
}

static bool words_mention(const Outline *outline, int first, int end, bool (*wanted)(const Expr *, int), int detail) {
    for (int word = first; word < end; word = word_after(outline, word)) {
        if (outline->words.items[word].formula && wanted(outline->words.items[word].formula, detail)) {
            return true;
        }
    }
    return false;
}

static bool uses_kind(const Expr *formula, int kind) {
    return expr_mentions(formula, kind);
}

static bool uses_variable(const Expr *formula, int loop) {
    return formula && formula->varies &&
           (formula->kind == EXPR_VARIABLE
                ? formula->loop == loop
                : uses_variable(formula->left, loop) ||
                      (formula->right != formula->left && uses_variable(formula->right, loop)));
}

// Sorts the ranks by what the words before each of the clause's blocks come to: a line for each branch.
static Cases sort_by_words(Excerpting *state, const Clause *clause, const Ranks *present) {
    Cases cases = {0};
    bool varies = false;
    vec_each (branch, &clause->branches) {
        varies |= words_mention(state->outline, branch->first, branch->end, uses_kind, EXPR_RANK);
    }
    for (size_t i = 0; i < (varies ? present->count : 1) && !state->failed; i++) {
        Text words = {0};
        bool applies = true;
        vec_each (branch, &clause->branches) {
            applies &= add_words(state, branch->first, branch->end, present->items[i], present->items[0], &words);
            text_add_bytes(&words, "", 1);
        }
        words.count = applies ? words.count : 0;
        Ranks *ranks = case_of(&cases, &words);
        ranks_add_all(ranks, varies ? &(Ranks){&present->items[i], 1, 1} : present);
    }
    return cases;
}

static Text statement_text(Excerpting *state, const Clause *clause, const Case *words) {
    Text text = {0};
    const char *header = words->text.items;
    const Branch *first = clause->branches.items;
    for (const Branch *branch = first; words->text.count && branch < first + clause->branches.count; branch++) {
        text_add(&text, "%s%s%s", branch > first ? "} else " : "", header, branch->has_block && *header ? " " : "");
        text_add(&text, "%s", branch->has_block ? "{" : "");
        if (*header) {
            end_marked(state, branch->first, &text);
        } else {
            text_add(&text, "\n");
        }
        header += strlen(header) + 1;
        Text body = block_text(state, branch, &words->ranks);
        add_indented(&text, &body);
        vec_free(&body);
    }
    text_add(&text, "%s", words->text.count && first->has_block ? "}\n" : "");
    return text;
}

static void add_statement(Excerpting *state, const Clause *clause, const Ranks *present, Text *text) {
    Cases by_words = sort_by_words(state, clause, present);
    Cases cases = {0};
    vec_each (words, &by_words.all) {
        Text own = statement_text(state, clause, words);
        ranks_add_all(case_of(&cases, &own), &words->ranks);
    }
    cases_free(&by_words);
    add_cases(&cases, present, text);
}

// The branch that the rank takes, or the count of branches if it takes none. NONE if only a run can tell.
static int branch_taken(Excerpting *state, const Clause *clause, int rank) {
    for (size_t i = 0; i < clause->branches.count; i++) {
        const Branch *branch = &clause->branches.items[i];
        Value truth = {.whole = 1};
        state->failed |= --state->steps_left < 0;
        if (branch->first < branch->end &&
            (!word_is(state->outline, branch->first, "if") ||
             !work_out(state, state->outline->words.items[branch->first + 1].formula, rank, &truth))) {
            return NONE;
        }
        if (truth.kind == VALUE_REAL ? truth.real != 0 : truth.whole != 0) {
            return (int)i;
        }
    }
    return (int)clause->branches.count;
}

static void add_if(Excerpting *state, const Clause *clause, const Ranks *present, Text *text) {
    // The ranks of each branch, those of none, and those left open.
    size_t count = clause->branches.count;
    Ranks *takers = memory_zeroed(count + 2, sizeof *takers);
    for (size_t i = 0; i < present->count && !state->failed; i++) {
        int taken = branch_taken(state, clause, present->items[i]);
        vec_push(&takers[taken == NONE ? count + 1 : (size_t)taken], present->items[i]);
    }
    Cases cases = {0};
    for (size_t i = 0; i < count + 2; i++) {
        Text body = {0};
        if (takers[i].count && i < count) {
            body = block_text(state, &clause->branches.items[i], &takers[i]);
        } else if (takers[i].count && i > count) {
            add_statement(state, clause, &takers[i], &body);
        }
        if (takers[i].count) {
            ranks_add_all(case_of(&cases, &body), &takers[i]);
        }
        vec_free(&takers[i]);
    }
    free(takers);
    add_cases(&cases, present, text);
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

static bool is_loop(const Outline *outline, int clause) {
    return clause_is(outline, clause, "for") || clause_is(outline, clause, "repeat");
}

int64_t constant_rounds(const Outline *outline, int clause) {
    const Expr *formulas[2] = {NULL, NULL};
    int64_t bounds[2] = {1, 0};
    Error ignored;
    if (is_loop(outline, clause)) {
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

static void add_loop(Excerpting *state, int clause, const Ranks *present, Text *text) {
    const Cut *cut = &state->excerpt->cuts[clause];
    const Expr *formulas[2];
    bounds_of(state->outline, clause, formulas);
    VEC(Looping) alike = {0};
    Map by_bounds = {0};
    bool open = false;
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

static void add_clause(Excerpting *state, int clause, const Ranks *present, Text *text) {
    const Cut *cut = &state->excerpt->cuts[clause];
    const Clause *own = &state->outline->clauses.items[clause];
    if (cut->dropped || state->failed) {
        return;
    }
    if (cut->branch_plus_one) {
        Text body = block_text(state, &own->branches.items[cut->branch_plus_one - 1], present);
        add_rounds(text, NULL, 1, &body);
    } else if (is_loop(state->outline, clause)) {
        add_loop(state, clause, present, text);
    } else if (clause_is(state->outline, clause, "if")) {
        add_if(state, own, present, text);
    } else {
        add_statement(state, own, present, text);
    }
    state->failed |= text->count > SCHEDULE_SIZE_LIMIT;
}

// "8-15", or one rank.
static void add_rank_scales(Excerpting *state, int key, Text *text) {
    Text range = {0};
    char *end = NULL;
    add_words(state, key + 2, word_after(state->outline, key + 2), 0, 0, &range);
    long first = strtol(text_string(&range), &end, 10);
    long last = *end == '-' ? strtol(end + 1, NULL, 10) : first;
    int value = word_after(state->outline, key + 2) + 1;
    for (long rank = first; rank <= last && rank < state->outline->schedule.world; rank++) {
        if (state->new_rank[rank] != NONE) {
            text_add(text, "set %s@%d=", state->outline->words.items[key].token.text, state->new_rank[rank]);
            add_words(state, value, word_after(state->outline, value), 0, 0, text);
            text_add(text, "\n");
        }
    }
    vec_free(&range);
}

// A line for each, so that each can be dropped.
static void add_settings(Excerpting *state, const Branch *words, Text *text) {
    const Outline *outline = state->outline;
    for (int key = words->first + 1, end = 0; key < words->end; key = end) {
        end = word_after(outline, key + 2);
        if (word_is(outline, key + 1, "@")) {
            add_rank_scales(state, key, text);
            end = word_after(outline, end + 1);
        } else if (!word_is(outline, key, "world")) {
            text_add(text, "set ");
            add_words(state, key, end, 0, 0, text);
            text_add(text, "\n");
        }
    }
}

// A line for each group of a family.
static void add_split(Excerpting *state, const Branch *words, const Ranks *all, Text *text) {
    const Outline *outline = state->outline;
    const char *name = outline->words.items[words->first + 1].token.text;
    Cases cases = {0};
    vec_each (rank, all) {
        Text key = {0};
        add_formula(state, outline->words.items[words->first + 4].formula, *rank, &key);
        Ranks *members = case_of(&cases, &key);
        vec_push(members, *rank);
    }
    vec_each (each, &cases.all) {
        text_add(text, "group %s = ", name);
        add_rank_list(text, each->ranks.items, each->ranks.count);
        int options = word_after(outline, words->first + 4);
        text_add(text, "%s", options < words->end ? " " : "");
        add_words(state, options, words->end, 0, 0, text);
        if (cases.all.count > 1) {
            text_add(text, " name=");
            add_quoted(text, name);
        }
        text_add(text, "\n");
    }
    cases_free(&cases);
}

static void add_top_clause(Excerpting *state, int clause, const Ranks *all, Text *text) {
    const Outline *outline = state->outline;
    const Branch *words = outline->clauses.items[clause].branches.items;
    if (state->excerpt->cuts[clause].dropped || clause_is(outline, clause, "world") ||
        clause_is(outline, clause, "param")) {
        return;
    }
    if (clause_is(outline, clause, "set")) {
        add_settings(state, words, text);
    } else if (clause_is(outline, clause, "group") && word_is(outline, words->first + 3, "split")) {
        add_split(state, words, all, text);
    } else {
        add_clause(state, clause, all, text);
    }
}

bool print_excerpt(const Outline *outline, const Excerpt *excerpt, Text *text) {
    Excerpting state = {.outline = outline,
                        .excerpt = excerpt,
                        .new_rank = memory_zeroed(outline->schedule.world, sizeof(int)),
                        .steps_left = STEP_LIMIT};
    Ranks all = {0};
    for (int rank = 0; rank < outline->schedule.world; rank++) {
        state.new_rank[rank] = ranks_contain(excerpt->ranks, rank) ? (int)vec_push(&all, (int)all.count) : NONE;
    }
    // `recorded` has to come first.
    size_t opening = outline->schedule.origin != FROM_TEXT;
    for (size_t i = 0; i < outline->top.count; i++) {
        if (i == opening) {
            text_add(text, "world %zu\n", all.count);
        }
        add_top_clause(&state, outline->top.items[i], &all, text);
    }
    free(state.new_rank);
    vec_free(&all);
    return !state.failed;
}
