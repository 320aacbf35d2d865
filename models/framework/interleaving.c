#include "models/framework/interleaving.h"

// A rank keeps the next so many stages that it needs unsharded.
enum { ACTIVE_STAGES = 3 };

int interleaving_rounds(PipelineShape shape) {
    return MAX(shape.microbatches / shape.ranks, 1);
}

// A rank's `step`-th forward or backward: a round's microbatches go through one of its stages after another.
static PipelineMove computation(PipelineShape shape, int rank, int step, bool backward) {
    int per_round = shape.microbatches / interleaving_rounds(shape);
    int chunk = step / per_round % shape.stages_per_rank;
    int microbatch = step / (per_round * shape.stages_per_rank) * per_round + step % per_round;
    chunk = backward ? shape.stages_per_rank - 1 - chunk : chunk;
    return (PipelineMove){MOVE_COMPUTE, backward, chunk * shape.ranks + rank, microbatch};
}

static PipelineMoves computations(PipelineShape shape, int rank) {
    int total = shape.stages_per_rank * shape.microbatches;
    int warm_up =
        (shape.stages_per_rank - 1) * (shape.microbatches / interleaving_rounds(shape)) + 2 * (shape.ranks - 1 - rank);
    warm_up = MIN(warm_up, total);
    PipelineMoves moves = {0};
    for (int step = 0; step < total + warm_up; step++) {
        if (step < total) {
            vec_push(&moves, computation(shape, rank, step, false));
        }
        if (step >= warm_up) {
            vec_push(&moves, computation(shape, rank, step - warm_up, true));
        }
    }
    return moves;
}

typedef struct {
    int stages[ACTIVE_STAGES];
    int count;
} Active;

static bool is_active(const Active *active, int stage) {
    for (int i = 0; i < active->count; i++) {
        if (active->stages[i] == stage) {
            return true;
        }
    }
    return false;
}

static void add_difference(PipelineMoves *moves, PipelineMoveKind kind, const Active *these, const Active *but_not) {
    for (int i = 0; i < these->count; i++) {
        if (!is_active(but_not, these->stages[i])) {
            vec_push(moves, (PipelineMove){.kind = kind, .stage = these->stages[i]});
        }
    }
}

static PipelineMoves with_sharding(PipelineShape shape, int rank) {
    PipelineMoves plain = computations(shape, rank);
    PipelineMoves moves = {0};
    Active active = {0};
    for (size_t at = 0; at <= plain.count; at++) {
        Active next = {0};
        for (size_t i = at; i < plain.count && next.count < MIN(ACTIVE_STAGES, shape.stages_per_rank); i++) {
            if (!is_active(&next, plain.items[i].stage)) {
                next.stages[next.count++] = plain.items[i].stage;
            }
        }
        add_difference(&moves, MOVE_RESHARD, &active, &next);
        add_difference(&moves, MOVE_UNSHARD, &next, &active);
        active = next;
        if (at < plain.count) {
            PipelineMove move = plain.items[at];
            vec_push(&moves, move);
            if (move.backward && move.microbatch == shape.microbatches - 1) {
                vec_push(&moves, (PipelineMove){.kind = MOVE_REDUCE, .backward = true, .stage = move.stage});
            }
        }
    }
    vec_free(&plain);
    return moves;
}

typedef struct {
    PipelineShape shape;
    int *done[2]; // By direction and stage: how many microbatches it has computed.
    PipelineMoves *lists;
} MoveLister;

static bool is_stage(PipelineShape shape, int stage) {
    return stage >= 0 && stage < shape.ranks * shape.stages_per_rank;
}

// A receive is listed at the moment of its send, so all ranks agree on one order of the messages.
static bool try_move(MoveLister *lowering, PipelineMove move) {
    PipelineShape shape = lowering->shape;
    int *done = lowering->done[move.backward];
    int from = move.stage + (move.backward ? 1 : -1);
    int to = move.stage + (move.backward ? -1 : 1);
    bool computes = move.kind == MOVE_COMPUTE;
    if (computes && is_stage(shape, from) && done[from] <= move.microbatch) {
        return false;
    }
    vec_push(&lowering->lists[move.stage % shape.ranks], move);
    done[move.stage] += computes;
    if (computes && is_stage(shape, to) && shape.ranks > 1) {
        vec_push(&lowering->lists[move.stage % shape.ranks],
                 (PipelineMove){MOVE_SEND, move.backward, move.stage, move.microbatch});
        vec_push(&lowering->lists[to % shape.ranks], (PipelineMove){MOVE_RECEIVE, move.backward, to, move.microbatch});
    }
    return true;
}

PipelineMoves *interleave(PipelineShape shape) {
    int stages = shape.ranks * shape.stages_per_rank;
    int *done = memory_zeroed(2 * (size_t)stages, sizeof *done);
    MoveLister lowering = {shape, {done, done + stages}, memory_zeroed(shape.ranks, sizeof(PipelineMoves))};
    PipelineMoves *waiting = memory_zeroed(shape.ranks, sizeof *waiting);
    size_t *next = memory_zeroed(shape.ranks, sizeof *next);
    for (int rank = 0; rank < shape.ranks; rank++) {
        waiting[rank] = with_sharding(shape, rank);
    }
    for (bool progress = true; progress;) {
        progress = false;
        for (int rank = 0; rank < shape.ranks; rank++) {
            bool moved = next[rank] < waiting[rank].count && try_move(&lowering, waiting[rank].items[next[rank]]);
            next[rank] += moved;
            progress |= moved;
        }
    }
    for (int rank = 0; rank < shape.ranks; rank++) {
        vec_free(&waiting[rank]);
    }
    free(waiting);
    free(next);
    free(done);
    return lowering.lists;
}
