// Stores equal byte strings once, so that they compare by address. Safe to share between threads.
#ifndef LOCKSTEP_BASE_INTERN_H
#define LOCKSTEP_BASE_INTERN_H

#include <pthread.h>

#include "base/map.h"
#include "base/vec.h"

typedef struct {
    pthread_mutex_t lock;
    Arena arena;
    Map by_hash;
    VEC(struct Interned) entries;
    size_t bytes; // Of all the entries.
} Interner;

void interner_init(Interner *interner);
void interner_free(Interner *interner);

// The copy is aligned for any of our structs and followed by a NUL. A struct must have no padding.
const void *intern_bytes(Interner *interner, const void *data, size_t size);
const char *intern_string(Interner *interner, const char *text);
const char *intern_format(Interner *interner, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
