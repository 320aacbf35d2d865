// `check` and `run` for many settings of one input, and the search for the best of them.
#ifndef LOCKSTEP_ANALYSIS_WHATIF_WHATIF_H
#define LOCKSTEP_ANALYSIS_WHATIF_WHATIF_H

#include "analysis/check/check.h"
#include "analysis/timing/run.h"

enum { VARIANT_LIMIT = 4096 };

typedef struct {
    double low, high;
    Dimension dimension;
    bool whole;
} Range;

// One key, and the values that it takes.
typedef struct {
    Assignment given;
    NameVec values; // Empty for a range.
    Range range;
} Axis;

// What is kept of one prediction, since a sweep's schedules would not all fit in memory.
typedef struct {
    Assignments settings; // One for each axis.
    bool refused;         // The search came to a value that the input does not take.
    Verdict verdict;
    Time step, pace; // NONE without steps,
    Time total;      // or if it hangs.
    Time time;       // Whichever of those the sweep judges by.
    Time exposed;    // Communication on the average rank, in one step if there are any.
    double hidden;
    int basis;
    int nodes;
    const char *stragglers; // Or NULL, as are the next two.
    const char *finding;
    const char *description;
    NameVec notes;
    Arena arena;
} Variant;

// Gives whatever else the caller wants to keep. It is called from several threads.
typedef const char *Describer(const Assignments *settings, const Schedule *schedule, const Report *report,
                              const Timing *timing, Arena *arena);

// Keeps predictions as they are made, so that a sweep can be taken up again, or shared between processes.
typedef struct SweepStore {
    void *context;
    // Only variants whose place leaves the remainder `share` are predicted, and the others count as refused.
    // With several shares, a search stops after its first grid.
    int share, shares;
    // Once the values are known to be good. `most_variants` includes the baseline, and what a search can add.
    bool (*begin)(void *context, size_t most_variants, Error *error);
    // Gives whether it has filled in the variant, whose settings are there already. Called from several threads,
    bool (*recall)(void *context, size_t place, Variant *variant);
    // as is this, after a prediction. Its failure ends the sweep.
    bool (*keep)(void *context, size_t place, const Variant *variant, const Schedule *schedule, const Report *report,
                 Error *error);
} SweepStore;

// Set the first five, and zero the rest.
typedef struct {
    const Schedule *base;
    CheckRequest request;
    Describer *describe; // Or NULL.
    ProgressLine *progress;
    const SweepStore *store; // Or NULL.
    VEC(Axis) axes;
    VEC(Variant) variants; // The first is the baseline, which has no settings.
    size_t predicted;
    bool by_pace; // In some variant the host runs ahead of its GPU, so a step is timed until its GPU work is done.
    NameVec notes;
    Arena arena;
} WhatifSweep;

// Takes KEY=V1,V2,..., and with `ranges` also KEY=LOW..HIGH.
bool sweep_add_axis(WhatifSweep *sweep, const Assignment *given, bool ranges, Error *error);
// Predicts the baseline and every combination of the axes' values. A range is searched.
bool sweep_run(WhatifSweep *sweep, Error *error);
// The place of the fastest variant that passes `check`, the baseline aside; or NONE.
int sweep_best(const WhatifSweep *sweep);
void sweep_free(WhatifSweep *sweep);

bool variant_passes(const WhatifSweep *sweep, const Variant *variant);

bool variants_agree_except_in(const Variant *a, const Variant *b, size_t axis);

// As in "world=8 bucket_cap=4MiB".
Text variant_name(const Variant *variant);

#endif
