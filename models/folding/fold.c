#include "models/folding/fold.h"

#include "models/costs/loads.h"
#include "models/execution/cursor.h"

static void fold_ranks(Fold *fold) {
    const Partition *kinds = &fold->kinds.ranks;
    fold->first_rank = arena_new(&fold->arena, int, kinds->count);
    fold->rank_count = arena_new(&fold->arena, int, kinds->count);
    fold->threads = arena_new(&fold->arena, ThreadInfo, kinds->count);
    for (int rank = 0; rank < fold->schedule->world; rank++) {
        int kind = kinds->of[rank];
        if (!fold->rank_count[kind]++) {
            fold->first_rank[kind] = rank;
            fold->threads[kind] = fold->schedule->threads.items[rank];
            fold->threads[kind].rank = kind;
        }
    }
}

static void fold_group(Fold *fold, int kind, const Group *group) {
    IntVec members = {0};
    kinds_in_group(&fold->kinds, group, &members);
    fold->groups[kind] = *group;
    fold->groups[kind].members = arena_copy(&fold->arena, members.items, members.count * sizeof(int));
    fold->groups[kind].size = (int)members.count;
    for (int seat = 0; seat < (int)members.count; seat++) {
        map_put(&fold->seats, key_of_pair(kind, members.items[seat]), seat);
    }
    vec_free(&members);
}

static void fold_groups(Fold *fold) {
    const Kinds *kinds = &fold->kinds;
    int *last_seen_in = arena_new(&fold->arena, int, kinds->ranks.count); // A group, from 1.
    fold->groups = arena_new(&fold->arena, Group, kinds->groups.count);
    fold->whole_groups = arena_new(&fold->arena, IntVec, kinds->groups.count);
    for (int i = 0; i < (int)fold->schedule->groups.count; i++) {
        const Group *group = &fold->schedule->groups.items[i];
        int kind = kinds->groups.of[i];
        if (vec_push(&fold->whole_groups[kind], i) == 0) {
            fold_group(fold, kind, group);
        }
        for (int member = 0; member < group->size; member++) {
            int rank_kind = kinds->ranks.of[group->members[member]];
            if (last_seen_in[rank_kind] == i + 1) {
                map_number(&fold->crowded, key_of_pair(kind, rank_kind));
            }
            last_seen_in[rank_kind] = i + 1;
        }
    }
}

bool fold_init(Fold *fold, const Schedule *schedule, int most_kinds) {
    *fold = (Fold){.schedule = schedule};
    if (!kinds_find(schedule, most_kinds, &fold->kinds)) {
        return false;
    }
    fold_ranks(fold);
    fold_groups(fold);
    return true;
}

void fold_free(Fold *fold) {
    for (int kind = 0; fold->whole_groups && kind < fold->kinds.groups.count; kind++) {
        vec_free(&fold->whole_groups[kind]);
    }
    kinds_free(&fold->kinds);
    map_free(&fold->seats);
    map_free(&fold->crowded);
    arena_free(&fold->arena);
}

static Load *load_on(Loads *loads, Map *places, int resource) {
    size_t place = map_number(places, (uint64_t)resource);
    if (place == loads->count) {
        vec_push(loads, (Load){.resource = resource});
    }
    return &loads->items[place];
}

static Loads loads_of_all(const Fold *fold, int group_kind, OpKind kind) {
    // A sum must not be rounded to less than its parts are.
    const double margin = 1 + 1e-9;
    Loads sums = {0};
    Loads own = {0};
    Map places = {0};
    vec_each (index, &fold->whole_groups[group_kind]) {
        const Group *group = &fold->schedule->groups.items[*index];
        own.count = 0;
        loads_of(&fold->schedule->settings.cluster, group->members, group->size, group->on_host, kind, &own);
        vec_each (load, &own) {
            Load *sum = load_on(&sums, &places, load->resource);
            sum->share = sum->share > 0 ? (sum->share + load->share) * margin : load->share;
        }
    }
    vec_free(&own);
    map_free(&places);
    return sums;
}

double fold_route(const void *context, int group, const int *ranks, int count, OpKind kind, Loads *loads) {
    (void)ranks;
    (void)count;
    const Fold *fold = context;
    Loads whole = loads_of_all(fold, group, kind);
    Map places = {0};
    vec_each (load, &whole) {
        int owner = fold->kinds.ranks.of[load->resource / RESOURCES_PER_RANK];
        Load *fullest = load_on(loads, &places, owner * RESOURCES_PER_RANK + load->resource % RESOURCES_PER_RANK);
        fullest->share = MAX(fullest->share, load->share);
    }
    vec_free(&whole);
    map_free(&places);
    return 1; // Bandwidths only decide how a full link is shared.
}

static bool fold_part(const Fold *fold, int group_kind, Part *part) {
    Operation *operation = &part->operation;
    if (operation->peer != NONE) {
        operation->peer = fold->kinds.ranks.of[operation->peer];
        part->needs = part->needs == NEEDS_ALL ? NEEDS_ALL : fold_seat(fold, group_kind, operation->peer);
        // Two roots of one kind would seem to be the same.
        if (map_get(&fold->crowded, key_of_pair(group_kind, operation->peer)) != NONE) {
            return false;
        }
    }
    // A side that takes no time leaves it to the order of events whether the others load their links.
    return operation_is_definite(operation) && (part->cost > 0 || part->intensity == 0);
}

static bool next_folded(void *context, int thread, Primitive *primitive, Error *error) {
    FoldedExecution *execution = context;
    const Fold *fold = execution->fold;
    Execution *whole = &execution->whole;
    int64_t before = whole->executed;
    bool sound = whole->workload.next(whole, fold->first_rank[thread], primitive, error);
    execution->statements += (whole->executed - before) * fold->rank_count[thread];
    if (!sound || execution->statements > STATEMENT_LIMIT || execution->gauge.link_was_full) {
        return false;
    }
    if (primitive->kind == PRIM_COMMUNICATE || primitive->kind == PRIM_SYNC_GROUP || primitive->kind == PRIM_LEAVE) {
        primitive->group = fold->kinds.groups.of[primitive->group];
        primitive->member = fold_seat(fold, primitive->group, thread);
    }
    for (int i = 0; sound && i < primitive->part_count; i++) {
        sound = fold_part(fold, primitive->group, &whole->parts.items[i]);
    }
    return sound;
}

void folded_execution_init(FoldedExecution *execution, const Fold *fold, Conditions conditions) {
    *execution = (FoldedExecution){.fold = fold,
                                   .workload = {.world = fold->kinds.ranks.count,
                                                .groups = fold->groups,
                                                .group_count = fold->kinds.groups.count,
                                                .threads = fold->threads,
                                                .thread_count = fold->kinds.ranks.count,
                                                .context = execution,
                                                .next = next_folded}};
    execution_init(&execution->whole, fold->schedule, conditions);
}

const Execution *folded_execution_unfold(FoldedExecution *execution) {
    const Fold *fold = execution->fold;
    Cursor *cursors = execution->whole.cursors;
    for (int rank = 0; rank < fold->schedule->world; rank++) {
        cursors[rank] = cursors[fold->first_rank[fold->kinds.ranks.of[rank]]];
        cursors[rank].scope.rank = rank;
    }
    return &execution->whole;
}

void folded_execution_free(FoldedExecution *execution) {
    execution_free(&execution->whole);
}
