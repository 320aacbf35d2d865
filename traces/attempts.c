// Tells the runs of a restarted job apart by their paths. Logs have more to go by, and do this themselves.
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

// Dates and counters in names are surer than times, which copying changes.
static bool is_later(const InputFile *a, const InputFile *b) {
    size_t shared = shared_folders_length(a->path, b->path);
    Phrase first = phrase("%.*s", (int)part_length(a->path + shared), a->path + shared);
    Phrase second = phrase("%.*s", (int)part_length(b->path + shared), b->path + shared);
    bool by_name = same_but_for_digits(first.text, second.text) || llabs(a->modified - b->modified) <= 1;
    return by_name ? strverscmp(a->path, b->path) > 0 : a->modified > b->modified;
}

// A folder's name counts wherever it stands, as in node0/monday and node1/monday. A file's counts in its folder.
static uint64_t key_of_part(const char *path, size_t start) {
    size_t length = part_length(path + start);
    bool is_folder = length && path[start + length - 1] == '/';
    return is_folder ? hash_bytes(path + start, length) : hash_bytes(path, start + length);
}

// Two dumps of one rank are of two runs, which their paths tell apart where they first differ.
static void find_earlier_parts(const InputFiles *files, Map *earlier) {
    Map by_rank = {0};
    for (size_t i = 0; i < files->count; i++) {
        const InputFile *file = &files->items[i];
        int rank = rank_in_path(file->path);
        int known = rank == NONE ? NONE : map_get(&by_rank, (uint64_t)rank);
        const InputFile *rival = known == NONE ? NULL : &files->items[known];
        bool wins = !rival || is_later(file, rival);
        size_t shared = rival ? shared_folders_length(file->path, rival->path) : 0;
        if (rival && key_of_part(file->path, shared) != key_of_part(rival->path, shared)) {
            map_put(earlier, key_of_part(wins ? rival->path : file->path, shared), 0);
        }
        if (wins) {
            map_put(&by_rank, (uint64_t)rank, (int)i);
        }
    }
    map_free(&by_rank);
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
    if (format == &FLIGHT_RECORDER_FORMAT) {
        find_earlier_parts(files, &earlier);
    }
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
        schedule_warn(schedule, "there are %s of several runs; reading the latest, which has %s, and not %s%s",
                      format->name, latest, skipped,
                      count - kept > 1 ? phrase(" and %zu more", count - kept - 1).text : "");
    }
    map_free(&earlier);
}
