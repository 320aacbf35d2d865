// Samples in a written schedule. A cursor keeps no count of them, so the sample is found from the loops' rounds:
//
//     time * (samples[start[rank] + round % count[rank]] / mean)
#include "traces/language/recorded/recorded.h"

// Each series has an entry for each rank.
enum { SERIES_SLOT_LIMIT = 16 * 1000 * 1000 };

typedef struct {
    Arena *arena;
    Site site;
} LookupBuilder;

typedef struct {
    const Expr *start, *count;
    const int64_t *samples;
    int64_t length;
} SampleTable;

static const Expr *node(const LookupBuilder *builder, Expr expr) {
    expr.site = builder->site;
    expr.size = 1 + (expr.left ? expr.left->size : 0) + (expr.right ? expr.right->size : 0);
    expr.varies = expr.kind != EXPR_CONSTANT;
    return arena_copy(builder->arena, &expr, sizeof expr);
}

static const Expr *whole(const LookupBuilder *builder, int64_t number) {
    return node(builder, (Expr){.kind = EXPR_CONSTANT, .value.whole = number});
}

static const Expr *pair(const LookupBuilder *builder, const Expr *left, ExprKind kind, const Expr *right) {
    return node(builder, (Expr){.kind = kind, .left = left, .right = right});
}

static const Expr *entry(const LookupBuilder *builder, const int64_t *table, int64_t length, const Expr *index) {
    return node(builder, (Expr){.kind = EXPR_LOOKUP, .left = index, .table = table, .value.whole = length});
}

// Counts the rounds of this loop and of those around it, from 0.
static const Expr *round_of(const LookupBuilder *builder, const Statement *loop, const Expr *outer) {
    const Expr *first = loop->formulas->amount ? loop->formulas->amount : whole(builder, 1);
    const Expr *own =
        pair(builder, node(builder, (Expr){.kind = EXPR_VARIABLE, .loop = loop->name}), EXPR_SUBTRACT, first);
    const Expr *rounds =
        pair(builder, pair(builder, loop->formulas->last, EXPR_SUBTRACT, first), EXPR_ADD, whole(builder, 1));
    return pair(builder, pair(builder, outer, EXPR_MULTIPLY, rounds), EXPR_ADD, own);
}

// A rank with no samples takes the first, which is the mean.
static SampleTable table_of(const LookupBuilder *builder, const Sampler *sampler, int series) {
    int world = sampler->parser->schedule->world;
    int64_t *starts = arena_new(builder->arena, int64_t, world);
    int64_t *counts = arena_new(builder->arena, int64_t, world);
    int64_t *samples = arena_new(builder->arena, int64_t, 1 + sampler->sums[series].samples);
    SampleTable table = {.samples = samples, .length = 1};
    Map start_of = {0};
    samples[0] = shown_mean(&sampler->sums[series], false);
    for (int rank = 0; rank < world; rank++) {
        int declaration = map_get(&sampler->declarations, key_of_pair(series, rank));
        const Pieces *pieces = declaration == NONE ? NULL : &sampler->parser->measured.items[declaration].pieces;
        if (pieces && map_get(&start_of, (uint64_t)declaration) == NONE) {
            map_put(&start_of, (uint64_t)declaration, (int)table.length);
            vec_each (piece, pieces) {
                samples[table.length++] = time_add(piece->time, piece->stall);
            }
        }
        starts[rank] = pieces ? map_get(&start_of, (uint64_t)declaration) : 0;
        counts[rank] = pieces ? (int64_t)pieces->count : 1;
    }
    map_free(&start_of);
    const Expr *rank = node(builder, (Expr){.kind = EXPR_RANK});
    table.start = entry(builder, starts, world, rank);
    table.count = entry(builder, counts, world, rank);
    return table;
}

static bool look_up(const LookupBuilder *builder, const Sampler *sampler, SampleTable *tables, const Expr *round,
                    Statement *statement) {
    int series = series_of(sampler->parser, statement);
    const SeriesSum *sum = &sampler->sums[series];
    for (PieceKind kind = PIECE_KERNEL; kind < PIECE_KIND_COUNT; kind++) {
        if (sum->has[kind]) {
            return refuse_series(sampler->parser, statement);
        }
    }
    if (!sum->device || !statement->formulas->time) {
        return true;
    }
    SampleTable *table = &tables[series];
    *table = table->samples ? *table : table_of(builder, sampler, series);
    const Expr *index = pair(builder, table->start, EXPR_ADD, pair(builder, round, EXPR_REMAINDER, table->count));
    const Expr *mean = node(builder, (Expr){.value = {.kind = VALUE_REAL, .real = (double)table->samples[0]}});
    const Expr *factor = pair(builder, entry(builder, table->samples, table->length, index), EXPR_DIVIDE, mean);
    Formulas *formulas = arena_copy(builder->arena, statement->formulas, sizeof *formulas);
    formulas->time = pair(builder, formulas->time, EXPR_MULTIPLY, factor);
    statement->formulas = formulas;
    return true;
}

bool look_up_samples(Parser *parser) {
    Schedule *schedule = parser->schedule;
    if (!parser->measured.count) {
        return true;
    }
    if ((int64_t)parser->series.names.count * schedule->world > SERIES_SLOT_LIMIT) {
        return fail_at(parser->error, &parser->measured.items[0].site,
                       "the series, times the ranks, are more than %d, which is the limit", SERIES_SLOT_LIMIT);
    }
    Sampler sampler;
    LookupBuilder builder = {.arena = &schedule->arena};
    SampleTable *tables = memory_zeroed(parser->series.names.count, sizeof *tables);
    VEC(const Expr *) rounds = {0};
    vec_push(&rounds, whole(&builder, 0));
    bool sound = sampler_init(&sampler, parser);
    for (size_t i = 0; sound && i < parser->program.count; i++) {
        Statement *statement = &parser->program.items[i];
        const Expr *round = vec_last(&rounds);
        rounds.count -= statement->kind == STMT_END_LOOP;
        if (!statement->formulas) {
            continue;
        }
        builder.site = statement->formulas->time ? statement->formulas->time->site : *statement->operation.site;
        if (statement->kind == STMT_LOOP) {
            vec_push(&rounds, round_of(&builder, statement, round));
        } else if (series_of(parser, statement) != NONE) {
            sound = look_up(&builder, &sampler, tables, round, statement);
        }
    }
    sampler_free(&sampler);
    vec_free(&rounds);
    free(tables);
    return sound;
}
