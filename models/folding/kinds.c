// Partition refinement: all start as one kind, which is split by whatever tells them apart until nothing does.
#include "models/folding/kinds.h"

#include "models/execution/execution.h"
#include "models/rules.h"
#include "models/symmetry.h"

typedef struct {
    const Expr *formula;
    int family;
} Root;

typedef struct {
    const Schedule *schedule;
    Kinds *kinds;
    int most;
    VEC(Root) roots;
    uint64_t *keys; // One for each rank or group, by which the next split goes.
} Sorter;

static void split(Partition *partition, size_t items, const uint64_t *keys) {
    Map values = {0};
    Map pairs = {0};
    for (size_t i = 0; i < items; i++) {
        partition->of[i] = map_number(&pairs, key_of_pair(partition->of[i], map_number(&values, keys[i])));
    }
    partition->count = (int)pairs.count;
    map_free(&values);
    map_free(&pairs);
}

static void split_ranks(Sorter *sorter) {
    split(&sorter->kinds->ranks, sorter->schedule->world, sorter->keys);
}

static void split_groups(Sorter *sorter) {
    split(&sorter->kinds->groups, sorter->schedule->groups.count, sorter->keys);
}

static bool are_few(const Sorter *sorter) {
    return sorter->kinds->ranks.count <= sorter->most;
}

// Gives each sequence of numbers a number of its own. The empty one has 0.
static int extend(Map *sequences, int sequence, int next) {
    return 1 + map_number(sequences, key_of_pair(sequence, next));
}

// A formula that fails is one more value: if it is reached, the run says so.
static void split_by_formula(Sorter *sorter, const Expr *formula) {
    int world = sorter->schedule->world;
    Map numbers = {0};
    Error left_to_the_run;
    for (int rank = 0; rank < world; rank++) {
        Value value = {0};
        bool sound = expr_value(formula, &(Scope){.rank = rank, .world = world}, &value, &left_to_the_run);
        int whole = map_number(&numbers, (uint64_t)value.whole);
        int spread = map_number(&numbers, (uint64_t)value.spread);
        sorter->keys[rank] = sound ? key_of_pair(whole, spread * (VALUE_TIME + 1) + (int)value.kind) : UINT64_MAX;
    }
    map_free(&numbers);
    split_ranks(sorter);
}

// False if it changes as the program runs, or if there are too many to look at in every round.
static bool add_root(Sorter *sorter, const Expr *formula, int family) {
    enum { MOST_ROOTS = 64 };
    vec_each (root, &sorter->roots) {
        const Expr *known = root->formula;
        bool same_constant = known->kind == EXPR_CONSTANT && formula->kind == EXPR_CONSTANT &&
                             known->value.kind == formula->value.kind && known->value.whole == formula->value.whole;
        if (root->family == family && (known == formula || same_constant)) {
            return true;
        }
    }
    vec_push(&sorter->roots, (Root){formula, family});
    return !mentions_more_than_rank(formula) && sorter->roots.count <= MOST_ROOTS;
}

// Every formula is worked out for every rank, even if it stands in a branch that only one takes.
static bool is_cheaper_than_a_run(const Schedule *schedule, size_t formulas) {
    const double negligible = 1e6;
    return (double)formulas * schedule->world <= MAX(negligible, estimate_statements(schedule));
}

static bool split_by_program(Sorter *sorter) {
    const Program *program = &sorter->schedule->programs.items[0];
    const Statement *batch = NULL;
    Expressions parts = {0};
    bool fits = true;
    for (int at = 0; fits && at < program->count; at++) {
        const Statement *statement = &program->statements[at];
        const Formulas *formulas = statement->formulas;
        batch = statement->kind == STMT_BATCH ? statement : batch && at < batch->jump ? batch : NULL;
        fits = statement->kind != STMT_COMMUNICATE || (formulas && !is_message(statement->operation.kind));
        if (!formulas) {
            continue;
        }
        add_rank_parts(&parts, formulas->amount);
        add_rank_parts(&parts, formulas->last);
        add_rank_parts(&parts, formulas->time);
        for (int i = 0; i < formulas->use_count; i++) {
            add_rank_parts(&parts, formulas->uses[i].first);
            add_rank_parts(&parts, formulas->uses[i].end);
        }
        fits = fits && (!formulas->peer || add_root(sorter, formulas->peer, (batch ? batch : statement)->family));
    }
    fits = fits && is_cheaper_than_a_run(sorter->schedule, parts.count);
    for (size_t i = 0; fits && are_few(sorter) && i < parts.count; i++) {
        split_by_formula(sorter, parts.items[i]);
    }
    vec_free(&parts);
    return fits;
}

static void split_by_settings(Sorter *sorter) {
    const Schedule *schedule = sorter->schedule;
    for (int scale = 0; schedule->settings.rank_scales.count && scale < SCALE_COUNT; scale++) {
        for (int rank = 0; rank < schedule->world; rank++) {
            double factor = settings_scale(&schedule->settings, scale, rank);
            memcpy(&sorter->keys[rank], &factor, sizeof factor);
        }
        split_ranks(sorter);
    }
    for (int rank = 0; rank < schedule->world; rank++) {
        sorter->keys[rank] = barrier_wait(&schedule->settings, rank);
    }
    split_ranks(sorter);
}

// False if two names mean one group.
static bool split_by_family_and_placement(Sorter *sorter) {
    const Schedule *schedule = sorter->schedule;
    int *family_of = sorter->kinds->family_of_group;
    for (size_t group = 0; group < schedule->groups.count; group++) {
        family_of[group] = NONE;
    }
    for (int family = 0; family < (int)schedule->families.count; family++) {
        for (int rank = 0; rank < schedule->world; rank++) {
            int group = schedule_membership(schedule, family, rank).group;
            if (group == NONE) {
                continue;
            }
            if (family_of[group] != NONE && family_of[group] != family) {
                return false;
            }
            family_of[group] = family;
        }
    }
    Map sequences = {0};
    for (size_t i = 0; i < schedule->groups.count; i++) {
        const Group *group = &schedule->groups.items[i];
        Placement placement = placement_of(&schedule->settings.cluster, group->members, group->size, group->on_host);
        const int traits[] = {family_of[i], placement.ranks, placement.nodes, placement.switches, placement.on_host};
        int sequence = 0;
        for (size_t trait = 0; trait < COUNT_OF(traits); trait++) {
            sequence = extend(&sequences, sequence, traits[trait]);
        }
        sorter->keys[i] = (uint64_t)sequence;
    }
    map_free(&sequences);
    split_groups(sorter);
    return true;
}

void kinds_in_group(const Kinds *kinds, const Group *group, IntVec *found) {
    found->count = 0;
    for (int member = 0; member < group->size; member++) {
        int kind = kinds->ranks.of[group->members[member]];
        if (!found->count || vec_last(found) != kind) {
            vec_push(found, kind);
        }
    }
    ranks_tidy(found);
}

static void split_by_members(Sorter *sorter) {
    Map sequences = {0};
    IntVec members = {0};
    for (size_t i = 0; i < sorter->schedule->groups.count; i++) {
        int sequence = 0;
        kinds_in_group(sorter->kinds, &sorter->schedule->groups.items[i], &members);
        vec_each (kind, &members) {
            sequence = extend(&sequences, sequence, *kind);
        }
        sorter->keys[i] = (uint64_t)sequence;
    }
    vec_free(&members);
    map_free(&sequences);
    split_groups(sorter);
}

static void split_by_groups(Sorter *sorter, int family) {
    for (int rank = 0; rank < sorter->schedule->world; rank++) {
        int group = schedule_membership(sorter->schedule, family, rank).group;
        sorter->keys[rank] = (uint64_t)(group == NONE ? NONE : sorter->kinds->groups.of[group]);
    }
    split_ranks(sorter);
}

static void split_by_root(Sorter *sorter, Root root) {
    const Schedule *schedule = sorter->schedule;
    Error left_to_the_run;
    for (int rank = 0; rank < schedule->world; rank++) {
        int64_t named = NONE;
        bool sound =
            expr_whole(root.formula, &(Scope){.rank = rank, .world = schedule->world}, &named, &left_to_the_run) &&
            named >= 0 && named < schedule->world &&
            schedule_membership(schedule, root.family, (int)named).group ==
                schedule_membership(schedule, root.family, rank).group;
        sorter->keys[rank] = sound ? key_of_pair(sorter->kinds->ranks.of[named], named == rank) : UINT64_MAX;
    }
    split_ranks(sorter);
}

// A difference that creeps along a chain of groups would take a round for each, and leaves little that is alike.
static bool refine(Sorter *sorter) {
    enum { MOST_ROUNDS = 16 };
    for (int round = 0; round < MOST_ROUNDS && are_few(sorter); round++) {
        int before = sorter->kinds->ranks.count;
        split_by_members(sorter);
        for (int family = 0; family < (int)sorter->schedule->families.count; family++) {
            split_by_groups(sorter, family);
        }
        vec_each (root, &sorter->roots) {
            split_by_root(sorter, *root);
        }
        if (sorter->kinds->ranks.count == before) {
            return true;
        }
    }
    return false;
}

bool kinds_find(const Schedule *schedule, int most, Kinds *kinds) {
    *kinds = (Kinds){0};
    if (schedule->origin != FROM_TEXT || schedule->recorded || schedule->slots.count || schedule->choices.count ||
        schedule->fault_count) {
        return false;
    }
    size_t groups = schedule->groups.count;
    *kinds = (Kinds){.ranks = {memory_zeroed(schedule->world, sizeof(int)), 1},
                     .groups = {memory_zeroed(groups, sizeof(int)), 1},
                     .family_of_group = memory_zeroed(groups, sizeof(int))};
    Sorter sorter = {.schedule = schedule,
                     .kinds = kinds,
                     .most = most,
                     .keys = memory_zeroed(MAX((size_t)schedule->world, groups), sizeof(uint64_t))};
    bool found = split_by_program(&sorter) && split_by_family_and_placement(&sorter);
    if (found) {
        split_by_settings(&sorter);
        found = refine(&sorter);
    }
    vec_free(&sorter.roots);
    free(sorter.keys);
    return found;
}

void kinds_free(Kinds *kinds) {
    free(kinds->ranks.of);
    free(kinds->groups.of);
    free(kinds->family_of_group);
    *kinds = (Kinds){0};
}
