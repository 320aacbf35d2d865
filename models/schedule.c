#include "models/schedule.h"

#include "models/framework/framework.h"

_Static_assert(sizeof(Operation) == 32 && sizeof(Statement) == 80 && sizeof(Site) == 48,
               "interned structs must have no padding");

Statement statement_of(StatementKind kind, const Site *site) {
    return (Statement){.kind = kind,
                       .operation = {.site = site, .peer = NONE, .kind = OP_NONE},
                       .duration = NONE,
                       .stream = NONE,
                       .family = NONE,
                       .name = NONE,
                       .awaits = AWAITS_BY_RULE};
}

void schedule_init(Schedule *schedule) {
    *schedule = (Schedule){.settings = settings_default(), .basis = NONE};
    interner_init(&schedule->interner);
}

void schedule_free(Schedule *schedule) {
    for (int rank = 0; schedule->recorded && rank < schedule->world; rank++) {
        vec_free(&schedule->recorded[rank].counters);
        vec_free(&schedule->recorded[rank].foreign_groups);
        vec_free(&schedule->recorded[rank].measured.steps);
    }
    framework_free(schedule->framework);
    settings_free(&schedule->settings);
    interner_free(&schedule->interner);
    arena_free(&schedule->arena);
    vec_free(&schedule->groups);
    vec_free(&schedule->families);
    vec_free(&schedule->threads);
    vec_free(&schedule->programs);
    NameVec *names[] = {&schedule->marks,        &schedule->streams, &schedule->buffers, &schedule->locks,
                        &schedule->thread_names, &schedule->stores,  &schedule->events};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        vec_free(names[i]);
    }
    vec_free(&schedule->slots);
    vec_free(&schedule->choices);
    vec_free(&schedule->expectations);
    vec_free(&schedule->files);
    vec_free(&schedule->notes);
    vec_free(&schedule->warnings);
}

int schedule_add_family(Schedule *schedule, const char *name) {
    Family family = {.name = name, .by_rank = arena_new(&schedule->arena, Membership, schedule->world)};
    for (int rank = 0; rank < schedule->world; rank++) {
        family.by_rank[rank].group = NONE;
    }
    return (int)vec_push(&schedule->families, family);
}

int schedule_add_group(Schedule *schedule, const char *name, const IntVec *members, bool on_host) {
    Group group = {.name = name,
                   .members = arena_copy(&schedule->arena, members->items, members->count * sizeof(int)),
                   .size = (int)members->count,
                   .true_size = (int)members->count,
                   .on_host = on_host};
    return (int)vec_push(&schedule->groups, group);
}

void schedule_enrol(Schedule *schedule, int family, int group) {
    const Group *enrolled = &schedule->groups.items[group];
    for (int member = 0; member < enrolled->size; member++) {
        schedule->families.items[family].by_rank[enrolled->members[member]] = (Membership){group, member};
    }
}

void schedule_seat(Schedule *schedule, int family, int rank, Membership membership) {
    while (schedule->families.count <= (size_t)family) {
        schedule_add_family(schedule, "");
    }
    schedule->families.items[family].by_rank[rank] = membership;
}

Program schedule_share_program(Schedule *schedule, const Statements *statements) {
    return (Program){intern_bytes(&schedule->interner, statements->items, statements->count * sizeof(Statement)),
                     (int)statements->count};
}

bool schedule_peer(const Schedule *schedule, const Expr *formula, const Scope *scope, int family, int *peer, int *place,
                   Error *error) {
    int64_t named = 0;
    if (!expr_whole(formula, scope, &named, error)) {
        return false;
    }
    if (named < 0 || named >= schedule->world) {
        return fail_at(error, &formula->site, "on rank %d this is %lld, but the ranks are 0 to %d", scope->rank,
                       (long long)named, schedule->world - 1);
    }
    Membership membership = schedule_membership(schedule, family, (int)named);
    if (membership.group != schedule_membership(schedule, family, scope->rank).group) {
        return fail_at(error, &formula->site, "rank %lld is not in rank %d's group '%s'; ranks are always global ranks",
                       (long long)named, scope->rank, schedule->families.items[family].name);
    }
    *peer = (int)named;
    *place = membership.member;
    return true;
}

bool loop_bounds(const Statement *loop, const Scope *scope, Loop *bounds, Error *error) {
    const Formulas *formulas = loop->formulas;
    *bounds = (Loop){.value = 1};
    if ((formulas->amount && !expr_whole(formulas->amount, scope, &bounds->value, error)) ||
        !expr_whole(formulas->last, scope, &bounds->last, error)) {
        return false;
    }
    return formulas->amount || bounds->last >= 0 ||
           fail_at(error, &formulas->last->site, "this count is negative on rank %d", scope->rank);
}

Operation recorded_operation(const Statement *statement, const Group *group, int rank) {
    Operation operation = statement->operation;
    if (statement->size_is_share && operation.bytes != SIZE_UNKNOWN &&
        __builtin_mul_overflow(operation.bytes, group->true_size, &operation.bytes)) {
        operation.bytes = SIZE_UNKNOWN;
    }
    if (operation.peer == PEER_IS_SELF) {
        operation.peer = rank;
    } else if (operation.peer != NONE) {
        operation.peer = operation.peer < group->size && !group->inferred ? group->members[operation.peer] : NONE;
    }
    return operation;
}

Ranks schedule_missing_ranks(const Schedule *schedule) {
    Ranks missing = {0};
    for (int rank = 0; schedule->recorded && rank < schedule->world; rank++) {
        if (!schedule->recorded[rank].path) {
            vec_push(&missing, rank);
        }
    }
    return missing;
}
