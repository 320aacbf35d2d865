// Plain data, as a pickle or a JSON file holds it. A container may hold itself, so nothing may walk it blindly.
#ifndef LOCKSTEP_TRACES_DUMPS_DATA_H
#define LOCKSTEP_TRACES_DUMPS_DATA_H

#include "base/source.h"

typedef enum { DATA_NONE, DATA_INTEGER, DATA_REAL, DATA_STRING, DATA_LIST, DATA_DICT } DataKind;

// A pickle repeats a string or a container by reference, so a reader can keep what it made of one in `meaning`.
typedef struct {
    const char *text; // Followed by a NUL.
    const void *meaning;
    int field;
} DataString;

typedef struct Data Data;

// A dict's items are its keys and values in turn.
typedef struct {
    Data *items;
    uint32_t count, capacity;
    const void *meaning;
} DataItems;

struct Data {
    DataKind kind;
    union {
        int64_t integer; // Booleans too.
        DataString *string;
        DataItems *items;
    };
};

typedef VEC(Data) DataStack;

Data data_string(Arena *arena, const char *text, size_t length);
Data data_container(Arena *arena, DataKind kind);
void data_append(Arena *arena, DataItems *container, const Data *items, size_t count);

// Protocols 2 to 5. Whatever would import, call or build an object is refused.
// Of a file that is cut short, each gives the members that are whole, and the whole items of a list that is not.
bool data_from_pickle(const char *path, const unsigned char *bytes, size_t size, Arena *arena, Data *data, bool *is_cut,
                      Error *error);
bool data_from_json(Source *source, Arena *arena, Data *data, bool *is_cut, Error *error);

// Of one dump, unpacked. Real ones have a few MiB.
#define DUMP_SIZE_LIMIT ((int64_t)256 * 1024 * 1024)
// Strings, containers and items. With it, the memory for a file is bounded whatever the file holds.
enum { DATA_ITEM_LIMIT = 20 * 1000 * 1000 };

#endif
