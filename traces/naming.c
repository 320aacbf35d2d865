#include "traces/naming.h"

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
