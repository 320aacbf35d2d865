#include "traces/load.h"

#include "models/log_facts.h"
#include "traces/kinship.h"
#include "traces/naming.h"

// In the order in which they are tried, and preferred.
static const Format *const FORMATS[] = {&RECORDER_FORMAT, &FLIGHT_RECORDER_FORMAT, &KINETO_FORMAT, &NSIGHT_FORMAT,
                                        &SCHEDULE_FORMAT, &CHAKRA_FORMAT,          &RAS_FORMAT,    &INSPECTOR_FORMAT,
                                        &SPY_FORMAT,      &NCCL_LOG_FORMAT,        &JOB_LOG_FORMAT};

const Format *format_at(size_t index) {
    return index < COUNT_OF(FORMATS) ? FORMATS[index] : NULL;
}

const Format *format_of(const Source *source) {
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        if (FORMATS[i]->recognises(source)) {
            return FORMATS[i];
        }
    }
    return NULL;
}

bool apply_overrides(Schedule *schedule, const Assignments *overrides, Error *error) {
    vec_each (override, overrides) {
        if (!settings_assign(&schedule->settings, override, schedule->origin, error)) {
            return false;
        }
    }
    return true;
}

static bool is_log(const Format *format) {
    return format && format->origin == FROM_LOGS;
}

static bool explain_unreadable(const Candidate *candidate, Error *error) {
    const char *path = candidate->file.path;
    if (candidate->unreadable || candidate->file.empty) {
        return fail(error, path, "%s", candidate->unreadable ? candidate->unreadable : "the file is empty");
    }
    return fail(error, path,
                "its first bytes are not those of a log, a Flight Recorder dump, a profile, a Chakra trace, a "
                "recording or a schedule");
}

bool refuse_survey(const Survey *survey, const char *path, Error *error) {
    size_t count = 0;
    vec_each (candidate, &survey->candidates) {
        count += !candidate->unpacked;
    }
    const Candidate *first = survey->candidates.items;
    return count && !first->unpacked && (first->file.named || count == 1)
               ? explain_unreadable(first, error)
               : fail(error, path, "found no log, Flight Recorder dump, profile, recording or schedule among %zu files",
                      count);
}

static void take_file(Candidate *candidate, InputFiles *files) {
    vec_push(files, candidate->file);
    candidate->file.opened = NULL;
}

static uint64_t hash_but_for_digits(const char *path) {
    uint64_t hash = 0;
    for (; *path; path++) {
        bool in_number = is_digit(path[0]) && is_digit(path[1]);
        hash = in_number ? hash : hash_mix(hash + (unsigned char)(is_digit(*path) ? '0' : *path));
    }
    return hash;
}

// A rank that had nothing to say has a file all the same, which shows that its output was collected.
static void select_logs(Survey *survey, InputFiles *files) {
    Map names = {0};
    vec_each (candidate, &survey->candidates) {
        if (is_log(candidate->format)) {
            map_put(&names, hash_but_for_digits(candidate->file.path), 0);
        }
    }
    vec_each (candidate, &survey->candidates) {
        bool quiet = !candidate->format && (candidate->is_text || candidate->file.empty);
        if (is_log(candidate->format) ||
            (quiet && (candidate->file.named || map_get(&names, hash_but_for_digits(candidate->file.path)) != NONE))) {
            take_file(candidate, files);
        }
    }
    map_free(&names);
}

// A rank's damaged file must not be skipped as some other kind: the rank would then be blamed for its absence.
static bool select_files(Survey *survey, const Format *format, InputFiles *files, Schedule *schedule, Error *error) {
    Map names = {0};
    bool all_named = true;
    vec_each (candidate, &survey->candidates) {
        if (candidate->format == format && format != &SCHEDULE_FORMAT && !candidate->lists_groups) {
            map_put(&names, hash_but_for_digits(base_name(candidate->file.path)), 0);
        }
        all_named &= candidate->format != format || candidate->file.named;
    }
    bool sound = true;
    vec_each (candidate, &survey->candidates) {
        bool sibling = map_get(&names, hash_but_for_digits(base_name(candidate->file.path))) != NONE;
        bool lost = candidate->file.empty || (candidate->file.stump && format != &RECORDER_FORMAT);
        if (candidate->format == format || (sibling && lost)) {
            take_file(candidate, files);
        } else if (sound && sibling && (!candidate->format || is_log(candidate->format))) {
            sound = explain_unreadable(candidate, error);
        }
    }
    map_free(&names);
    if (sound && format != &SCHEDULE_FORMAT && !all_named) {
        keep_last_attempt(files, format, schedule);
    }
    return sound;
}

static void list_files(const InputFiles *files, Schedule *schedule) {
    vec_each (file, files) {
        const char *path = file->archive ? file->archive : file->path;
        if (!schedule->files.count || strcmp(vec_last(&schedule->files), path) != 0) {
            vec_push(&schedule->files, arena_format(&schedule->arena, "%s", path));
        }
    }
}

static void close_files(InputFiles *files) {
    vec_each (file, files) {
        source_close(file->opened);
    }
    vec_free(files);
}

bool load_format(Survey *survey, const Format *format, const Assignments *overrides, Schedule *schedule, Error *error) {
    InputFiles files = {0};
    schedule->origin = format->origin;
    if (is_log(format)) {
        select_logs(survey, &files);
    }
    bool sound = (is_log(format) || select_files(survey, format, &files, schedule, error)) &&
                 format->read(&files, overrides, schedule, error) &&
                 settings_check_ranks(&schedule->settings, schedule->world, error);
    list_files(&files, schedule);
    close_files(&files);
    return sound;
}

static const char *some_dump(const Schedule *schedule) {
    return schedule->threads.count ? schedule->recorded[schedule->threads.items[0].rank].path : NULL;
}

// The dumps are enough for an answer, so a log that cannot be read is only left out.
static void add_logs_beside(Survey *survey, Schedule *schedule) {
    InputFiles files = {0};
    Error error;
    const char *dump = some_dump(schedule);
    select_logs(survey, &files);
    size_t kept = 0;
    vec_each (file, &files) {
        if (dump && !name_two_runs(file->path, dump)) {
            files.items[kept++] = *file;
        } else {
            source_close(file->opened);
        }
    }
    files.count = kept;
    if (files.count && !read_log_facts(&files, schedule, &error)) {
        schedule_warn(schedule, "%s: the logs are left out: %s", error.place, error.message);
    }
    list_files(&files, schedule);
    close_files(&files);
}

// The first clue that shows a failure, or that somebody dumped a stack to find one. Or NULL.
static const Clue *find_failure(const LogFacts *log_facts) {
    for (const Clue *clue = log_facts->clues; clue < log_facts->clues + log_facts->clue_count; clue++) {
        if (clue->certain ? clue->kind != CLUE_WORLD && !clue->survived
                          : is_trouble(clue) && clue->kind != CLUE_RAISED) {
            return clue;
        }
    }
    return NULL;
}

static bool has_piped_log(const Survey *survey) {
    vec_each (candidate, &survey->candidates) {
        if (is_log(candidate->format) && !candidate->rereadable) {
            return true;
        }
    }
    return false;
}

// A profile or a schedule in a job's folder says less of a failure than the log does, and more than a log without one.
static bool logs_tell_more(Survey *survey, const Format *other, Schedule *aside) {
    bool other_is_named = false;
    vec_each (candidate, &survey->candidates) {
        other_is_named |= candidate->format == other && candidate->file.named;
    }
    Error error;
    if (has_piped_log(survey)) {
        return true;
    }
    if (!load_format(survey, &JOB_LOG_FORMAT, &(Assignments){0}, aside, &error)) {
        aside->log_facts = NULL;
        vec_push(&survey->warnings,
                 arena_format(survey->arena, "%s: the logs are left out: %s", error.place, error.message));
        return false;
    }
    return !other_is_named && find_failure(aside->log_facts);
}

static bool is_numbered_later(const char *path, const char *other) {
    return name_two_runs(path, other) && strverscmp(path, other) > 0;
}

static int64_t modified_at(const Survey *survey, const char *path) {
    vec_each (candidate, &survey->candidates) {
        if (strcmp(candidate->file.path, path) == 0) {
            return candidate->file.modified;
        }
    }
    return 0;
}

// Files' times count only if the dumps' are still those at which they were written, and not those of a copy.
static bool logs_beside_are_later(const Survey *survey, const Schedule *dumps) {
    const Clue *failure = dumps->log_facts ? find_failure(dumps->log_facts) : NULL;
    Kinship kinship = failure ? kinship_of(dumps) : RUN_SAME;
    if (kinship != RUN_OTHER || dumps->log_facts->ran_again) {
        return kinship == RUN_LATER;
    }
    int64_t written = modified_at(survey, some_dump(dumps));
    return llabs(written - last_issue(dumps) / SECOND) < DATE_DAY &&
           modified_at(survey, failure->path) > written + DATE_HOUR / 2;
}

// Dumps stay where they are until a later run overwrites them, and one that crashes writes none.
static void replace_stale_dumps(Survey *survey, const LoadRequest *request, Schedule *schedule) {
    const char *dump = some_dump(schedule);
    bool later = dump && logs_beside_are_later(survey, schedule);
    bool numbered_later = false;
    vec_each (candidate, &survey->candidates) {
        numbered_later |= dump && is_log(candidate->format) && is_numbered_later(candidate->file.path, dump);
    }
    Error ignored;
    if (!(later || numbered_later) || has_piped_log(survey) ||
        !load_format(survey, &JOB_LOG_FORMAT, &request->overrides, request->aside, &ignored)) {
        return;
    }
    Schedule logs = *request->aside;
    const Clue *failure = find_failure(logs.log_facts);
    if (!failure || !(later || is_numbered_later(failure->path, dump))) {
        return;
    }
    *request->aside = *schedule;
    *schedule = logs;
    schedule_warn(schedule, "%s: the dumps are left out, as of an earlier run than %s; check them alone to see it",
                  dump, failure->path);
}

static const Format *choose_format(Survey *survey, const LoadRequest *request) {
    const Format *chosen = NULL;
    const Format *logs = NULL;
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        vec_each (candidate, &survey->candidates) {
            // For finding faults, a recording holds more than the dumps of the same run.
            bool keeps = chosen == &RECORDER_FORMAT && request->preferred != FROM_PROFILES;
            if (candidate->format == FORMATS[i] && is_log(FORMATS[i])) {
                logs = FORMATS[i];
            } else if (candidate->format == FORMATS[i] &&
                       (!chosen || (FORMATS[i]->origin == request->preferred && !keeps &&
                                    (chosen == &RECORDER_FORMAT || chosen->origin != request->preferred)))) {
                chosen = FORMATS[i];
            }
        }
    }
    bool rivals = logs && request->aside && chosen && chosen != &RECORDER_FORMAT && chosen->origin != FROM_DUMPS;
    return !chosen || (rivals && logs_tell_more(survey, chosen, request->aside)) ? logs : chosen;
}

static void warn_of_the_rest(const Survey *survey, const Format *format, Schedule *schedule) {
    const char *skipped = NULL;
    vec_each (warning, &survey->warnings) {
        vec_push(&schedule->warnings, *warning);
    }
    vec_each (candidate, &survey->candidates) {
        if (candidate->unreadable) {
            schedule_warn(schedule, "%s: skipped: %s", candidate->file.path, candidate->unreadable);
        } else if (candidate->format && candidate->format != format && !is_log(candidate->format)) {
            skipped = candidate->format->name;
        } else if (candidate->file.named && candidate->format != format &&
                   !(schedule->log_facts && (candidate->format || candidate->is_text || candidate->file.empty))) {
            schedule_warn(schedule, "%s: skipped, since it is not one of the %s", candidate->file.path, format->name);
        }
    }
    if (skipped) {
        schedule_warn(schedule, "reading the %s, and not the %s beside them",
                      schedule->origin == format->origin ? format->name : "logs", skipped);
    }
}

static bool read_found(Survey *survey, const LoadRequest *request, Schedule *schedule, Error *error) {
    size_t count = survey->candidates.count;
    Candidate *first = survey->candidates.items;
    // A lone text file gets the schedule parser's errors, which say more than "unknown format".
    if (count == 1 && first->file.named && !first->format && first->is_text) {
        first->format = &SCHEDULE_FORMAT;
    }
    const Format *format = choose_format(survey, request);
    if (!format) {
        return refuse_survey(survey, request->paths.items[0], error);
    }
    if (is_log(format) && !request->takes_logs) {
        return fail(error, request->paths.items[0],
                    "%s hold no schedule and no durations, so only 'lockstep check' and 'lockstep info' can use them; "
                    "for this command, give a schedule, torch.profiler's traces, or what 'lockstep record' writes",
                    format->name);
    }
    if (!load_format(survey, format, &request->overrides, schedule, error)) {
        return false;
    }
    if (request->takes_logs && format->origin == FROM_DUMPS) {
        add_logs_beside(survey, schedule);
        if (request->aside) {
            replace_stale_dumps(survey, request, schedule);
        }
    }
    warn_of_the_rest(survey, format, schedule);
    return true;
}

bool load_input(const LoadRequest *request, Schedule *schedule, Error *error) {
    Survey survey = {.arena = &schedule->arena};
    bool sound = survey_paths(&survey, &request->paths, error) && read_found(&survey, request, schedule, error);
    survey_free(&survey);
    return sound;
}
