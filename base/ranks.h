// Sets of ranks, and how they are written.
#ifndef LOCKSTEP_BASE_RANKS_H
#define LOCKSTEP_BASE_RANKS_H

#include "base/text.h"

enum { WORLD_LIMIT = 1 << 20 };

// Ascending and without repeats, once ranks_tidy has run.
typedef IntVec Ranks;

void ranks_tidy(Ranks *ranks);
// Appends; the result needs tidying.
void ranks_add_all(Ranks *ranks, const Ranks *more);
bool ranks_contain(const Ranks *ranks, int rank);

// "0-2, 5". A long list is cut, and ends with the count.
Phrase ranks_list(const Ranks *ranks);
// "rank 3", "ranks 0-2, 5" or "no rank".
Phrase ranks_phrase(const Ranks *ranks);

static inline const char *ranks_agree(const Ranks *ranks, const char *one, const char *several) {
    return ranks->count == 1 ? one : several;
}

#endif
