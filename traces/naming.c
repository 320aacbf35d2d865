#include "traces/naming.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static int rank_in_name(const char *name, const char *end) {
    int last = NONE;
    for (const char *at = name; at < end;) {
        if (!is_digit(*at)) {
            at++;
            continue;
        }
        const char *word_end = at > name && strchr("_-.", at[-1]) ? at - 1 : at;
        bool after_rank = word_end - name >= 4 && strncasecmp(word_end - 4, "rank", 4) == 0;
        char *digits_end = NULL;
        long number = strtol(at, &digits_end, 10);
        at = digits_end;
        // A larger number is a time or a process id.
        if (number < WORLD_LIMIT) {
            last = (int)number;
            if (after_rank) {
                break;
            }
        }
    }
    return last;
}

int rank_in_path(const char *path) {
    const char *name = base_name(path);
    int rank = rank_in_name(name, name + strlen(name));
    if (rank != NONE || name == path) {
        return rank;
    }
    const char *folder = name - 1;
    while (folder > path && folder[-1] != '/') {
        folder--;
    }
    return strncasecmp(folder, "rank", 4) == 0 || is_digit(*folder) ? rank_in_name(folder, name - 1) : NONE;
}

// The last number in the path that follows the word, or NONE.
static long number_of(const char *path, const char *word, size_t fewest_digits) {
    long number = NONE;
    for (const char *at = path; (at = strcasestr(at, word)); at++) {
        const char *digits = at + strlen(word) + (at[strlen(word)] && strchr("_-.=", at[strlen(word)]));
        if ((at == path || !isalpha((unsigned char)at[-1])) && strspn(digits, "0123456789") >= fewest_digits) {
            number = strtol(digits, NULL, 10);
        }
    }
    return number;
}

static bool differ_after(const char *a, const char *b, const char *word, size_t fewest_digits) {
    long first = number_of(a, word, fewest_digits);
    long second = first == NONE ? NONE : number_of(b, word, fewest_digits);
    return second != NONE && first != second;
}

bool name_two_nodes(const char *a, const char *b) {
    static const char *const words[] = {"node", "host", "worker", "pod", "machine"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (differ_after(a, b, words[i], 1)) {
            return true;
        }
    }
    return false;
}

bool name_two_runs(const char *a, const char *b) {
    // A small number after "job" is a pod's index.
    static const struct {
        const char *word;
        size_t fewest_digits;
    } counters[] = {{"attempt", 1}, {"restart", 1}, {"retry", 1}, {"try", 1},
                    {"run", 1},     {"version", 1}, {"job", 4},   {"slurm", 4}};
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        if (differ_after(a, b, counters[i].word, counters[i].fewest_digits)) {
            return true;
        }
    }
    return false;
}

size_t shared_folders_length(const char *a, const char *b) {
    size_t shared = 0;
    for (size_t i = 0; a[i] && a[i] == b[i]; i++) {
        shared = a[i] == '/' ? i + 1 : shared;
    }
    return shared;
}

bool same_but_for_digits(const char *a, const char *b) {
    while (*a && *b) {
        if (is_digit(*a) && is_digit(*b)) {
            a += strspn(a, "0123456789");
            b += strspn(b, "0123456789");
        } else if (*a++ != *b++) {
            return false;
        }
    }
    return *a == *b;
}

// Moves past the digits, and one of the separators before them. NONE if they are not there.
static int take_field(const char **at, const char *separators, int digits) {
    const char *next = *at + (**at && strchr(separators, **at));
    int value = 0;
    for (; digits && is_digit(*next); digits--) {
        value = 10 * value + (*next++ - '0');
    }
    *at = digits ? *at : next;
    return digits ? NONE : value;
}

Date date_at(const char *text, bool needs_time) {
    int year = take_field(&text, "", 4);
    bool year_is_first = year != NONE;
    int month = take_field(&text, "-/_.", 2);
    int day = take_field(&text, "-/_.", 2);
    year = year_is_first ? year : take_field(&text, "/", 4);
    Date date = year >= 2000 && year < 2100 ? date_of_day(year, month, day) : NONE;
    if (date == NONE) {
        return NONE;
    }
    bool ended = !is_digit(*text);
    int hour = take_field(&text, " T_-/", 2);
    int minute = take_field(&text, ":-_.", 2);
    int second = take_field(&text, ":-_.", 2);
    if (hour == NONE || hour > 23 || minute == NONE || minute > 59) {
        return ended && !needs_time ? date : NONE;
    }
    return date + ((Date)hour * 60 + minute) * 60 + MAX(second, 0);
}

Date date_in_path(const char *path, const char *other) {
    Date last = NONE;
    for (const char *at = path + shared_folders_length(path, other); *at; at++) {
        Date date = is_digit(*at) && (at == path || !is_digit(at[-1])) ? date_at(at, false) : NONE;
        last = date == NONE ? last : date;
    }
    return last;
}

bool is_default_group(const char *name, const char *description) {
    return strcmp(name, "0") == 0 || strcmp(description, "default_pg") == 0;
}

const char *recorded_group_name(Schedule *schedule, const char *name, const char *description) {
    if (is_default_group(name, description)) {
        return "world";
    }
    bool described = *description && strcmp(description, "undefined") != 0;
    return described ? arena_format(&schedule->arena, "%s (%s)", name, description) : name;
}
