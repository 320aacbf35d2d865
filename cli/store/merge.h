// Brings the runs of several databases into one.
#ifndef LOCKSTEP_CLI_STORE_MERGE_H
#define LOCKSTEP_CLI_STORE_MERGE_H

#include "cli/store/database.h"

typedef struct {
    int64_t added, known;
} MergeCounts;

// All or nothing. A run that the target has already is left out, so merging again changes nothing.
bool merge_databases(const NameVec *sources, const char *target, MergeCounts *counts, Error *error);

#endif
