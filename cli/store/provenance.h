// What a stored run was asked: its command, input and settings.
#ifndef LOCKSTEP_CLI_STORE_PROVENANCE_H
#define LOCKSTEP_CLI_STORE_PROVENANCE_H

#include "cli/options.h"

typedef struct {
    const char *path;
    int64_t bytes;
    const char *sha256;
} InputDigest;

typedef struct {
    const char *command;
    const char *input;  // The arguments, as they were given.
    const char *digest; // NULL if the input came from a pipe and was not kept.
    VEC(InputDigest) files;
    Assignments settings;
    uint64_t seed;
    Arena arena;
} Provenance;

// `files` are those that were read. `text` is the input's own, if that is a schedule, or NULL.
Provenance provenance_of(const Options *options, const NameVec *files, const char *text);
void provenance_free(Provenance *provenance);

// In hexadecimal.
const char *sha256_of_text(Arena *arena, const char *text);
// NULL unless it is a file that can be read again.
const char *sha256_of_file(Arena *arena, const char *path, int64_t *bytes);

#endif
