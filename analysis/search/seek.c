// The search for a hang under one resolution. Two narrower searches come first, and often settle it at any size:
//
// - with one thread a rank, a branch that only waits cannot prevent a hang, so all of those are simply taken;
// - a few ranks stand for all that are interchangeable with them.
//
// A hang that they find is real, and is reported if the whole search finds no shorter way to one.
#include "analysis/search/explore.h"

bool trial_hangs(const Trial *trial) {
    return !trial->finished && !trial->out_of_turn;
}

// Takes over `narrow`, whose hang the whole search need not find again.
static void fall_back_on(Exploration *narrow, Exploration *whole) {
    whole->search.succeeded |= narrow->search.succeeded;
    if (narrow->search.failed && !whole->search.failed) {
        Exploration unsuccessful = *whole;
        whole->search.failed = whole->roundabout = true;
        whole->witness = narrow->witness;
        whole->trace = narrow->trace;
        narrow->witness = unsuccessful.witness;
        narrow->trace = unsuccessful.trace;
    }
    exploration_free(narrow);
}

// With all ranks, there can be a longer circle of waits, or more chances to differ. Not if none has a decision of its
// own to make, though, or if the few fail anyway.
static bool holds_for_all(const Exploration *few) {
    return few->of_all || (few->search.complete && (!few->search.ranks_decide || !few->search.succeeded));
}

static bool seek_among_few_then_all(Explorer *explorer, Exploration *exploration) {
    bool sound = explore(explorer, (Goal){.sought = SEEK_HANG}, CAST_OF_FEW, exploration);
    if (!sound || holds_for_all(exploration)) {
        return sound;
    }
    Exploration few = *exploration;
    explorer->knows_failure |= few.search.failed;
    explorer->knows_success |= few.search.succeeded;
    sound = explore(explorer, (Goal){.sought = SEEK_HANG}, CAST_OF_ALL, exploration);
    fall_back_on(&few, exploration);
    return sound;
}

static bool seek_with_most_waiting(const Explorer *whole, Exploration *exploration) {
    Explorer explorer;
    explorer_init(&explorer, whole->check, whole->schedule, whole->resolution, SEEK_HANG);
    explorer.outlook.waits_most = true;
    bool sound = seek_among_few_then_all(&explorer, exploration);
    explorer_free(&explorer);
    return sound;
}

bool seek_hang(Explorer *explorer, Exploration *exploration) {
    if (!explorer->outlook.has_waiting_branches) {
        return seek_among_few_then_all(explorer, exploration);
    }
    bool sound = seek_with_most_waiting(explorer, exploration);
    if (!sound || (exploration->search.complete && !exploration->search.failed)) {
        return sound;
    }
    Exploration waiting = *exploration;
    explorer->knows_failure = waiting.search.failed;
    explorer->knows_success = waiting.search.succeeded;
    sound = seek_among_few_then_all(explorer, exploration);
    fall_back_on(&waiting, exploration);
    return sound;
}
