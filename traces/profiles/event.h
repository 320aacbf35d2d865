// One object of a profile, flattened: an event with its arguments, or a part of the header.
#ifndef LOCKSTEP_TRACES_PROFILES_EVENT_H
#define LOCKSTEP_TRACES_PROFILES_EVENT_H

#include "traces/profiles/timeline.h"

// Numbers come first, then texts.
typedef enum {
    KEY_TS,
    KEY_DUR,
    KEY_TID,
    KEY_CORRELATION,
    KEY_STREAM,
    KEY_DEVICE,
    KEY_RANK,
    KEY_WORLD_SIZE,
    KEY_BASE_TIME,
    KEY_IN_ELEMENTS,
    KEY_OUT_ELEMENTS,
    KEY_GROUP_SIZE,
    KEY_SOURCE_RANK,
    KEY_TARGET_RANK,
    KEY_AWAITED_STREAM,
    KEY_RECORD_CORRELATION,
    KEY_INPUT_DIMS, // The elements of the first tensor.

    KEY_PHASE,
    KEY_CATEGORY,
    KEY_NAME,
    KEY_COLLECTIVE,
    KEY_DTYPE,
    KEY_GROUP_NAME,
    KEY_GROUP_DESCRIPTION,
    KEY_GROUP_RANKS,
    KEY_BACKEND,
    KEY_HOST,
    KEY_INPUT_TYPE,      // The first.
    KEY_CONCRETE_INPUTS, // The third, which for Gloo's rooted and point-to-point calls is the peer.

    KEY_ARGS,
    KEY_EVENTS,
    KEY_DISTRIBUTED_INFO,
    KEY_GROUPS,
    KEY_OTHER,
} Key;

enum { FIRST_TEXT_KEY = KEY_PHASE, TEXT_KEYS = KEY_ARGS - KEY_PHASE, LONGEST_TEXT = 255 };

typedef struct {
    uint64_t present; // A bit for each key.
    int64_t numbers[FIRST_TEXT_KEY];
    Text texts[TEXT_KEYS];
} Event;

static inline bool event_has(const Event *event, Key key) {
    return event->present >> key & 1;
}

static inline int64_t event_number(const Event *event, Key key, int64_t otherwise) {
    return event_has(event, key) ? event->numbers[key] : otherwise;
}

static inline const char *event_text(const Event *event, Key key) {
    return event_has(event, key) ? text_string(&event->texts[key - FIRST_TEXT_KEY]) : "";
}

static inline void event_set_number(Event *event, Key key, int64_t number) {
    event->numbers[key] = number;
    event->present |= (uint64_t)1 << key;
}

void event_set_text(Event *event, Key key, const char *text, size_t length);
void event_free(Event *event);

// False once what has been read of an event shows that no more than its times will be kept.
bool event_may_need_arguments(const Event *event, bool keeps_operators);
// Keeps what matters of a complete event. Gives NULL, or what is wrong with it.
const char *timeline_add_event(Timeline *timeline, const Event *event, bool keeps_operators, Interner *interner);

#endif
