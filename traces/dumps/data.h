// Plain data, as a pickle or a JSON file holds it. A container may hold itself, so nothing may walk it blindly.
#ifndef LOCKSTEP_TRACES_DUMPS_DATA_H
#define LOCKSTEP_TRACES_DUMPS_DATA_H

#include "base/map.h"
#include "base/source.h"

typedef enum { DATA_NONE, DATA_INTEGER, DATA_REAL, DATA_STRING, DATA_LIST, DATA_DICT } DataKind;

// A pickle repeats a string or a container by reference, so a reader can keep what it made of one in `meaning`.
typedef struct {
    const char *text; // Followed by a NUL.
    const void *meaning;
    int field, dtype; // What it means as a key and as a dtype, or NONE until that is asked.
} DataString;

typedef struct Data Data;

// A dict's items are its keys and values in turn.
typedef struct {
    Data *items;
    uint32_t count, capacity;
    const void *meaning;
    bool is_shared; // A pickle's memo has it.
} DataItems;

struct Data {
    DataKind kind;
    uint32_t offset; // Of the instruction that made a pickle's number. Otherwise 0.
    union {
        int64_t integer; // Booleans too.
        DataString *string;
        DataItems *items;
    };
};

typedef VEC(Data) DataStack;

Data data_string(Arena *arena, const char *text, size_t length);

static inline Data data_container(Arena *arena, DataKind kind) {
    DataItems *items = arena_raw(arena, sizeof *items);
    *items = (DataItems){0};
    return (Data){.kind = kind, .items = items};
}

static inline void data_append(Arena *arena, DataItems *container, const Data *items, size_t count) {
    if (container->count + count > container->capacity) {
        container->capacity = (uint32_t)MAX(container->count + count, 2 * (size_t)container->capacity);
        Data *larger = arena_raw(arena, container->capacity * sizeof(Data));
        if (container->count) {
            memcpy(larger, container->items, container->count * sizeof(Data));
        }
        container->items = larger;
    }
    // Most lists have one item, which is not worth a call.
    if (count == 1) {
        container->items[container->count] = *items;
    } else if (count) {
        memcpy(container->items + container->count, items, count * sizeof(Data));
    }
    container->count += count;
}

// Takes a dump's first entries, often all, as soon as each is whole. They are then left out of the data, and each is
// good only during its call. That lets those that repeat be read quickly; see repeats.h.
typedef struct {
    bool (*take)(void *context, Data entry); // Sets the error if it fails.
    void *context;
} EntryTaker;

// Protocols 2 to 5. Whatever would import, call or build an object is refused. `taker` may be NULL.
// Of a file that is cut short, each gives the members that are whole, and the whole items of a list that is not.
bool data_from_pickle(const char *path, const Text *bytes, const EntryTaker *taker, Arena *arena, Data *data,
                      bool *is_cut, Error *error);
bool data_from_json(const char *path, const Text *text, Arena *arena, Data *data, bool *is_cut, Error *error);

// Of one dump, unpacked. Real ones have a few MiB.
#define DUMP_SIZE_LIMIT ((int64_t)256 * 1024 * 1024)
// Strings, containers and items. With it, the memory for a file is bounded whatever the file holds.
enum { DATA_ITEM_LIMIT = 20 * 1000 * 1000 };

#endif
