#include "base/source.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"

// For files that are streamed. Those that are held whole have lower limits of their own.
#define UNPACKED_LIMIT (64 * GIB)

Source *source_open(const char *path, Error *error) {
    bool standard_input = strcmp(path, "-") == 0;
    gzFile file = standard_input ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rb");
    if (!file) {
        error_set(error, path, "cannot open it: %s", strerror(errno));
        return NULL;
    }
    gzbuffer(file, SOURCE_CHUNK / 2);
    Source *source = memory_resize(NULL, 1, sizeof *source);
    source->path = standard_input ? "<stdin>" : path;
    source->file = file;
    source->offset = 0;
    source->size = 0;
    if (!source_advance(source, error)) {
        source_close(source);
        return NULL;
    }
    return source;
}

bool source_advance(Source *source, Error *error) {
    source->offset += (int64_t)source->size;
    int size = gzread(source->file, source->chunk, SOURCE_CHUNK);
    int status = Z_OK;
    gzerror(source->file, &status);
    source->size = (size_t)MAX(size, 0);
    source->chunk[source->size] = '\0';
    if (status == Z_ERRNO) {
        return fail(error, source->path, "cannot read it: %s", strerror(errno));
    }
    if (status != Z_OK) {
        return fail(error, source->path, "the gzip data is %s after %lld unpacked bytes",
                    status == Z_BUF_ERROR ? "cut short" : "damaged",
                    (long long)(source->offset + (int64_t)source->size));
    }
    if (source->offset > UNPACKED_LIMIT) {
        return fail(error, source->path, "it unpacks to more than %s, which is the limit",
                    format_size(UNPACKED_LIMIT).text);
    }
    return true;
}

bool source_read_rest(Source *source, int64_t limit, Text *text, Error *error) {
    text_add_bytes(text, "", 0);
    while (source->size) {
        if (source->offset + (int64_t)source->size > limit) {
            return fail(error, source->path, "it is larger than %s, which is the limit for this kind of file",
                        format_size(limit).text);
        }
        text_add_bytes(text, source->chunk, source->size);
        if (!source_advance(source, error)) {
            return false;
        }
    }
    return true;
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

static bool decode(Text *text) {
    bool utf16 = starts_with(text->items, "\xff\xfe") || starts_with(text->items, "\xfe\xff");
    bool whole = !utf16 || convert_utf16(text);
    size_t mark = byte_order_mark(text->items, text->count);
    text->count -= mark;
    memmove(text->items, text->items + mark, text->count + 1);
    return whole && strlen(text->items) == text->count;
}

bool source_read_text(Source *source, int64_t limit, Text *text, Error *error) {
    if (!source_read_rest(source, limit, text, error)) {
        return false;
    }
    if (decode(text)) {
        return true;
    }
    Site site = {.file = source->path, .line = 1, .column = 1};
    for (const char *at = text->items; *at; at++) {
        site.line += *at == '\n';
        site.column = *at == '\n' ? 1 : site.column + 1;
    }
    return fail_at(error, &site, "the bytes here are not text");
}

Text source_chunk_text(const Source *source) {
    Text text = {0};
    text_add_bytes(&text, source->chunk, source->size);
    decode(&text);
    return text;
}

void source_close(Source *source) {
    if (source) {
        gzclose(source->file);
        free(source);
    }
}

bool source_chunk_has(const Source *source, const char *needle) {
    return memmem(source->chunk, source->size, needle, strlen(needle)) != NULL;
}

size_t byte_order_mark(const char *bytes, size_t size) {
    return size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}
