#include "base/intern.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"

struct Interned {
    const char *data;
    size_t size;
};

void interner_init(Interner *interner) {
    *interner = (Interner){0};
    pthread_mutex_init(&interner->lock, NULL);
}

void interner_free(Interner *interner) {
    pthread_mutex_destroy(&interner->lock);
    arena_free(&interner->arena);
    map_free(&interner->by_hash);
    vec_free(&interner->entries);
}

const void *intern_bytes(Interner *interner, const void *data, size_t size) {
    const char *found = NULL;
    uint64_t hash = hash_bytes(data, size);
    pthread_mutex_lock(&interner->lock);
    for (; !found; hash++) {
        int index = map_get(&interner->by_hash, hash);
        if (index == NONE) {
            found = arena_string(&interner->arena, data, size);
            interner->bytes += size;
            map_put(&interner->by_hash, hash, (int)interner->entries.count);
            vec_push(&interner->entries, (struct Interned){found, size});
        } else {
            const struct Interned *entry = &interner->entries.items[index];
            found = entry->size == size && (!size || memcmp(entry->data, data, size) == 0) ? entry->data : NULL;
        }
    }
    pthread_mutex_unlock(&interner->lock);
    return found;
}

const char *intern_string(Interner *interner, const char *text) {
    return intern_bytes(interner, text, strlen(text));
}

const char *intern_format(Interner *interner, const char *format, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    const char *result = intern_bytes(interner, text.items, text.count);
    vec_free(&text);
    return result;
}
