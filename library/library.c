// The functions of include/lockstep.h.
#include <locale.h>

#include "analysis/fixes/fixes.h"
#include "cli/json/result.h"
#include "include/lockstep.h"
#include "traces/language/parser.h"
#include "traces/load.h"

struct LockstepJob {
    NameVec paths;
    const char *name, *text;
    Assignments settings;
    CheckRequest request;
    Arena arena;
};

struct LockstepResult {
    LockstepVerdict verdict;
    Report report;
    Time step, total;
    const char *message;
    char *json;
};

const char *lockstep_version(void) {
    return LOCKSTEP_VERSION;
}

LockstepJob *lockstep_job_new(void) {
    return memory_zeroed(1, sizeof(LockstepJob));
}

void lockstep_job_free(LockstepJob *job) {
    if (job) {
        vec_free(&job->paths);
        vec_free(&job->settings);
        arena_free(&job->arena);
        free(job);
    }
}

static const char *kept(LockstepJob *job, const char *text) {
    return arena_format(&job->arena, "%s", text);
}

void lockstep_job_add_path(LockstepJob *job, const char *path) {
    vec_push(&job->paths, kept(job, path));
}

void lockstep_job_set_text(LockstepJob *job, const char *name, const char *text) {
    job->name = kept(job, name);
    job->text = kept(job, text);
}

void lockstep_job_set(LockstepJob *job, const char *key, const char *value) {
    Site site = {.file = arena_format(&job->arena, "%s=%s", key, value)};
    vec_push(&job->settings, (Assignment){kept(job, key), kept(job, value), site, site});
}

void lockstep_job_set_seed(LockstepJob *job, uint64_t seed) {
    job->request.seed = seed;
}

void lockstep_job_set_budget(LockstepJob *job, double budget) {
    job->request.budget = budget > 0 ? budget : 0;
}

static bool load(const LockstepJob *job, Origin preferred, Schedule *schedule, Error *error) {
    if (!job->text == !job->paths.count) {
        return fail(error, NULL, "a job needs either paths or a text");
    }
    LoadRequest request = {.paths = job->paths, .overrides = job->settings, .preferred = preferred};
    return job->text ? parse_schedule(job->name, job->text, &job->settings, schedule, error)
                     : load_input(&request, schedule, error);
}

static void keep_answer(LockstepResult *result, const Schedule *schedule, const Timing *timing) {
    static const LockstepVerdict verdicts[] = {[VERDICT_OK] = LOCKSTEP_OK,
                                               [VERDICT_FAIL] = LOCKSTEP_FAIL,
                                               [VERDICT_MAY_FAIL] = LOCKSTEP_MAY_FAIL,
                                               [VERDICT_UNKNOWN] = LOCKSTEP_UNKNOWN};
    size_t size = 0;
    FILE *file = open_memstream(&result->json, &size);
    if (!file) {
        abort();
    }
    print_json(file, &(Result){.schedule = schedule, .report = &result->report, .timing = timing});
    fclose(file);
    result->verdict = verdicts[result->report.verdict];
    result->message = report_text(&result->report, "%s", report_headline(&result->report));
    if (timing && timing->finished) {
        result->step = timing->step;
        result->total = timing->metrics.total;
    }
    // Some of these words are the schedule's, which is about to go.
    vec_each (finding, &result->report.findings) {
        finding->message = report_text(&result->report, "%s", finding->message);
        finding->advice = report_text(&result->report, "%s", finding->advice);
    }
}

static bool answer(const LockstepJob *job, bool times, Schedule *schedule, LockstepResult *result, Error *error) {
    Timing timing = {0};
    bool sound =
        load(job, times ? FROM_PROFILES : FROM_DUMPS, schedule, error) &&
        (times ? run_and_explain(schedule, likely_conditions(job->request.seed), &timing, &result->report, NULL, error)
               : check_schedule(schedule, job->request, &result->report, error));
    if (sound && !times) {
        find_fixes(schedule, job->request, &result->report);
    }
    if (sound) {
        keep_answer(result, schedule, times ? &timing : NULL);
    }
    timing_free(&timing);
    return sound;
}

static LockstepResult *ask(const LockstepJob *job, bool times) {
    // The caller's locale may write numbers with a comma.
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    locale_t callers = uselocale(plain);
    LockstepResult *result = memory_zeroed(1, sizeof *result);
    Schedule schedule;
    Error error = {.caret = 0};
    *result = (LockstepResult){.verdict = LOCKSTEP_BAD_INPUT, .step = NONE, .total = NONE};
    schedule_init(&schedule);
    if (!answer(job, times, &schedule, result, &error)) {
        report_free(&result->report);
        result->message = report_text(&result->report, "%s%s%s", error.place, *error.place ? ": " : "", error.message);
    }
    schedule_free(&schedule);
    uselocale(callers);
    freelocale(plain);
    return result;
}

LockstepResult *lockstep_check(const LockstepJob *job) {
    return ask(job, false);
}

LockstepResult *lockstep_run(const LockstepJob *job) {
    return ask(job, true);
}

void lockstep_result_free(LockstepResult *result) {
    if (result) {
        report_free(&result->report);
        free(result->json);
        free(result);
    }
}

LockstepVerdict lockstep_verdict(const LockstepResult *result) {
    return result->verdict;
}

const char *lockstep_message(const LockstepResult *result) {
    return result->message;
}

const char *lockstep_json(const LockstepResult *result) {
    return result->json;
}

double lockstep_step_us(const LockstepResult *result) {
    return (double)result->step / MICROSECOND;
}

double lockstep_total_us(const LockstepResult *result) {
    return (double)result->total / MICROSECOND;
}

size_t lockstep_finding_count(const LockstepResult *result) {
    return result->report.findings.count;
}

static const Finding *finding_at(const LockstepResult *result, size_t finding) {
    return finding < result->report.findings.count ? &result->report.findings.items[finding] : NULL;
}

const char *lockstep_finding_kind(const LockstepResult *result, size_t finding) {
    const Finding *found = finding_at(result, finding);
    return found ? finding_kind_name(found->kind) : NULL;
}

const char *lockstep_finding_message(const LockstepResult *result, size_t finding) {
    const Finding *found = finding_at(result, finding);
    return found ? found->message : NULL;
}

const char *lockstep_finding_advice(const LockstepResult *result, size_t finding) {
    const Finding *found = finding_at(result, finding);
    return found ? found->advice : NULL;
}

const int *lockstep_finding_culprits(const LockstepResult *result, size_t finding, size_t *count) {
    const Finding *found = finding_at(result, finding);
    *count = found ? found->culprits.count : 0;
    return found ? found->culprits.items : NULL;
}
