// Schedule files.
#include "traces/format.h"

#include <string.h>
#include <strings.h>

#include "traces/language/parser.h"

// A schedule opens with a declaration, and says "world" somewhere.
static bool opens_as_schedule(const char *text) {
    static const char *const openings[] = {"world ", "world\t", "param ", "set ", "group ", "expect ", "recorded "};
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
    Text text = source_chunk_text(source);
    bool found = opens_as_schedule(text.items);
    vec_free(&text);
    return found;
}

static bool read_schedule(InputFiles *files, const Assignments *overrides, Schedule *schedule, Error *error) {
    const char *path = files->items[0].path;
    if (files->count > 1) {
        return fail(error, path, "this is one of %zu schedules, and %s is another; give one at a time", files->count,
                    files->items[1].path);
    }
    Text text = {0};
    Source *source = input_open(&files->items[0], error);
    bool sound = source && source_read_text(source, SCHEDULE_SIZE_LIMIT, &text, error) &&
                 parse_schedule(path, text.items, overrides, schedule, error);
    source_close(source);
    vec_free(&text);
    return sound;
}

const Format SCHEDULE_FORMAT = {"schedules", FROM_TEXT, recognises, read_schedule};
