#include "traces/survey.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parallel.h"

enum { DEEPEST_FOLDER = 12 };

Source *input_open(InputFile *file, Error *error) {
    Source *source = file->opened;
    file->opened = NULL;
    if (source) {
        return source;
    }
    return file->archive ? source_open_extent(file->path, file->stored, error) : source_open(file->path, error);
}

static bool find_files(Survey *survey, const char *path, int depth, Error *error);

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static bool find_in_folder(Survey *survey, const char *path, int depth, Error *error) {
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, versionsort);
    if (count < 0) {
        return fail(error, path, "cannot list it: %s", strerror(errno));
    }
    bool sound = true;
    for (int i = 0; i < count; i++) {
        const char *child =
            arena_format(survey->arena, "%s%s%s", path, ends_with(path, "/") ? "" : "/", entries[i]->d_name);
        sound = sound && find_files(survey, child, depth + 1, error);
        free(entries[i]);
    }
    free(entries);
    return sound;
}

static bool skip_deep_folder(Survey *survey, const char *path) {
    if (!survey->too_deep) {
        vec_push(&survey->warnings,
                 arena_format(survey->arena, "%s: skipped, like any folder that lies %d deep, which is the limit", path,
                              DEEPEST_FOLDER));
    }
    survey->too_deep = true;
    return true;
}

static bool find_files(Survey *survey, const char *path, int depth, Error *error) {
    struct stat status = {0};
    if (strcmp(path, "-") != 0 && stat(path, &status) != 0) {
        if (depth == 0) {
            return fail(error, path, "cannot open it: %s", strerror(errno));
        }
        vec_push(&survey->warnings, arena_format(survey->arena, "%s: skipped: %s", path, strerror(errno)));
        return true;
    }
    // Equal files of two ranks may be links to one, so a file counts as seen only under the same name.
    bool folder = S_ISDIR(status.st_mode);
    uint64_t identity =
        hash_mix(status.st_dev) ^ status.st_ino ^ (folder ? 0 : hash_bytes(base_name(path), strlen(base_name(path))));
    size_t known = survey->seen.count;
    if ((size_t)map_number(&survey->seen, identity) < known) {
        return true;
    }
    if (folder) {
        return depth < DEEPEST_FOLDER ? find_in_folder(survey, path, depth, error) : skip_deep_folder(survey, path);
    }
    if (depth == 0 || S_ISREG(status.st_mode)) {
        vec_push(&survey->candidates,
                 (Candidate){.file = {.path = path, .modified = status.st_mtime, .named = depth == 0},
                             .rereadable = S_ISREG(status.st_mode)});
    }
    return survey->candidates.count <= FILE_LIMIT ||
           fail(error, path, "there are more than %d files, which is the limit", FILE_LIMIT);
}

// What a kill leaves: the first bytes, or room that was never written.
static bool is_stump(const Source *source) {
    enum { SHORTEST_TOLD = 1024 };
    bool blank = memcmp(source->chunk, source->chunk + 1, source->size) == 0;
    return blank || (source->size < SHORTEST_TOLD && (!source_is_text(source) || source->chunk[0] == '{'));
}

void identify_source(Candidate *candidate, const Source *source) {
    candidate->file.empty = source->size == 0;
    candidate->format = format_of(source);
    candidate->lists_groups = candidate->format == &CHAKRA_FORMAT && lists_chakra_groups(source);
    candidate->file.stump = !candidate->format && is_stump(source);
    if (!candidate->format && source_is_text(source)) {
        Text text = source_chunk_text(source);
        const char *start = text.items + strspn(text.items, " \t\r\n");
        // A list of JSON's, unlike a log's "[INFO]", goes on with a value.
        bool is_json = *start == '{' || (*start == '[' && strchr("{[\"]", start[1 + strspn(start + 1, " \t\r\n")]));
        candidate->is_text = !is_json;
        vec_free(&text);
    }
}

// What went wrong is at the end of a log, however it begins.
static bool ends_as_log(const Candidate *candidate, const Source *head) {
    if (candidate->file.named || head->inflater) {
        return true;
    }
    Error ignored;
    int descriptor = open(head->path, O_RDONLY);
    off_t size = descriptor < 0 ? 0 : lseek(descriptor, 0, SEEK_END);
    Extent end = {descriptor, size - SOURCE_CHUNK, SOURCE_CHUNK};
    Source *tail = size >= SOURCE_CHUNK ? source_open_extent(head->path, end, &ignored) : NULL;
    bool found = tail && (JOB_LOG_FORMAT.recognises(tail) || NCCL_LOG_FORMAT.recognises(tail));
    source_close(tail);
    if (descriptor >= 0) {
        close(descriptor);
    }
    return found;
}

static bool identify(void *context, size_t index, Arena *scratch, Error *error) {
    (void)scratch;
    Candidate *candidate = &((Survey *)context)->candidates.items[index];
    Source *source = source_open(candidate->file.path, error);
    if (!source) {
        candidate->unreadable = strdup(error->message);
        candidate->file.stump = strstr(error->message, GZIP_CUT_SHORT) != NULL;
        return !candidate->file.named;
    }
    candidate->file.path = source->path;
    candidate->is_archive = is_archive(source);
    if (!candidate->is_archive) {
        identify_source(candidate, source);
    }
    if (candidate->is_text && source->size == SOURCE_CHUNK && ends_as_log(candidate, source)) {
        candidate->format = &JOB_LOG_FORMAT;
    }
    if (candidate->rereadable) {
        source_close(source);
    } else {
        candidate->file.opened = source;
    }
    return true;
}

// A job's folder may hold data sets in archives, so those that were not named are opened only as a last resort.
static bool open_archives(Survey *survey, Error *error) {
    size_t count = survey->candidates.count;
    bool found = false;
    vec_each (candidate, &survey->candidates) {
        found |= candidate->format && !candidate->lists_groups;
    }
    bool sound = true;
    for (size_t i = 0; sound && i < count; i++) {
        Candidate *candidate = &survey->candidates.items[i];
        if (candidate->is_archive && (candidate->file.named || !found)) {
            Candidate archive = *candidate;
            candidate->file.opened = NULL;
            candidate->file.named = false;
            candidate->unpacked = true;
            sound = add_archive(survey, archive, error);
        }
    }
    return sound;
}

// Without traces, a JSON file of numbers is something else.
static void forget_lone_groups(Survey *survey) {
    bool has_traces = false;
    vec_each (candidate, &survey->candidates) {
        has_traces |= candidate->format == &CHAKRA_FORMAT && !candidate->lists_groups;
    }
    vec_each (candidate, &survey->candidates) {
        candidate->format = candidate->lists_groups && !has_traces ? NULL : candidate->format;
    }
}

bool survey_paths(Survey *survey, const NameVec *paths, Error *error) {
    bool sound = true;
    vec_each (path, paths) {
        sound = sound && find_files(survey, *path, 0, error);
    }
    sound = sound && parallel_for(survey->candidates.count, identify, survey, error) && open_archives(survey, error);
    forget_lone_groups(survey);
    return sound;
}

void survey_free(Survey *survey) {
    vec_each (candidate, &survey->candidates) {
        source_close(candidate->file.opened);
        free(candidate->unreadable);
    }
    if (survey->spool) {
        fclose(survey->spool);
    }
    vec_free(&survey->candidates);
    vec_free(&survey->warnings);
    map_free(&survey->seen);
}
