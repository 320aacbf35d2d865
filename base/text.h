// Building and inspecting strings.
#ifndef LOCKSTEP_BASE_TEXT_H
#define LOCKSTEP_BASE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <strings.h>

#include "base/vec.h"

typedef VEC(char) Text;

// Short text returned by value. `f().text` lives until the end of the full expression.
typedef struct {
    char text[160];
} Phrase;

Phrase phrase(const char *format, ...) __attribute__((format(printf, 1, 2)));

// These keep a NUL after the contents.
void text_add(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_add_list(Text *text, const char *format, va_list arguments) __attribute__((format(printf, 2, 0)));
void text_add_bytes(Text *text, const char *bytes, size_t length);
// Writes control characters and invalid UTF-8 as \xNN, so that input cannot drive a terminal.
void text_add_printable(Text *text, const char *untrusted);

static inline const char *text_string(const Text *text) {
    return text->count ? text->items : "";
}

char *arena_format(Arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Moves the text into the arena and leaves it empty.
char *arena_take_text(Arena *arena, Text *text);

// The length of the valid UTF-8 sequence that starts here, or 0.
size_t utf8_length(const char *at);
size_t utf8_width(const char *text);
bool ends_with(const char *text, const char *suffix);
const char *base_name(const char *path);

// The start of the next line, whichever of CR, LF and CRLF ends this one, or the end of the text.
const char *after_line(const char *at);

static inline bool starts_with(const char *text, const char *prefix) {
    while (*prefix && *prefix == *text) {
        prefix++;
        text++;
    }
    return !*prefix;
}

// Ignores case. A parser tries a word against dozens, and nearly all differ in their first letter.
static inline bool same_word(const char *a, const char *b) {
    const char case_bit = 'a' ^ 'A';
    return (*a | case_bit) == (*b | case_bit) && strcasecmp(a, b) == 0;
}

static inline bool is_digit(int c) {
    return c >= '0' && c <= '9';
}

#endif
