// Growable arrays. A zeroed one is empty. The macros evaluate `vec` more than once.
#ifndef LOCKSTEP_BASE_VEC_H
#define LOCKSTEP_BASE_VEC_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define VEC(Type)                                                                                                      \
    struct {                                                                                                           \
        Type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }

typedef VEC(int) IntVec;
typedef VEC(int64_t) Int64Vec;
typedef VEC(const char *) NameVec;

static inline void *vec_grown(void *items, size_t *capacity, size_t wanted, size_t size) {
    if (items && wanted <= *capacity) {
        return items;
    }
    *capacity = MAX(wanted, MAX(*capacity * 2, 4));
    return memory_resize(items, *capacity, size);
}

#define vec_reserve(vec, wanted)                                                                                       \
    ((vec)->items = vec_grown((vec)->items, &(vec)->capacity, wanted, sizeof(__typeof__(*(vec)->items))))
#define vec_push(vec, ...)                                                                                             \
    (vec_reserve(vec, (vec)->count + 1), (vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++)
#define vec_insert(vec, at, ...)                                                                                       \
    (vec_reserve(vec, (vec)->count + 1),                                                                               \
     memmove((vec)->items + (at) + 1, (vec)->items + (at), ((vec)->count++ - (at)) * sizeof(*(vec)->items)),           \
     (vec)->items[at] = (__VA_ARGS__))
#define vec_remove(vec, at)                                                                                            \
    memmove((vec)->items + (at), (vec)->items + (at) + 1, (--(vec)->count - (at)) * sizeof(*(vec)->items))
#define vec_last(vec) ((vec)->items[(vec)->count - 1])
#define vec_pop(vec) ((vec)->items[--(vec)->count])
#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)
#define vec_sort(vec, compare)                                                                                         \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare) : (void)0)

// The vector must not grow inside the loop.
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared.
#define vec_each(item, vec)                                                                                            \
    for (__typeof__(&*(vec)->items) item = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; (item)++)

// NOLINTEND(bugprone-macro-parentheses)

// -1, 0 or 1, for comparison functions.
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

int compare_ints(const void *a, const void *b);
int compare_int64s(const void *a, const void *b);

// Sorts the values. The median of none is 0.
int64_t median_of(Int64Vec *values);

#endif
