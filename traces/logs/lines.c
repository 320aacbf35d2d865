#include "traces/logs/lines.h"

#include "base/map.h"
#include "traces/logs/scan.h"

#define UTF16_LIMIT (256 * MIB)

typedef struct {
    LineVisitor *visit;
    void *context;
    const char *path;
    bool stopped;
    Text piece;   // The line of the file that is being collected.
    int number;   // Its number.
    Text pending; // The line before, which the next may continue.
    int pending_number;
    size_t pending_width; // Of its last piece.
    size_t wrap_width;    // At which a terminal broke the lines, or 0.
} Splitter;

// The length of a colour code, with its escape character or as it is left where that was lost or spelled out.
static size_t colour_length(const char *at) {
    static const char *const openings[] = {"\033[",    "^[[",           "\\033[",        "\\x1b[",
                                           "\\u001b[", "\xe2\x90\x9b[", "\xef\xbf\xbd[", "["};
    for (size_t i = 0; i < COUNT_OF(openings); i++) {
        if (*at == *openings[i] && starts_with(at, openings[i])) {
            const char *digits = at + strlen(openings[i]);
            const char *end = digits + strspn(digits, "0123456789;?");
            bool closed = openings[i][1] ? is_letter(*end) : *end == 'm' && end > digits && end[1] != 's';
            return closed ? (size_t)(end + 1 - at) : 0;
        }
    }
    return 0;
}

static void clean(Text *line) {
    const char *from = line->items;
    const char *end = from + line->count;
    char *to = line->items;
    while (from[0] == '>' && (from[1] == ' ' || from[1] == '>')) {
        from += from[1] == ' ' ? 2 : 1;
    }
    while (from < end) {
        size_t plain = strcspn(from, "\033^\\[\xe2\xef\xc2");
        memmove(to, from, plain);
        to += plain;
        from += plain;
        size_t dropped = *from ? colour_length(from) : 1;
        if (dropped) {
            from += dropped;
        } else if (starts_with(from, "\xc2\xa0")) {
            *to++ = ' ';
            from += 2;
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
    line->count = (size_t)(to - line->items);
}

// Docker and cloud collectors keep each line as a string of a JSON object.
static void unwrap_json(Text *line) {
    static const char *const keys[] = {"\"log\"", "\"message\"", "\"textPayload\"", "\"msg\""};
    const char *from = NULL;
    for (size_t i = 0; i < COUNT_OF(keys) && !from && line->items[0] == '{'; i++) {
        from = strstr(line->items, keys[i]);
        from = from ? from + strlen(keys[i]) : NULL;
    }
    if (!from || !take(&from, ": \"")) {
        return;
    }
    char *to = line->items;
    for (; *from && *from != '"'; from++) {
        bool escaped = from[0] == '\\' && from[1] && from[1] != 'u';
        from += escaped;
        *to++ = escaped && strchr("nrt", *from) ? ' ' : *from;
    }
    *to = '\0';
    line->count = (size_t)(to - line->items);
}

static size_t width_of(const char *bytes, size_t size) {
    size_t width = 0;
    for (size_t i = 0; i < size; i++) {
        width += (bytes[i] & 0xc0) != 0x80;
    }
    return width;
}

static bool open_alike(const char *a, const char *b) {
    for (int i = 0; i < 4; i++) {
        if (!a[i] || (a[i] != b[i] && !(is_digit(a[i]) && is_digit(b[i])))) {
            return false;
        }
    }
    return true;
}

// Lines that a terminal broke are all as wide as it is, none is wider, and what follows them is no line like them.
static size_t find_wrap_width(const char *text) {
    enum { NARROWEST = 40, WIDEST = 260 };
    size_t widest = 0;
    int broken = 0;
    for (const char *at = text; *at;) {
        const char *line = at + (starts_with(at, "> ") ? 2 : 0);
        size_t size = strcspn(line, "\r\n");
        size_t width = width_of(line, size);
        at = line + size + strspn(line + size, "\r\n");
        broken = width > widest ? 0 : broken;
        widest = MAX(widest, width);
        broken += width == widest && !open_alike(line, at + (starts_with(at, "> ") ? 2 : 0));
    }
    bool from_pytorch = strstr(text, "[Rank ") || strstr(text, "[rank") || strstr(text, "Detected mismatch");
    return from_pytorch && broken > 1 && widest >= NARROWEST && widest <= WIDEST ? widest : 0;
}

// What stands between the pending line and the piece, or NULL if the piece is a line of its own.
static const char *joint_of(const Splitter *splitter) {
    static const char *const long_messages[] = {"ProcessGroupNCCL.cpp", "Watchdog", "Detected mismatch", NULL};
    const Text *pending = &splitter->pending;
    const char *piece = splitter->piece.items;
    if (!pending->count || !*piece || pending->count > 2 * REACH || open_alike(pending->items, piece) ||
        ends_with(pending->items, "timing out.")) {
        return NULL;
    }
    // A blank at the edge may have been trimmed.
    if (splitter->wrap_width && splitter->pending_width + 1 >= splitter->wrap_width && !starts_with(piece, "[rank") &&
        clock_at(piece) == NONE) {
        return splitter->pending_width == splitter->wrap_width ? "" : " ";
    }
    const char *end = pending->items + pending->count;
    const char *tail = end - MIN(pending->count, strlen("failed collective: "));
    bool closed = end[-1] == '.' || strstr(tail, "collective:") || strstr(tail, "):");
    bool fresh = strstr(piece, "[rank") || strstr(piece, ".cpp:") || strstr(piece, ".py:");
    return !closed && !fresh && mentions(pending->items, long_messages) ? " " : NULL;
}

static void flush(Splitter *splitter) {
    if (splitter->pending.items && !splitter->stopped) {
        splitter->stopped = !splitter->visit(splitter->context, splitter->pending.items, splitter->pending_number);
    }
}

static void end_piece(Splitter *splitter) {
    Text *piece = &splitter->piece;
    text_add_bytes(piece, "", 0);
    unwrap_json(piece);
    clean(piece);
    size_t width = splitter->wrap_width ? width_of(piece->items, piece->count) : 0;
    splitter->wrap_width = width > splitter->wrap_width ? 0 : splitter->wrap_width;
    const char *joint = joint_of(splitter);
    splitter->pending_width = width;
    if (joint) {
        text_add(&splitter->pending, "%s%s", joint, piece->items);
    } else {
        flush(splitter);
        Text spare = splitter->pending;
        splitter->pending = *piece;
        splitter->pending_number = splitter->number;
        *piece = spare;
    }
    piece->count = 0;
}

// The bytes are followed by a NUL. A lone carriage return, as a progress bar writes, ends a line without counting one.
static bool split(Splitter *splitter, const char *at, size_t size, Error *error) {
    for (const char *end = at + size; at < end; at++) {
        size_t length = strcspn(at, "\r\n");
        text_add_bytes(&splitter->piece, at, length);
        if (splitter->piece.count > LINE_LIMIT) {
            return fail_at(error, &(Site){.file = splitter->path, .line = splitter->number, .column = 1},
                           "this line is longer than %s, which is the limit", format_size(LINE_LIMIT).text);
        }
        at += length;
        if (*at == '\n' || (*at == '\r' && at[1] != '\n' && at + 1 < end && splitter->piece.count)) {
            end_piece(splitter);
        }
        splitter->number += *at == '\n' && splitter->number < INT32_MAX;
    }
    return true;
}

static bool split_chunks(Splitter *splitter, Source *source, bool *cut_short, Error *error) {
    size_t mark = byte_order_mark(source->chunk, source->size);
    splitter->wrap_width = find_wrap_width(source->chunk + mark);
    for (; source->size && !splitter->stopped; mark = 0) {
        if (!split(splitter, source->chunk + mark, source->size - mark, error)) {
            return false;
        }
        // A file system that loses the last writes leaves NULs in their place.
        *cut_short = !source->chunk[source->size - 1];
        if (!source_advance(source, error)) {
            // Half a line could be misread, as when a number has lost its last digits.
            splitter->piece.count = 0;
            *cut_short = source->damaged;
            return source->damaged;
        }
    }
    return true;
}

// A last line without its end may have lost a number's last digits.
static void drop_open_number(Text *piece) {
    while (piece->count && is_digit(vec_last(piece))) {
        piece->count--;
    }
}

bool read_lines(Source *source, LineVisitor *visit, void *context, TextEnd *end, Error *error) {
    bool cut_short = false;
    Splitter splitter = {.visit = visit, .context = context, .path = source->path, .number = 1};
    Text whole = {0};
    bool sound = is_utf16(source->chunk) ? source_read_text(source, UTF16_LIMIT, &whole, error) &&
                                               split(&splitter, whole.items, whole.count, error)
                                         : split_chunks(&splitter, source, &cut_short, error);
    *end = cut_short ? TEXT_CUT_SHORT : splitter.piece.count ? TEXT_UNTERMINATED : TEXT_WHOLE;
    if (sound) {
        drop_open_number(&splitter.piece);
        end_piece(&splitter);
        flush(&splitter);
    }
    vec_free(&whole);
    vec_free(&splitter.piece);
    vec_free(&splitter.pending);
    return sound;
}
