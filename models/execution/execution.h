// Runs a schedule's programs as the engine's workload. Each host thread has a cursor that yields primitives.
#ifndef LOCKSTEP_MODELS_EXECUTION_EXECUTION_H
#define LOCKSTEP_MODELS_EXECUTION_EXECUTION_H

#include "base/bytes.h"
#include "models/outlook.h"
#include "models/witness.h"

// Statements that one run may execute, over all its ranks.
#define STATEMENT_LIMIT ((int64_t)500 * 1000 * 1000)

// Barriers have marks of their own, after the user's.
static inline int barrier_mark(const Schedule *schedule, int family, bool passed) {
    return (int)schedule->marks.count + 2 * family + passed;
}

typedef struct {
    Resolution resolution;
    Draws draws;
    const Witness *witness; // Settles the choices in place of the draws, and forces its order of threads. Or NULL.
    Witness *record;        // Gets the choices that do not go the usual way. Or NULL.
    bool shows_marks;
    bool shows_buffers;
    const Outlook *outlook; // For the search, which then makes the choices that can matter. Otherwise NULL.
} Conditions;

// Those under which a run takes the witness's way. The witness must outlive the run.
static inline Conditions conditions_of(const Witness *witness) {
    return (Conditions){.resolution = witness->resolution, .draws = witness->times, .witness = witness};
}

typedef struct {
    Time shortest, spread;
    ScaleKind scale;
    int part; // If it is the time of communication.
} DrawnTime;

typedef struct {
    Question question;
    Pick pick;
} AskedChoice;

// All that a run has left to chance, in the order in which its cursors came to it.
typedef struct {
    VEC(DrawnTime) times;
    VEC(AskedChoice) choices;
} Chances;

typedef struct {
    const Schedule *schedule;
    Conditions conditions;
    Chances *chances; // Is added to, if it is not NULL.
    Workload workload;
    Arena arena;
    struct Cursor *cursors;
    Placement *placements; // Of each group.
    CostMemo costs;
    VEC(Part) parts;
    VEC(BufferUse) uses;
    int64_t executed;
    int64_t *draws_made;    // By choice, for each `maybe`.
    int64_t *shared_passes; // By choice: how often any rank has drawn it.
    Bytes *shared_options;  // By choice and pass: how a run of extreme draws has settled it for all ranks.
    double weight;          // How much likelier this run is than its boosted draws made it.
} Execution;

// The execution must stay at its address.
void execution_init(Execution *execution, const Schedule *schedule, Conditions conditions);
void execution_free(Execution *execution);

// The execution must have an outlook.
Subject execution_subject(Execution *execution);

// In a run of extreme draws, the first rank to come to a `maybe same` judges its branches for all ranks, with its own
// `let`s and loop variables. Where the others' may differ, it can be wrong, and which rank is first can matter.
bool shared_extremes_are_guessed(const Schedule *schedule);

// Whether the fault's first rank gets to its point, were nothing to hold it up; if not, how many points it passes.
bool fault_is_reached(const Schedule *schedule, int index, Draws draws, bool *reached, int64_t *points, Error *error);

// The host and GPU time of the statements from `from` up to `to`, were each as slow as it can be.
double estimate_time(Program program, const Scope *scope, int loop_depth, int from, int to);
// About how many statements one rank executes in the loop at this place.
double estimate_loop(Program program, const Scope *scope, int loop_depth, int at);
// About how many statements a run executes, from a look at a few ranks and without running any loop.
double estimate_statements(const Schedule *schedule);

#endif
