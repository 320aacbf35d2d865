// Two ranks can change places if they are in the same groups, every formula that steers them or that matching
// compares has the same value for both, and nobody names either.
#include "models/symmetry.h"

#include "models/faults.h"
#include "models/outlook.h"
#include "models/rules.h"

bool mentions_more_than_rank(const Expr *expr) {
    return expr_mentions(expr, EXPR_VARIABLE) || expr_mentions(expr, EXPR_STORED);
}

void add_rank_parts(Expressions *parts, const Expr *expr) {
    if (!expr || !expr_mentions(expr, EXPR_RANK)) {
        return;
    }
    if (mentions_more_than_rank(expr)) {
        add_rank_parts(parts, expr->left);
        add_rank_parts(parts, expr->right);
    } else {
        vec_push(parts, expr);
    }
}

static uint64_t value_on(const Schedule *schedule, const Expr *expr, int rank) {
    Error left_to_the_run;
    Value value;
    bool sound = expr_value(expr, &(Scope){.rank = rank, .world = schedule->world}, &value, &left_to_the_run);
    return sound ? (uint64_t)value.whole : hash_mix((uint64_t)rank + 1);
}

// False if any rank may be named.
static bool mark_named(const Schedule *schedule, const Expr *peer, uint64_t *signatures) {
    if (mentions_more_than_rank(peer)) {
        return false;
    }
    for (int rank = 0; rank < (peer->varies ? schedule->world : 1); rank++) {
        uint64_t named = value_on(schedule, peer, rank);
        if (named < (uint64_t)schedule->world) {
            signatures[named] = named + 1;
        }
    }
    return true;
}

// Alone, a rank's peers count only in that messages with the same peer share a communicator.
static uint64_t pattern_of_peers(const Schedule *schedule, const Expressions *peers, int rank) {
    uint64_t pattern = 0;
    Map seen = {0};
    vec_each (peer, peers) {
        bool fixed = !mentions_more_than_rank(*peer);
        pattern = hash_mix(pattern + 1 + (fixed ? map_number(&seen, value_on(schedule, *peer, rank)) : rank));
    }
    map_free(&seen);
    return pattern;
}

int *interchangeable_ranks(const Schedule *schedule, bool alone) {
    const Program *program = &schedule->programs.items[0];
    uint64_t *signatures = memory_zeroed(schedule->world, sizeof *signatures);
    Expressions parts = {0};
    Expressions peers = {0};
    bool any_is_named = false;
    for (int at = 0; at < program->count; at++) {
        const Statement *statement = &program->statements[at];
        const Formulas *formulas = statement->formulas;
        if (!formulas) {
            continue;
        }
        add_rank_parts(&parts, alone && statement->kind == STMT_COMMUNICATE ? NULL : formulas->amount);
        add_rank_parts(&parts, formulas->last);
        for (int i = 0; alone && i < formulas->use_count; i++) {
            add_rank_parts(&parts, formulas->uses[i].first);
            add_rank_parts(&parts, formulas->uses[i].end);
        }
        if (formulas->peer && alone && is_message(statement->operation.kind)) {
            vec_push(&peers, formulas->peer);
        } else if (formulas->peer && !alone) {
            add_rank_parts(&parts, formulas->peer);
            any_is_named = any_is_named || !mark_named(schedule, formulas->peer, signatures);
        }
    }
    int *lowest = memory_zeroed(schedule->world, sizeof *lowest);
    Map by_signature = {0};
    for (int rank = 0; rank < schedule->world; rank++) {
        uint64_t signature =
            hash_mix(any_is_named ? (uint64_t)rank : signatures[rank]) + pattern_of_peers(schedule, &peers, rank);
        signature = hash_mix(signature) + barrier_wait(&schedule->settings, rank);
        for (int i = 0; i < schedule->fault_count; i++) {
            signature = hash_mix(signature + 1) + fault_strikes(&schedule->faults[i], rank);
        }
        vec_each (part, &parts) {
            signature = hash_mix(signature + 1) + value_on(schedule, *part, rank);
        }
        for (size_t family = 0; !alone && family < schedule->families.count; family++) {
            signature = hash_mix(signature + 1) + (uint64_t)schedule_membership(schedule, (int)family, rank).group;
        }
        if (map_get(&by_signature, signature) == NONE) {
            map_put(&by_signature, signature, rank);
        }
        lowest[rank] = map_get(&by_signature, signature);
    }
    map_free(&by_signature);
    vec_free(&parts);
    vec_free(&peers);
    free(signatures);
    return lowest;
}
