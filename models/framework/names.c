// The streams, events, handles, stores and buffers that an expansion adds.
#include "models/framework/builder.h"

static int index_of(Map *known, NameVec *names, const char *name, int slots) {
    if (map_get(known, (uintptr_t)name) == NONE) {
        map_put(known, (uintptr_t)name, (int)names->count);
        for (int slot = 0; slot < slots; slot++) {
            vec_push(names, name);
        }
    }
    return map_get(known, (uintptr_t)name);
}

int stream_named(Builder *builder, const char *name) {
    return index_of(&builder->streams, &builder->schedule->streams, name, 1);
}

int event_named(Builder *builder, const char *name) {
    return index_of(&builder->events, &builder->schedule->events, name, 1);
}

int handle_named(Builder *builder, const char *name) {
    return index_of(&builder->events, &builder->schedule->events, name, HANDLE_EVENTS);
}

int store_named(Builder *builder, const char *name) {
    return index_of(&builder->stores, &builder->schedule->stores, name, 1);
}

int buffer_named(Builder *builder, const char *name) {
    return index_of(&builder->buffers, &builder->schedule->buffers, name, 1);
}
