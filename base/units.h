// Times and sizes: their units, and how they are written.
#ifndef LOCKSTEP_BASE_UNITS_H
#define LOCKSTEP_BASE_UNITS_H

#include "base/text.h"

typedef int64_t Time; // Nanoseconds.

#define MICROSECOND ((Time)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
// About 73 years. Sums saturate here, and a few such times can be added without overflow.
#define TIME_MAX (INT64_MAX / 4)

#define KIB ((int64_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

typedef enum { UNIT_NONE, UNIT_BYTES, UNIT_TIME } Dimension;

typedef struct {
    const char *name;
    Dimension dimension;
    int64_t factor;
} Unit;

// Ignores case. NULL if there is no such unit.
const Unit *unit_named(const char *name, size_t length);

// Reads "12.5e3" as a whole number of 1/`scale`, rounded, without passing through a double:
// profilers write times with 19 digits. False unless all the text is a number that fits.
bool parse_decimal(const char *text, size_t length, int64_t scale, int64_t *result);
// Reads "1.5ms".
bool parse_quantity(const char *text, Dimension dimension, int64_t *result);

static inline Time time_add(Time a, Time b) {
    return MIN(a + b, TIME_MAX);
}

static inline Time time_scale(Time time, double factor) {
    if (factor == 1) {
        return time;
    }
    double scaled = (double)time * factor + 0.5;
    return scaled < (double)TIME_MAX ? (Time)scaled : TIME_MAX;
}

Phrase format_time(Time time);
Phrase format_size(int64_t bytes);
// As a schedule or --set would have it: "99s", "4MiB".
Phrase without_spaces(Phrase words);

#endif
