#include "traces/language/lexer.h"

#include <ctype.h>
#include <string.h>

static const char NO_BREAK_SPACE[] = "\xc2\xa0";

static const char UNIT_HINT[] = "; sizes take B KiB MiB GiB KB MB GB, and times ns us ms s min";

static void next_line(Lexer *lexer) {
    const char *line = lexer->rest;
    size_t length = strcspn(line, "\r\n");
    lexer->at = lexer->site.source = arena_string(lexer->arena, line, length);
    lexer->rest = line[length] ? line + length + 1 + starts_with(line + length, "\r\n") : NULL;
}

Lexer lexer_for(const char *file, int first_line, const char *text, Arena *arena) {
    Lexer lexer = {.arena = arena, .rest = text, .site = {.file = file, .line = first_line}};
    next_line(&lexer);
    return lexer;
}

static const char *skip_space(const char *at) {
    for (;;) {
        at += strspn(at, " \t\f\v");
        if (!starts_with(at, NO_BREAK_SPACE)) {
            return at;
        }
        at += strlen(NO_BREAK_SPACE);
    }
}

// Letters beyond ASCII are allowed in names, but not the punctuation that editors put in place of ours.
static size_t letter_length(const char *at) {
    unsigned char first = (unsigned char)*at;
    if (first < 0x80) {
        return isalnum(first) || first == '_';
    }
    return first == 0xe2 || first == 0xef || (first == 0xc2 && !starts_with(at, "µ")) ? 0 : utf8_length(at);
}

static const char *skip_name(const char *at) {
    for (size_t length; (length = letter_length(at)) > 0;) {
        at += length;
    }
    return at;
}

static const char *skip_digits(const char *at) {
    while (is_digit(*at) || (*at == '_' && is_digit(at[1]))) {
        at++;
    }
    return at;
}

static const char *skip_numeral(const char *at, bool *whole) {
    const char *end = skip_digits(at);
    const char *whole_end = end;
    if (*end == '.' && is_digit(end[1])) {
        end = skip_digits(end + 1);
    }
    if (*end == 'e' || *end == 'E') {
        const char *exponent = end + 1 + (end[1] == '-' || end[1] == '+');
        end = is_digit(*exponent) ? skip_digits(exponent) : end;
    }
    *whole = end == whole_end;
    return end;
}

static bool read_number(Lexer *lexer, Token *token, Error *error) {
    bool whole = false;
    const char *end = skip_numeral(token->begin, &whole);
    char *digits = arena_string(lexer->arena, token->begin, end - token->begin);
    size_t count = 0;
    for (const char *from = digits; *from; from++) {
        digits[count] = *from;
        count += *from != '_';
    }
    digits[count] = '\0';

    const char *name = skip_space(end);
    const char *name_end = skip_name(name);
    // In "a=2 b=4", the b is an option's name.
    bool is_key = name > end && name_end[0] == '=' && name_end[1] != '=';
    const Unit *unit = is_key ? NULL : unit_named(name, name_end - name);
    if (!unit && name == end && name_end > name) {
        const char *typed = arena_string(lexer->arena, name, name_end - name);
        token->site.column += (int)(name - token->begin);
        return fail_at(error, &token->site, "there is no unit '%s'%s", typed, UNIT_HINT);
    }
    token->end = unit ? name_end : end;
    token->value.kind = unit && unit->dimension == UNIT_TIME ? VALUE_TIME : VALUE_WHOLE;
    if (!parse_decimal(digits, count, unit ? unit->factor : 1, &token->value.whole) || token->value.whole > TIME_MAX) {
        return fail_at(error, &token->site, "this number is too large; the limit is 2^61, in bytes or nanoseconds");
    }
    if (!whole && !unit) {
        token->value = (Value){.kind = VALUE_REAL, .real = strtod(digits, NULL)};
    }
    return true;
}

// Documents and chat programs turn straight quotes into curly ones.
static const char *closing_quote(const char *at, size_t *opening_length) {
    static const char *const pairs[][2] = {{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (starts_with(at, pairs[i][0])) {
            *opening_length = strlen(pairs[i][0]);
            return pairs[i][1];
        }
    }
    return NULL;
}

// What \xNN stands for, or 0.
static char escaped_byte(const char *at) {
    bool escaped = starts_with(at, "\\x") && isxdigit((unsigned char)at[2]) && isxdigit((unsigned char)at[3]);
    return (char)(escaped ? strtol((char[]){at[2], at[3], '\0'}, NULL, 16) : 0);
}

static bool read_string(Lexer *lexer, Token *token, const char *at, const char *quote, Error *error) {
    Text text = {0};
    for (; *at && !starts_with(at, quote); at++) {
        char byte = escaped_byte(at);
        if (byte) {
            text_add_bytes(&text, &byte, 1);
            at += strlen("xNN");
            continue;
        }
        at += *at == '\\' && at[1] && strchr("\"'\\", at[1]);
        text_add_bytes(&text, at, 1);
    }
    token->text = arena_take_text(lexer->arena, &text);
    if (!*at) {
        return fail_at(error, &token->site, "this text has no closing quote");
    }
    token->end = at + strlen(quote);
    return true;
}

static bool read_symbol(Lexer *lexer, Token *token, Error *error) {
    static const char *const symbols[] = {"..", "==", "!=", "<=", ">=", "&&", "||", "//", "{", "}", "(", ")", "[",
                                          "]",  ",",  "=",  "<",  ">",  "+",  "-",  "*",  "/", "%", "@", ":", "!"};
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        if (starts_with(token->begin, symbols[i])) {
            token->text = symbols[i];
            token->end = token->begin + strlen(symbols[i]);
            lexer->brackets += strchr("([", *token->begin) != NULL;
            lexer->brackets -= strchr(")]", *token->begin) != NULL;
            return true;
        }
    }
    size_t length = utf8_length(token->begin);
    return fail_at(error, &token->site, "unexpected character '%.*s'", (int)MAX(length, 1), token->begin);
}

static bool read_token(Lexer *lexer, Token *token, Error *error) {
    const char *at = token->begin;
    size_t opening = 0;
    const char *quote = closing_quote(at, &opening);
    if (*at == ';') {
        *token = (Token){.kind = TOKEN_BREAK, .text = ";", .begin = at, .end = at + 1, .site = token->site};
        return true;
    }
    if (is_digit(*at) || (*at == '.' && is_digit(at[1]))) {
        token->kind = TOKEN_NUMBER;
        return read_number(lexer, token, error);
    }
    if (quote) {
        token->kind = TOKEN_STRING;
        return read_string(lexer, token, at + opening, quote, error);
    }
    if (letter_length(at)) {
        token->kind = TOKEN_NAME;
        token->end = skip_name(at);
        return true;
    }
    token->kind = TOKEN_SYMBOL;
    return read_symbol(lexer, token, error);
}

bool lexer_next(Lexer *lexer, Token *token, Error *error) {
    for (;;) {
        const char *at = skip_space(lexer->at);
        *token = (Token){.begin = at, .end = at, .site = lexer->site};
        token->site.column = (int)(at - lexer->site.source) + 1;
        if (*at && *at != '#') {
            break;
        }
        token->text = "";
        if (!lexer->rest) {
            return true;
        }
        next_line(lexer);
        lexer->site.line++;
        if (lexer->brackets <= 0) {
            token->kind = TOKEN_BREAK;
            return true;
        }
    }
    if (!read_token(lexer, token, error)) {
        token->text = "";
        return false;
    }
    lexer->at = token->end;
    if (!token->text) {
        token->text = arena_string(lexer->arena, token->begin, token->end - token->begin);
    }
    return true;
}

Token lexer_take_word(Lexer *lexer, const char *stops) {
    const char *begin = skip_space(lexer->at);
    const char *end = begin;
    while (*begin != '"' && *end && !strchr(" \t;#{}(", *end) && !strchr(stops, *end) &&
           !starts_with(end, NO_BREAK_SPACE)) {
        end++;
    }
    // A unit may stand apart from its number.
    const char *unit = skip_space(end);
    const char *unit_end = skip_name(unit);
    bool has_unit = end > begin && is_digit(end[-1]) && unit_named(unit, unit_end - unit);
    lexer->at = has_unit ? unit_end : end;
    Token word = {.kind = TOKEN_NAME, .begin = begin, .end = lexer->at, .site = lexer->site};
    word.text =
        arena_format(lexer->arena, "%.*s%.*s", (int)(end - begin), begin, has_unit ? (int)(unit_end - unit) : 0, unit);
    word.site.column = (int)(begin - lexer->site.source) + 1;
    return word;
}
