// The fewest ranks, rounds and statements that fail in the same way.
#ifndef LOCKSTEP_ANALYSIS_SHRINK_SHRINK_H
#define LOCKSTEP_ANALYSIS_SHRINK_SHRINK_H

#include "analysis/check/check.h"

typedef struct {
    int ranks;
    int statements; // Blocks count, and declarations do not.
    int loops;
} ScheduleSize;

typedef struct {
    Text text;
    Verdict verdict;
    FindingKind kind;
    ScheduleSize before, after;
    Ranks origins; // The original number of each rank.
    bool resized;  // The formulas were given a smaller `world`, so the ranks need not do what they did.
    bool cut_short;
    int checks;
} Shrunk;

// `text` is what convert_schedule gives for the schedule. If `written`, its lines are the user's, and the result
// refers to them. `shrunk` is zeroed, and is the caller's to free.
bool shrink_schedule(const char *file, const char *text, bool written, CheckRequest request, Shrunk *shrunk,
                     Error *error);
void shrunk_free(Shrunk *shrunk);

#endif
