// The ranks that a search runs, which can be far fewer than all.
//
// Leaving a rank out only spares the others some waiting, so any run of all ranks is also a run of the few. And a rank
// that copies an interchangeable one changes nothing for the others, so any run of the few extends to all.
#ifndef LOCKSTEP_SIM_SEARCH_SEARCHED_RANKS_H
#define LOCKSTEP_SIM_SEARCH_SEARCHED_RANKS_H

#include "base/ranks.h"

typedef enum {
    CAST_OF_ALL,
    CAST_OF_FEW, // The lead, and two of each kind of rank.
    CAST_OF_ONE, // The lead alone, for which whatever it waits for comes.
} SearchedRanksSize;

typedef struct {
    SearchedRanksSize size; // CAST_OF_ALL if the few are all.
    Ranks ranks;
} SearchedRanks;

// `kin` gives for each rank the lowest that is interchangeable with it. `lead` is NONE if there is none.
SearchedRanks cast_of(SearchedRanksSize size, int world, const int *kin, int lead);
// Where the rank is in `ranks`, or NONE.
int cast_place(const SearchedRanks *cast, int rank);

#endif
