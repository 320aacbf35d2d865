#include "models/witness.h"

static uint64_t place_of(int thread, int choice, int64_t pass) {
    return hash_mix(hash_mix(key_of_pair(thread, choice)) + (uint64_t)pass);
}

void witness_add_pick(Witness *witness, Pick pick) {
    if (witness_option(witness, pick.thread, pick.choice, pick.pass) == NONE) {
        map_put(&witness->pick_by_place, place_of(pick.thread, pick.choice, pick.pass), pick.option);
        vec_push(&witness->picks, pick);
    }
}

int witness_option(const Witness *witness, int thread, int choice, int64_t pass) {
    return map_get(&witness->pick_by_place, place_of(thread, choice, pass));
}

void witness_add_turn(Witness *witness, int rank, int slot) {
    while (witness->turns.count <= (size_t)rank) {
        vec_push(&witness->turns, (IntVec){0});
    }
    vec_push(&witness->turns.items[rank], slot);
}

Witness witness_without(const Witness *witness, size_t first, size_t end) {
    Witness copy = {.resolution = witness->resolution, .times = witness->times, .late = witness->late};
    for (size_t i = 0; i < witness->picks.count; i++) {
        if (i < first || i >= end) {
            witness_add_pick(&copy, witness->picks.items[i]);
        }
    }
    for (size_t rank = 0; rank < witness->turns.count; rank++) {
        vec_each (slot, &witness->turns.items[rank]) {
            witness_add_turn(&copy, (int)rank, *slot);
        }
    }
    return copy;
}

void witness_free(Witness *witness) {
    vec_each (turns, &witness->turns) {
        vec_free(turns);
    }
    vec_free(&witness->turns);
    vec_free(&witness->picks);
    map_free(&witness->pick_by_place);
    *witness = (Witness){0};
}
