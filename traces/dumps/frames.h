// Finds the user's own code in an entry's stack.
#ifndef LOCKSTEP_TRACES_DUMPS_FRAMES_H
#define LOCKSTEP_TRACES_DUMPS_FRAMES_H

#include "base/intern.h"
#include "traces/dumps/data.h"

// For one file. Zero the last two.
typedef struct {
    Interner *interner;
    Arena *scratch;
    Map by_stack;
    VEC(const Site *) sites;
} SiteFinder;

// NULL if the entry has no frames.
const Site *site_of_frames(SiteFinder *finder, Data frames);
void site_finder_free(SiteFinder *finder);

#endif
