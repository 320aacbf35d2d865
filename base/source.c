#include "base/source.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/map.h"

// No real log or profile shrinks by this much.
enum { RATIO_LIMIT = 500 };

static const char STANDARD_INPUT[] = "<stdin>";

enum { GZIP_FIRST_BYTE = 0x1f, GZIP_WINDOW = 16 + MAX_WBITS };

// zlib's own reader of files does not tell how much of a pipe it has taken.
typedef struct Inflater {
    z_stream stream;
    int status;   // Z_OK until the data ends, well or badly.
    bool between; // One gzip member has ended, and another may follow.
    int64_t taken;
    Bytef packed[SOURCE_CHUNK];
} Inflater;

// Gives less than a chunk only at the end, and NONE on failure.
static ssize_t read_chunk(int descriptor, void *chunk) {
    ssize_t filled = 0;
    for (ssize_t size = 1; size && filled < SOURCE_CHUNK; filled += MAX(size, 0)) {
        size = read(descriptor, (char *)chunk + filled, (size_t)(SOURCE_CHUNK - filled));
        if (size < 0 && errno != EINTR) {
            return NONE;
        }
    }
    return filled;
}

static Source *new_source(const char *path) {
    Source *source = memory_resize(NULL, 1, sizeof *source);
    memset(source, 0, offsetof(Source, chunk));
    source->path = path;
    source->descriptor = NONE;
    source->length = NONE;
    return source;
}

static bool read_first_chunk(Source *source, Error *error) {
    if (!source_advance(source, error)) {
        return false;
    }
    if (source->descriptor == NONE || !starts_with(source->chunk, "\x1f\x8b")) {
        return true;
    }
    Inflater *inflater = source->inflater = memory_zeroed(1, sizeof *inflater);
    inflater->stream.next_in = memcpy(inflater->packed, source->chunk, source->size);
    inflater->stream.avail_in = (uInt)source->size;
    inflater->taken = (int64_t)source->size;
    inflater->status = inflateInit2(&inflater->stream, GZIP_WINDOW);
    source->size = 0;
    source->length = NONE;
    return source_advance(source, error);
}

static Source *begin(Source *source, Error *error) {
    if (!read_first_chunk(source, error)) {
        source_close(source);
        return NULL;
    }
    return source;
}

Source *source_open(const char *path, Error *error) {
    bool standard_input = strcmp(path, "-") == 0;
    int descriptor = standard_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        error_set(error, path, "cannot open it: %s", strerror(errno));
        return NULL;
    }
    struct stat status;
    Source *source = new_source(standard_input ? STANDARD_INPUT : path);
    source->descriptor = descriptor;
    source->rereadable = !standard_input && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    source->length = source->rereadable ? status.st_size : NONE;
    return begin(source, error);
}

Source *source_open_extent(const char *path, Extent extent, Error *error) {
    Source *source = new_source(path);
    source->extent = extent;
    source->rereadable = true;
    source->length = extent.size;
    return begin(source, error);
}

bool source_is_plain_file(const Source *source) {
    return source->descriptor != NONE && source->length != NONE;
}

bool check_unpacking(const char *path, int64_t packed, int64_t unpacked, int64_t allowance, Error *error) {
    if (unpacked > allowance && packed > 0 && unpacked / packed >= RATIO_LIMIT) {
        return fail(error, path, "it unpacks to more than %d times its size, which is the limit past %s", RATIO_LIMIT,
                    format_size(allowance).text);
    }
    return unpacked <= UNPACKED_LIMIT ||
           fail(error, path, "unpacked, it is larger than %s, which is the limit", format_size(UNPACKED_LIMIT).text);
}

// As gzip does, this ignores what follows the last member.
static void inflate_some(Inflater *inflater) {
    z_stream *stream = &inflater->stream;
    if (inflater->between && (!stream->avail_in || *stream->next_in != GZIP_FIRST_BYTE)) {
        inflater->status = Z_STREAM_END;
        return;
    }
    if (inflater->between) {
        inflateReset(stream);
    }
    int status = inflate(stream, Z_NO_FLUSH);
    inflater->between = status == Z_STREAM_END;
    inflater->status = inflater->between ? Z_OK : status;
}

static ssize_t inflate_chunk(Source *source) {
    Inflater *inflater = source->inflater;
    z_stream *stream = &inflater->stream;
    stream->next_out = (Bytef *)source->chunk;
    stream->avail_out = SOURCE_CHUNK;
    while (stream->avail_out && inflater->status == Z_OK) {
        if (!stream->avail_in) {
            ssize_t size = read_chunk(source->descriptor, inflater->packed);
            if (size < 0) {
                return NONE;
            }
            stream->next_in = inflater->packed;
            stream->avail_in = (uInt)size;
            inflater->taken += size;
        }
        inflate_some(inflater);
    }
    source->damaged = inflater->status != Z_OK && inflater->status != Z_STREAM_END;
    // What comes before a cut is sound, but what comes before a wrong checksum need not be.
    return source->damaged && inflater->status != Z_BUF_ERROR ? 0 : SOURCE_CHUNK - (ssize_t)stream->avail_out;
}

static ssize_t next_chunk(Source *source) {
    const Extent *extent = &source->extent;
    if (source->descriptor == NONE) {
        size_t wanted = (size_t)MIN(extent->size - source->offset, SOURCE_CHUNK);
        return pread(extent->descriptor, source->chunk, wanted, extent->start + source->offset);
    }
    if (source->inflater) {
        return inflate_chunk(source);
    }
    // A terminal would wait for its end to be typed again.
    return source->offset % SOURCE_CHUNK ? 0 : read_chunk(source->descriptor, source->chunk);
}

bool source_advance(Source *source, Error *error) {
    source->offset += (int64_t)source->size;
    ssize_t size = next_chunk(source);
    source->size = (size_t)MAX(size, 0);
    source->chunk[source->size] = '\0';
    if (size < 0) {
        return fail(error, source->path, "cannot read it: %s", strerror(errno));
    }
    if (source->damaged && !source->size) {
        return fail(error, source->path, "%s after %lld unpacked bytes",
                    source_is_cut(source) ? GZIP_CUT_SHORT : "the gzip data is damaged", (long long)source->offset);
    }
    // A file of any size may be told by its first chunk, and skipped.
    const Inflater *inflater = source->inflater;
    return !source->offset || check_unpacking(source->path, inflater ? inflater->taken - inflater->stream.avail_in : 0,
                                              MAX(source->offset, source->length), ALWAYS_UNPACKED, error);
}

bool source_is_cut(const Source *source) {
    return source->damaged && !source->size && source->inflater->status == Z_BUF_ERROR;
}

bool source_read_rest(Source *source, int64_t limit, Text *text, Error *error) {
    if (source->length > source->offset && source->length <= limit) {
        vec_reserve(text, text->count + (size_t)(source->length - source->offset) + 1);
    }
    text_add_bytes(text, "", 0);
    while (source->size) {
        if (MAX(source->offset + (int64_t)source->size, source->length) > limit) {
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
    if (source && source->inflater) {
        inflateEnd(&source->inflater->stream);
        free(source->inflater);
    }
    if (source && source->descriptor != NONE) {
        close(source->descriptor);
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
