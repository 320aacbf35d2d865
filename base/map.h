// A hash map from 64-bit keys to indices. A zeroed one is empty.
#ifndef LOCKSTEP_BASE_MAP_H
#define LOCKSTEP_BASE_MAP_H

#include <stddef.h>
#include <stdint.h>

enum { NONE = -1 };

typedef struct {
    struct MapSlot *slots;
    size_t count, capacity;
} Map;

// NONE if the key is absent.
int map_get(const Map *map, uint64_t key);
void map_put(Map *map, uint64_t key, int index);
// Numbers keys 0, 1, 2, ... in the order in which they are first seen.
int map_number(Map *map, uint64_t key);
void map_free(Map *map);

static inline uint64_t hash_mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

static inline uint64_t key_of_pair(int high, int low) {
    return (uint64_t)(uint32_t)high << 32 | (uint32_t)low;
}

uint64_t hash_bytes(const void *data, size_t size);

#endif
