// For tests that write random schedules.
#ifndef LOCKSTEP_TESTS_UNIT_AUTHOR_H
#define LOCKSTEP_TESTS_UNIT_AUTHOR_H

#include "tests/unit/unit.h"

#include <stdlib.h>

#include "traces/language/parser.h"

typedef struct {
    uint64_t state;
    Text text;
} Author;

static inline int roll(Author *author, size_t sides) {
    return (int)(hash_mix(++author->state) % sides);
}

// Adds one of the alternatives, which bars keep apart.
static inline void add_one_of(Author *author, const char *alternatives) {
    size_t count = 1;
    for (const char *bar = strchr(alternatives, '|'); bar; bar = strchr(bar + 1, '|')) {
        count++;
    }
    for (int skipped = roll(author, count); skipped; skipped--) {
        alternatives += strcspn(alternatives, "|") + 1;
    }
    text_add(&author->text, "%.*s ", (int)strcspn(alternatives, "|"), alternatives);
}

static inline void parse(const char *text, Schedule *schedule) {
    Error error;
    schedule_init(schedule);
    if (!parse_schedule("test", text, &(Assignments){0}, schedule, &error)) {
        print_error("%s\n%s\n", text, error.message);
        abort();
    }
}

static inline int environment_number(const char *name, int usual) {
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : usual;
}

#endif
