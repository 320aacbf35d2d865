#include "base/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_SIZE = 64 * 1024 };

struct ArenaBlock {
    ArenaBlock *next;
    size_t size;
    char data[];
};

static void *checked(void *block) {
    if (!block) {
        fputs("lockstep: out of memory\n", stderr);
        abort();
    }
    return block;
}

void *memory_zeroed(size_t count, size_t size) {
    return checked(calloc(MAX(count, 1), size));
}

void *memory_resize(void *block, size_t count, size_t size) {
    return checked(count > SIZE_MAX / size ? NULL : realloc(block, MAX(count, 1) * size));
}

static ArenaBlock *add_block(Arena *arena, size_t size) {
    ArenaBlock *block = arena->spare;
    if (block && size == BLOCK_SIZE) {
        arena->spare = block->next;
    } else {
        block = memory_resize(NULL, sizeof *block + size, 1);
    }
    block->size = size;
    block->next = arena->blocks;
    arena->blocks = block;
    return block;
}

void *arena_raw_in_new_block(Arena *arena, size_t size) {
    if (size > BLOCK_SIZE / 4) {
        return add_block(arena, size)->data;
    }
    char *result = add_block(arena, BLOCK_SIZE)->data;
    arena->next = result + size;
    arena->left = BLOCK_SIZE - size;
    return result;
}

void *arena_zeroed(Arena *arena, size_t count, size_t size) {
    return memset(arena_raw(arena, count * size), 0, count * size);
}

void *arena_copy(Arena *arena, const void *data, size_t size) {
    void *copy = arena_raw(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_string(Arena *arena, const char *text, size_t length) {
    char *copy = arena_raw(arena, length + 1);
    if (length) {
        memcpy(copy, text, length);
    }
    copy[length] = '\0';
    return copy;
}

void arena_reset(Arena *arena) {
    while (arena->blocks) {
        ArenaBlock *block = arena->blocks;
        arena->blocks = block->next;
        if (block->size == BLOCK_SIZE) {
            block->next = arena->spare;
            arena->spare = block;
        } else {
            free(block);
        }
    }
    arena->next = NULL;
    arena->left = 0;
}

void arena_free(Arena *arena) {
    arena_reset(arena);
    while (arena->spare) {
        ArenaBlock *block = arena->spare;
        arena->spare = block->next;
        free(block);
    }
}
