// The state of a shrinking. shrink.c tries a smaller text and keeps it if it fails alike; ranks.c and statements.c
// propose what to try. Every proposal is an excerpt of the smallest text so far.
#ifndef LOCKSTEP_ANALYSIS_SHRINK_SHRINKER_H
#define LOCKSTEP_ANALYSIS_SHRINK_SHRINKER_H

#include "analysis/shrink/likeness.h"
#include "analysis/shrink/shrink.h"

// A text that has been checked.
typedef struct {
    Outline outline;
    Report report;
    Ranks origins;
    Marks marks;
} CheckedText;

typedef struct {
    const char *file;
    CheckRequest request;
    Failure wanted;
    Assignments cure; // Settings under which the original passes, and so must what is kept of it.
    Arena arena;
    const char *dropped_option; // In the next excerpt.
    ProgressLine *progress;
    CheckedText *best;
    Cut *cuts; // For the best's clauses. They are cleared after each attempt.
    Map tried; // Texts, by their hash.
    double work_left;
    Shrunk *result;
} Shrinker;

// Each gives whether the attempt became the best, which invalidates all pointers into the one before.
// With NULL, all ranks are kept.
bool try_excerpt(Shrinker *shrinker, const Ranks *ranks);
bool try_world(Shrinker *shrinker, int world);

static inline bool has_work_left(const Shrinker *shrinker) {
    return shrinker->work_left > 0;
}

// Each gives whether it got anywhere.
bool keep_ranks_of_finding(Shrinker *shrinker);
bool lower_world(Shrinker *shrinker);
bool drop_ranks(Shrinker *shrinker);
bool drop_rounds(Shrinker *shrinker);
bool drop_layers(Shrinker *shrinker);
bool drop_statements(Shrinker *shrinker);
bool drop_kinds_of_statement(Shrinker *shrinker);
bool unwrap_blocks(Shrinker *shrinker);
bool drop_pairs(Shrinker *shrinker);

#endif
