#include "traces/logs/scan.h"

#include "base/map.h"
#include "models/date.h"

const char *skip_blanks(const char *at) {
    for (int skipped = 0; (*at == ' ' || *at == '\t') && skipped < REACH; skipped++) {
        at++;
    }
    return at;
}

bool take(const char **at, const char *words) {
    const char *next = skip_blanks(*at);
    for (; *words; words++) {
        if (*words == ' ') {
            next = skip_blanks(next);
        } else if (*next++ != *words) {
            return false;
        }
    }
    *at = next;
    return true;
}

bool take_number(const char **at, int64_t *number) {
    enum { MOST_DIGITS = 18 };
    const char *next = skip_blanks(*at);
    bool negative = *next == '-';
    next += negative;
    int64_t value = 0;
    int digits = 0;
    for (; is_digit(*next) && digits < MOST_DIGITS; digits++) {
        value = 10 * value + (*next++ - '0');
    }
    if (!digits || is_digit(*next)) {
        return false;
    }
    *number = negative ? -value : value;
    *at = next;
    return true;
}

bool take_rank(const char **at, int *rank) {
    const char *next = *at;
    int64_t number = 0;
    if (!take_number(&next, &number) || number < 0 || number >= WORLD_LIMIT) {
        return false;
    }
    *rank = (int)number;
    *at = next;
    return true;
}

Ranks take_ranks(const char **at) {
    Ranks ranks = {0};
    for (int rank = 0; take_rank(at, &rank);) {
        vec_push(&ranks, rank);
        if (!take(at, ",")) {
            break;
        }
    }
    return ranks;
}

const char *after(const char *text, size_t reach, const char *words) {
    // memmem prepares a table at each call, which takes longer than a search this short.
    size_t length = strlen(words);
    const char *end = text + strnlen(text, reach);
    for (const char *at = text; (at = memchr(at, *words, (size_t)(end - at))) && length <= (size_t)(end - at); at++) {
        if (at[length - 1] == words[length - 1] && memcmp(at, words, length) == 0) {
            return at + length;
        }
    }
    return NULL;
}

const char *last_before(const char *start, const char *end, const char *words) {
    size_t length = strlen(words);
    size_t room = MIN((size_t)(end - start), REACH);
    const char *first = end - room;
    for (size_t places = room < length ? 0 : room - length + 1; places;) {
        const char *at = memrchr(first, *words, places);
        if (!at || memcmp(at, words, length) == 0) {
            return at;
        }
        places = (size_t)(at - first);
    }
    return NULL;
}

int64_t number_after(const char *text, size_t reach, const char *words) {
    const char *at = after(text, reach, words);
    int64_t number = NONE;
    return at && take_number(&at, &number) ? number : NONE;
}

int rank_after(const char *text, size_t reach, const char *words) {
    const char *at = after(text, reach, words);
    int rank = NONE;
    return at && take_rank(&at, &rank) ? rank : NONE;
}

bool mentions(const char *text, const char *const *list) {
    for (; *list; list++) {
        if (after(text, REACH, *list)) {
            return true;
        }
    }
    return false;
}

bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool is_word_character(char c) {
    return is_letter(c) || is_digit(c) || c == '_';
}

int64_t clock_at(const char *at) {

    int date = 0;
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!*at || !strchr("IWEF", *at++) || !is_digit(*at) || !take_rank(&at, &date) || !take_rank(&at, &hour) ||
        !take(&at, ":") || !take_rank(&at, &minute) || !take(&at, ":") || !take_rank(&at, &second)) {
        return NONE;
    }
    Date day = date_of_day(0, date / 100, date % 100);
    return day == NONE ? NONE : day + ((int64_t)hour * 60 + minute) * 60 + second;
}
