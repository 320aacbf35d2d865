#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct MapSlot {
    uint64_t key;
    int index_plus_one;
};

static struct MapSlot *slot_for(const Map *map, uint64_t key) {
    size_t at = hash_mix(key) & (map->capacity - 1);
    while (map->slots[at].index_plus_one && map->slots[at].key != key) {
        at = (at + 1) & (map->capacity - 1);
    }
    return &map->slots[at];
}

static void grow(Map *map) {
    Map old = *map;
    map->capacity = MAX(old.capacity * 2, 16);
    map->slots = memory_zeroed(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].index_plus_one) {
            *slot_for(map, old.slots[i].key) = old.slots[i];
        }
    }
    free(old.slots);
}

int map_get(const Map *map, uint64_t key) {
    return map->count ? slot_for(map, key)->index_plus_one - 1 : NONE;
}

void map_put(Map *map, uint64_t key, int index) {
    if (map->count * 2 >= map->capacity) {
        grow(map);
    }
    struct MapSlot *slot = slot_for(map, key);
    map->count += !slot->index_plus_one;
    *slot = (struct MapSlot){key, index + 1};
}

int map_number(Map *map, uint64_t key) {
    int index = map_get(map, key);
    if (index == NONE) {
        index = (int)map->count;
        map_put(map, key, index);
    }
    return index;
}

void map_free(Map *map) {
    free(map->slots);
    *map = (Map){0};
}

uint64_t hash_bytes(const void *data, size_t size) {
    const char *at = data;
    uint64_t hash = size;
    uint64_t word = 0;
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
    }
    word = 0;
    if (size) {
        memcpy(&word, at, size);
    }
    return hash_mix(hash ^ word);
}
