#include "traces/dumps/frames.h"

#include <string.h>

#include "traces/dumps/fields.h"
#include "traces/stack.h"

enum { LONGEST_NAME = 1024 };

static const Frame *frame_of(SiteFinder *finder, Data dict) {
    static const Frame unreadable = {"", "", 0, 0};
    if (dict.kind != DATA_DICT) {
        return &unreadable;
    }
    if (!dict.items->meaning) {
        Fields fields;
        fields_read(dict, &fields);
        int64_t line = data_integer(fields.of[FIELD_LINE]);
        Frame frame = {.file = data_text(fields.of[FIELD_FILENAME]),
                       .function = data_text(fields.of[FIELD_NAME]),
                       .line = line > 0 && line < INT32_MAX ? (int)line : 0};
        size_t length = strnlen(frame.file, LONGEST_NAME);
        if (length == LONGEST_NAME || strnlen(frame.function, LONGEST_NAME) == LONGEST_NAME) {
            return &unreadable;
        }
        frame.hash = hash_bytes(frame.file, length) + hash_mix(frame.line);
        dict.items->meaning = arena_copy(finder->scratch, &frame, sizeof frame);
    }
    return dict.items->meaning;
}

static const Site *site_of_list(SiteFinder *finder, const DataItems *frames) {
    const Frame *stack[MOST_FRAMES];
    size_t count = MIN(frames->count, MOST_FRAMES);
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        stack[i] = frame_of(finder, frames->items[i]);
        hash = (hash << 7 | hash >> 57) * 3 + stack[i]->hash;
    }
    size_t index = map_number(&finder->by_stack, hash);
    if (index == finder->sites.count) {
        vec_push(&finder->sites, site_of_stack(finder->interner, stack, count));
    }
    return finder->sites.items[index];
}

const Site *site_of_frames(SiteFinder *finder, Data frames) {
    if (!data_count(frames, DATA_LIST)) {
        return NULL;
    }
    if (!frames.items->meaning) {
        frames.items->meaning = site_of_list(finder, frames.items);
    }
    return frames.items->meaning;
}

void site_finder_free(SiteFinder *finder) {
    map_free(&finder->by_stack);
    vec_free(&finder->sites);
}
