// Schedule files, in whatever encoding an editor saved them.
#include "traces/format.h"

#include <iconv.h>
#include <string.h>
#include <strings.h>

#include "traces/language/parser.h"

#define SCHEDULE_SIZE_LIMIT (32 * MIB)

static bool is_utf16(const char *bytes, size_t size) {
    return size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

// Stops at the first bytes that are not UTF-16, and tells whether it reached the end.
static bool convert_utf16(Text *text) {
    Text converted = {0};
    vec_reserve(&converted, 2 * text->count + 1);
    char *from = text->items;
    char *to = converted.items;
    size_t left = text->count;
    size_t room = 2 * text->count;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter != -1) {
        iconv(converter, &from, &left, &to, &room);
        iconv_close(converter);
    }
    *to = '\0';
    converted.count = (size_t)(to - converted.items);
    vec_free(text);
    *text = converted;
    return left == 0;
}

// A schedule opens with a declaration, and says "world" somewhere.
static bool opens_as_schedule(const char *text) {
    static const char *const openings[] = {"world ", "world\t", "param ", "set ", "group ", "expect "};
    const char *line = text + strspn(text, " \t\r\n");
    while (*line == '#') {
        line += strcspn(line, "\r\n");
        line += strspn(line, " \t\r\n");
    }
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        if (strncasecmp(line, openings[i], strlen(openings[i])) == 0) {
            // A shell script opens with "set -e".
            return line[strlen(openings[i])] != '-' && strcasestr(line, "world");
        }
    }
    return false;
}

static bool recognises(const Source *source) {
    Text text = {0};
    text_add_bytes(&text, source->chunk, source->size);
    if (is_utf16(text.items, text.count)) {
        convert_utf16(&text);
    }

    bool found = opens_as_schedule(text.items + byte_order_mark(text.items, text.count));
    vec_free(&text);
    return found;
}

static bool decode(const char *path, Text *text, Error *error) {
    bool whole = !is_utf16(text->items, text->count) || convert_utf16(text);
    if (whole && strlen(text->items) == text->count) {
        return true;
    }
    Site site = {.file = path, .line = 1, .column = 1};
    for (const char *at = text->items; *at; at++) {
        site.line += *at == '\n';
        site.column = *at == '\n' ? 1 : site.column + 1;
    }
    return fail_at(error, &site, "the bytes here are not text");
}

static bool read_schedule(InputFiles *files, const Assignments *overrides, Schedule *schedule, Error *error) {
    const char *path = files->items[0].path;
    if (files->count > 1) {
        return fail(error, path, "this is one of %zu schedules, and %s is another; give one at a time", files->count,
                    files->items[1].path);
    }
    Text text = {0};
    Source *source = input_open(&files->items[0], error);
    bool sound = source && source_read_rest(source, SCHEDULE_SIZE_LIMIT, &text, error) && decode(path, &text, error) &&
                 parse_schedule(path, text.items + byte_order_mark(text.items, text.count), overrides, schedule, error);
    source_close(source);
    vec_free(&text);
    return sound;
}

const Format SCHEDULE_FORMAT = {"schedules", FROM_TEXT, recognises, read_schedule};
