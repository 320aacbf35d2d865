#include "traces/json_lenient.h"

#include <ctype.h>

enum { LOOKAHEAD = 4096, END = -1 };
#define LONGEST_VALUE (64 * MIB)

typedef struct {
    Source *source;
    const yajl_callbacks *callbacks;
    void *context;
    const char *const *complaint;
    JsonDamage *damage;
    Error *error;
    bool failed;

    Text window; // Holds LOOKAHEAD bytes from `at`, unless the text ends first.
    size_t at;
    int64_t line, column;
    Text open; // The closing bracket of each open container.
    Text value;
} Scanner;

static void refill(Scanner *scanner) {
    Text *window = &scanner->window;
    while (window->count - scanner->at < LOOKAHEAD && scanner->source->size && !scanner->failed) {
        window->count -= scanner->at;
        memmove(window->items, window->items + scanner->at, window->count);
        scanner->at = 0;
        text_add_bytes(window, scanner->source->chunk, scanner->source->size);
        scanner->failed = !source_advance(scanner->source, scanner->error) && !source_is_cut(scanner->source);
    }
}

static int peek(const Scanner *scanner) {
    return scanner->at < scanner->window.count && !scanner->failed ? (unsigned char)scanner->window.items[scanner->at]
                                                                   : END;
}

static void advance(Scanner *scanner) {
    bool ends_line = scanner->window.items[scanner->at++] == '\n';
    scanner->line += ends_line;
    scanner->column = ends_line ? 1 : scanner->column + 1;
    refill(scanner);
}

static const char *ahead(const Scanner *scanner) {
    return scanner->window.items + scanner->at;
}

static void note_flaw(Scanner *scanner) {
    if (!scanner->damage->flaws++) {
        scanner->damage->first_flaw_line = (int)MIN(scanner->line, INT32_MAX);
    }
}

static bool refuse(Scanner *scanner, const char *reason) {
    Site site = {.file = scanner->source->path,
                 .line = (int)MIN(scanner->line, INT32_MAX),
                 .column = (int)MIN(scanner->column, INT32_MAX)};
    scanner->failed = true;
    return fail_at(scanner->error, &site, "%s", reason);
}

// A NUL is where a killed process had not yet written.
static int next_token(Scanner *scanner) {
    while (peek(scanner) != END && isspace(peek(scanner))) {
        advance(scanner);
    }
    return peek(scanner) ? peek(scanner) : END;
}

static const char *skip_space(const char *at) {
    return at + strspn(at, " \t\r\n");
}

// What these cannot see counts as fitting, as the NUL does in each strchr.
static bool starts_key(const char *at) {
    if (*at != '"') {
        return !*at;
    }
    for (at++; *at && *at != '"'; at++) {
        at += *at == '\\' && at[1];
    }
    return !*at || strchr(":", *skip_space(at + 1));
}

// Whether the text after a quote is what can follow a value.
static bool follows_value(const char *at, char closer) {
    at = skip_space(at);
    if (*at == ',') {
        at = skip_space(at + 1);
        return *at == closer || (closer == '}' ? starts_key(at) : strchr("\"[{-0123456789tfnN", *at) != NULL);
    }
    return !*at || (*at == closer && strchr(",{}]", *skip_space(at + 1)));
}

static bool ends_line(const char *at) {
    at += *at == ',';
    return *at == '\n' || *at == '\r';
}

// Nothing that is kept depends on the characters past ASCII, so they need not be exact.
static void take_escape(Scanner *scanner) {
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *at = ahead(scanner);
    const char *letter = at[1] ? strchr(letters, at[1]) : NULL;
    bool is_code = at[1] == 'u' && strspn(at + 2, "0123456789abcdefABCDEF") >= 4;
    // A Windows path can end in a backslash.
    bool ends_path = at[1] == '"' && (ends_line(at + 2) || (at[2] == ',' && at[3] && starts_key(skip_space(at + 3))));
    int length = is_code ? 6 : letter && !ends_path ? 2 : 1;
    long code = is_code       ? strtol(phrase("%.4s", at + 2).text, NULL, 16)
                : length == 2 ? meanings[letter - letters]
                              : '\\';
    vec_push(&scanner->value, (char)(code < 128 ? code : '?'));
    if (length == 1 && at[1]) {
        note_flaw(scanner);
    }
    while (length--) {
        advance(scanner);
    }
}

static bool take_string(Scanner *scanner, bool is_key) {
    int brackets = 0;
    bool has_quotes = false;
    scanner->value.count = 0;
    advance(scanner);
    for (int c; (c = peek(scanner)) != END && c;) {
        const char *after = ahead(scanner) + 1;
        // A name can hold JSON of its own.
        bool nested = has_quotes && brackets > 0;
        if (c == '"' && (is_key ? strchr(":", *skip_space(after)) != NULL
                                : ends_line(after) || (!nested && follows_value(after, vec_last(&scanner->open))))) {
            advance(scanner);
            return true;
        }
        if (scanner->value.count > LONGEST_VALUE) {
            return refuse(scanner, "this string is longer than 64 MiB, which is the limit");
        }
        if (c == '\\') {
            take_escape(scanner);
            continue;
        }
        if (c == '"' || c < ' ') {
            note_flaw(scanner);
        }
        has_quotes |= c == '"';
        brackets += (c == '{' || c == '[') - (c == '}' || c == ']');
        vec_push(&scanner->value, (char)c);
        advance(scanner);
    }
    return false;
}

static bool obey(Scanner *scanner, int went_on) {
    return went_on || refuse(scanner, *scanner->complaint);
}

static bool take_word(Scanner *scanner) {
    enum { LONGEST_WORD = 256 };
    const char *start = ahead(scanner);
    size_t length = strcspn(start, ",}]\r\n\"");
    if (length > LONGEST_WORD || start[length] == '"') {
        return refuse(scanner, "invalid JSON: this is no value");
    }
    if (!start[length]) {
        return false;
    }
    while (length && isspace((unsigned char)start[length - 1])) {
        length--;
    }
    bool is_number = length && strspn(start, "0123456789+-.eE") == length;
    if (!is_number && !starts_with(start, "true") && !starts_with(start, "false") && !starts_with(start, "null")) {
        note_flaw(scanner);
    }
    bool sound = !is_number || obey(scanner, scanner->callbacks->yajl_number(scanner->context, start, length));
    while (length--) {
        advance(scanner);
    }
    return sound;
}

static bool take_value(Scanner *scanner) {
    const yajl_callbacks *callbacks = scanner->callbacks;
    int c = next_token(scanner);
    if (c == '{' || c == '[') {
        vec_push(&scanner->open, c == '{' ? '}' : ']');
        advance(scanner);
        return obey(scanner, (c == '{' ? callbacks->yajl_start_map : callbacks->yajl_start_array)(scanner->context));
    }
    if (c == END || !scanner->open.count) {
        return c != END && refuse(scanner, "invalid JSON: expected { or [");
    }
    if (c != '"') {
        return take_word(scanner);
    }
    return take_string(scanner, false) &&
           obey(scanner,
                callbacks->yajl_string(scanner->context, (unsigned char *)scanner->value.items, scanner->value.count));
}

// An item, a key with its value, or the container's end. False if the text ends first, or on an error.
static bool take_member(Scanner *scanner) {
    const yajl_callbacks *callbacks = scanner->callbacks;
    char closer = vec_last(&scanner->open);
    while (next_token(scanner) == ',') {
        advance(scanner);
    }
    int c = next_token(scanner);
    if (c == closer) {
        scanner->open.count--;
        bool sound = obey(scanner, (c == '}' ? callbacks->yajl_end_map : callbacks->yajl_end_array)(scanner->context));
        advance(scanner);
        return sound;
    }
    if (c == END || c == '}' || c == ']' || (closer == '}' && c != '"')) {
        return c != END &&
               refuse(scanner,
                      phrase("invalid JSON: expected a %s or '%c'", closer == '}' ? "key" : "value", closer).text);
    }
    if (closer == '}') {
        if (!take_string(scanner, true) || next_token(scanner) != ':' ||
            !obey(scanner, callbacks->yajl_map_key(scanner->context, (unsigned char *)scanner->value.items,
                                                   scanner->value.count))) {
            return false;
        }
        advance(scanner);
    }
    return take_value(scanner);
}

bool json_stream_leniently(Source *source, const yajl_callbacks *callbacks, void *context, const char *const *complaint,
                           JsonDamage *damage, Error *error) {
    Scanner scanner = {source, callbacks, context, complaint, damage, error, .line = 1, .column = 1};
    text_add_bytes(&scanner.window, "", 0);
    text_add_bytes(&scanner.value, "", 0);
    refill(&scanner);
    scanner.at = byte_order_mark(scanner.window.items, scanner.window.count);
    bool going = take_value(&scanner);
    while (going && scanner.open.count) {
        going = take_member(&scanner);
    }
    damage->is_cut = !going;
    if (going && next_token(&scanner) != END) {
        refuse(&scanner, "invalid JSON: there is more after the end");
    }
    vec_free(&scanner.window);
    vec_free(&scanner.open);
    vec_free(&scanner.value);
    return !scanner.failed;
}
