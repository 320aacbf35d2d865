// Packs plain data into bytes, and takes it out again in the same order.
#ifndef LOCKSTEP_BASE_BYTES_H
#define LOCKSTEP_BASE_BYTES_H

#include <string.h>

#include "base/vec.h"

typedef VEC(char) Bytes;

static inline void bytes_put(Bytes *bytes, const void *data, size_t size) {
    vec_reserve(bytes, bytes->count + size);
    if (size) {
        memcpy(bytes->items + bytes->count, data, size);
    }
    bytes->count += size;
}

static inline void bytes_take(const char **from, void *data, size_t size) {
    if (size) {
        memcpy(data, *from, size);
    }
    *from += size;
}

#define bytes_put_value(bytes, value) bytes_put(bytes, &(value), sizeof(value))
#define bytes_take_value(from, value) bytes_take(from, &(value), sizeof(value))
#define bytes_put_vec(bytes, vec)                                                                                      \
    (bytes_put_value(bytes, (vec)->count), bytes_put(bytes, (vec)->items, (vec)->count * sizeof(*(vec)->items)))
#define bytes_take_vec(from, vec)                                                                                      \
    (bytes_take_value(from, (vec)->count), vec_reserve(vec, (vec)->count),                                             \
     bytes_take(from, (vec)->items, (vec)->count * sizeof(*(vec)->items)))

#endif
