// Which part of a sweep is this process's, among those that a launcher has started.
#ifndef LOCKSTEP_CLI_STORE_SHARE_H
#define LOCKSTEP_CLI_STORE_SHARE_H

#include "base/error.h"
#include "base/text.h"

typedef struct {
    int index; // From 0.
    int count;
} SweepShare;

// `asked` is "2/8", or NULL to look at the environment.
bool find_share(const char *asked, SweepShare *share, Error *error);
// "sweep.db" gives "sweep.NAME.db".
const char *path_of_share(Arena *arena, const char *path, const char *name);

#endif
