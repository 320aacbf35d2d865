#include "analysis/shrink/likeness.h"

#include <string.h>

static uint64_t hash_text(const char *text, const char *stops) {
    return text ? hash_bytes(text, strcspn(text, stops)) : 0;
}

// The rest of an action's text has ranks and sizes, which change with the ranks that are kept.
static void add_place(Map *seen, uint64_t *details, const char *action, const Site *site, Marks marks) {
    uint64_t place = hash_text(action, " ,");
    if (site && site->function) {
        place += hash_mix(hash_text(site->file, "") + (uint64_t)site->line);
    } else if (site && marks != MARKS_NONE) {
        place += hash_mix((uint64_t)marked_line(site, marks));
    }
    size_t known = seen->count;
    *details += (size_t)map_number(seen, place) == known ? hash_mix(place) : 0;
}

// The advice tells causes apart. Its opening is enough, and the rest changes with the ranks that are kept.
static uint64_t hash_advice(const char *advice) {
    const char *second_word = advice ? strchr(advice, ' ') : NULL;
    return second_word ? hash_mix(hash_text(advice, " ")) + hash_text(second_word + 1, " s") : 0;
}

Failure failure_of(const Report *report, const Ranks *origins, Marks marks) {
    const Finding *finding = report->findings.items;
    Failure failure = {
        report->verdict, finding->kind, hash_text(finding->open_point, "") + hash_advice(finding->advice), {0}};
    Map seen = {0};
    vec_each (edge, &finding->edges) {
        add_place(&seen, &failure.details, edge->operation, edge->site, marks);
    }
    vec_each (row, &finding->rows) {
        // What an absent rank did instead is no part of the failure.
        if (!finding->edges.count && !ranks_contain(&finding->absent, row->ranks.items[0])) {
            add_place(&seen, &failure.details, row->action, row->site, marks);
        }
    }
    map_free(&seen);
    vec_each (rank, &finding->culprits) {
        vec_push(&failure.culprits, origins->items[*rank]);
    }
    return failure;
}

bool fails_alike(const Failure *original, const Failure *smaller) {
    if (original->verdict != smaller->verdict || original->kind != smaller->kind ||
        original->details != smaller->details) {
        return false;
    }
    // Where it is left to chance, any rank could have been the culprit.
    if (original->verdict == VERDICT_MAY_FAIL) {
        return true;
    }
    vec_each (rank, &smaller->culprits) {
        if (!ranks_contain(&original->culprits, *rank)) {
            return false;
        }
    }
    return !original->culprits.count == !smaller->culprits.count;
}

static bool has_option(const Outline *outline, int clause, const char *key) {
    const Branch *words = outline->clauses.items[clause].branches.items;
    for (int word = words->first; word < words->end; word++) {
        if (word_is(outline, word, key) && word_is(outline, word + 1, "=")) {
            return true;
        }
    }
    return false;
}

// The result should run on the original's backend, and a skipped layer is not a forward pass that is missing.
void spare_essentials(const Outline *outline, Cut *cuts) {
    bool goes_backward = false;
    for (int clause = 0; clause < (int)outline->clauses.count; clause++) {
        goes_backward |= !cuts[clause].dropped && clause_is(outline, clause, "backward");
    }
    for (int clause = 0; clause < (int)outline->clauses.count; clause++) {
        if (cuts[clause].dropped) {
            int first = outline->clauses.items[clause].branches.items[0].first;
            bool for_all = word_is(outline, first, "set") ||
                           (word_is(outline, first, "group") && word_is(outline, first + 1, "world"));
            bool skips = goes_backward && word_is(outline, first, "forward") && has_option(outline, clause, "skip");
            cuts[clause].dropped = !skips && !(for_all && has_option(outline, clause, "backend"));
        }
    }
}
