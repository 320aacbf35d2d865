// Tells the runs of a restarted job apart by their paths. Logs have more to go by, and do this themselves.
#include "traces/kinship.h"
#include "traces/naming.h"
#include "traces/survey.h"

// The folder's name that begins here, or a file's name up to its last number, which is its rank.
static size_t part_length(const char *part) {
    size_t length = strcspn(part, "/");
    if (part[length]) {
        return length + 1;
    }
    while (length && !is_digit(part[length - 1])) {
        length--;
    }
    while (length && is_digit(part[length - 1])) {
        length--;
    }
    return length;
}

// When the dump's last operation was issued, in seconds; or 0.
static int64_t clock_of_dump(const InputFile *file) {
    InputFile copy = *file;
    Schedule schedule;
    Error ignored;
    schedule_init(&schedule);
    bool sound = !file->opened &&
                 FLIGHT_RECORDER_FORMAT.read(&(InputFiles){&copy, 1, 1}, &(Assignments){0}, &schedule, &ignored);
    int64_t clock = sound ? last_issue(&schedule) / SECOND : 0;
    schedule_free(&schedule);
    return clock;
}

// Positive if `a` is the later, and 0 if nothing tells. Files' times come last, since copying changes them.
static int64_t compare_ages(const InputFile *a, const InputFile *b) {
    int64_t first_clock = clock_of_dump(a);
    int64_t second_clock = clock_of_dump(b);
    if (first_clock && second_clock && first_clock != second_clock) {
        return first_clock - second_clock;
    }
    size_t shared = shared_folders_length(a->path, b->path);
    Phrase first = phrase("%.*s", (int)part_length(a->path + shared), a->path + shared);
    Phrase second = phrase("%.*s", (int)part_length(b->path + shared), b->path + shared);
    if (same_but_for_digits(first.text, second.text)) {
        return strverscmp(a->path, b->path);
    }
    return llabs(a->modified - b->modified) > COPYING_SECONDS ? a->modified - b->modified : 0;
}

// A folder's name counts wherever it stands, as in node0/monday and node1/monday. A file's counts in its folder.
static uint64_t key_of_part(const char *path, size_t start) {
    size_t length = part_length(path + start);
    bool is_folder = length && path[start + length - 1] == '/';
    return is_folder ? hash_bytes(path + start, length) : hash_bytes(path, start + length);
}

// Two dumps of one rank are of two runs, which their paths tell apart where they first differ.
// False if it had to guess which is the earlier.
static bool find_earlier_parts(const InputFiles *files, Map *earlier) {
    Map by_rank = {0};
    bool certain = true;
    for (size_t i = 0; i < files->count; i++) {
        const InputFile *file = &files->items[i];
        int rank = rank_in_path(file->path);
        int known = rank == NONE ? NONE : map_get(&by_rank, (uint64_t)rank);
        const InputFile *rival = known == NONE ? NULL : &files->items[known];
        size_t shared = rival ? shared_folders_length(file->path, rival->path) : 0;
        uint64_t own_part = key_of_part(file->path, shared);
        uint64_t rival_part = rival ? key_of_part(rival->path, shared) : own_part;
        // One pair of dumps decides for all the ranks.
        if (own_part != rival_part && map_get(earlier, own_part) == NONE && map_get(earlier, rival_part) == NONE) {
            int64_t order = compare_ages(file, rival);
            certain &= order != 0;
            map_put(earlier, (order ? order : strverscmp(file->path, rival->path)) > 0 ? rival_part : own_part, 0);
        }
        if (map_get(earlier, own_part) == NONE) {
            map_put(&by_rank, (uint64_t)rank, (int)i);
        }
    }
    map_free(&by_rank);
    return certain;
}

static bool has_part_in(const char *path, const Map *parts) {
    for (const char *part = path; part; part = strchr(part, '/') ? strchr(part, '/') + 1 : NULL) {
        if (map_get(parts, key_of_part(path, (size_t)(part - path))) != NONE) {
            return true;
        }
    }
    return false;
}

void keep_last_attempt(InputFiles *files, const Format *format, Schedule *schedule) {
    Map earlier = {0};
    bool certain = format != &FLIGHT_RECORDER_FORMAT || find_earlier_parts(files, &earlier);
    const char *latest = NULL;
    vec_each (file, files) {
        bool later = !latest || (name_two_runs(file->path, latest) && strverscmp(file->path, latest) > 0);
        latest = later && !file->empty && !has_part_in(file->path, &earlier) ? file->path : latest;
    }
    const char *skipped = NULL;
    size_t kept = 0;
    size_t count = files->count;
    vec_each (file, files) {
        // If every file has lost to another, the reader is left to refuse them.
        if (!latest || (!has_part_in(file->path, &earlier) && !name_two_runs(file->path, latest))) {
            files->items[kept++] = *file;
        } else {
            skipped = file->path;
            source_close(file->opened);
        }
    }
    files->count = kept;
    if (skipped) {
        schedule_warn(schedule, "there are %s of several runs; %s has %s, and not %s%s", format->name,
                      certain ? "reading the latest, which"
                              : "nothing shows which is the latest, so reading the one that",
                      latest, skipped, count - kept > 1 ? phrase(" and %zu more", count - kept - 1).text : "");
    }
    map_free(&earlier);
}
