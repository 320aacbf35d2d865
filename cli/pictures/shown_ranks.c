#include "cli/pictures/shown_ranks.h"

enum { FEWEST_ROLES = 4 };

static uint64_t fingerprint(Spans spans) {
    uint64_t hash = 0;
    vec_each (span, &spans) {
        const int64_t traits[] = {
            span->kind,   span->start,          span->released,        span->end,
            span->stream, span->operation.kind, span->operation.bytes, (int64_t)(uintptr_t)span->operation.site};
        hash = hash_mix(hash) + hash_bytes(traits, sizeof traits);
    }
    return hash;
}

// From 0 to 1. Taking the highest first halves the largest gaps between the ranks that are shown.
static double spread(int rank) {
    double place = 0;
    for (double bit = 0.5; rank; rank /= 2, bit /= 2) {
        place += rank % 2 * bit;
    }
    return 1 - place;
}

static double critical_share(const Scene *scene, int rank) {
    Spans spans = spans_of(scene, rank);
    double time = 0;
    vec_each (span, &spans) {
        time += span->critical ? (double)(span->end - span->released) : 0;
    }
    return time / (double)scene->horizon;
}

static void weigh(const Scene *scene, RankClass *role) {
    const double marked = 1000;
    const double weight = 50;
    int rank = role->ranks.items[0];
    double share = (double)role->ranks.count / scene->schedule->world;
    role->interest = spread(rank) + weight * (critical_share(scene, rank) + share);
    role->interest += !role->mark ? 0 : ranks_contain(&scene->culprits, rank) ? 2 * marked : marked;
}

static int compare_interest(const void *left, const void *right) {
    const RankClass *a = left;
    const RankClass *b = right;
    return a->interest != b->interest ? ORDER(b->interest, a->interest) : ORDER(a->ranks.items[0], b->ranks.items[0]);
}

static int compare_first_ranks(const void *left, const void *right) {
    return ORDER(((const RankClass *)left)->ranks.items[0], ((const RankClass *)right)->ranks.items[0]);
}

static ShownRanks all_roles(const Scene *scene, bool merges) {
    ShownRanks cast = {0};
    Map by_fingerprint = {0};
    Ranks stragglers = {0};
    if (scene->simulated->timing.finished) {
        ranks_add_all(&stragglers, &scene->simulated->timing.stragglers);
    }
    ranks_tidy(&stragglers);
    for (int rank = 0; rank < scene->schedule->world; rank++) {
        if (scene->wanted.count ? !ranks_contain(&scene->wanted, rank) : !rank_is_present(scene->schedule, rank)) {
            continue;
        }
        const char *blame = scene->result->report->verdict == VERDICT_UNKNOWN ? "suspect" : "culprit";
        const char *mark = ranks_contain(&scene->culprits, rank) ? blame
                           : ranks_contain(&stragglers, rank)    ? "straggler"
                                                                 : NULL;
        size_t index = merges
                           ? (size_t)map_number(&by_fingerprint, fingerprint(spans_of(scene, rank)) + (uintptr_t)mark)
                           : cast.roles.count;
        if (index == cast.roles.count) {
            vec_push(&cast.roles, (RankClass){.mark = mark});
        }
        vec_push(&cast.roles.items[index].ranks, rank);
    }
    vec_free(&stragglers);
    map_free(&by_fingerprint);
    return cast;
}

// A job can have hundreds of culprits, and they mean little without a rank to compare them with.
static void promote_first_unmarked(ShownRanks *cast) {
    for (size_t i = 0; i < cast->roles.count; i++) {
        RankClass role = cast->roles.items[i];
        if (!role.mark) {
            vec_remove(&cast->roles, i);
            vec_insert(&cast->roles, 0, role);
            return;
        }
    }
}

ShownRanks cast_for(const Scene *scene, ShownRanksLimits limits) {
    if (scene->wanted.count) {
        return all_roles(scene, false);
    }
    ShownRanks cast =
        all_roles(scene, (size_t)scene->schedule->world > limits.apart || scene->spans.count > limits.spans);
    vec_each (role, &cast.roles) {
        weigh(scene, role);
    }
    vec_sort(&cast.roles, compare_interest);
    promote_first_unmarked(&cast);
    size_t kept = 0;
    size_t spans = 0;
    vec_each (role, &cast.roles) {
        spans += spans_of(scene, role->ranks.items[0]).count;
        if (kept < limits.roles && (kept < FEWEST_ROLES || spans <= limits.spans)) {
            kept++;
        } else {
            cast.left_out += (int)role->ranks.count;
            vec_free(&role->ranks);
        }
    }
    cast.roles.count = kept;
    vec_sort(&cast.roles, compare_first_ranks);
    return cast;
}

void cast_free(ShownRanks *cast) {
    vec_each (role, &cast->roles) {
        vec_free(&role->ranks);
    }
    vec_free(&cast->roles);
}
