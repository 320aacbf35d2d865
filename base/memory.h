// Checked allocation, and arenas for data that is freed all at once.
#ifndef LOCKSTEP_BASE_MEMORY_H
#define LOCKSTEP_BASE_MEMORY_H

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// Neither returns NULL: input is bounded by stated limits, so running out of memory aborts.
void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));

typedef struct ArenaBlock ArenaBlock;

// Ready for use when zeroed.
typedef struct {
    ArenaBlock *blocks;
    ArenaBlock *spare;
    char *next;
    size_t left;
} Arena;

enum { ARENA_ALIGNMENT = 8 };

// For arena_raw, when the present block lacks the room.
void *arena_raw_in_new_block(Arena *arena, size_t size) __attribute__((returns_nonnull));

__attribute__((returns_nonnull)) static inline void *arena_raw(Arena *arena, size_t size) {
    size = (MAX(size, 1) + ARENA_ALIGNMENT - 1) & ~(size_t)(ARENA_ALIGNMENT - 1);
    if (size > arena->left || !arena->next) {
        return arena_raw_in_new_block(arena, size);
    }
    char *result = arena->next;
    arena->next += size;
    arena->left -= size;
    return result;
}

void *arena_zeroed(Arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(Arena *arena, const void *data, size_t size) __attribute__((returns_nonnull));
char *arena_string(Arena *arena, const char *text, size_t length) __attribute__((returns_nonnull));
// Forgets the contents and keeps the memory for the next use.
void arena_reset(Arena *arena);
void arena_free(Arena *arena);

#define arena_new(arena, Type, count) ((Type *)arena_zeroed(arena, count, sizeof(Type)))

#endif
