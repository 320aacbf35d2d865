#include "traces/profiles/profiles.h"

#include <string.h>

#include "base/parallel.h"
#include "traces/naming.h"
#include "traces/profiles/align.h"
#include "traces/profiles/what_ifs.h"

static void rebuild(Timeline *timeline, Interner *interner) {
    ActivityChanges busy = {0};
    vec_each (work, &timeline->works) {
        edges_add(&busy, work->activity, work->start, work->end);
    }
    find_launches(timeline);
    add_gloo_work(timeline);
    mark_gradients(timeline, interner);
    order_work(timeline);
    infer_dependencies(timeline);
    measure_delays(timeline);
    find_gloo_waits(timeline);
    find_hiccups(timeline);
    write_programs(timeline, &busy);
    timeline_trim(timeline);
}

typedef struct {
    const ProfileReader *reader;
    InputFiles *files;
    Schedule *schedule;
    Timelines *of_file;
} ProfileSet;

static bool read_file(void *context, size_t index, Arena *scratch, Error *error) {
    (void)scratch;
    ProfileSet *job = context;
    InputFile *file = &job->files->items[index];
    if (file->stump) {
        return true;
    }
    if (!job->reader->read(file, &job->schedule->interner, &job->of_file[index], error)) {
        return false;
    }
    vec_each (timeline, &job->of_file[index]) {
        rebuild(timeline, &job->schedule->interner);
    }
    return true;
}

static int compare_ranks(const void *left, const void *right) {
    const Timeline *a = left;
    const Timeline *b = right;
    return a->rank != b->rank ? ORDER(a->rank, b->rank) : strcmp(a->path, b->path);
}

static bool assign_ranks(Timelines *timelines, Schedule *schedule, Error *error) {
    const Timeline *states_world = NULL;
    vec_each (timeline, timelines) {
        if (timeline->rank == NONE) {
            timeline->rank = timelines->count == 1 ? 0 : rank_in_path(timeline->path);
        }
        if (timeline->rank == NONE) {
            return fail(error, timeline->path, "neither its distributedInfo nor its name gives this profile's rank");
        }
        if (states_world && timeline->world && timeline->world != states_world->world) {
            return fail(error, timeline->path, "this is from a job of %d ranks, and %s from one of %d", timeline->world,
                        states_world->path, states_world->world);
        }
        states_world = timeline->world ? timeline : states_world;
        schedule->world = MAX(schedule->world, MAX(timeline->world, timeline->rank + 1));
    }
    vec_sort(timelines, compare_ranks);
    for (size_t i = 1; i < timelines->count; i++) {
        const Timeline *pair = &timelines->items[i - 1];
        if (pair[0].rank == pair[1].rank) {
            return fail(error, pair[1].path,
                        "this and %s are both profiles of rank %d; give one for each rank, of the same steps",
                        pair[0].path, pair[0].rank);
        }
    }
    return true;
}

static Time measured_wait(const Timeline *timeline) {
    ActivityChanges edges = {0};
    vec_each (transfer, &timeline->transfers) {
        if (!transfer->info.on_host || !timeline->has_gpu_work) {
            edges_add(&edges, ACTIVITY_COMM, transfer->start, transfer->end);
            edges_add(&edges, ACTIVITY_WAIT, transfer->start, transfer->released);
        }
    }
    return edges_measure(&edges).wait;
}

static void add_rank(Schedule *schedule, Timeline *timeline, Time job_start) {
    // A rank that meets no other has no clock in common with them.
    timeline->programs.items[timeline->first_thread].items[0].duration =
        timeline->meets_others ? MIN(shared_time(timeline, 0) - job_start, TIME_MAX) : 0;
    vec_each (program, &timeline->programs) {
        if (program->count) {
            vec_push(&schedule->threads,
                     (ThreadInfo){timeline->rank, (int)timeline->stream_ids.count, timeline->event_count, false});
            vec_push(&schedule->programs, schedule_share_program(schedule, program));
            vec_free(program);
        }
    }
    Recorded *recorded = &schedule->recorded[timeline->rank];
    recorded->path = timeline->path;
    schedule->has_doubts |= timeline->damage.is_cut;
    schedule->hides_waiting |= timeline->damage.is_cut;
    schedule->is_damaged |= timeline->damage.is_cut;
    recorded->launch_lead = timeline->launch_lead;
    recorded->dispatch_gap = timeline->dispatch_gap;
    recorded->measured = timeline->measured;
    recorded->measured.wait = measured_wait(timeline);
    timeline->measured.steps = (Int64Vec){0};
    if (timeline->host) {
        schedule->hosts =
            schedule->hosts ? schedule->hosts : arena_new(&schedule->arena, const char *, schedule->world);
        schedule->hosts[timeline->rank] = timeline->host;
    }
}

static void note_gaps(Schedule *schedule, const Timelines *timelines) {
    Ranks missing = schedule_missing_ranks(schedule);
    int unlaunched = 0;
    bool has_gpu_work = false;
    const Timeline *least_explained = timelines->items;
    vec_each (timeline, timelines) {
        unlaunched += timeline->unlaunched;
        if (timeline->timeless) {
            schedule_warn(schedule, "%s: skipped %d GPU events that have no times", timeline->path, timeline->timeless);
        }
        if (timeline->has_gpu_work != timelines->items[0].has_gpu_work) {
            schedule_warn(schedule,
                          "%s: only some of the profiles have GPU work; the others count host time as compute",
                          timeline->path);
        }
        has_gpu_work |= timeline->has_gpu_work;
        least_explained = timeline->unexplained > least_explained->unexplained ? timeline : least_explained;
    }
    if (missing.count) {
        schedule_note(schedule,
                      "There is no profile of %s. What is missing is assumed to keep pace: waiting for it counts as "
                      "transfer, and it cannot be named a straggler.",
                      ranks_phrase(&missing).text);
    }
    if (!has_gpu_work) {
        schedule_note(
            schedule,
            "There is no GPU work, so compute is the host's time outside waits, and cpu_scale is what scales it.");
    }
    if (unlaunched) {
        schedule_note(schedule, "%d GPU events have no launch in the profile, and are taken as already queued.",
                      unlaunched);
    }
    if (least_explained->unexplained > least_explained->measured.gpu_span / 20) {
        schedule_note(schedule,
                      "On rank %d, one stream's work starts %s late in all, for no reason that the profile shows. "
                      "Those delays are kept, and scale with compute.",
                      least_explained->rank, format_time(least_explained->unexplained).text);
    }
    vec_free(&missing);
}

static void note_hiccups(const Timelines *timelines, Schedule *schedule) {
    Ranks ranks = {0};
    Time most = 0;
    vec_each (timeline, timelines) {
        if (timeline->hiccup_time) {
            vec_push(&ranks, timeline->rank);
            most = MAX(most, timeline->hiccup_time);
        }
    }
    if (ranks.count) {
        schedule_note(schedule,
                      "On %s, a few operators took far longer than in the other steps, as often happens under the "
                      "profiler. The replay gives them their usual time, which takes up to %s off a rank's run.",
                      ranks_phrase(&ranks).text, format_time(most).text);
    }
    vec_free(&ranks);
}

static void build_schedule(Timelines *timelines, Schedule *schedule) {
    schedule->recorded = arena_new(&schedule->arena, Recorded, schedule->world);
    schedule->settings.launch = 0; // It is part of the recorded host time.
    // The job got through, so its own limit was long enough, whatever it was.
    schedule->settings.timeout = schedule->settings.timeout ? schedule->settings.timeout : TIME_MAX;
    match_ranks(timelines, schedule);
    note_hiccups(timelines, schedule);
    Time job_start = INT64_MAX;
    vec_each (timeline, timelines) {
        job_start = timeline->meets_others ? MIN(job_start, shared_time(timeline, 0)) : job_start;
    }
    vec_each (timeline, timelines) {
        add_rank(schedule, timeline, job_start);
    }
    note_gaps(schedule, timelines);
}

// What a cut file lacks would look like a rank that does less, or comes late.
static void note_damage(const InputFile *file, const Timelines *timelines, Schedule *schedule) {
    const Timeline *first = timelines->items;
    if (!timelines->count) {
        schedule_warn(schedule, "%s: skipped, since it is %s", file->path,
                      file->empty ? "empty" : "cut short before its first event");
        schedule->has_doubts = schedule->is_damaged = schedule->hides_waiting = true;
        return;
    }
    if (first->damage.flaws) {
        schedule_warn(schedule, "%s:%d: read past invalid JSON, in %lld place%s", file->path,
                      first->damage.first_flaw_line, (long long)first->damage.flaws,
                      first->damage.flaws == 1 ? "" : "s");
    }
    if (first->damage.is_cut) {
        schedule_warn(schedule, "%s: the profile is cut short, as by a kill; using the events that it holds",
                      file->path);
    }
}

// Moves the timelines of one set into `all`, and frees the others.
static void gather(const ProfileSet *job, bool sound, Timelines *all) {
    const InputFiles *files = job->files;
    bool *left_out = memory_zeroed(files->count, sizeof(bool));
    bool all_named = true;
    vec_each (file, files) {
        all_named &= file->named;
    }
    if (sound && !all_named && !job->reader->number_ranks) {
        keep_one_set(files, job->of_file, left_out, job->schedule);
    }
    for (size_t i = 0; i < files->count; i++) {
        vec_each (timeline, &job->of_file[i]) {
            if (left_out[i]) {
                timeline_free(timeline);
            } else {
                vec_push(all, *timeline);
            }
        }
    }
    for (size_t i = 0; i < files->count; i++) {
        if (sound && all->count && !left_out[i]) {
            note_damage(&files->items[i], &job->of_file[i], job->schedule);
        }
        vec_free(&job->of_file[i]);
    }
    free(left_out);
}

bool read_profiles(const ProfileReader *reader, InputFiles *files, const Assignments *overrides, Schedule *schedule,
                   Error *error) {
    ProfileSet job = {reader, files, schedule, memory_zeroed(files->count, sizeof(Timelines))};
    Timelines all = {0};
    bool sound = apply_overrides(schedule, overrides, error) && parallel_for(files->count, read_file, &job, error);
    gather(&job, sound, &all);
    sound =
        sound && (all.count || fail(error, files->items[0].path, "the profile is cut short before its first event"));
    if (sound && reader->number_ranks) {
        reader->number_ranks(&all, schedule);
    }
    sound = sound && assign_ranks(&all, schedule, error);
    if (sound) {
        build_schedule(&all, schedule);
        sound = apply_what_ifs(schedule, error);
    }
    vec_each (timeline, &all) {
        timeline_free(timeline);
    }
    vec_free(&all);
    free(job.of_file);
    return sound;
}
