// Host files: "node1 slots=8" and "node1:8" as MPI has them, a host a line, or "RANK HOST".
#include <string.h>
#include <strings.h>

#include "base/source.h"
#include "traces/load.h"

typedef struct {
    const char *name;
    int64_t slots; // 0 if the line gives none.
    int64_t rank;  // NONE if the line gives none.
} HostLine;

typedef VEC(HostLine) HostLines;

static bool read_number(const char *text, int64_t least, int64_t *number) {
    return strspn(text, "0123456789") == strlen(text) && parse_decimal(text, strlen(text), 1, number) &&
           *number >= least;
}

static bool read_line(char *line, Schedule *schedule, HostLines *lines) {
    char *rest = NULL;
    line[strcspn(line, "#")] = '\0';
    char *name = strtok_r(line, " \t", &rest);
    HostLine host = {.rank = NONE};
    if (!name) {
        return true;
    }
    for (const char *word; (word = strtok_r(NULL, " \t", &rest));) {
        if (strncasecmp(word, "slots=", strlen("slots=")) == 0) {
            if (!read_number(word + strlen("slots="), 1, &host.slots)) {
                return false;
            }
        } else if (!strchr(word, '=')) {
            if (host.rank != NONE || !read_number(name, 0, &host.rank)) {
                return false;
            }
            name = (char *)word;
        }
    }
    char *colon = strchr(name, ':');
    if (colon && colon == strrchr(name, ':') && read_number(colon + 1, 1, &host.slots)) {
        *colon = '\0';
    }
    if (strpbrk(name, "[,;")) {
        return false;
    }
    host.name = intern_string(&schedule->interner, name);
    vec_push(lines, host);
    return true;
}

static bool place_ranks(const char *path, const HostLines *lines, Schedule *schedule, Error *error) {
    // Without slots, the ranks are spread evenly: a line for each rank, or a line for each node.
    int64_t listed = (int64_t)lines->count;
    int64_t share = listed && schedule->world % listed == 0 ? schedule->world / listed : 0;
    int64_t next = 0;
    vec_each (line, lines) {
        next = line->rank == NONE ? next : line->rank;
        int64_t slots = line->slots || line->rank != NONE ? MAX(line->slots, 1) : share;
        for (; slots > 0 && next < schedule->world; slots--) {
            schedule->hosts[next++] = line->name;
        }
    }
    for (int rank = 0; rank < schedule->world; rank++) {
        if (!schedule->hosts[rank]) {
            return fail(error, path, "it gives no host for rank %d of %d; write 'HOST slots=N' on each line", rank,
                        schedule->world);
        }
    }
    return true;
}

bool load_hosts(const char *path, Schedule *schedule, Error *error) {
    Text text = {0};
    HostLines lines = {0};
    Source *source = source_open(path, error);
    bool sound = source && source_read_text(source, 64 * MIB, &text, error);
    char *rest = text.items;
    const char *line_end = sound && strchr(rest, '\n') ? "\n" : "\r";
    for (int number = 1; sound && rest; number++) {
        char *line = strsep(&rest, line_end);
        line[strcspn(line, "\r")] = '\0';
        sound =
            read_line(line, schedule, &lines) || fail_at(error, &(Site){.file = path, .line = number, .column = 1},
                                                         "expected one host a line, as 'HOST', 'HOST slots=N' or 'RANK "
                                                         "HOST'; 'scontrol show hostnames' expands a Slurm list");
        sound = sound && (lines.count <= WORLD_LIMIT ||
                          fail(error, path, "it lists more than %d hosts, which is the limit", WORLD_LIMIT));
    }
    schedule->hosts = arena_new(&schedule->arena, const char *, schedule->world);
    sound = sound && place_ranks(path, &lines, schedule, error);
    source_close(source);
    vec_free(&text);
    vec_free(&lines);
    return sound;
}
