// One way in which a schedule can run, written down so that the engine and the harness can be made to take it.
#ifndef LOCKSTEP_MODELS_WITNESS_H
#define LOCKSTEP_MODELS_WITNESS_H

#include "models/draws.h"
#include "models/rules.h"
#include "models/schedule.h"

// A choice that does not go the usual way, which is the likelier branch or the written order.
typedef struct {
    int thread; // NONE if all ranks draw alike.
    int choice;
    int64_t pass; // From 1. An `any_order` counts one for each statement that it picks from several.
    int option;   // Whether the block of a `maybe` is taken; or which statement comes next, from 0.
} Pick;

// A host that is late for a mark.
typedef struct {
    int rank;
    int mark;
    int64_t pass; // From 1, or 0 if nobody is late.
    Time delay;
} Lateness;

// Ready for use when zeroed.
typedef struct {
    Resolution resolution;
    Draws times;
    VEC(Pick) picks;
    Map pick_by_place;
    VEC(IntVec) turns; // By rank, as far as any has some: the slots of the threads that take its first turns.
    Lateness late;
} Witness;

void witness_add_pick(Witness *witness, Pick pick);
// NONE if the choice goes the usual way.
int witness_option(const Witness *witness, int thread, int choice, int64_t pass);
void witness_add_turn(Witness *witness, int rank, int slot);
// A copy without the picks from `first` up to `end`.
Witness witness_without(const Witness *witness, size_t first, size_t end);
void witness_free(Witness *witness);

// As one word that needs no quotes in a shell; docs/search.md has its form.
void witness_write(const Witness *witness, const Schedule *schedule, Text *text);
// `witness` is zeroed, and is the caller's to free.
bool witness_read(const char *text, const Schedule *schedule, Witness *witness, Error *error);

#endif
