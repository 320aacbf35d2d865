// The longest common subsequence of two lists, by Myers's method.
#ifndef LOCKSTEP_TRACES_PRINTER_ALIGN_H
#define LOCKSTEP_TRACES_PRINTER_ALIGN_H

#include "traces/printer/fold.h"

// For each item of `b`, the index of its partner in `a`, or NONE. The caller frees it.
// Lists that are far apart get no partners, and neither do any once `*budget` steps are spent.
int *align_items(Items a, Items b, int64_t *budget);

#endif
