// Writes what each rank does as one program: what repeats becomes `repeat`, and what differs goes under `if`.
//
// Lines and blocks are numbered, equal ones alike, so a rank is a list of numbers.
#ifndef LOCKSTEP_TRACES_PRINTER_FOLD_H
#define LOCKSTEP_TRACES_PRINTER_FOLD_H

#include "base/intern.h"
#include "base/ranks.h"

typedef struct {
    const int *items;
    size_t count;
} Items;

// Ranks whose lists are equal.
typedef struct {
    Items items;
    Ranks ranks;
} Peers;

typedef struct {
    Interner interner;
    VEC(const struct FoldNode *) nodes;
    Map node_by_address;
    VEC(Peers) peers;
    Map peers_by_items;
    VEC(struct PeerSet) sets;
    Map set_by_parts;
    Ranks ranks;
} Folder;

void folder_init(Folder *folder);
void folder_free(Folder *folder);

int folder_line(Folder *folder, const char *text);
// `header { body }`.
int folder_block(Folder *folder, const char *header, const IntVec *body);
// In ascending order. The conditions say nothing certain of a rank that is never added.
void folder_add_rank(Folder *folder, int rank, const IntVec *items);
void folder_print(Folder *folder, Text *text);

// For lines whose words depend on all that they have come to stand for. They are numbered as they are printed.
typedef struct {
    void *state;
    // First, for each line of each rank, in the order in which they were added.
    void (*visit)(void *state, int number, const char *line, int rank);
    void (*spell)(void *state, int number, const char *line, Text *text);
} Speller;

void folder_print_spelt(Folder *folder, const Speller *speller, Text *text);

#endif
