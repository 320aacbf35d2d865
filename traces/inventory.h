// What an input holds: each kind of file, with the ranks that it covers.
#ifndef LOCKSTEP_TRACES_INVENTORY_H
#define LOCKSTEP_TRACES_INVENTORY_H

#include "traces/load.h"

typedef struct {
    const char *kind; // "dumps", or for logs, all their kinds.
    NameVec commands; // That can use it.
    NameVec files;
    int world; // 0 if it cannot be read.
    bool world_is_stated;
    Ranks missing;
    const char *contents; // Logs: what they tell of. Otherwise NULL.
    const char *problem;  // Why it cannot be read, or NULL.
    NameVec warnings;
} InventoryEntry;

// Ready for use when zeroed.
typedef struct {
    VEC(InventoryEntry) entries;
    NameVec skipped; // Files of no known kind.
    Arena arena;
} Inventory;

// A kind that cannot be read is no error: its holding says why.
bool take_inventory(const NameVec *paths, Inventory *inventory, Error *error);
void inventory_free(Inventory *inventory);

#endif
