// A file's bytes, unpacked as they are read if it is gzip.
#ifndef LOCKSTEP_BASE_SOURCE_H
#define LOCKSTEP_BASE_SOURCE_H

#include "base/error.h"
#include "base/units.h"

enum { SOURCE_CHUNK = 64 * 1024 };

// For files that are streamed. Those that are held whole have lower limits of their own.
#define UNPACKED_LIMIT (64 * GIB)

#define GZIP_CUT_SHORT "the gzip data is cut short"

// A part of an open file, which is read as it is.
typedef struct {
    int descriptor;
    int64_t start, size;
} Extent;

typedef struct {
    const char *path;
    int descriptor;            // NONE for an extent.
    struct Inflater *inflater; // NULL unless it is gzip.
    Extent extent;
    int64_t length;               // Of all its bytes; NONE for gzip and for a pipe.
    bool rereadable;              // It is no pipe.
    bool damaged;                 // The compressed data breaks off, which is an error once all before it is read.
    int64_t offset;               // Of the chunk, in the unpacked bytes.
    size_t size;                  // Of the chunk. 0 at the end.
    char chunk[SOURCE_CHUNK + 1]; // Followed by a NUL.
} Source;

// "-" is standard input. Reads the first chunk, which is enough to tell the format. NULL on failure.
Source *source_open(const char *path, Error *error);
// Safe to use from several threads on one descriptor.
Source *source_open_extent(const char *path, Extent extent, Error *error);
// Its bytes are those of the file at its path.
bool source_is_plain_file(const Source *source);
bool source_advance(Source *source, Error *error);
// Whether source_advance failed only because gzip data ends early.
bool source_is_cut(const Source *source);
// Appends this chunk and all that follow.
bool source_read_rest(Source *source, int64_t limit, Text *text, Error *error);
// The same as UTF-8 without a byte-order mark, from whatever encoding an editor saved it in.
bool source_read_text(Source *source, int64_t limit, Text *text, Error *error);
// The same for this chunk alone, as far as it goes.
Text source_chunk_text(const Source *source);
void source_close(Source *source);

#define ALWAYS_UNPACKED (4 * MIB)

// Refuses a bomb long before it has unpacked to the limit. Up to `allowance` bytes may be packed however well.
bool check_unpacking(const char *path, int64_t packed, int64_t unpacked, int64_t allowance, Error *error);

bool source_chunk_has(const Source *source, const char *needle);
// Whether this chunk is text, if with a few stray bytes.
bool source_is_text(const Source *source);
bool is_utf16(const char *bytes);
// The length of a UTF-8 byte-order mark at the start of the bytes, or 0.
size_t byte_order_mark(const char *bytes, size_t size);

#endif
