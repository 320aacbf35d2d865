// Proposes fewer ranks. A check of many is slow, so the finding's own ranks are tried first.
#include "analysis/shrink/shrinker.h"

static void add_first(Ranks *ranks, const Ranks *from, size_t most) {
    for (size_t i = 0; i < from->count && i < most; i++) {
        vec_push(ranks, from->items[i]);
    }
}

// One of each kind of culprit, and up to `others` of each other kind of rank.
static Ranks witnesses_of(const Finding *finding, size_t others) {
    Ranks ranks = {0};
    add_first(&ranks, &finding->culprits, 1);
    vec_each (row, &finding->rows) {
        add_first(&ranks, &row->ranks, row->culprit ? 1 : others);
    }
    vec_each (edge, &finding->edges) {
        add_first(&ranks, &edge->ranks, others);
        add_first(&ranks, &edge->waits_for, others);
    }
    ranks_tidy(&ranks);
    return ranks;
}

bool keep_ranks_of_finding(Shrinker *shrinker) {
    static const size_t counts[] = {1, 2, 3, 8, 64};
    bool found = false;
    for (size_t i = 0; !found && i < COUNT_OF(counts); i++) {
        Ranks ranks = witnesses_of(shrinker->best->report.findings.items, counts[i]);
        found = ranks.count && ranks.count < shrinker->best->origins.count && try_excerpt(shrinker, &ranks);
        vec_free(&ranks);
    }
    return found;
}

// A ring or a grid has no ranks to spare, but its formulas may hold for a smaller one.
bool lower_world(Shrinker *shrinker) {
    enum { EACH_UP_TO = 8 };
    for (int world = 1; world < shrinker->best->outline.schedule.world; world += world < EACH_UP_TO ? 1 : world) {
        if (try_world(shrinker, world)) {
            return true;
        }
    }
    return false;
}

static bool try_without(Shrinker *shrinker, int first, int end) {
    Ranks ranks = {0};
    for (int rank = 0; rank < shrinker->best->outline.schedule.world; rank++) {
        if (rank < first || rank >= end) {
            vec_push(&ranks, rank);
        }
    }
    bool found = ranks.count && try_excerpt(shrinker, &ranks);
    vec_free(&ranks);
    return found;
}

bool drop_ranks(Shrinker *shrinker) {
    bool found = false;
    for (int chunk = shrinker->best->outline.schedule.world / 2; chunk > 0; chunk /= 2) {
        for (int end = shrinker->best->outline.schedule.world; end > 0 && has_work_left(shrinker); end -= chunk) {
            found |= try_without(shrinker, end - chunk, end);
        }
    }
    return found;
}
