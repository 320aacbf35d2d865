// The top level of an excerpt, with its settings and groups.
#include <string.h>

#include "traces/printer/excerpt/excerpting.h"

enum { STEP_LIMIT = 20 * 1000 * 1000 };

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

// A line for each group that the name stands for, with the words from `options` to `end` after it.
static void add_family(Excerpting *state, const char *name, int options, int end, Text *text) {
    const Schedule *schedule = &state->outline->schedule;
    const Ranks *kept = state->excerpt->ranks;
    Cases cases = {0};
    vec_each (family, &schedule->families) {
        for (size_t rank = 0; strcmp(family->name, name) == 0 && rank < kept->count; rank++) {
            Text key = {0};
            text_add(&key, "%d", family->by_rank[kept->items[rank]].group);
            Ranks *members = case_of(&cases, &key);
            vec_push(members, (int)rank);
        }
    }
    vec_each (each, &cases.all) {
        text_add(text, "group %s = ", name);
        add_rank_list(text, each->ranks.items, each->ranks.count);
        text_add(text, "%s", options < end ? " " : "");
        add_words(state, options, end, 0, 0, text);
        if (cases.all.count > 1) {
            text_add(text, " name=");
            add_quoted(text, name);
        }
        text_add(text, "\n");
    }
    cases_free(&cases);
}

static void add_mesh(Excerpting *state, const Branch *words, Text *text) {
    for (int name = words->first + 1; name < words->end; name = word_after(state->outline, name + 2)) {
        add_family(state, state->outline->words.items[name].token.text, 0, 0, text);
    }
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
        add_family(state, outline->words.items[words->first + 1].token.text, word_after(outline, words->first + 4),
                   words->end, text);
    } else if (clause_is(outline, clause, "mesh")) {
        add_mesh(state, words, text);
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
