#include "validate/calibration/measurements.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/source.h"
#include "validate/calibration/nccl_tests.h"
#include "validate/calibration/points.h"

#define FILE_SIZE_LIMIT (256 * MIB)
enum { DEEPEST_FOLDER = 6, WARNING_LIMIT = 1000 };

void measurements_free(Measurements *measurements) {
    vec_free(&measurements->sweeps);
    vec_free(&measurements->samples);
    vec_free(&measurements->launches);
    vec_free(&measurements->slowdowns);
    vec_free(&measurements->files);
    vec_free(&measurements->warnings);
    arena_free(&measurements->arena);
}

void measurements_warn(Measurements *measurements, const char *format, ...) {
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    bool fresh = measurements->warnings.count < WARNING_LIMIT;
    vec_each (warning, &measurements->warnings) {
        fresh = fresh && strcmp(*warning, text.items) != 0;
    }
    if (fresh) {
        vec_push(&measurements->warnings, arena_take_text(&measurements->arena, &text));
    }
    vec_free(&text);
}

void assume_node_size(Cluster *cluster, Placement placement) {
    Wiring wiring = link_kind(cluster->intra)->wiring;
    bool known_board = cluster->stated & KEY_BIT(KEY_INTRA) && wiring != WIRING_PCIE && cluster->gpu != GPU_NONE;
    int board = wiring == WIRING_DIRECT ? 4 : gpu_model(cluster->gpu)->usual_count;
    cluster->gpus_per_node = MAX(ranks_per_node(placement), known_board ? board : 1);
    cluster->stated |= KEY_BIT(KEY_GPUS_PER_NODE);
    cluster_complete(cluster);
}

// A shared file system leaves NULs where a write was lost. Rows of nccl-tests check themselves, so the rest is of use.
static bool mend_holes(const Source *source, Text *text) {
    if (source->size || source->damaged || strlen(text->items) == text->count) {
        return false;
    }
    vec_each (byte, text) {
        *byte = *byte ? *byte : ' ';
    }
    return is_nccl_tests_log(text->items) && !points_headings(text->items) && !is_nccl_tests_json(text->items);
}

bool measurements_text(const char *path, const char **name, Text *text, Error *error) {
    Source *source = source_open(path, error);
    bool sound = source && (source_read_text(source, FILE_SIZE_LIMIT, text, error) || mend_holes(source, text));
    *name = source ? source->path : path;
    source_close(source);
    return sound;
}

static bool read_text(const char *name, const char *text, bool named, const Hints *hints, Measurements *measurements,
                      Error *error) {
    if (is_nccl_tests_json(text)) {
        return read_nccl_tests_json(name, text, hints, measurements, error);
    }
    const char *headings = points_headings(text);
    if (headings) {
        Table table = {0};
        bool sound = table_parse(name, text, headings, &table, error) &&
                     read_points(&table, hints->gpus_per_node, POINTS_TIMED, measurements, error);
        table_free(&table);
        return sound;
    }
    if (is_nccl_tests_log(text)) {
        return read_nccl_tests_log(name, text, hints, measurements, error);
    }
    if (named) {
        return fail(error, name, "%s",
                    *text ? "this is neither the output of nccl-tests nor a CSV file with the columns collective, "
                            "bytes and time_us"
                          : "the file is empty");
    }
    measurements_warn(measurements, "%s: skipped, since it holds no measurements", name);
    measurements->files.count--;
    return true;
}

static bool read_file(const char *path, bool named, const Hints *hints, Measurements *measurements, Error *error) {
    Text text = {0};
    const char *name = NULL;
    bool sound = measurements_text(path, &name, &text, error);
    if (sound) {
        vec_push(&measurements->files, name);
        sound = read_text(name, text.items, named, hints, measurements, error);
    } else if (!named) {
        measurements_warn(measurements, "%s: skipped: %s", error->place, error->message);
        sound = true;
    }
    vec_free(&text);
    return sound;
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

// Links to folders are followed only where the user names them, so the search cannot go round in circles.
static bool read_path(const char *path, int depth, const Hints *hints, Measurements *measurements, Error *error) {
    struct stat status = {0};
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode)) {
        return (depth && !S_ISREG(status.st_mode)) || read_file(path, depth == 0, hints, measurements, error);
    }
    if (depth >= DEEPEST_FOLDER) {
        measurements_warn(measurements, "%s: skipped, like any folder that lies %d deep, which is the limit", path,
                          DEEPEST_FOLDER);
        return true;
    }
    if (depth && lstat(path, &status) == 0 && S_ISLNK(status.st_mode)) {
        return true;
    }
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_visible, versionsort);
    bool sound = count >= 0 || fail(error, path, "cannot list it: %s", strerror(errno));
    for (int i = 0; i < count; i++) {
        const char *child =
            arena_format(&measurements->arena, "%s%s%s", path, ends_with(path, "/") ? "" : "/", entries[i]->d_name);
        sound = sound && read_path(child, depth + 1, hints, measurements, error);
        free(entries[i]);
    }
    free(entries);
    return sound;
}

bool measurements_read(const NameVec *paths, const Hints *hints, Measurements *measurements, Error *error) {
    vec_each (path, paths) {
        if (!read_path(*path, 0, hints, measurements, error)) {
            return false;
        }
    }
    return true;
}
