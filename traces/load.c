#include "traces/load.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/parallel.h"
#include "traces/format.h"

enum { DEEPEST_FOLDER = 6, FILE_LIMIT = 4 * WORLD_LIMIT };

static const Format *const FORMATS[] = {&RECORDER_FORMAT, &FLIGHT_RECORDER_FORMAT, &KINETO_FORMAT, &SCHEDULE_FORMAT};

typedef struct {
    InputFile file;
    const Format *format; // NULL if none recognises it.
    bool named;           // By the user, and not found in a folder.
    bool rereadable;
    bool is_log;
    bool is_text;
} Candidate;

typedef struct {
    Schedule *schedule;
    VEC(Candidate) candidates;
    Map seen; // Files and folders, so that a link or a repeated name is read once.
} Finder;

Source *input_open(InputFile *file, Error *error) {
    Source *source = file->opened;
    file->opened = NULL;
    return source ? source : source_open(file->path, error);
}

bool apply_overrides(Schedule *schedule, const Assignments *overrides, Error *error) {
    vec_each (override, overrides) {
        if (!settings_assign(&schedule->settings, override, schedule->origin, error)) {
            return false;
        }
    }
    return true;
}

static bool find_files(Finder *finder, const char *path, int depth, Error *error);

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static bool find_in_folder(Finder *finder, const char *path, int depth, Error *error) {
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, versionsort);
    if (count < 0) {
        return fail(error, path, "cannot list it: %s", strerror(errno));
    }
    bool sound = true;
    for (int i = 0; i < count; i++) {
        const char *child =
            arena_format(&finder->schedule->arena, "%s%s%s", path, ends_with(path, "/") ? "" : "/", entries[i]->d_name);
        sound = sound && find_files(finder, child, depth + 1, error);
        free(entries[i]);
    }
    free(entries);
    return sound;
}

static bool find_files(Finder *finder, const char *path, int depth, Error *error) {
    struct stat status = {0};
    if (strcmp(path, "-") != 0 && stat(path, &status) != 0) {
        if (depth == 0) {
            return fail(error, path, "cannot open it: %s", strerror(errno));
        }
        schedule_warn(finder->schedule, "%s: skipped: %s", path, strerror(errno));
        return true;
    }
    // Equal files of two ranks may be links to one, so a file counts as seen only under the same name.
    bool folder = S_ISDIR(status.st_mode);
    uint64_t identity =
        hash_mix(status.st_dev) ^ status.st_ino ^ (folder ? 0 : hash_bytes(base_name(path), strlen(base_name(path))));
    size_t known = finder->seen.count;
    if ((size_t)map_number(&finder->seen, identity) < known) {
        return true;
    }
    if (folder) {
        return depth >= DEEPEST_FOLDER || find_in_folder(finder, path, depth, error);
    }
    if (depth == 0 || S_ISREG(status.st_mode)) {
        vec_push(&finder->candidates,
                 (Candidate){.file.path = path, .named = depth == 0, .rereadable = S_ISREG(status.st_mode)});
    }
    return finder->candidates.count <= FILE_LIMIT
               ? true
               : fail(error, path, "there are more than %d files, which is the limit", FILE_LIMIT);
}

static bool identify(void *context, size_t index, Arena *scratch, Error *error) {
    (void)scratch;
    Candidate *candidate = &((Finder *)context)->candidates.items[index];
    Source *source = source_open(candidate->file.path, error);
    if (!source) {
        return false;
    }
    candidate->file.path = source->path;
    candidate->file.empty = source->size == 0;
    for (size_t i = 0; i < COUNT_OF(FORMATS) && !candidate->format; i++) {
        candidate->format = FORMATS[i]->recognises(source) ? FORMATS[i] : NULL;
    }
    if (!candidate->format) {
        Text text = source_chunk_text(source);
        char first = text.items[strspn(text.items, " \t\r\n")];
        candidate->is_log = source_chunk_has(source, " NCCL INFO ") || source_chunk_has(source, "ProcessGroupNCCL.cpp");
        candidate->is_text =
            strlen(text.items) == text.count && utf8_length(text.items) && first != '{' && first != '[';
        vec_free(&text);
    }
    if (candidate->rereadable) {
        source_close(source);
    } else {
        candidate->file.opened = source;
    }
    return true;
}

static const Format *choose_format(const Finder *finder, Origin preferred) {
    const Format *chosen = NULL;
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        vec_each (candidate, &finder->candidates) {
            // For finding faults, a recording holds more than the dumps of the same run.
            bool keeps = chosen == &RECORDER_FORMAT && preferred != FROM_PROFILES;
            if (candidate->format == FORMATS[i] && (!chosen || (FORMATS[i]->origin == preferred && !keeps))) {
                chosen = FORMATS[i];
            }
        }
    }
    return chosen;
}

static bool same_but_for_digits(const char *a, const char *b) {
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

static bool explain_unreadable(const Candidate *candidate, Error *error) {
    const char *path = candidate->file.path;
    if (candidate->file.empty) {
        return fail(error, path, "the file is empty");
    }
    if (candidate->is_log) {
        return fail(error, path,
                    "this looks like a job's log, and logs cannot be read yet. For Flight Recorder dumps, "
                    "run the job with TORCH_NCCL_TRACE_BUFFER_SIZE=2000 TORCH_NCCL_DUMP_ON_TIMEOUT=1");
    }
    return fail(error, path,
                "its first bytes are not those of a Flight Recorder dump, a profile, a recording or a schedule");
}

// A rank's damaged file must not be skipped as some other kind: the rank would then be blamed for its absence.
static bool select_files(Finder *finder, const Format *format, InputFiles *files, Error *error) {
    const char *example = NULL;
    const char *skipped = NULL;
    vec_each (candidate, &finder->candidates) {
        example = !example && candidate->format == format ? candidate->file.path : example;
    }
    vec_each (candidate, &finder->candidates) {
        bool sibling = example && format != &SCHEDULE_FORMAT &&
                       same_but_for_digits(base_name(example), base_name(candidate->file.path));
        if (candidate->format == format || (sibling && candidate->file.empty)) {
            vec_push(files, candidate->file);
            candidate->file.opened = NULL;
        } else if (candidate->format) {
            skipped = candidate->format->name;
        } else if (sibling) {
            return explain_unreadable(candidate, error);
        } else if (candidate->named) {
            schedule_warn(finder->schedule, "%s: skipped, since it is not one of the %s", candidate->file.path,
                          format->name);
        }
    }
    if (skipped) {
        schedule_warn(finder->schedule, "reading the %s, and not the %s beside them", format->name, skipped);
    }
    return true;
}

static bool read_found(Finder *finder, const LoadRequest *request, InputFiles *files, Error *error) {
    Candidate *first = finder->candidates.count ? &finder->candidates.items[0] : NULL;
    // A lone text file gets the schedule parser's errors, which say more than "unknown format".
    if (finder->candidates.count == 1 && first->named && !first->format && first->is_text && !first->is_log &&
        !first->file.empty) {
        first->format = &SCHEDULE_FORMAT;
    }
    const Format *format = choose_format(finder, request->preferred);
    if (!format) {
        vec_each (candidate, &finder->candidates) {
            if (candidate->is_log) {
                return explain_unreadable(candidate, error);
            }
        }
        return first && (first->named || finder->candidates.count == 1)
                   ? explain_unreadable(first, error)
                   : fail(error, request->paths.items[0],
                          "found no Flight Recorder dump, profile, recording or schedule among %zu files",
                          finder->candidates.count);
    }
    Schedule *schedule = finder->schedule;
    schedule->origin = format->origin;
    return select_files(finder, format, files, error) && format->read(files, &request->overrides, schedule, error) &&
           settings_check_ranks(&schedule->settings, schedule->world, error);
}

bool load_input(const LoadRequest *request, Schedule *schedule, Error *error) {
    Finder finder = {.schedule = schedule};
    InputFiles files = {0};
    bool sound = true;
    vec_each (path, &request->paths) {
        sound = sound && find_files(&finder, *path, 0, error);
    }
    sound = sound && parallel_for(finder.candidates.count, identify, &finder, error) &&
            read_found(&finder, request, &files, error);
    vec_each (candidate, &finder.candidates) {
        source_close(candidate->file.opened);
    }
    vec_each (file, &files) {
        source_close(file->opened);
    }
    vec_free(&files);
    vec_free(&finder.candidates);
    map_free(&finder.seen);
    return sound;
}
