// The order of an interleaved 1F1B pipeline, as torch.distributed.pipelining lists it for each rank.
#ifndef LOCKSTEP_MODELS_FRAMEWORK_INTERLEAVING_H
#define LOCKSTEP_MODELS_FRAMEWORK_INTERLEAVING_H

#include "base/vec.h"

typedef enum { MOVE_COMPUTE, MOVE_SEND, MOVE_RECEIVE, MOVE_UNSHARD, MOVE_RESHARD, MOVE_REDUCE } PipelineMoveKind;

typedef struct {
    PipelineMoveKind kind;
    bool backward;
    int stage;
    int microbatch;
} PipelineMove;

typedef VEC(PipelineMove) PipelineMoves;

typedef struct {
    int ranks, stages_per_rank, microbatches;
} PipelineShape;

// The microbatches must divide into this many rounds.
int interleaving_rounds(PipelineShape shape);
// A list for each rank. The caller frees them and the array.
PipelineMoves *interleave(PipelineShape shape);

#endif
