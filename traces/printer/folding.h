// What fold.c, which finds a program's layout, shares with page.c, which prints it.
#ifndef LOCKSTEP_TRACES_PRINTER_FOLDING_H
#define LOCKSTEP_TRACES_PRINTER_FOLDING_H

#include "traces/printer/fold.h"

// As a set of ranks: all those that get to the node.
enum { EVERYBODY = NONE };

// It has no padding, so that it can be interned.
typedef struct FoldNode {
    const char *text;
    Items body; // NULL for a line.
    int64_t rounds;
    int64_t set;
} LayoutNode;

// Each kind of rank by itself; their loops lined up; or their statements lined up, and loops found in the result.
typedef enum { LAYOUT_APART, LAYOUT_LOOPS_LINED_UP, LAYOUT_LINED_UP, LAYOUT_COUNT } Layout;

Items lay_out(Folder *folder, Layout layout);
const Ranks *ranks_of_set(Folder *folder, int set);

#endif
