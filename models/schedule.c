#include "models/schedule.h"

_Static_assert(sizeof(Operation) == 32 && sizeof(Statement) == 80 && sizeof(Site) == 48,
               "interned structs must have no padding");

Statement statement_of(StatementKind kind, const Site *site) {
    return (Statement){.kind = kind,
                       .operation = {.site = site, .peer = NONE},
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
    vec_free(&schedule->notes);
    vec_free(&schedule->warnings);
}

int schedule_add_family(Schedule *schedule, const char *name) {
    Family family = {name, arena_new(&schedule->arena, Membership, schedule->world)};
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
