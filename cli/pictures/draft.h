// A file that is put together in memory, and then written whole or not at all.
#ifndef LOCKSTEP_CLI_PICTURES_DRAFT_H
#define LOCKSTEP_CLI_PICTURES_DRAFT_H

#include <stdio.h>

#include "base/error.h"
#include "base/text.h"

// It must not move while it is open.
typedef struct {
    FILE *file;
    Text text; // Valid once it is closed, and the caller's to free.
} FileDraft;

void file_draft_open(FileDraft *draft);
void file_draft_close(FileDraft *draft);
// Closes and frees it.
bool file_draft_save(FileDraft *draft, const char *path, Error *error);

#endif
