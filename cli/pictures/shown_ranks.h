// Which ranks a picture shows, where it has no room for all.
#ifndef LOCKSTEP_CLI_PICTURES_SHOWN_RANKS_H
#define LOCKSTEP_CLI_PICTURES_SHOWN_RANKS_H

#include "cli/pictures/scene.h"

// Ranks whose spans have the same kinds, places and times. The first is drawn for all.
typedef struct {
    Ranks ranks;
    const char *mark; // "culprit", "suspect", "straggler" or NULL.
    double interest;
} RankClass;

typedef struct {
    VEC(RankClass) roles; // In the order of their first ranks.
    int left_out;         // Ranks that no role stands for.
} ShownRanks;

typedef struct {
    size_t apart; // Up to this many ranks have a role each, alike or not.
    size_t roles;
    size_t spans; // Fewer roles are taken to stay within it, but never fewer than a handful.
} ShownRanksLimits;

// Culprits come first, then stragglers, the critical path's ranks and the commonest roles; the rest are spread evenly.
// Ranks that the user has named are taken as they are.
ShownRanks cast_for(const Scene *scene, ShownRanksLimits limits);
void cast_free(ShownRanks *cast);

#endif
