// Extends a run of a few ranks to all: each that was left out copies an interchangeable one.
#include "analysis/search/explore.h"

// By kin, the rank of the cast that does the least that is unusual. The lead may be late, which no other should be.
static int *choose_originals(const Explorer *explorer, const Goal *goal, const Exploration *exploration) {
    const Schedule *schedule = explorer->schedule;
    int threads = (int)schedule->threads.count / schedule->world;
    int *deviations = memory_zeroed(schedule->world, sizeof *deviations);
    int *originals = memory_zeroed(schedule->world, sizeof *originals);
    vec_each (pick, &exploration->witness.picks) {
        if (pick->thread != NONE) {
            deviations[pick->thread / threads]++;
        }
    }
    vec_each (turn, &exploration->trace.turns) {
        deviations[turn->rank] += turn->overtakes;
    }
    if (goal->sought != SEEK_HANG) {
        deviations[goal->rank] = INT32_MAX;
    }
    vec_each (rank, &goal->cast.ranks) {
        int *original = &originals[goal->kin[*rank]];
        *original = goal->kin[*rank] == *rank || deviations[*rank] < deviations[*original] ? *rank : *original;
    }
    free(deviations);
    return originals;
}

void copy_to_all_ranks(const Explorer *explorer, const Goal *goal, Exploration *exploration) {
    const Schedule *schedule = explorer->schedule;
    Witness *witness = &exploration->witness;
    int threads = (int)schedule->threads.count / schedule->world;
    int *originals = choose_originals(explorer, goal, exploration);
    IntVec *copies = memory_zeroed(schedule->world, sizeof *copies); // By original.
    for (int rank = 0; rank < schedule->world; rank++) {
        if (cast_place(&goal->cast, rank) == NONE) {
            vec_push(&copies[originals[goal->kin[rank]]], rank);
        }
    }
    for (size_t i = 0, count = witness->picks.count; i < count; i++) {
        Pick pick = witness->picks.items[i];
        if (pick.thread == NONE) {
            continue;
        }
        vec_each (rank, &copies[pick.thread / threads]) {
            witness_add_pick(witness,
                             (Pick){*rank * threads + pick.thread % threads, pick.choice, pick.pass, pick.option});
        }
    }
    for (size_t i = 0, count = exploration->trace.turns.count; i < count; i++) {
        Turn turn = exploration->trace.turns.items[i];
        const IntVec *own = &copies[turn.rank];
        vec_each (rank, own) {
            witness_add_turn(witness, *rank, turn.thread);
            turn.rank = *rank;
            if (turn.rival != NONE) { // The story tells of no others.
                vec_push(&exploration->trace.turns, turn);
            }
        }
    }
    for (int rank = 0; rank < schedule->world; rank++) {
        vec_free(&copies[rank]);
    }
    free(copies);
    free(originals);
}
