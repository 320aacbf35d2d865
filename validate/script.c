// Both ends are the same build, which their greeting checks, so structures travel as they lie in memory.
#include "validate/script.h"

#include <string.h>

static void put_array(Text *bytes, const void *items, size_t count, size_t size) {
    text_add_bytes(bytes, (const char *)&count, sizeof count);
    if (count) {
        text_add_bytes(bytes, items, count * size);
    }
}

#define put_vec(bytes, vec) put_array(bytes, (vec)->items, (vec)->count, sizeof *(vec)->items)

typedef struct {
    const char *next;
    size_t left;
    bool sound;
} Reader;

static void take(Reader *reader, void *item, size_t size) {
    reader->sound &= size <= reader->left;
    if (reader->sound && size) {
        memcpy(item, reader->next, size);
        reader->next += size;
        reader->left -= size;
    }
}

static void *take_array(Reader *reader, void *items, size_t *count, size_t size) {
    take(reader, count, sizeof *count);
    reader->sound &= *count <= reader->left / size;
    *count = reader->sound ? *count : 0;
    items = memory_resize(items, *count + 1, size);
    take(reader, items, *count * size);
    return items;
}

#define take_vec(reader, vec)                                                                                          \
    ((vec)->items = take_array(reader, (vec)->items, &(vec)->count, sizeof *(vec)->items),                             \
     (vec)->capacity = (vec)->count)

void script_pack(const Script *script, Text *bytes) {
    text_add_bytes(bytes, (const char *)&script->shape, sizeof script->shape);
    put_vec(bytes, &script->actions);
    put_vec(bytes, &script->transfers);
    put_vec(bytes, &script->communicators);
    put_vec(bytes, &script->strands);
    put_vec(bytes, &script->ranks);
    put_vec(bytes, &script->sizes);
}

bool script_unpack(const Text *bytes, Script *script) {
    Reader reader = {bytes->items, bytes->count, true};
    take(&reader, &script->shape, sizeof script->shape);
    take_vec(&reader, &script->actions);
    take_vec(&reader, &script->transfers);
    take_vec(&reader, &script->communicators);
    take_vec(&reader, &script->strands);
    take_vec(&reader, &script->ranks);
    take_vec(&reader, &script->sizes);
    return reader.sound && !reader.left;
}

void script_free(Script *script) {
    vec_free(&script->actions);
    vec_free(&script->transfers);
    vec_free(&script->communicators);
    vec_free(&script->strands);
    vec_free(&script->ranks);
    vec_free(&script->sizes);
}

int64_t member_share(const ScriptTransfer *transfer, const ScriptCommunicator *communicator) {
    return has_shares(transfer->kind) ? (transfer->bytes + communicator->size - 1) / communicator->size
                                      : transfer->bytes;
}

// A schedule gives each member's total alone. The smaller of the two shares fits both members' buffers.
int64_t all_to_all_share(const Script *script, const ScriptTransfer *transfer, const ScriptCommunicator *communicator,
                         int other) {
    int64_t theirs =
        transfer->uneven_sizes == NONE ? transfer->bytes : script->sizes.items[transfer->uneven_sizes + other];
    return (MIN(transfer->bytes, theirs) + communicator->size - 1) / communicator->size;
}

void journal_pack(const Journal *journal, Text *bytes) {
    text_add_bytes(bytes, (const char *)&journal->head, sizeof journal->head);
    put_vec(bytes, &journal->entries);
}

bool journal_unpack(const Text *bytes, Journal *journal) {
    Reader reader = {bytes->items, bytes->count, true};
    take(&reader, &journal->head, sizeof journal->head);
    take_vec(&reader, &journal->entries);
    journal->head.fault.text[sizeof journal->head.fault.text - 1] = '\0';
    return reader.sound && !reader.left;
}
