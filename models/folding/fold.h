// A job with one rank and one group of each kind, as a workload. Its ranks and groups are numbered by their kinds.
//
//   ranks   0 1 2 3 | 4 5 6 7      kinds   a a a a | b c b b      folded   (a) | (b c)
//
// Each rank has the primitives of the first of its kind, with the costs of the whole groups. Where the fold could
// behave unlike the whole job, the workload fails as on bad input, and nothing of its run may be used.
#ifndef LOCKSTEP_MODELS_FOLDING_FOLD_H
#define LOCKSTEP_MODELS_FOLDING_FOLD_H

#include "models/execution/execution.h"
#include "models/folding/kinds.h"
#include "sim/engine/engine.h"

typedef struct {
    const Schedule *schedule;
    Kinds kinds;
    int *first_rank, *rank_count; // By kind.
    IntVec *whole_groups;         // By kind.
    Group *groups;
    ThreadInfo *threads;
    Map seats;   // By kinds of group and rank: the place in the folded group.
    Map crowded; // Has those of the same keys for which some group has several such ranks.
    Arena arena;
} Fold;

// False as kinds_find is. Free it either way.
bool fold_init(Fold *fold, const Schedule *schedule, int most_kinds);
void fold_free(Fold *fold);

static inline int fold_seat(const Fold *fold, int group_kind, int rank_kind) {
    return map_get(&fold->seats, key_of_pair(group_kind, rank_kind));
}

// As EngineOptions.find_route, with a Fold for context. A link stands for all of its sort that ranks of one kind have,
// and is loaded as the fullest of them is when all the groups of a kind run. So if none is full, none of the job's is.
double fold_route(const void *context, int group, const int *ranks, int count, OpKind kind, Loads *loads);

typedef struct {
    const Fold *fold;
    Execution whole;
    Workload workload;
    RunGauge gauge;     // For the engine. The workload fails once a link has been full.
    int64_t statements; // That all the job's ranks would have executed.
} FoldedExecution;

// It must stay at its address. The conditions must treat all ranks alike.
void folded_execution_init(FoldedExecution *execution, const Fold *fold, Conditions conditions);
// Leaves each rank's cursor where that of its kind has got to, to be read and not run.
const Execution *folded_execution_unfold(FoldedExecution *execution);
void folded_execution_free(FoldedExecution *execution);

#endif
