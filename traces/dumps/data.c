#include "traces/dumps/data.h"

#include <string.h>

#include "base/units.h"
#include "traces/json.h"

Data data_string(Arena *arena, const char *text, size_t length) {
    DataString *string = arena_raw(arena, sizeof *string);
    *string = (DataString){.text = arena_string(arena, text, length), .field = NONE, .dtype = NONE};
    return (Data){.kind = DATA_STRING, .string = string};
}

typedef struct {
    Arena *arena;
    DataStack stack;
    bool second_is_list; // The open container inside the outermost.
    IntVec openings;     // Where each open container's items start on the stack.
    int pushed;
    const char *complaint;
} JsonBuilder;

static int push(JsonBuilder *builder, Data data) {
    vec_push(&builder->stack, data);
    builder->complaint = "this dump is past the limit of 20 million values";
    builder->pushed++;
    return builder->pushed < DATA_ITEM_LIMIT;
}

static int on_null(void *builder) {
    return push(builder, (Data){.kind = DATA_NONE});
}

static int on_boolean(void *builder, int value) {
    return push(builder, (Data){.kind = DATA_INTEGER, .integer = value});
}

static int on_number(void *builder, const char *text, size_t length) {
    Data number = {.kind = DATA_INTEGER};
    return push(builder, parse_decimal(text, length, 1, &number.integer) ? number : (Data){.kind = DATA_REAL});
}

static int on_string(void *context, const unsigned char *text, size_t length) {
    JsonBuilder *builder = context;
    return push(builder, data_string(builder->arena, (const char *)text, length));
}

static int on_open(void *context) {
    enum { DEEPEST = 256 };
    JsonBuilder *builder = context;
    builder->complaint = "this is nested more than 256 deep, which is the limit";
    return vec_push(&builder->openings, (int)builder->stack.count) < DEEPEST;
}

static int on_open_dict(void *context) {
    JsonBuilder *builder = context;
    builder->second_is_list &= builder->openings.count != 1;
    return on_open(builder);
}

static int on_open_list(void *context) {
    JsonBuilder *builder = context;
    builder->second_is_list |= builder->openings.count == 1;
    return on_open(builder);
}

static int close_as(JsonBuilder *builder, DataKind kind) {
    size_t first = vec_pop(&builder->openings);
    Data container = data_container(builder->arena, kind);
    data_append(builder->arena, container.items, builder->stack.items + first, builder->stack.count - first);
    builder->stack.count = first;
    return push(builder, container);
}

static int on_close_dict(void *builder) {
    return close_as(builder, DATA_DICT);
}

static int on_close_list(void *builder) {
    return close_as(builder, DATA_LIST);
}

static void close_what_is_whole(JsonBuilder *builder) {
    size_t kept = builder->second_is_list ? 2 : 1;
    if (builder->openings.count > kept) {
        builder->stack.count = builder->openings.items[kept];
        builder->openings.count = kept;
    }
    if (builder->openings.count == 2) {
        close_as(builder, DATA_LIST);
    }
    builder->stack.count -= builder->stack.count % 2;
    builder->openings.count = 0;
    vec_push(&builder->openings, 0);
    close_as(builder, DATA_DICT);
}

bool data_from_json(const char *path, const Text *text, Arena *arena, Data *data, bool *is_cut, Error *error) {
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_open_dict,
                                             .yajl_map_key = on_string,
                                             .yajl_end_map = on_close_dict,
                                             .yajl_start_array = on_open_list,
                                             .yajl_end_array = on_close_list};
    JsonBuilder builder = {.arena = arena};
    vec_reserve(&builder.stack, 64);
    bool sound = json_parse(path, text, &callbacks, &builder, &builder.complaint, is_cut, error);
    if (sound && *is_cut) {
        close_what_is_whole(&builder);
    }
    *data = sound ? builder.stack.items[0] : (Data){.kind = DATA_NONE};
    vec_free(&builder.stack);
    vec_free(&builder.openings);
    return sound;
}
