// An entry's size and dtype, from the shapes of its tensors.
#include "traces/dumps/reader.h"

enum { MOST_DIMENSIONS = 64 };

static int dtype_of(Data names, size_t tensor) {
    size_t count = data_count(names, DATA_LIST);
    Data name = count ? names.items->items[MIN(tensor, count - 1)] : (Data){.kind = DATA_NONE};
    if (name.kind != DATA_STRING) {
        return DTYPE_UNKNOWN;
    }
    if (name.string->dtype == NONE) {
        name.string->dtype = dtype_recorded_as(name.string->text);
    }
    return name.string->dtype;
}

// The bytes of all the tensors. SIZE_UNKNOWN if there are none, or their shapes make no sense.
static int64_t bytes_of(Data shapes, Data dtypes) {
    size_t count = data_count(shapes, DATA_LIST);
    int64_t total = count ? 0 : SIZE_UNKNOWN;
    for (size_t i = 0; i < count; i++) {
        Data shape = shapes.items->items[i];
        int64_t bytes = dtype_info(dtype_of(dtypes, i))->bytes;
        if (shape.kind != DATA_LIST || shape.items->count > MOST_DIMENSIONS) {
            return SIZE_UNKNOWN;
        }
        for (size_t axis = 0; axis < shape.items->count; axis++) {
            int64_t length = data_integer(shape.items->items[axis]);
            if (length < 0 || __builtin_mul_overflow(bytes, length, &bytes)) {
                return SIZE_UNKNOWN;
            }
        }
        if (__builtin_add_overflow(total, bytes, &total)) {
            return SIZE_UNKNOWN;
        }
    }
    return total;
}

// Only the root of a gather or a scatter has both sides, and only the share is common to all members.
static void size_rooted_share(Statement *statement, int64_t input, int64_t output, bool on_host) {
    statement->size_is_share = true;
    statement->operation.bytes = input > 0 && output > 0 ? MIN(input, output) : MAX(input, output);
    if (on_host && input > 0 && output > 0) {
        statement->operation.peer = PEER_IS_SELF;
    }
}

void read_size(const Fields *entry, LocalGroup *group, Statement *statement) {
    Operation *operation = &statement->operation;
    int64_t input = bytes_of(entry->of[FIELD_INPUT_SIZES], entry->of[FIELD_INPUT_DTYPES]);
    operation->bytes = input;
    operation->by_elements = true;
    operation->dtype = dtype_of(entry->of[FIELD_INPUT_DTYPES], 0);
    bool two_sided = is_routed(operation->kind, ROUTING_STAR);
    bool gathers_on_all = !two_sided && takes_one_share(operation->kind);
    statement->size_is_share = gathers_on_all;
    if (!two_sided && input != SIZE_UNKNOWN && !(group->on_host && gathers_on_all)) {
        return;
    }
    int64_t output = bytes_of(entry->of[FIELD_OUTPUT_SIZES], entry->of[FIELD_OUTPUT_DTYPES]);
    if (input <= 0 && output > 0) {
        operation->dtype = dtype_of(entry->of[FIELD_OUTPUT_DTYPES], 0);
    }
    if (two_sided) {
        size_rooted_share(statement, input, output, group->on_host);
    } else if (!gathers_on_all) {
        operation->bytes = output;
    } else if (input > 0 && output / input <= WORLD_LIMIT) {
        group->size_hint = MAX(group->size_hint, (int)(output / input));
    }
}
