// Runs a schedule's programs as the engine's workload. Each host thread has a cursor that yields primitives.
#ifndef LOCKSTEP_MODELS_EXECUTION_H
#define LOCKSTEP_MODELS_EXECUTION_H

#include "models/rules.h"
#include "models/schedule.h"

// Statements that one run may execute, over all its ranks.
#define STATEMENT_LIMIT ((int64_t)500 * 1000 * 1000)

// How times such as 2ms..8ms are drawn.
typedef struct {
    uint64_t seed;
    bool extremes; // Not at random, but at one end of each range:
    bool slow;     // this one,
    bool has_odd;  // or the other for the ranks whose bits under `odd_mask` are `odd_bits`;
    int odd_mask, odd_bits;
    bool odd_on_host_only; // for all their times, or only their hosts'.
} Draws;

// Makes time measure order alone: nothing lasts, except that one rank takes 1 ns to pass one mark.
// A host's clock then counts the passes of that mark that certainly lie before it.
typedef struct {
    bool active;
    int rank;
    int slow_mark;
    int watched_mark;
} Probe;

// Barriers have marks of their own, after the user's.
static inline int barrier_mark(const Schedule *schedule, int family, bool passed) {
    return (int)schedule->marks.count + 2 * family + passed;
}

typedef struct {
    Resolution resolution;
    Draws draws;
    Probe probe;
} Conditions;

typedef struct {
    const Schedule *schedule;
    Conditions conditions;
    Workload workload;
    Arena arena;
    struct Cursor *cursors;
    Placement *placements; // Of each group.
    VEC(Part) parts;
    int64_t executed;
} Execution;

// The execution must stay at its address.
void execution_init(Execution *execution, const Schedule *schedule, Conditions conditions);
void execution_free(Execution *execution);

// About how many statements a run executes, from a look at a few ranks and without running any loop.
double estimate_statements(const Schedule *schedule);

#endif
