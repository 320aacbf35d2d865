// The expressions of the statements that are written for a call.
#include "models/framework/builder.h"

static const Expr *keep(Builder *builder, Expr expr) {
    expr.site = *builder->call->written;
    expr.size = 1 + (expr.left ? expr.left->size : 0) + (expr.right != expr.left ? expr.right->size : 0);
    return arena_copy(&builder->schedule->arena, &expr, sizeof expr);
}

const Expr *whole(Builder *builder, int64_t value) {
    return keep(builder, (Expr){.kind = EXPR_CONSTANT, .value.whole = value});
}

const Expr *own_rank(Builder *builder) {
    return keep(builder, (Expr){.kind = EXPR_RANK, .varies = true});
}

const Expr *stored(Builder *builder, int store) {
    return keep(builder, (Expr){.kind = EXPR_STORED, .loop = store, .varies = true});
}

const Expr *combined(Builder *builder, const Expr *left, ExprKind kind, const Expr *right) {
    Expr expr = {.kind = kind, .left = left, .right = right, .varies = left->varies || right->varies};
    Error left_to_the_run;
    Value value;
    if (!expr.varies && expr_value(&expr, &(Scope){.world = builder->schedule->world}, &value, &left_to_the_run)) {
        expr = (Expr){.kind = EXPR_CONSTANT, .value = value};
    }
    return keep(builder, expr);
}

const Expr *store_is(Builder *builder, int store, int64_t value) {
    return combined(builder, stored(builder, store), EXPR_EQUAL, whole(builder, value));
}

const Expr *looked_up(Builder *builder, const int64_t *table, size_t length, const Expr *index) {
    size_t alike = 1;
    while (alike < length && table[alike] == table[0]) {
        alike++;
    }
    if (alike == length) {
        return whole(builder, table[0]);
    }
    return keep(builder, (Expr){.kind = EXPR_LOOKUP,
                                .table = arena_copy(&builder->schedule->arena, table, length * sizeof *table),
                                .value.whole = (int64_t)length,
                                .left = index,
                                .right = index,
                                .varies = true});
}

const Expr *by_rank(Builder *builder, const int64_t *values) {
    return looked_up(builder, values, builder->schedule->world, own_rank(builder));
}

static GroupFacts find_facts(Builder *builder, int family) {
    enum { IS_MEMBER, SIZE, PLACE, FIRST, LAST, PREVIOUS, NEXT, FACTS };
    const Schedule *schedule = builder->schedule;
    size_t world = schedule->world;
    int member = 0;
    while (schedule_membership(schedule, family, member).group == NONE) {
        member++;
    }
    int64_t *values = memory_zeroed(FACTS * world, sizeof *values);
    const Group *group = NULL;
    for (size_t rank = 0; rank < world; rank++) {
        bool is_member = schedule_membership(schedule, family, (int)rank).group != NONE;
        Membership own = schedule_membership(schedule, family, is_member ? (int)rank : member);
        group = &schedule->groups.items[own.group];
        const int *members = group->members;
        const int facts[FACTS] = {is_member,
                                  group->size,
                                  own.member,
                                  members[0],
                                  members[group->size - 1],
                                  members[(own.member + group->size - 1) % group->size],
                                  members[(own.member + 1) % group->size]};
        for (size_t fact = 0; fact < FACTS; fact++) {
            values[fact * world + rank] = facts[fact];
        }
    }
    GroupFacts facts = {.on_host = group && group->on_host};
    const Expr **fields[FACTS] = {&facts.is_member, &facts.size,     &facts.place, &facts.first,
                                  &facts.last,      &facts.previous, &facts.next};
    for (size_t fact = 0; fact < FACTS; fact++) {
        *fields[fact] = by_rank(builder, values + fact * world);
    }
    free(values);
    return facts;
}

const GroupFacts *group_facts(Builder *builder, int family) {
    if (!builder->groups[family]) {
        GroupFacts facts = find_facts(builder, family);
        builder->groups[family] = arena_copy(&builder->scratch, &facts, sizeof facts);
    }
    return builder->groups[family];
}

int group_size(Builder *builder, int family) {
    if (family == NONE) {
        return 1;
    }
    const Expr *size = group_facts(builder, family)->size;
    if (size->varies) {
        build_fail(builder, builder->model->site, "this model needs the groups '%s' to be all of one size",
                   builder->schedule->families.items[family].name);
        return 1;
    }
    return (int)size->value.whole;
}
