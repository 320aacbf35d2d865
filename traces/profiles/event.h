// One object of a profile, flattened: an event with its arguments, or a part of the header.
#ifndef LOCKSTEP_TRACES_PROFILES_EVENT_H
#define LOCKSTEP_TRACES_PROFILES_EVENT_H

#include "traces/profiles/timeline.h"

// Numbers come first, then texts.
typedef enum {
    EVENT_KEY_TS,
    EVENT_KEY_DUR,
    EVENT_KEY_TID,
    EVENT_KEY_CORRELATION,
    EVENT_KEY_STREAM,
    EVENT_KEY_DEVICE,
    EVENT_KEY_RANK,
    EVENT_KEY_WORLD_SIZE,
    EVENT_KEY_BASE_TIME,
    EVENT_KEY_IN_ELEMENTS,
    EVENT_KEY_OUT_ELEMENTS,
    EVENT_KEY_GROUP_SIZE,
    EVENT_KEY_SOURCE_RANK,
    EVENT_KEY_TARGET_RANK,
    EVENT_KEY_AWAITED_STREAM,
    EVENT_KEY_RECORD_CORRELATION,
    EVENT_KEY_INPUT_DIMS, // The elements of the first tensor.

    EVENT_KEY_PHASE,
    EVENT_KEY_CATEGORY,
    EVENT_KEY_NAME,
    EVENT_KEY_COLLECTIVE,
    EVENT_KEY_DTYPE,
    EVENT_KEY_GROUP_NAME,
    EVENT_KEY_GROUP_DESCRIPTION,
    EVENT_KEY_GROUP_RANKS,
    EVENT_KEY_BACKEND,
    EVENT_KEY_HOST,
    EVENT_KEY_INPUT_TYPE,      // The first.
    EVENT_KEY_CONCRETE_INPUTS, // The third, which for Gloo's rooted and point-to-point calls is the peer.

    EVENT_KEY_ARGS,
    EVENT_KEY_EVENTS,
    EVENT_KEY_DISTRIBUTED_INFO,
    EVENT_KEY_GROUPS,
    EVENT_KEY_OTHER,
} EventKey;

enum { FIRST_TEXT_KEY = EVENT_KEY_PHASE, TEXT_KEYS = EVENT_KEY_ARGS - EVENT_KEY_PHASE, LONGEST_TEXT = 255 };

typedef struct {
    uint64_t present; // A bit for each key.
    int64_t numbers[FIRST_TEXT_KEY];
    Text texts[TEXT_KEYS];
} Event;

static inline bool event_has(const Event *event, EventKey key) {
    return event->present >> key & 1;
}

static inline int64_t event_number(const Event *event, EventKey key, int64_t otherwise) {
    return event_has(event, key) ? event->numbers[key] : otherwise;
}

static inline const char *event_text(const Event *event, EventKey key) {
    return event_has(event, key) ? text_string(&event->texts[key - FIRST_TEXT_KEY]) : "";
}

static inline void event_set_number(Event *event, EventKey key, int64_t number) {
    event->numbers[key] = number;
    event->present |= (uint64_t)1 << key;
}

void event_set_text(Event *event, EventKey key, const char *text, size_t length);
void event_free(Event *event);

// False once what has been read of an event shows that no more than its times will be kept.
bool event_may_need_arguments(const Event *event, bool keeps_operators);
// Keeps what matters of a complete event. Gives NULL, or what is wrong with it.
const char *timeline_add_event(Timeline *timeline, const Event *event, bool keeps_operators, Interner *interner);

#endif
