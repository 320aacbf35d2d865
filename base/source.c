#include "base/source.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// No real log or profile shrinks by this much.
enum { RATIO_LIMIT = 500 };
#define ALWAYS_UNPACKED (4 * MIB)

static const char STANDARD_INPUT[] = "<stdin>";

static Source *begin(const char *path, gzFile file, Extent extent, Error *error) {
    Source *source = memory_resize(NULL, 1, sizeof *source);
    source->path = path;
    source->file = file;
    source->extent = extent;
    struct stat status;
    source->rereadable = !file || (path != STANDARD_INPUT && stat(path, &status) == 0 && S_ISREG(status.st_mode));
    source->damaged = false;
    source->offset = 0;
    source->size = 0;
    if (!source_advance(source, error)) {
        source_close(source);
        return NULL;
    }
    return source;
}

Source *source_open(const char *path, Error *error) {
    bool standard_input = strcmp(path, "-") == 0;
    gzFile file = standard_input ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rb");
    if (!file) {
        error_set(error, path, "cannot open it: %s", strerror(errno));
        return NULL;
    }
    gzbuffer(file, SOURCE_CHUNK / 2);
    return begin(standard_input ? STANDARD_INPUT : path, file, (Extent){0}, error);
}

Source *source_open_extent(const char *path, Extent extent, Error *error) {
    return begin(path, NULL, extent, error);
}

bool check_unpacking(const char *path, int64_t packed, int64_t unpacked, Error *error) {
    if (unpacked > ALWAYS_UNPACKED && packed > 0 && unpacked / packed >= RATIO_LIMIT) {
        return fail(error, path, "it unpacks to more than %d times its size, which is the limit past %s", RATIO_LIMIT,
                    format_size(ALWAYS_UNPACKED).text);
    }
    return unpacked <= UNPACKED_LIMIT ||
           fail(error, path, "it unpacks to more than %s, which is the limit", format_size(UNPACKED_LIMIT).text);
}

static bool advance_extent(Source *source, Error *error) {
    const Extent *extent = &source->extent;
    size_t wanted = (size_t)MIN(extent->size - source->offset, SOURCE_CHUNK);
    ssize_t size = pread(extent->descriptor, source->chunk, wanted, extent->start + source->offset);
    source->size = (size_t)MAX(size, 0);
    source->chunk[source->size] = '\0';
    return size >= 0 || fail(error, source->path, "cannot read it: %s", strerror(errno));
}

bool source_advance(Source *source, Error *error) {
    source->offset += (int64_t)source->size;
    if (!source->file) {
        return advance_extent(source, error);
    }
    int size = source->damaged ? 0 : gzread(source->file, source->chunk, SOURCE_CHUNK);
    int status = Z_OK;
    gzerror(source->file, &status);
    source->size = (size_t)MAX(size, 0);
    source->chunk[source->size] = '\0';
    if (status == Z_ERRNO) {
        return fail(error, source->path, "cannot read it: %s", strerror(errno));
    }
    source->damaged = status != Z_OK;
    if (source->damaged && !source->size) {
        return fail(error, source->path, "%s after %lld unpacked bytes",
                    status == Z_BUF_ERROR ? GZIP_CUT_SHORT : "the gzip data is damaged", (long long)source->offset);
    }
    return check_unpacking(source->path, source->offset > ALWAYS_UNPACKED ? gzoffset(source->file) : 0, source->offset,
                           error);
}

bool source_is_cut(const Source *source) {
    int status = Z_OK;
    if (source->damaged && !source->size) {
        gzerror(source->file, &status);
    }
    return status == Z_BUF_ERROR;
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

bool is_utf16(const char *bytes) {
    return starts_with(bytes, "\xff\xfe") || starts_with(bytes, "\xfe\xff");
}

static bool decode(Text *text) {
    bool whole = !is_utf16(text->items) || convert_utf16(text);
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
    if (source && source->file) {
        gzclose(source->file);
    }
    free(source);
}

// A file system that loses a write leaves a run of NULs, which counts as one stray byte.
bool source_is_text(const Source *source) {
    enum { BYTES_PER_STRAY = 64 };
    size_t stray = 0;
    size_t plain = 0;
    for (size_t i = 0; i < source->size; i++) {
        unsigned char byte = (unsigned char)source->chunk[i];
        stray += byte ? byte < '\a' || (byte > '\r' && byte < '\033') : !i || source->chunk[i - 1];
        plain += byte >= ' ';
    }
    return is_utf16(source->chunk) || (plain && stray * BYTES_PER_STRAY <= plain);
}

bool source_chunk_has(const Source *source, const char *needle) {
    return memmem(source->chunk, source->size, needle, strlen(needle)) != NULL;
}

size_t byte_order_mark(const char *bytes, size_t size) {
    return size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}
