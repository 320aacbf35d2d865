// A rank that has joined learns from an all-reduce who still trains. Schedules carry no data, so that is worked out
// beforehand, by following each rank through the branches and loops of the parsed program.
#include "models/framework/ddp.h"

enum { STEP_LIMIT = 100 * 1000 * 1000 };

typedef enum { SYNCED_FORWARD, UNSYNCED_FORWARD, END_OF_JOIN } Passage;

typedef struct {
    Builder *builder;
    Scope scope;
    Loop *loops;
    int64_t *stored;
    IntVec passages;
    int64_t steps;
    int chances; // The `maybe`s around the present statement.
    bool exited;
} Follower;

static void follow(Follower *follower, int from, int to);

static bool is_passage(const Follower *follower, const Statement *statement) {
    const Builder *builder = follower->builder;
    const ModelCall *call = statement->kind == STMT_CALL ? &builder->framework->calls.items[statement->name] : NULL;
    return call && call->model == builder->call->model &&
           (call->kind == MODEL_CALL_END_JOIN ||
            (call->kind == MODEL_CALL_FORWARD && call->in_join && !call->unwrapped));
}

static void follow_loop(Follower *follower, int at) {
    Builder *builder = follower->builder;
    const Statement *loop = &builder->parsed->items[at];
    Loop *bounds = &follower->loops[loop->name];
    builder->failed = !loop_bounds(loop, &follower->scope, bounds, builder->error);
    for (; bounds->value <= bounds->last && !builder->failed && !follower->exited; bounds->value++) {
        follower->steps++;
        follow(follower, at + 1, loop->jump + 1);
    }
}

// Both branches must pass the same forwards. Gives the statement that ends the last.
static int follow_chance(Follower *follower, int at) {
    const Statement *statements = follower->builder->parsed->items;
    int middle = statements[at].jump;
    int end = statements[middle].kind == STMT_ELSE ? statements[middle].jump : middle;
    const Expr *chance = statements[at].formulas->amount;
    Value value = {0};
    Error left_to_the_run;
    expr_value(chance, &follower->scope, &value, &left_to_the_run);
    double probability = value.kind == VALUE_REAL ? value.real : (double)value.whole;
    if (probability <= 0 || probability >= 1) {
        follow(follower, probability > 0 ? at + 1 : middle + 1, probability > 0 ? middle : end);
        return end;
    }
    IntVec *passages = &follower->passages;
    size_t start = passages->count;
    follower->chances++;
    follow(follower, at + 1, middle);
    size_t taken = passages->count - start;
    follow(follower, middle + 1, end);
    follower->chances--;
    if (passages->count != start + 2 * taken ||
        (taken && memcmp(passages->items + start, passages->items + start + taken, taken * sizeof(int)) != 0)) {
        build_fail(follower->builder, statements[at].formulas->written,
                   "how many forwards a rank runs in a join cannot be left to chance; make it depend on the rank, as "
                   "in 'repeat (10 + rank %% 2)'");
    }
    passages->count = start + taken;
    return end;
}

static int follow_statement(Follower *follower, int at) {
    Builder *builder = follower->builder;
    const Statement *statement = &builder->parsed->items[at];
    bool taken = true;
    switch (statement->kind) {
    case STMT_IF:
        builder->failed = !expr_truth(statement->formulas->amount, &follower->scope, &taken, builder->error);
        return taken ? at : statement->jump;
    case STMT_ELSE:
    case STMT_THREAD:
        return statement->jump;
    case STMT_MAYBE:
        return follow_chance(follower, at);
    case STMT_LOOP:
        follow_loop(follower, at);
        return statement->jump;
    case STMT_LET:
        builder->failed = !expr_whole(statement->formulas->amount, &follower->scope, &follower->stored[statement->name],
                                      builder->error);
        if (follower->chances) {
            build_fail(builder, statement->formulas->written,
                       "a schedule with a model's join cannot have 'let' under 'maybe'");
        }
        return at;
    case STMT_EXIT:
        follower->exited = !follower->chances;
        return at;
    default:
        if (is_passage(follower, statement)) {
            const ModelCall *call = &builder->framework->calls.items[statement->name];
            vec_push(&follower->passages, call->kind == MODEL_CALL_END_JOIN ? END_OF_JOIN
                                          : call->no_sync                   ? UNSYNCED_FORWARD
                                                                            : SYNCED_FORWARD);
        }
        return at;
    }
}

static void follow(Follower *follower, int from, int to) {
    Builder *builder = follower->builder;
    for (int at = from; at < to && !builder->failed && !follower->exited; at++) {
        at = follow_statement(follower, at);
        if (++follower->steps > STEP_LIMIT) {
            build_fail(builder, builder->call->written,
                       "with a model's join, the ranks may execute %d written statements; use fewer iterations",
                       STEP_LIMIT);
        }
    }
}

typedef struct {
    int root;
    bool synchronises;
} Round;

typedef VEC(Round) Rounds; // Of one entry into a join.
typedef VEC(Rounds) Entries;

// Members come in rising order, so the last to write a root is the highest.
static void add_member(Entries *entries, const IntVec *passages, int rank) {
    size_t entry = 0;
    size_t round = 0;
    vec_each (passage, passages) {
        if (entry == entries->count) {
            vec_push(entries, (Rounds){0});
        }
        Rounds *rounds = &entries->items[entry];
        if (*passage == END_OF_JOIN) {
            entry++;
            round = 0;
            continue;
        }
        if (round == rounds->count) {
            vec_push(rounds, (Round){0});
        }
        rounds->items[round].root = rank;
        rounds->items[round++].synchronises |= *passage == SYNCED_FORWARD;
    }
}

typedef struct {
    Int64Vec left, synchronises, roots;
} Tables;

static void add_row(Tables *tables, size_t left, Round round) {
    vec_push(&tables->left, (int64_t)left);
    vec_push(&tables->synchronises, round.synchronises);
    vec_push(&tables->roots, round.root);
}

static void survey_group(Follower *follower, const Group *group, Tables *tables) {
    const Builder *builder = follower->builder;
    Entries entries = {0};
    for (int member = 0; member < group->size && !builder->failed; member++) {
        memset(follower->stored, 0, builder->schedule->stores.count * sizeof(int64_t));
        follower->scope.rank = group->members[member];
        follower->passages.count = 0;
        follower->exited = false;
        follow(follower, 0, (int)builder->parsed->count);
        add_member(&entries, &follower->passages, follower->scope.rank);
    }
    Round nobody = {.root = group->members[group->size - 1]};
    vec_each (rounds, &entries) {
        for (size_t round = 0; round < rounds->count; round++) {
            add_row(tables, rounds->count - round, rounds->items[round]);
        }
        add_row(tables, 0, rounds->count ? vec_last(rounds) : nobody);
        vec_free(rounds);
    }
    add_row(tables, 0, nobody);
    vec_free(&entries);
}

static Census take_census(Builder *builder) {
    const Schedule *schedule = builder->schedule;
    Follower follower = {.builder = builder,
                         .loops = arena_new(&builder->scratch, Loop, schedule->loop_depth),
                         .stored = arena_new(&builder->scratch, int64_t, schedule->stores.count)};
    follower.scope = (Scope){.world = schedule->world, .loops = follower.loops, .stored = follower.stored};
    int64_t *first_rows = arena_new(&builder->scratch, int64_t, schedule->world);
    Tables tables = {0};
    for (int rank = 0; rank < schedule->world; rank++) {
        Membership own = schedule_membership(schedule, builder->model->group, rank);
        const Group *group = own.group == NONE ? NULL : &schedule->groups.items[own.group];
        if (group && own.member == 0) {
            first_rows[rank] = (int64_t)tables.left.count;
            survey_group(&follower, group, &tables);
        } else if (group) {
            first_rows[rank] = first_rows[group->members[0]];
        }
    }
    Census census = {.round = store_named(builder, build_text(builder, "%s: round", builder->model->name))};
    const Expr *row = combined(builder, by_rank(builder, first_rows), EXPR_ADD, stored(builder, census.round));
    census.rounds_left = looked_up(builder, tables.left.items, tables.left.count, row);
    census.synchronises = looked_up(builder, tables.synchronises.items, tables.left.count, row);
    census.root = looked_up(builder, tables.roots.items, tables.left.count, row);
    vec_free(&tables.left);
    vec_free(&tables.synchronises);
    vec_free(&tables.roots);
    vec_free(&follower.passages);
    return census;
}

const Census *census_of(Builder *builder) {
    ModelPlan *plan = plan_of(builder);
    if (!plan->census) {
        Census census = take_census(builder);
        plan->census = arena_copy(&builder->scratch, &census, sizeof census);
    }
    return plan->census;
}
