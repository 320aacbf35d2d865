// Each function writes for a set of the new ranks, without indentation. Where their texts differ, it adds an `if`.
#include <string.h>

#include "traces/printer/excerpt/excerpting.h"

static const char MARK[] = "  # line ";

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

static int count_statements(const Text *text) {
    int count = 0;
    for (const char *line = text_string(text); *line; line += strcspn(line, "\n") + 1) {
        count += *line != ' ' && *line != '}';
    }
    return count;
}

Text block_text(Excerpting *state, const Branch *branch, const Ranks *present) {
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

bool words_mention(const Outline *outline, int first, int end, bool (*wanted)(const Expr *, int), int detail) {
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

// A ring's ranks all have other peers, and yet one formula for them.
static Cases sort_in_fewest(Excerpting *state, const Clause *clause, const Ranks *present) {
    Cases by_number = sort_by_words(state, clause, present);
    int keyword = clause->branches.items[0].first;
    if (by_number.all.count < 2 ||
        !(word_is(state->outline, keyword, "send") || word_is(state->outline, keyword, "recv"))) {
        return by_number;
    }
    state->peers_around = true;
    Cases around = sort_by_words(state, clause, present);
    state->peers_around = false;
    bool fewer = around.all.count < by_number.all.count;
    cases_free(fewer ? &by_number : &around);
    return fewer ? around : by_number;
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

void add_statement(Excerpting *state, const Clause *clause, const Ranks *present, Text *text) {
    Cases by_words = sort_in_fewest(state, clause, present);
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

void add_clause(Excerpting *state, int clause, const Ranks *present, Text *text) {
    const Cut *cut = &state->excerpt->cuts[clause];
    const Clause *own = &state->outline->clauses.items[clause];
    if (cut->dropped || state->failed) {
        return;
    }
    state->count = cut->count;
    if (cut->branch_plus_one) {
        Text body = block_text(state, &own->branches.items[cut->branch_plus_one - 1], present);
        text_add_bytes(text, text_string(&body), body.count);
        vec_free(&body);
    } else if (clause_is_loop(state->outline, clause)) {
        add_loop(state, clause, present, text);
    } else if (clause_is(state->outline, clause, "if")) {
        add_if(state, own, present, text);
    } else {
        add_statement(state, own, present, text);
    }
    state->failed |= text->count > SCHEDULE_SIZE_LIMIT;
}
