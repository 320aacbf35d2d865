// Places in the user's input or code, and errors that point at them.
#ifndef LOCKSTEP_BASE_ERROR_H
#define LOCKSTEP_BASE_ERROR_H

#include <stdbool.h>

// It has no padding, so that it can be interned.
typedef struct Site {
    const char *file;
    const char *function;      // Recordings only.
    const char *source;        // The text of the line. Schedules only.
    const char *issuer;        // The wrapper that issued the operation on this line's behalf, if any.
    const struct Site *caller; // The next frame of the user's code.
    int line;
    int column; // In bytes, from 1.
} Site;

typedef struct {
    char place[1024];
    char message[1536];
    char excerpt[128]; // The part of the line around the error, or empty.
    int caret;         // The byte of the excerpt to point at.
} Error;

void error_set(Error *error, const char *place, const char *format, ...) __attribute__((format(printf, 3, 4)));
void error_set_at(Error *error, const Site *site, const char *format, ...) __attribute__((format(printf, 3, 4)));

// For `return fail(...)` in functions that report success.
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_at(...) (error_set_at(__VA_ARGS__), false)

#endif
