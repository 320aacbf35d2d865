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
    size_t count = MIN(data_count(dict, DATA_DICT), 2 * (size_t)MOST_KEYS);
    const Data *items = count ? dict.items->items : NULL;
    for (size_t i = 0; i < count; i += 2) {
        if (items[i].kind == DATA_STRING) {
            DataString *key = items[i].string;
            if (key->field == NONE) {
                key->field = field_named(key->text);
            }
            fields->of[key->field] = items[i + 1];
        }
    }
}

int64_t integer_in_text(const char *text) {
    int64_t value = NONE;
    return parse_decimal(text, strnlen(text, 32), 1, &value) ? value : NONE;
}
