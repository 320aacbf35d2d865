#include "traces/recorder/record.h"

#include <string.h>
#include <yajl/yajl_parse.h>

#include "base/map.h"
#include "base/units.h"

#define LONGEST_LINE (32 * MIB)

static const char *const KEY_NAMES[RECORD_KEY_COUNT] = {"is",
                                                        "t",
                                                        "of",
                                                        "id",
                                                        "thread",
                                                        "stack",
                                                        "for",
                                                        "group",
                                                        "bytes",
                                                        "dtype",
                                                        "op",
                                                        "async",
                                                        "native",
                                                        "stream",
                                                        "backward",
                                                        "ns",
                                                        "root",
                                                        "peer",
                                                        "tag",
                                                        "batch",
                                                        "sends",
                                                        "receives",
                                                        "device",
                                                        "error",
                                                        "status",
                                                        "since",
                                                        "stacks",
                                                        "frames",
                                                        "name",
                                                        "main",
                                                        "description",
                                                        "ranks",
                                                        "backend",
                                                        "asked",
                                                        "eager",
                                                        "timeout",
                                                        "lockstep_recording",
                                                        "rank",
                                                        "world",
                                                        "attempt",
                                                        "part",
                                                        "host",
                                                        "started",
                                                        "torch",
                                                        "launch_blocking"};

const char *key_name(RecordKey key) {
    return KEY_NAMES[key];
}

typedef struct {
    Record record;
    RecordSink sink;
    yajl_handle parser;
    Arena texts;
    IntVec filled; // The keys that the record has.
    int key;       // NONE for one that a later release has added.
    int depth;
    int objects; // Those that the line has completed.
} Reader;

static int on_number(void *context, long long number) {
    Reader *reader = context;
    if (reader->key != NONE) {
        vec_push(&reader->record.of[reader->key].numbers, number);
    }
    return true;
}

static int on_boolean(void *context, int truth) {
    return on_number(context, truth);
}

static int on_string(void *context, const unsigned char *text, size_t length) {
    Reader *reader = context;
    if (reader->key != NONE) {
        vec_push(&reader->record.of[reader->key].texts, arena_string(&reader->texts, (const char *)text, length));
    }
    return true;
}

static int on_key(void *context, const unsigned char *text, size_t length) {
    Reader *reader = context;
    reader->key = NONE;
    for (int key = 0; reader->depth == 1 && length && key < RECORD_KEY_COUNT; key++) {
        const char *name = KEY_NAMES[key];
        if (*name == (char)*text && strlen(name) == length && memcmp(name, text, length) == 0) {
            reader->key = key;
            vec_push(&reader->filled, key);
            break;
        }
    }
    return true;
}

static int on_open(void *context) {
    ((Reader *)context)->depth++;
    return true;
}

static int on_close(void *context) {
    Reader *reader = context;
    reader->key = NONE;
    reader->objects += --reader->depth == 0;
    return true;
}

static bool parse_line(Reader *reader, const Text *line) {
    vec_each (key, &reader->filled) {
        reader->record.of[*key].numbers.count = reader->record.of[*key].texts.count = 0;
    }
    reader->filled.count = 0;
    reader->objects = 0;
    arena_reset(&reader->texts);
    return yajl_parse(reader->parser, (const unsigned char *)line->items, line->count) == yajl_status_ok &&
           reader->objects == 1 && !reader->depth;
}

static bool take_line(Reader *reader, const Text *line, bool whole, Error *error) {
    Site *site = &reader->record.site;
    site->line += site->line < INT32_MAX;
    size_t blanks = strspn(line->items, " \t\r\n");
    if (blanks == line->count ||
        (line->items[blanks] != '{' && reader->sink.take_text(reader->sink.context, line->items))) {
        return true;
    }
    if (line->items[blanks] == '{' && parse_line(reader, line)) {
        return reader->sink.take(reader->sink.context, &reader->record, error);
    }
    return whole || site->line == 1
               ? fail_at(error, site, "this line is not one JSON object, so the recording is damaged")
               : true;
}

static bool read_lines(Reader *reader, Source *source, Text *line, Error *error) {
    for (size_t at = byte_order_mark(source->chunk, source->size); source->size; at = 0) {
        while (at < source->size) {
            const char *end = memchr(source->chunk + at, '\n', source->size - at);
            size_t length = end ? (size_t)(end + 1 - source->chunk) - at : source->size - at;
            text_add_bytes(line, source->chunk + at, length);
            at += length;
            if (end && !take_line(reader, line, true, error)) {
                return false;
            }
            line->count = end ? 0 : line->count;
        }
        if (line->count > LONGEST_LINE) {
            return fail(error, source->path, "a line is longer than %s, which is the limit",
                        format_size(LONGEST_LINE).text);
        }
        if (!source_advance(source, error)) {
            return false;
        }
    }
    return !line->count || take_line(reader, line, false, error);
}

bool records_read(Source *source, RecordSink sink, Error *error) {
    static const yajl_callbacks callbacks = {.yajl_boolean = on_boolean,
                                             .yajl_integer = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_open,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_close};
    Reader reader = {.record.site = {.file = source->path, .column = 1}, .sink = sink, .key = NONE};
    reader.parser = yajl_alloc(&callbacks, NULL, &reader);
    yajl_config(reader.parser, yajl_allow_multiple_values, 1);
    yajl_config(reader.parser, yajl_dont_validate_strings, 1);
    Text line = {0};
    bool sound = read_lines(&reader, source, &line, error);
    for (int key = 0; key < RECORD_KEY_COUNT; key++) {
        vec_free(&reader.record.of[key].numbers);
        vec_free(&reader.record.of[key].texts);
    }
    vec_free(&line);
    vec_free(&reader.filled);
    arena_free(&reader.texts);
    yajl_free(reader.parser);
    return sound;
}
