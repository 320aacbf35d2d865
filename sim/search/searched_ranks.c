#include "sim/search/searched_ranks.h"

#include "base/map.h"

// Two can disagree.
enum { FEW = 2 };

SearchedRanks cast_of(SearchedRanksSize size, int world, const int *kin, int lead) {
    SearchedRanks cast = {.size = size};
    if (size == CAST_OF_ONE) {
        vec_push(&cast.ranks, lead);
        return cast;
    }
    int *taken = memory_zeroed(world, sizeof *taken);
    for (int rank = 0; rank < world; rank++) {
        if (size == CAST_OF_ALL || taken[kin[rank]]++ < FEW || rank == lead) {
            vec_push(&cast.ranks, rank);
        }
    }
    cast.size = cast.ranks.count == (size_t)world ? CAST_OF_ALL : size;
    free(taken);
    return cast;
}

int cast_place(const SearchedRanks *cast, int rank) {
    if (cast->size == CAST_OF_ALL) {
        return rank;
    }
    const int *found = bsearch(&rank, cast->ranks.items, cast->ranks.count, sizeof rank, compare_ints);
    return found ? (int)(found - cast->ranks.items) : NONE;
}
