#include "base/text.h"

#include <stdio.h>
#include <string.h>

Phrase phrase(const char *format, ...) {
    Phrase result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

void text_add_list(Text *text, const char *format, va_list arguments) {
    Phrase first_try;
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(first_try.text, sizeof first_try.text, format, again);
    va_end(again);
    if (length >= (int)sizeof first_try.text) {
        vec_reserve(text, text->count + length + 1);
        text->count += vsnprintf(text->items + text->count, (size_t)length + 1, format, arguments);
    } else if (length >= 0) {
        text_add_bytes(text, first_try.text, (size_t)length);
    }
}

void text_add(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}

void text_add_bytes(Text *text, const char *bytes, size_t length) {
    vec_reserve(text, text->count + length + 1);
    if (length) {
        memcpy(text->items + text->count, bytes, length);
    }
    text->count += length;
    text->items[text->count] = '\0';
}

size_t utf8_length(const char *at) {
    const unsigned char *bytes = (const unsigned char *)at;
    if (bytes[0] < 0x80) {
        return 1;
    }
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4) {
        return 0;
    }
    size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    uint32_t point = bytes[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
        point = point << 6 | (bytes[i] & 0x3f);
    }
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < least[length] || point > 0x10ffff || surrogate ? 0 : length;
}

size_t utf8_width(const char *text) {
    size_t width = 0;
    for (; *text; text++) {
        width += (*text & 0xc0) != 0x80;
    }
    return width;
}

void text_add_printable(Text *text, const char *untrusted) {
    while (*untrusted) {
        const unsigned char *bytes = (const unsigned char *)untrusted;
        size_t length = utf8_length(untrusted);
        if (!length || bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0)) {
            text_add(text, "\\x%02x", bytes[0]);
            length = 1;
        } else {
            text_add_bytes(text, untrusted, length);
        }
        untrusted += length;
    }
}

char *arena_take_text(Arena *arena, Text *text) {
    char *copy = arena_string(arena, text->items, text->count);
    vec_free(text);
    return copy;
}

char *arena_format(Arena *arena, const char *format, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    return arena_take_text(arena, &text);
}

bool ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text);
    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *after_line(const char *at) {
    at += strcspn(at, "\r\n");
    return at + (starts_with(at, "\r\n") ? 2 : *at != '\0');
}
