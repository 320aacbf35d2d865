// Streams a Kineto file, one event at a time.
#include <string.h>

#include "traces/profiles/event.h"

enum { KEY_SLOTS = 256 };

// Where a value stands.
typedef enum {
    IN_IGNORED,
    IN_FILE,
    IN_HEADER,
    IN_INFO,
    IN_GROUPS,
    IN_GROUP,
    IN_EVENTS,
    IN_EVENT,
    IN_ARGS,
    IN_LIST
} JsonPlace;

#define AT(place) (1 << IN_##place)

typedef struct {
    const char *name;
    EventKey key;
    int places;
} KeyName;

static const KeyName KEY_NAMES[] = {
    {"ts", EVENT_KEY_TS, AT(EVENT)},
    {"dur", EVENT_KEY_DUR, AT(EVENT)},
    {"tid", EVENT_KEY_TID, AT(EVENT)},
    {"ph", EVENT_KEY_PHASE, AT(EVENT)},
    {"cat", EVENT_KEY_CATEGORY, AT(EVENT)},
    {"name", EVENT_KEY_NAME, AT(EVENT)},
    {"args", EVENT_KEY_ARGS, AT(EVENT)},
    {"correlation", EVENT_KEY_CORRELATION, AT(ARGS)},
    {"stream", EVENT_KEY_STREAM, AT(ARGS)},
    {"device", EVENT_KEY_DEVICE, AT(ARGS)},
    {"rank", EVENT_KEY_RANK, AT(ARGS) | AT(INFO)},
    {"In msg nelems", EVENT_KEY_IN_ELEMENTS, AT(ARGS)},
    {"Out msg nelems", EVENT_KEY_OUT_ELEMENTS, AT(ARGS)},
    {"Group size", EVENT_KEY_GROUP_SIZE, AT(ARGS)},
    {"Src Rank", EVENT_KEY_SOURCE_RANK, AT(ARGS)},
    {"Dst Rank", EVENT_KEY_TARGET_RANK, AT(ARGS)},
    {"wait_on_stream", EVENT_KEY_AWAITED_STREAM, AT(ARGS)},
    {"wait_on_cuda_event_record_corr_id", EVENT_KEY_RECORD_CORRELATION, AT(ARGS)},
    {"Input Dims", EVENT_KEY_INPUT_DIMS, AT(ARGS)},
    {"Input dims", EVENT_KEY_INPUT_DIMS, AT(ARGS)},
    {"Input type", EVENT_KEY_INPUT_TYPE, AT(ARGS)},
    {"Concrete Inputs", EVENT_KEY_CONCRETE_INPUTS, AT(ARGS)},
    {"Collective name", EVENT_KEY_COLLECTIVE, AT(ARGS)},
    {"dtype", EVENT_KEY_DTYPE, AT(ARGS)},
    {"Process Group Name", EVENT_KEY_GROUP_NAME, AT(ARGS)},
    {"Process Group Description", EVENT_KEY_GROUP_DESCRIPTION, AT(ARGS)},
    {"Process Group Ranks", EVENT_KEY_GROUP_RANKS, AT(ARGS)},
    {"traceEvents", EVENT_KEY_EVENTS, AT(HEADER)},
    {"distributedInfo", EVENT_KEY_DISTRIBUTED_INFO, AT(HEADER)},
    {"baseTimeNanoseconds", EVENT_KEY_BASE_TIME, AT(HEADER)},
    {"host_name", EVENT_KEY_HOST, AT(HEADER)},
    {"world_size", EVENT_KEY_WORLD_SIZE, AT(INFO)},
    {"backend", EVENT_KEY_BACKEND, AT(INFO)},
    {"pg_config", EVENT_KEY_GROUPS, AT(INFO)},
    {"pg_name", EVENT_KEY_GROUP_NAME, AT(GROUP)},
    {"pg_desc", EVENT_KEY_GROUP_DESCRIPTION, AT(GROUP)},
    {"ranks", EVENT_KEY_GROUP_RANKS, AT(GROUP)},
    {"backend_config", EVENT_KEY_BACKEND, AT(GROUP)},
};

typedef struct {
    const KeyName *known; // NULL if the slot is free.
    size_t length;
} KeySlot;

typedef struct {
    Interner *interner;
    JsonListener listener;
    KeySlot key_slots[KEY_SLOTS];
    uint8_t places[JSON_DEPTH_LIMIT + 1];
    int depth;
    EventKey key;
    int list_index; // Of the next value in an argument's list.
    bool has_events;
    bool keeps_operators; // They are most of a file, and only show where a host waited for Gloo.
    JsonDamage damage;
    Event header, object;
    Timeline common; // Takes the header's groups.
    Timelines timelines;
    Map timeline_of_rank;
} Reader;

static size_t key_slot(const char *name, size_t length) {
    return length ? (length * 29 + (size_t)(unsigned char)name[0] * 7 + (unsigned char)name[length - 1]) % KEY_SLOTS
                  : 0;
}

static JsonPlace place_now(const Reader *reader) {
    return reader->places[reader->depth];
}

static EventKey key_named(const Reader *reader, const char *name, size_t length) {
    for (size_t slot = key_slot(name, length); reader->key_slots[slot].known; slot = (slot + 1) % KEY_SLOTS) {
        const KeyName *known = reader->key_slots[slot].known;
        if (reader->key_slots[slot].length == length && memcmp(known->name, name, length) == 0) {
            return known->places & 1 << place_now(reader) ? known->key : EVENT_KEY_OTHER;
        }
    }
    return EVENT_KEY_OTHER;
}

// Without a rank in the header, the arguments may have it.
static bool needs_arguments(const Reader *reader) {
    return !event_has(&reader->header, EVENT_KEY_RANK) ||
           event_may_need_arguments(&reader->object, reader->keeps_operators);
}

static int on_key(void *context, const unsigned char *name, size_t length) {
    Reader *reader = context;
    reader->key = key_named(reader, (const char *)name, length);
    reader->listener.skips_value =
        reader->key == EVENT_KEY_OTHER || (reader->key == EVENT_KEY_ARGS && !needs_arguments(reader));
    return 1;
}

static Event *event_being_read(Reader *reader) {
    return place_now(reader) == IN_HEADER || place_now(reader) == IN_INFO ? &reader->header : &reader->object;
}

static void set_number(Event *event, EventKey key, const char *text, size_t length) {
    bool in_microseconds = key == EVENT_KEY_TS || key == EVENT_KEY_DUR;
    if (parse_decimal(text, length, in_microseconds ? MICROSECOND : 1, &event->numbers[key])) {
        event->present |= (uint64_t)1 << key;
    } else if (key == EVENT_KEY_TID) {
        event->numbers[key] = (int64_t)(hash_bytes(text, length) >> 2);
        event->present |= (uint64_t)1 << key;
    }
}

static void add_to_list(Reader *reader, const char *text, size_t length) {
    Event *event = &reader->object;
    EventKey key = reader->key;
    int index = reader->list_index++;
    int64_t number = 0;
    if (key == EVENT_KEY_INPUT_DIMS && parse_decimal(text, length, 1, &number)) {
        int64_t *elements = &event->numbers[key];
        *elements = __builtin_mul_overflow(index ? *elements : 1, number, &number) ? NONE : number;
        event->present |= (uint64_t)1 << key;
    } else if (key == EVENT_KEY_GROUP_RANKS) {
        if (!index) {
            event_set_text(event, key, "[", 1);
        }
        text_add(&event->texts[key - FIRST_TEXT_KEY], "%s%.*s", index ? ", " : "", (int)MIN(length, LONGEST_TEXT),
                 text);
    } else if ((key == EVENT_KEY_INPUT_TYPE && index == 0) || (key == EVENT_KEY_CONCRETE_INPUTS && index == 2)) {
        event_set_text(event, key, text, length);
    }
}

// Writers are not consistent about quotes, so a string and a number are taken alike.
static int on_value(void *context, const char *text, size_t length) {
    Reader *reader = context;
    if (reader->key >= EVENT_KEY_ARGS || place_now(reader) == IN_IGNORED) {
        return 1;
    }
    if (place_now(reader) == IN_LIST) {
        add_to_list(reader, text, length);
    } else if ((int)reader->key < FIRST_TEXT_KEY) {
        set_number(event_being_read(reader), reader->key, text, length);
    } else {
        event_set_text(event_being_read(reader), reader->key, text, length);
    }
    return 1;
}

static int on_string(void *context, const unsigned char *text, size_t length) {
    return on_value(context, (const char *)text, length);
}

static int enter(Reader *reader, JsonPlace place) {
    reader->places[++reader->depth] = place;
    return 1;
}

static int on_open_object(void *context) {
    Reader *reader = context;
    JsonPlace outer = place_now(reader);
    JsonPlace place = IN_IGNORED;
    if (outer == IN_EVENTS || outer == IN_GROUPS) {
        place = outer == IN_EVENTS ? IN_EVENT : IN_GROUP;
        reader->object.present = 0;
    } else if (outer == IN_FILE) {
        place = IN_HEADER;
    } else if (reader->key == EVENT_KEY_ARGS || reader->key == EVENT_KEY_DISTRIBUTED_INFO) {
        place = reader->key == EVENT_KEY_ARGS ? IN_ARGS : IN_INFO;
    }
    reader->key = EVENT_KEY_OTHER;
    return enter(reader, place);
}

static int on_open_array(void *context) {
    Reader *reader = context;
    JsonPlace outer = place_now(reader);
    EventKey key = reader->key;
    JsonPlace place = IN_IGNORED;
    if (outer == IN_FILE || key == EVENT_KEY_EVENTS || key == EVENT_KEY_GROUPS) {
        place = key == EVENT_KEY_GROUPS ? IN_GROUPS : IN_EVENTS;
        reader->has_events |= place == IN_EVENTS;
        reader->keeps_operators = strcmp(event_text(&reader->header, EVENT_KEY_BACKEND), "nccl") != 0;
        reader->key = EVENT_KEY_OTHER;
    } else if (key < EVENT_KEY_ARGS && (outer == IN_ARGS || outer == IN_GROUP || outer == IN_LIST)) {
        place = IN_LIST;
        reader->list_index = 0;
    }
    return enter(reader, place);
}

static int on_close_array(void *context) {
    Reader *reader = context;
    if (place_now(reader) == IN_LIST && reader->key == EVENT_KEY_GROUP_RANKS && reader->list_index) {
        text_add(&reader->object.texts[EVENT_KEY_GROUP_RANKS - FIRST_TEXT_KEY], "]");
    }
    // Of a list of shapes, the first that has any axis is the one that counts.
    if (reader->key != EVENT_KEY_INPUT_DIMS || reader->list_index || reader->places[reader->depth - 1] != IN_LIST) {
        reader->key = EVENT_KEY_OTHER;
    }
    reader->depth--;
    return 1;
}

// Files that have been merged give each event its rank.
static Timeline *timeline_for(Reader *reader) {
    int64_t rank =
        event_has(&reader->header, EVENT_KEY_RANK) ? NONE : event_number(&reader->object, EVENT_KEY_RANK, NONE);
    rank = rank >= 0 && rank < WORLD_LIMIT ? rank : NONE;
    size_t index = map_number(&reader->timeline_of_rank, (uint64_t)rank);
    if (index == reader->timelines.count) {
        vec_push(&reader->timelines, timeline_empty((int)rank));
    }
    return &reader->timelines.items[index];
}

static void add_stated_group(Reader *reader) {
    const Event *group = &reader->object;
    const char *backend = event_text(group, EVENT_KEY_BACKEND);
    vec_push(
        &reader->common.groups,
        (StatedGroup){.name = intern_string(reader->interner, event_text(group, EVENT_KEY_GROUP_NAME)),
                      .description = intern_string(reader->interner, event_text(group, EVENT_KEY_GROUP_DESCRIPTION)),
                      .ranks = intern_string(reader->interner, event_text(group, EVENT_KEY_GROUP_RANKS)),
                      .on_host = strstr(backend, "gloo") != NULL});
}

static int on_close_object(void *context) {
    Reader *reader = context;
    JsonPlace place = place_now(reader);
    reader->depth--;
    reader->key = EVENT_KEY_OTHER;
    if (place == IN_GROUP) {
        add_stated_group(reader);
    } else if (place == IN_EVENT && strcmp(event_text(&reader->object, EVENT_KEY_PHASE), "X") == 0) {
        reader->listener.complaint =
            timeline_add_event(timeline_for(reader), &reader->object, reader->keeps_operators, reader->interner);
        return reader->listener.complaint == NULL;
    }
    return 1;
}

static bool deliver(Reader *reader, const char *path, Timelines *timelines, Error *error) {
    const Event *header = &reader->header;
    int64_t rank = event_number(header, EVENT_KEY_RANK, NONE);
    int64_t world = event_number(header, EVENT_KEY_WORLD_SIZE, 0);
    int64_t base = event_number(header, EVENT_KEY_BASE_TIME, 0);
    if (rank < NONE || rank >= WORLD_LIMIT || world < 0 || world > WORLD_LIMIT || (world && rank >= world)) {
        return fail(error, path, "distributedInfo gives rank %lld of %lld; the limit is %d ranks", (long long)rank,
                    (long long)world, WORLD_LIMIT);
    }
    if (base < 0 || base > TIME_MAX) {
        return fail(error, path, "baseTimeNanoseconds is out of range");
    }
    vec_each (timeline, &reader->timelines) {
        if (timeline->origin == TIME_MAX) {
            continue;
        }
        timeline_count_from_origin(timeline, base);
        timeline->damage = reader->damage;
        timeline->path = path;
        timeline->rank = rank == NONE ? timeline->rank : (int)rank;
        timeline->world = (int)world;
        timeline->host = event_has(header, EVENT_KEY_HOST)
                             ? intern_string(reader->interner, event_text(header, EVENT_KEY_HOST))
                             : NULL;
        vec_each (group, &reader->common.groups) {
            vec_push(&timeline->groups, *group);
        }
        vec_push(timelines, *timeline);
        *timeline = (Timeline){0};
    }
    if (!timelines->count && !reader->damage.is_cut) {
        return fail(error, path,
                    reader->has_events ? "the profile has no events of PyTorch's operators or of a GPU"
                                       : "this is no profile: it has no traceEvents");
    }
    return true;
}

bool read_events(Source *source, Interner *interner, Timelines *timelines, Error *error) {
    static const yajl_callbacks callbacks = {.yajl_number = on_value,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_open_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_close_object,
                                             .yajl_start_array = on_open_array,
                                             .yajl_end_array = on_close_array};
    Reader reader = {
        .interner = interner, .listener = {&callbacks, &reader}, .places = {IN_FILE}, .key = EVENT_KEY_OTHER};
    for (size_t i = 0; i < COUNT_OF(KEY_NAMES); i++) {
        size_t length = strlen(KEY_NAMES[i].name);
        size_t slot = key_slot(KEY_NAMES[i].name, length);
        while (reader.key_slots[slot].known) {
            slot = (slot + 1) % KEY_SLOTS;
        }
        reader.key_slots[slot] = (KeySlot){&KEY_NAMES[i], length};
    }
    bool sound = json_stream_leniently(source, &reader.listener, &reader.damage, error) &&
                 deliver(&reader, source->path, timelines, error);
    event_free(&reader.header);
    event_free(&reader.object);
    vec_each (timeline, &reader.timelines) {
        timeline_free(timeline);
    }
    vec_free(&reader.timelines);
    timeline_free(&reader.common);
    map_free(&reader.timeline_of_rank);
    return sound;
}
