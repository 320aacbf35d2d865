// A host thread's place in its program. Shared by execution.c, which walks, and communication.c.
#ifndef LOCKSTEP_MODELS_CURSOR_H
#define LOCKSTEP_MODELS_CURSOR_H

#include "models/execution.h"

typedef struct {
    bool used[HANDLE_EVENTS]; // By `on_host`.
    bool waited;
    bool has_gpu_barrier;
    int barrier_family_plus_one; // Until the barrier has been waited for.
} Handle;

typedef struct Cursor {
    Program program;
    Scope scope;
    int at;
    int stage; // A statement can stand for several primitives.
    Loop *loops;
    Handle *handles; // By their first event.
    bool *destroyed; // By family.
    double scales[SCALE_COUNT];
    uint64_t draws;
} Cursor;

typedef enum {
    STAGE_YIELDED,
    STAGE_EMPTY, // This stage has nothing for this statement, and the next may.
    STAGE_OVER,  // The statement has no further stages.
    STAGE_FAILED,
} StageResult;

static inline StageResult yield_if(bool condition) {
    return condition ? STAGE_YIELDED : STAGE_EMPTY;
}

// Moves `at` past a statement that only steers, such as `if`. Leaves it at any other.
bool cursor_steer(Execution *execution, Cursor *cursor, int *at, Error *error);
// The statement's time, drawn and scaled. `otherwise` is for one that gives none.
bool cursor_duration(Execution *execution, Cursor *cursor, const Statement *statement, ScaleKind scale, Time otherwise,
                     Time *duration, Error *error);
StageResult cursor_mark(const Execution *execution, const Cursor *cursor, int mark, Primitive *primitive);
bool cursor_membership(const Execution *execution, const Cursor *cursor, const Statement *statement,
                       Membership *membership, Error *error);

StageResult communication_stage(Execution *execution, Cursor *cursor, const Statement *statement, int stage,
                                Primitive *primitive, Error *error);
StageResult wait_stage(Execution *execution, Cursor *cursor, const Statement *statement, int stage,
                       Primitive *primitive);

#endif
