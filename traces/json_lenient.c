// A quote ends a string only if what follows it fits, so the scanner looks ahead in a window of the text. Plain strings
// and numbers, which are nearly all, are passed on from where they lie in it.
#include "traces/json_lenient.h"

#include <ctype.h>
#include <endian.h>

#include "base/map.h"

enum { LOOKAHEAD = 4096, WORD_BYTES = 8, LONGEST_WORD = 1024 };
#define LONGEST_VALUE (64 * MIB)

typedef struct {
    const char *bytes;
    size_t length;
} Token;

typedef struct {
    Source *source;
    JsonListener *listener;
    JsonDamage *damage;
    Error *error;
    bool failed;

    Text window; // Followed by WORD_BYTES of NULs. A NUL is also where a killed process had not yet written.
    const char *at;
    const char *refill_after; // Up to here, LOOKAHEAD bytes or the end of the text are in sight.
    int64_t window_start, line_start, line;

    char closers[JSON_DEPTH_LIMIT + 1]; // Of each open container, from 1.
    int depth;
    int skipped_at; // The depth of the object whose member is being skipped, or 0.
    Text unescaped;
} Scanner;

static int64_t offset_of(const Scanner *scanner, const char *at) {
    return scanner->window_start + (at - scanner->window.items);
}

static void refill(Scanner *scanner) {
    Text *window = &scanner->window;
    Source *source = scanner->source;
    size_t used = (size_t)(scanner->at - window->items);
    scanner->window_start += (int64_t)used;
    window->count -= used;
    memmove(window->items, scanner->at, window->count);
    while (window->count < LOOKAHEAD && source->size && !scanner->failed) {
        text_add_bytes(window, source->chunk, source->size);
        scanner->failed = !source_advance(source, scanner->error) && !source_is_cut(source);
    }
    window->count = scanner->failed ? 0 : window->count;
    vec_reserve(window, window->count + WORD_BYTES);
    memset(window->items + window->count, 0, WORD_BYTES);
    scanner->at = window->items;
    scanner->refill_after = window->items + window->count - (source->size && !scanner->failed ? LOOKAHEAD : 0);
}

static inline void move_to(Scanner *scanner, const char *at) {
    scanner->at = at;
    if (at > scanner->refill_after) {
        refill(scanner);
    }
}

static inline void advance(Scanner *scanner) {
    if (*scanner->at == '\n') {
        scanner->line++;
        scanner->line_start = offset_of(scanner, scanner->at) + 1;
    }
    move_to(scanner, scanner->at + 1);
}

static void note_flaw(Scanner *scanner) {
    if (!scanner->damage->flaws++) {
        scanner->damage->first_flaw_line = (int)MIN(scanner->line, INT32_MAX);
    }
}

static bool refuse(Scanner *scanner, const char *reason) {
    Site site = {.file = scanner->source->path,
                 .line = (int)MIN(scanner->line, INT32_MAX),
                 .column = (int)MIN(offset_of(scanner, scanner->at) - scanner->line_start + 1, INT32_MAX)};
    if (!scanner->failed) {
        error_set_at(scanner->error, &site, "%s", reason);
    }
    scanner->failed = true;
    return false;
}

static inline bool obey(Scanner *scanner, int went_on) {
    return went_on || refuse(scanner, scanner->listener->complaint);
}

static inline bool is_space(char c) {
    return c <= ' ' && (c == ' ' || (c >= '\t' && c <= '\r'));
}

static inline const char *skip_space(const char *at) {
    while (is_space(*at)) {
        at++;
    }
    return at;
}

// NUL at the end of the text.
static inline char next_token(Scanner *scanner) {
    while (is_space(*scanner->at)) {
        advance(scanner);
    }
    return *scanner->at;
}

// Finds the first quote, backslash or control character, 8 bytes at a time: a subtraction sets the top bit of the first
// byte that is below the value, and the xor makes a wanted byte 0.
static inline const char *skip_plain_text(const char *at) {
    const uint64_t each = UINT64_MAX / 0xff;
    for (;; at += WORD_BYTES) {
        uint64_t word = 0;
        memcpy(&word, at, WORD_BYTES);
        word = le64toh(word);
        uint64_t below = ((word ^ each * '"') - each) | ((word ^ each * '\\') - each) | (word - each * ' ');
        uint64_t found = below & ~word & each * 0x80;
        if (found) {
            return at + __builtin_ctzll(found) / 8;
        }
    }
}

// What these cannot see counts as fitting, as the NUL does in each strchr.
static inline bool follows_key(const char *at) {
    at = skip_space(at);
    return *at == ':' || !*at;
}

static inline bool starts_key(const char *at) {
    if (*at != '"') {
        return !*at;
    }
    for (at = skip_plain_text(at + 1); *at && *at != '"'; at = skip_plain_text(at + 1)) {
        at += *at == '\\' && at[1];
    }
    return !*at || follows_key(at + 1);
}

static inline bool follows_value(const char *at, char closer) {
    at = skip_space(at);
    if (*at == ',') {
        at = skip_space(at + 1);
        return *at == closer || (closer == '}' ? starts_key(at) : *at == '"' || strchr("[{-0123456789tfnN", *at));
    }
    if (*at != closer) {
        return !*at;
    }
    at = skip_space(at + 1);
    return *at == ',' || strchr("{}]", *at);
}

static inline bool ends_line(const char *at) {
    at += *at == ',';
    return *at == '\n' || *at == '\r';
}

static inline bool ends_string(const Scanner *scanner, const char *quote, bool is_key) {
    return is_key ? follows_key(quote + 1)
                  : follows_value(quote + 1, scanner->closers[scanner->depth]) || ends_line(quote + 1);
}

// A Windows path can end in a backslash. So can a valid string in an escaped quote and a comma.
static bool ends_path(const Scanner *scanner, const char *quote, bool is_key) {
    if (ends_line(quote + 1)) {
        return true;
    }
    const char *next = quote[1] == ',' ? skip_space(quote + 2) : "";
    return *next == '"' && starts_key(next) && !ends_string(scanner, next, is_key);
}

// NONE unless `at` has \u and four digits.
static long escaped_code(const char *at) {
    bool is_code = at[0] == '\\' && at[1] == 'u' && isxdigit((unsigned char)at[2]) && isxdigit((unsigned char)at[3]) &&
                   isxdigit((unsigned char)at[4]) && isxdigit((unsigned char)at[5]);
    return is_code ? strtol((char[]){at[2], at[3], at[4], at[5], '\0'}, NULL, 16) : NONE;
}

static void add_as_utf8(Text *text, long code) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    vec_push(text, (char)((more ? 0xff80 >> more : 0) | code >> 6 * more));
    while (more--) {
        vec_push(text, (char)(0x80 | (code >> 6 * more & 0x3f)));
    }
}

static void take_escape(Scanner *scanner, bool is_key) {
    enum { CODE_LENGTH = 6, HIGH_HALF = 0xd800, LOW_HALF = 0xdc00, HALF_BITS = 0x3ff };
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *at = scanner->at;
    const char *letter = at[1] ? strchr(letters, at[1]) : NULL;
    long code = escaped_code(at);
    int length = CODE_LENGTH;
    if ((code & ~HALF_BITS) == HIGH_HALF && (escaped_code(at + CODE_LENGTH) & ~HALF_BITS) == LOW_HALF) {
        code = 0x10000 + ((code & HALF_BITS) << 10 | (escaped_code(at + CODE_LENGTH) & HALF_BITS));
        length += CODE_LENGTH;
    } else if (code == NONE && letter && !(at[1] == '"' && ends_path(scanner, at + 1, is_key))) {
        code = (unsigned char)meanings[letter - letters];
        length = 2;
    } else if (code == NONE) {
        code = '\\';
        length = 1;
    }
    if (length == 1 && at[1]) {
        note_flaw(scanner);
    }
    add_as_utf8(&scanner->unescaped, code);
    move_to(scanner, at + length);
}

// One with escapes or flaws, or at the window's edge.
static bool take_odd_string(Scanner *scanner, bool is_key, Token *string) {
    Text *text = &scanner->unescaped;
    int64_t brackets = 0;
    bool has_quotes = false;
    text->count = 0;
    advance(scanner);
    for (char c; (c = *scanner->at);) {
        // A name can hold JSON of its own.
        bool nested = has_quotes && brackets > 0 && !is_key;
        if (c == '"' && (nested ? ends_line(scanner->at + 1) : ends_string(scanner, scanner->at, is_key))) {
            *string = (Token){text->items, text->count};
            scanner->at++;
            return true;
        }
        if (text->count > LONGEST_VALUE) {
            return refuse(scanner, "this string is longer than 64 MiB, which is the limit");
        }
        if (c == '\\') {
            take_escape(scanner, is_key);
            continue;
        }
        if (c == '"' || (unsigned char)c < ' ') {
            note_flaw(scanner);
        }
        has_quotes |= c == '"';
        brackets += (c == '{' || c == '[') - (c == '}' || c == ']');
        vec_push(text, c);
        advance(scanner);
    }
    return false;
}

// The string is good until the scanner next moves.
static inline bool take_string(Scanner *scanner, bool is_key, Token *string) {
    const char *start = scanner->at + 1;
    const char *end = skip_plain_text(start);
    if (*end != '"' || end > scanner->refill_after || !ends_string(scanner, end, is_key)) {
        return take_odd_string(scanner, is_key, string);
    }
    *string = (Token){start, (size_t)(end - start)};
    scanner->at = end + 1;
    return true;
}

static inline bool is_in_number(char c) {
    return (c >= '0' && c <= '9') || c == '.' || c == '-' || c == '+' || c == 'e' || c == 'E';
}

static bool take_odd_word(Scanner *scanner) {
    const char *start = scanner->at;
    size_t length = strcspn(start, ",}]\r\n\"");
    if (length > LONGEST_WORD || start[length] == '"') {
        return refuse(scanner, "invalid JSON: this is no value");
    }
    if (!start[length]) {
        return false;
    }
    if (!starts_with(start, "true") && !starts_with(start, "false") && !starts_with(start, "null")) {
        note_flaw(scanner);
    }
    move_to(scanner, start + length);
    return true;
}

static inline bool take_word(Scanner *scanner) {
    const JsonListener *listener = scanner->listener;
    const char *start = scanner->at;
    const char *end = start;
    while (is_in_number(*end)) {
        end++;
    }
    const char *next = end;
    while (*next == ' ' || *next == '\t') {
        next++;
    }
    if (end == start || next - start > LONGEST_WORD ||
        !(*next == ',' || *next == ']' || *next == '}' || *next == '\n' || *next == '\r')) {
        return take_odd_word(scanner);
    }
    bool sound = scanner->skipped_at ||
                 obey(scanner, listener->callbacks->yajl_number(listener->context, start, (size_t)(end - start)));
    move_to(scanner, next);
    return sound;
}

static inline bool open_container(Scanner *scanner, bool is_object) {
    const yajl_callbacks *callbacks = scanner->listener->callbacks;
    move_to(scanner, scanner->at + 1);
    if (scanner->depth == JSON_DEPTH_LIMIT) {
        return refuse(scanner, "this is nested more than 256 deep, which is the limit");
    }
    scanner->closers[++scanner->depth] = is_object ? '}' : ']';
    return scanner->skipped_at || obey(scanner, (is_object ? callbacks->yajl_start_map
                                                           : callbacks->yajl_start_array)(scanner->listener->context));
}

static inline bool close_container(Scanner *scanner) {
    const yajl_callbacks *callbacks = scanner->listener->callbacks;
    bool is_object = scanner->closers[scanner->depth--] == '}';
    bool sound =
        scanner->skipped_at ||
        obey(scanner, (is_object ? callbacks->yajl_end_map : callbacks->yajl_end_array)(scanner->listener->context));
    move_to(scanner, scanner->at + 1);
    return sound;
}

static inline bool take_value(Scanner *scanner) {
    const JsonListener *listener = scanner->listener;
    char c = next_token(scanner);
    if (c == '{' || c == '[') {
        return open_container(scanner, c == '{');
    }
    if (c != '"') {
        return take_word(scanner);
    }
    Token string = {0};
    bool sound = take_string(scanner, false, &string) &&
                 (scanner->skipped_at ||
                  obey(scanner, listener->callbacks->yajl_string(listener->context, (const unsigned char *)string.bytes,
                                                                 string.length)));
    move_to(scanner, scanner->at);
    return sound;
}

static inline bool take_key(Scanner *scanner) {
    JsonListener *listener = scanner->listener;
    Token key = {0};
    if (!take_string(scanner, true, &key)) {
        return false;
    }
    if (!scanner->skipped_at) {
        listener->skips_value = false;
        if (!obey(scanner,
                  listener->callbacks->yajl_map_key(listener->context, (const unsigned char *)key.bytes, key.length))) {
            return false;
        }
        scanner->skipped_at = listener->skips_value ? scanner->depth : 0;
    }
    move_to(scanner, scanner->at);
    if (next_token(scanner) != ':') {
        return false;
    }
    move_to(scanner, scanner->at + 1);
    return true;
}

// An item, a key with its value, or the container's end. False if the text ends first, or on an error.
static inline bool take_member(Scanner *scanner) {
    char closer = scanner->closers[scanner->depth];
    char c = '\0';
    while ((c = next_token(scanner)) == ',') {
        move_to(scanner, scanner->at + 1);
    }
    if (scanner->skipped_at == scanner->depth) {
        scanner->skipped_at = 0;
    }
    if (c == closer) {
        return close_container(scanner);
    }
    if (closer == '}' ? c != '"' : !c || c == '}') {
        return c && refuse(scanner, closer == '}' ? "invalid JSON: expected a key or '}'"
                                                  : "invalid JSON: expected a value or ']'");
    }
    return (closer == ']' || take_key(scanner)) && take_value(scanner);
}

bool json_stream_leniently(Source *source, JsonListener *listener, JsonDamage *damage, Error *error) {
    Scanner scanner = {source, listener, damage, error, .line = 1};
    text_add_bytes(&scanner.window, "", 0);
    text_add_bytes(&scanner.unescaped, "", 0);
    scanner.at = scanner.window.items;
    refill(&scanner);
    scanner.line_start = (int64_t)byte_order_mark(scanner.at, scanner.window.count);
    move_to(&scanner, scanner.at + scanner.line_start);
    char first = next_token(&scanner);
    bool going = first == '{' || first == '[' ? open_container(&scanner, first == '{')
                                              : first && refuse(&scanner, "invalid JSON: expected { or [");
    while (going && scanner.depth) {
        going = take_member(&scanner);
    }
    damage->is_cut = !going;
    if (going && next_token(&scanner)) {
        refuse(&scanner, "invalid JSON: there is more after the end");
    }
    vec_free(&scanner.window);
    vec_free(&scanner.unescaped);
    return !scanner.failed;
}
