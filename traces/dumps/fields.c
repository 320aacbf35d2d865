#include "traces/dumps/fields.h"

#include <string.h>

#include "base/map.h"
#include "base/units.h"

static Field field_named(const char *name) {
    static const char *const keys[FIELD_COUNT] = {
#define X(id, key) [FIELD_##id] = (key),
        DUMP_FIELDS(X)
#undef X
    };
    for (int field = FIELD_OTHER + 1; field < FIELD_COUNT; field++) {
        if (name[0] == keys[field][0] && strcmp(name, keys[field]) == 0) {
            return field;
        }
    }
    return FIELD_OTHER;
}

void fields_read(Data dict, Fields *fields) {
    enum { MOST_KEYS = 256 }; // A dict can be repeated by reference, so reading one must take bounded time.
    *fields = (Fields){0};
    size_t count = data_count(dict, DATA_DICT);
    for (size_t i = 0; i < count && i / 2 < MOST_KEYS; i += 2) {
        const Data *pair = &dict.items->items[i];
        if (pair->kind == DATA_STRING) {
            if (pair->string->field == FIELD_UNSEEN) {
                pair->string->field = field_named(pair->string->text);
            }
            fields->of[pair->string->field] = pair[1];
        }
    }
}

int64_t data_integer(Data data) {
    int64_t value = NONE;
    if (data.kind == DATA_STRING) {
        return parse_decimal(data.string->text, strnlen(data.string->text, 32), 1, &value) ? value : NONE;
    }
    return data.kind == DATA_INTEGER ? data.integer : NONE;
}

const char *data_text(Data data) {
    return data.kind == DATA_STRING ? data.string->text : "";
}
