// Flight Recorder dumps: a file for each rank, as a pickle or as JSON.
#include "traces/format.h"

#include <string.h>

#include "base/parallel.h"
#include "traces/dumps/dump.h"
#include "traces/json.h"
#include "traces/naming.h"

static bool recognises(const Source *source) {
    static const char *const keys[] = {"pg_config", "pg_status", "profiling_name", "nccl_comm_state"};
    bool json = json_opening(source) == '{' && !source_chunk_has(source, "\"traceEvents\"") &&
                !source_chunk_has(source, "\"distributedInfo\"");
    for (size_t i = 0; (json || is_pickle(source)) && i < COUNT_OF(keys); i++) {
        if (source_chunk_has(source, json ? phrase("\"%s\"", keys[i]).text : keys[i])) {
            return true;
        }
    }
    return false;
}

typedef struct {
    InputFile *file;
    int rank;
} RankFile;

typedef struct {
    Schedule *schedule;
    VEC(RankFile) files;
    Dump *dumps;
} DumpFiles;

static bool read_file(void *context, size_t index, Arena *scratch, Error *error) {
    DumpFiles *job = context;
    const RankFile *file = &job->files.items[index];
    Dump *dump = &job->dumps[index];
    *dump = (Dump){.path = file->file->path, .rank = file->rank, .is_cut = file->file->stump};
    if (dump->is_cut) {
        return true;
    }
    Source *source = input_open(file->file, error);
    bool sound = source && dump_read(source, job->schedule, scratch, dump, error);
    source_close(source);
    return sound;
}

static int compare_files(const void *left, const void *right) {
    const RankFile *a = left;
    const RankFile *b = right;
    if (a->rank != b->rank) {
        return ORDER(a->rank, b->rank);
    }
    return strcmp(a->file->path, b->file->path);
}

// The JSON form of a pickle beside it has less, since it has no stacks.
static bool is_json_twin(const char *pickle, const char *other) {
    size_t stem = strlen(pickle) - (ends_with(pickle, ".pkl") ? strlen(".pkl") : 0);
    return strncmp(pickle, other, stem) == 0 && strcmp(other + stem, ".json") == 0;
}

static bool drop_repeats(DumpFiles *job, Error *error) {
    size_t kept = 0;
    vec_each (file, &job->files) {
        RankFile *previous = kept ? &job->files.items[kept - 1] : NULL;
        if (!previous || previous->rank != file->rank) {
            job->files.items[kept++] = *file;
        } else if (previous->file->empty ||
                   (!file->file->empty && is_json_twin(file->file->path, previous->file->path))) {
            *previous = *file;
        } else if (!file->file->empty && !is_json_twin(previous->file->path, file->file->path)) {
            return fail(error, file->file->path, "this and %s are both dumps of rank %d; give the dumps of one run",
                        previous->file->path, file->rank);
        }
    }
    job->files.count = kept;
    return true;
}

static bool list_files(InputFiles *files, DumpFiles *job, Error *error) {
    vec_each (file, files) {
        int rank = rank_in_path(file->path);
        if (rank == NONE) {
            return fail(
                error, file->path,
                "a dump does not hold its own rank, so its file's name must, as in trace_3; the limit is %d ranks",
                WORLD_LIMIT);
        }
        vec_push(&job->files, (RankFile){.file = file, .rank = rank});
    }
    vec_sort(&job->files, compare_files);
    return drop_repeats(job, error);
}

static void warn_of_cuts(const DumpFiles *job) {
    Ranks cut = {0};
    const char *path = NULL;
    for (size_t i = 0; i < job->files.count; i++) {
        if (job->dumps[i].is_cut) {
            vec_push(&cut, job->dumps[i].rank);
            path = path ? path : job->dumps[i].path;
        }
    }
    if (path) {
        schedule_warn(job->schedule, "%s: the dump of %s is cut short, as by a kill; what it lacks is taken as unknown",
                      path, ranks_phrase(&cut).text);
    }
    vec_free(&cut);
}

static bool read_dumps(InputFiles *files, const Assignments *overrides, Schedule *schedule, Error *error) {
    DumpFiles job = {.schedule = schedule};
    bool sound = apply_overrides(schedule, overrides, error) && list_files(files, &job, error);
    job.dumps = memory_zeroed(job.files.count, sizeof(Dump));
    sound = sound && parallel_for(job.files.count, read_file, &job, error) &&
            dumps_join(job.dumps, job.files.count, schedule, error);
    if (sound) {
        warn_of_cuts(&job);
    }
    for (size_t i = 0; i < job.files.count; i++) {
        dump_free(&job.dumps[i]);
    }
    free(job.dumps);
    vec_free(&job.files);
    return sound;
}

const Format FLIGHT_RECORDER_FORMAT = {"dumps", FROM_DUMPS, recognises, read_dumps};
