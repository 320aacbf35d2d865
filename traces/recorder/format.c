// What `lockstep record` wrote: a file for each rank, and a second if a signal ended it.
#include "traces/format.h"

#include <string.h>

#include "base/parallel.h"
#include "traces/json.h"
#include "traces/language/parser.h"
#include "traces/recorder/plain.h"
#include "traces/recorder/what_ifs.h"
#include "traces/stack.h"
#include "traces/variant.h"

static bool recognises(const Source *source) {
    return json_opening(source) == '{' && memmem(source->chunk, strcspn(source->chunk, "\n"), "\"lockstep_recording\"",
                                                 strlen("\"lockstep_recording\""));
}

typedef struct {
    InputFiles *files;
    const Assignments *overrides;
    Interner *interner;
    atomic_long calls_left;
    Log *logs; // By file. That of an empty file has no world.
} Reading;

static bool read_file(void *context, size_t index, Arena *scratch, Error *error) {
    (void)scratch;
    Reading *reading = context;
    Source *source = input_open(&reading->files->items[index], error);
    bool sound = source && log_read(source, reading->interner, &reading->calls_left, &reading->logs[index], error);
    source_close(source);
    return sound;
}

static bool shows_more(const Log *log, const Log *other) {
    return log_finished(log) == log_finished(other) ? log->attempt < other->attempt : log_finished(other);
}

// Of a job that was restarted, or that set up its ranks anew, the first attempt that did not finish shows what went
// wrong.
static const Log *choose_attempt(const Reading *reading, Schedule *schedule) {
    const Log *chosen = NULL;
    const Log *last = NULL;
    for (const Log *log = reading->logs; log < reading->logs + reading->files->count; log++) {
        if (log->world && !log->is_signal_part) {
            chosen = !chosen || shows_more(log, chosen) ? log : chosen;
            last = !last || log->attempt > last->attempt ? log : last;
        }
    }
    if (chosen && chosen->attempt < last->attempt) {
        schedule_warn(schedule, "the job was started again, and this is its attempt %d; the last is in %.*s",
                      chosen->attempt, (int)(base_name(last->path) - last->path), last->path);
    } else if (chosen && chosen->attempt > 1) {
        schedule_warn(schedule, "the job was started several times, and this is its attempt %d", chosen->attempt);
    }
    return chosen;
}

static bool seat_logs(const Reading *reading, const Log *first, Job *job, Error *error) {
    for (Log *log = reading->logs; log < reading->logs + reading->files->count; log++) {
        if (!log->world || log->attempt != first->attempt || log->is_signal_part) {
            continue;
        }
        if (log->world != job->world) {
            return fail(error, log->path,
                        "this is of a job of %d ranks, and %s of one of %d; give the files of one run", log->world,
                        first->path, job->world);
        }
        if (job->logs[log->rank]) {
            return fail(error, log->path, "this and %s are both recordings of rank %d; give the files of one run",
                        job->logs[log->rank]->path, log->rank);
        }
        job->logs[log->rank] = log;
    }
    for (const Log *part = reading->logs; part < reading->logs + reading->files->count; part++) {
        Log *log = part->signalled && part->attempt == first->attempt && part->rank < job->world ? job->logs[part->rank]
                                                                                                 : NULL;
        if (log) {
            log->signalled = true;
            log->fatal_signal = part->fatal_signal;
            log->steady |= log->quiet_for && is_same_line(part->last_seen.site, log->last_seen.site);
            log->last_seen = part->last_seen.site ? part->last_seen : log->last_seen;
        }
    }
    return true;
}

static void survey(Job *job) {
    bool captures = false;
    job->finished = true;
    for (int rank = 0; rank < job->world; rank++) {
        if (job->logs[rank]) {
            job->finished &= log_finished(job->logs[rank]);
            job->call_count += job->logs[rank]->calls.count;
            captures |= job->logs[rank]->captures;
        } else {
            vec_push(&job->missing, rank);
        }
    }
    job_join_groups(job);
    job_line_up(job);
    job->endings = memory_zeroed(job->world, sizeof *job->endings);
    job_find_endings(job);
    if (captures) {
        job_note(job, "The job captured CUDA graphs. Any communication inside them is not recorded.");
    }
    if (job->has_stand_in && !job->finished) {
        job_note(job, "Gloo stood in for NCCL. It blocks the host at every wait and buffers no message, so a hang that "
                      "depends on either may not happen on NCCL.");
    }
}

static void job_free(Job *job) {
    vec_each (group, &job->groups) {
        vec_free(&group->members);
    }
    vec_free(&job->groups);
    vec_free(&job->missing);
    vec_free(&job->meetings);
    vec_free(&job->notes);
    vec_free(&job->sites);
    map_free(&job->tag_groups);
    map_free(&job->site_numbers);
    free(job->endings);
}

// A rank whose file was cut short would be blamed for what the file lacks, so the job is taken without it.
static void leave_out_cut_files(Job *job) {
    Ranks cut = job_cut_short(job);
    if (cut.count && cut.count + job->missing.count < (size_t)job->world) {
        vec_each (rank, &cut) {
            job->logs[*rank] = NULL;
        }
        job->schedule->is_damaged = true;
        job_free(job);
        *job = (Job){.schedule = job->schedule,
                     .logs = job->logs,
                     .world = job->world,
                     .folded = job->folded,
                     .plain = job->plain};
        job_note(job,
                 "The recording of %s ends before operations that others finished, so it was cut short or copied too "
                 "early, and is left out.",
                 ranks_phrase(&cut).text);
        survey(job);
    }
    vec_free(&cut);
}

static bool write_job(const Reading *reading, const char *form, Schedule *schedule, Text *text, Error *error) {
    const Log *first = choose_attempt(reading, schedule);
    if (!first) {
        return fail(error, reading->files->items[0].path, "this is only a part of a recording; give its folder");
    }
    Job job = {.schedule = schedule,
               .logs = memory_zeroed(first->world, sizeof(Log *)),
               .world = first->world,
               .folded = form,
               .plain = form && strcmp(form, PLAIN_RECORDING_KEY) == 0};
    bool sound = seat_logs(reading, first, &job, error);
    if (sound) {
        survey(&job);
        leave_out_cut_files(&job);
        sound = job_apply_what_ifs(&job, reading->overrides, error);
    }
    if (sound) {
        job_write(&job, text);
    }
    job_free(&job);
    free(job.logs);
    return sound;
}

static bool read_recording(InputFiles *files, const Assignments *overrides, Schedule *schedule, Error *error) {
    const char *last = overrides->count ? vec_last(overrides).key : "";
    bool folded = strcmp(last, PLAIN_RECORDING_KEY) == 0 || strcmp(last, FOLDED_RECORDING_KEY) == 0;
    Assignments settings = {.items = overrides->items, .count = overrides->count - folded};
    Reading reading = {files, &settings, &schedule->interner, CALL_LIMIT, memory_zeroed(files->count, sizeof(Log))};
    Text text = {0};
    bool sound = parallel_for(files->count, read_file, &reading, error) &&
                 write_job(&reading, folded ? last : NULL, schedule, &text, error);
    for (size_t i = 0; i < files->count; i++) {
        schedule->is_damaged |= files->items[i].empty && !strstr(base_name(files->items[i].path), ".signal");
        log_free(&reading.logs[i]);
    }
    free(reading.logs);
    sound = sound && parse_schedule(RECORDING_NAME, text.items, &settings, schedule, error);
    vec_free(&text);
    return sound;
}

const Format RECORDER_FORMAT = {"recordings", FROM_TEXT, recognises, read_recording};
