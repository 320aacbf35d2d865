// A host thread's place in its program. Shared by execution.c, which walks, and the files that give it the
// primitives of each kind of statement.
#ifndef LOCKSTEP_MODELS_EXECUTION_CURSOR_H
#define LOCKSTEP_MODELS_EXECUTION_CURSOR_H

#include "models/execution/execution.h"

// It has no padding, and nor has a Place: the search compares their bytes.
typedef struct {
    bool used[HANDLE_EVENTS]; // By `on_host`.
    bool waited;
    bool has_gpu_barrier;
    int barrier_family_plus_one; // Until the barrier has been waited for.
} Handle;

typedef struct {
    int at;
    int stage;          // A statement can stand for several primitives.
    uint64_t locks;     // Those that it holds, as bits.
    int16_t has_turn;   // For the stage that comes next.
    int16_t met_faults; // Those at this statement.
    int answer;         // The search's, plus one, until it is used.
    int started;        // The slot of the thread that it is about to start.
    int next_copy;      // In the first slot of a `thread` that has several.
} Place;

typedef struct Cursor {
    Program program;
    Scope scope;
    Place place;
    Loop *loops;
    int64_t *stored;
    Handle *handles;       // By their first event. The rank's threads share these,
    bool *destroyed;       // and these, by family,
    int64_t *fault_points; // and these: how many each fault has counted, and one more once it has struck.
    double scales[SCALE_COUNT];
    int slot;
    // What follows counts passes, for draws and witnesses. It is no part of the state that the search compares.
    uint64_t draw_key, draws;
    int64_t *choice_passes;
    int64_t late_passes;
    size_t turns_seen;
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

static inline Cursor *main_cursor(Cursor *cursor) {
    return cursor - cursor->slot;
}

// Moves on from the statement at the cursor, past any block that is not this thread's to enter.
static inline void cursor_pass(Cursor *cursor, const Statement *statement) {
    Place *place = &cursor->place;
    place->at = 1 + (statement->kind == STMT_BATCH || statement->kind == STMT_THREAD ? statement->jump : place->at);
    place->stage = place->met_faults = 0;
}

// steering.c
// Moves `at` past a statement that only steers, such as `if`. Leaves it at any other, and at a choice for the search.
bool cursor_steer(Execution *execution, Cursor *cursor, int *at, Error *error);

// choices.c
// In a run of extreme draws.
bool goes_slow(const Draws *draws, int rank, bool on_host);
uint64_t key_of_drawer(const Draws *draws, uint64_t drawer);
Time draw_time(const Draws *draws, Cursor *cursor, const DrawnTime *drawn);
// At random.
int draw_option(const Draws *draws, const AskedChoice *choice);
// Counts a drawn option in the run's weight.
void weigh_option(Execution *execution, const AskedChoice *choice, int option);
bool choice_question(const Execution *execution, const Cursor *cursor, Question *question, Error *error);
// Settles the `maybe` or `any_order` at the cursor. NONE if it is for the search, which has not answered yet.
bool cursor_choose(Execution *execution, Cursor *cursor, int *option, Error *error);

// threads.c
bool needs_turn(const Execution *execution, const Cursor *cursor, const Statement *statement);
void cursor_turn(const Execution *execution, Cursor *cursor, Primitive *primitive);
StageResult thread_stage(Execution *execution, Cursor *cursor, const Statement *statement, int stage,
                         Primitive *primitive);
// Releases one of the locks of a thread that ends, if it holds any.
bool release_a_lock(Cursor *cursor, Primitive *primitive);

// striking.c
// Counts the statement at the cursor. A fault that strikes there moves the cursor on, or adds to `delay`.
void cursor_meet_faults(const Execution *execution, Cursor *cursor, Time *delay);

// execution.c
// Adds the statement's buffers to the primitive's, if they are wanted.
bool cursor_add_uses(Execution *execution, const Cursor *cursor, const Statement *statement, Primitive *primitive,
                     Error *error);
// The statement's time, drawn and scaled. `otherwise` is for one that gives none.
bool cursor_duration(Execution *execution, Cursor *cursor, const Statement *statement, ScaleKind scale, Time otherwise,
                     Time *duration, Error *error);
StageResult cursor_mark(const Execution *execution, Cursor *cursor, int mark, Primitive *primitive);
bool cursor_membership(const Execution *execution, const Cursor *cursor, const Statement *statement,
                       Membership *membership, Error *error);

// communication.c
// Whether this stage of an operation or a batch is one at which other threads can get ahead.
bool communication_needs_turn(const Execution *execution, const Cursor *cursor, const Statement *statement, int stage);
StageResult communication_stage(Execution *execution, Cursor *cursor, const Statement *statement, int stage,
                                Primitive *primitive, Error *error);
StageResult wait_stage(Execution *execution, Cursor *cursor, const Statement *statement, int stage,
                       Primitive *primitive);

#endif
