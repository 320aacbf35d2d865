// Proposes fewer statements and rounds. Each pass goes from the end of the text to its start, so that a success
// leaves the numbers of the clauses that are still to come as they were.
#include <string.h>

#include "analysis/shrink/shrinker.h"

static int clause_count(const Shrinker *shrinker) {
    return (int)shrinker->best->outline.clauses.count;
}

static int64_t rounds_of(const Shrinker *shrinker, int clause) {
    return clause < clause_count(shrinker) ? constant_rounds(&shrinker->best->outline, clause) : 0;
}

// Ranks that have a loop each have to lose their rounds together.
static bool shorten_all_loops(Shrinker *shrinker, int64_t by) {
    for (int clause = 0; clause < clause_count(shrinker); clause++) {
        int64_t rounds = rounds_of(shrinker, clause);
        shrinker->cuts[clause].first_rounds = MAX(MIN(by, rounds - 1), 0);
    }
    return try_excerpt(shrinker, NULL);
}

static bool shorten_loop(Shrinker *shrinker, int clause) {
    bool found = false;
    for (int64_t by = rounds_of(shrinker, clause) - 1; by > 0 && has_work_left(shrinker);) {
        shrinker->cuts[clause].last_rounds = by;
        bool shorter = try_excerpt(shrinker, NULL);
        if (!shorter) {
            shrinker->cuts[clause].first_rounds = by;
            shorter = try_excerpt(shrinker, NULL);
        }
        found |= shorter;
        by = MIN(by - by / 2 - (by == 1 && !shorter), rounds_of(shrinker, clause) - 1);
    }
    return found;
}

bool drop_rounds(Shrinker *shrinker) {
    bool found = shorten_all_loops(shrinker, INT64_MAX);
    for (int clause = clause_count(shrinker); clause-- > 0 && has_work_left(shrinker);) {
        int64_t rounds = rounds_of(shrinker, clause);
        found |= rounds > 1 && (shorten_all_loops(shrinker, rounds - 1) || shorten_loop(shrinker, clause));
    }
    return found;
}

// A layer's `count=`, or 0.
static int64_t count_of(const Outline *outline, int clause) {
    const Branch *words = outline->clauses.items[clause].branches.items;
    int64_t count = 0;
    Error ignored;
    for (int word = words->first; clause_is(outline, clause, "layer") && word + 2 < words->end; word++) {
        const Expr *formula = word_is(outline, word, "count") ? outline->words.items[word + 2].formula : NULL;
        if (formula && !formula->varies &&
            expr_whole(formula, &(Scope){.world = outline->schedule.world}, &count, &ignored)) {
            return count;
        }
    }
    return 0;
}

bool drop_layers(Shrinker *shrinker) {
    bool found = false;
    for (int clause = clause_count(shrinker); clause-- > 0;) {
        for (int64_t count = 1; count < count_of(&shrinker->best->outline, clause) && has_work_left(shrinker);
             count += 1 + count / 4) {
            shrinker->cuts[clause].count = count;
            found |= try_excerpt(shrinker, NULL);
        }
    }
    return found;
}

// Drops up to `chunk` clauses of this depth that come before `end`, and gives the first of them.
static int cut_chunk(Shrinker *shrinker, int depth, int end, int chunk) {
    const Clause *clauses = shrinker->best->outline.clauses.items;
    int clause = MIN(end, clause_count(shrinker));
    while (clause > 0 && chunk > 0) {
        clause--;
        shrinker->cuts[clause].dropped = clauses[clause].depth == depth;
        chunk -= clauses[clause].depth == depth;
    }
    return clause;
}

static int count_at_depth(const Shrinker *shrinker, int depth) {
    int count = 0;
    vec_each (clause, &shrinker->best->outline.clauses) {
        count += clause->depth == depth;
    }
    return count;
}

bool drop_statements(Shrinker *shrinker) {
    bool found = false;
    for (int depth = 0, count; (count = count_at_depth(shrinker, depth)) > 0; depth++) {
        for (int chunk = (count + 1) / 2; chunk > 0; chunk = chunk == 1 ? 0 : (chunk + 1) / 2) {
            for (int end = clause_count(shrinker); end > 0 && has_work_left(shrinker);) {
                end = cut_chunk(shrinker, depth, end, chunk);
                found |= try_excerpt(shrinker, NULL);
            }
        }
    }
    return found;
}

typedef enum { BY_KEYWORD, BY_GROUP, BY_TEXT, LIKENESS_COUNT } Likeness;

// Equal for statements that are alike in this way. 0 for what is never dropped with its like.
static uint64_t kind_of(const Outline *outline, const Clause *clause, Likeness likeness) {
    const Branch *words = clause->branches.items;
    const char *keyword = outline->words.items[words->first].token.text;
    bool message = word_is(outline, words->first, "send") || word_is(outline, words->first, "recv");
    if (likeness == BY_KEYWORD) {
        return words->has_block ? 0 : hash_bytes(keyword, message ? 0 : strlen(keyword)) | 1;
    }
    uint64_t kind = 0;
    for (int word = words->first; word < words->end; word++) {
        const char *text = outline->words.items[word].token.text;
        bool names_group =
            word >= words->first + 2 && word_is(outline, word - 2, "group") && word_is(outline, word - 1, "=");
        if (likeness == BY_TEXT ? !words->has_block : names_group) {
            kind = hash_mix(kind) + hash_bytes(text, strlen(text));
        }
    }
    return kind;
}

static bool drop_kinds(Shrinker *shrinker, Likeness likeness) {
    bool found = false;
    Map seen = {0};
    for (int clause = clause_count(shrinker); clause-- > 0 && has_work_left(shrinker);) {
        const Outline *outline = &shrinker->best->outline;
        uint64_t kind =
            clause < clause_count(shrinker) ? kind_of(outline, &outline->clauses.items[clause], likeness) : 0;
        size_t known = seen.count;
        if (!kind || (size_t)map_number(&seen, kind) < known) {
            continue;
        }
        int count = 0;
        for (int other = 0; other < clause_count(shrinker); other++) {
            shrinker->cuts[other].dropped = kind_of(outline, &outline->clauses.items[other], likeness) == kind;
            count += shrinker->cuts[other].dropped;
        }
        shrinker->work_left -= clause_count(shrinker);
        shrinker->cuts[clause].dropped = count > 1;
        found |= count > 1 && try_excerpt(shrinker, NULL);
    }
    map_free(&seen);
    return found;
}

// An operation's sides can stand far apart, and have to go together.
bool drop_kinds_of_statement(Shrinker *shrinker) {
    enum { MOST_CLAUSES_BY_TEXT = 1000 };
    bool found = drop_kinds(shrinker, BY_KEYWORD);
    found |= drop_kinds(shrinker, BY_GROUP);
    return (clause_count(shrinker) <= MOST_CLAUSES_BY_TEXT && drop_kinds(shrinker, BY_TEXT)) || found;
}

// Unwrapping it would give ranks statements that they never had.
static bool branches_by_rank(const Outline *outline, int clause) {
    vec_each (branch, &outline->clauses.items[clause].branches) {
        if (word_is(outline, branch->first, "if") &&
            expr_mentions(outline->words.items[branch->first + 1].formula, EXPR_RANK)) {
            return true;
        }
    }
    return false;
}

bool unwrap_blocks(Shrinker *shrinker) {
    bool found = false;
    for (int clause = clause_count(shrinker); clause-- > 0 && has_work_left(shrinker);) {
        if (clause >= clause_count(shrinker) || branches_by_rank(&shrinker->best->outline, clause)) {
            continue;
        }
        bool unwrapped = false;
        for (size_t i = 0; !unwrapped && i < shrinker->best->outline.clauses.items[clause].branches.count; i++) {
            if (shrinker->best->outline.clauses.items[clause].branches.items[i].has_block) {
                shrinker->cuts[clause].branch_plus_one = (int)i + 1;
                unwrapped = try_excerpt(shrinker, NULL);
                found |= unwrapped;
            }
        }
    }
    return found;
}

bool drop_pairs(Shrinker *shrinker) {
    enum { MOST_CLAUSES = 80 };
    bool found = false;
    for (int late = clause_count(shrinker) > MOST_CLAUSES ? 0 : clause_count(shrinker); late-- > 0;) {
        for (int early = late; early-- > 0 && late < clause_count(shrinker) && has_work_left(shrinker);) {
            shrinker->cuts[early].dropped = shrinker->cuts[late].dropped = true;
            found |= try_excerpt(shrinker, NULL);
        }
    }
    return found;
}
