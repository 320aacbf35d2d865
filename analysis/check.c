// Without threads or choices, waiting is monotone: whatever lets one operation finish sooner holds up no other.
// So if the restrictive run finishes nothing hangs, and if the permissive run is stuck everything does.
#include "analysis/check.h"

#include "analysis/dumps/causes.h"
#include "analysis/passes.h"
#include "analysis/run.h"

static Conditions slowest(Resolution resolution) {
    return (Conditions){.resolution = resolution, .draws = {.extremes = true, .slow = true}};
}

static void take_report(Report *report, Trial *trial, Verdict verdict) {
    report_free(report);
    *report = trial->report;
    report->verdict = verdict;
    trial->report = (Report){0};
}

static const struct {
    OpenPoint point;
    const char *question;
} OPEN_POINTS[] = {
    {OPEN_TEARDOWN, "whether destroying a group waits for its other members"},
    {OPEN_CONNECTION, "whether the first message in a direction blocks the host while it connects"},
    {OPEN_OVERLAP, "whether the GPU runs work from different streams at once"},
    {OPEN_BUFFERING,
     "whether a rank can finish its part before all the others have come, as when a message is buffered"},
};

// No setting closes teardown, nor a wait for other listeners to what cannot be buffered, so the claim is tried out.
static bool settings_rule_it_out(const Schedule *schedule, int decisive, int64_t largest_buffered, bool *ruled_out,
                                 Error *error) {
    Schedule vouched = *schedule;
    Trial trial;
    vouched.settings.init = decisive & OPEN_CONNECTION ? INIT_WARM : vouched.settings.init;
    vouched.settings.overlap |= (decisive & OPEN_OVERLAP) != 0;
    vouched.settings.p2p_buffer = decisive & OPEN_BUFFERING ? largest_buffered : vouched.settings.p2p_buffer;
    bool sound = trial_run(&vouched, slowest(RESTRICTIVE), &trial, error);
    *ruled_out = trial.finished;
    trial_free(&trial);
    return sound;
}

static void name_open_points(Report *report, int decisive, int64_t largest_buffered, bool settable) {
    Text questions = {0};
    Text settings = {0};
    for (size_t i = 0; i < COUNT_OF(OPEN_POINTS); i++) {
        if (decisive & OPEN_POINTS[i].point) {
            text_add(&questions, "%s%s", questions.count ? ", and " : "", OPEN_POINTS[i].question);
        }
    }
    text_add(&settings, "%s%s", decisive & OPEN_CONNECTION ? " init=warm" : "",
             decisive & OPEN_OVERLAP ? " overlap=yes" : "");
    if (decisive & OPEN_BUFFERING) {
        text_add(&settings, " p2p_buffer=%s", without_spaces(format_size(largest_buffered)).text);
    }
    const char *setting = arena_take_text(&report->arena, &settings);
    const char *question = arena_take_text(&report->arena, &questions);
    vec_each (finding, &report->findings) {
        finding->open_point = question;
        finding->setting = settable ? setting + 1 : NULL;
    }
}

// Those that could make a difference to the schedule.
static int open_points_of(const Schedule *schedule) {
    const Program *program = &schedule->programs.items[0];
    int points = schedule->destroys ? OPEN_TEARDOWN : 0;
    for (int i = 0; i < program->count; i++) {
        const Statement *statement = &program->statements[i];
        bool communicates = statement->kind == STMT_COMMUNICATE || statement->kind == STMT_BATCH;
        Flow flow = op_info(statement->operation.kind)->flow;
        points |= statement->stream > 0 || (communicates && statement->name != NONE) ? OPEN_OVERLAP : 0;
        points |= flow != FLOW_AMONG_ALL ? OPEN_BUFFERING : 0;
        points |= flow == FLOW_MESSAGE ? OPEN_CONNECTION : 0;
    }
    return points;
}

// Turns one open point after another the restrictive way. Those that cannot be turned are the ones it depends on.
static bool explain_may_fail(const Schedule *schedule, int64_t largest_buffered, Report *report, Error *error) {
    int harmless = OPEN_ALL & ~open_points_of(schedule);
    bool sound = true;
    for (size_t i = 0; sound && i < COUNT_OF(OPEN_POINTS); i++) {
        if (harmless & OPEN_POINTS[i].point) {
            continue;
        }
        Trial trial;
        sound =
            trial_run(schedule, slowest((Resolution){.unlucky = harmless | (int)OPEN_POINTS[i].point}), &trial, error);
        if (trial.finished) {
            harmless |= (int)OPEN_POINTS[i].point;
        } else if (sound && report->verdict == VERDICT_OK) {
            take_report(report, &trial, VERDICT_MAY_FAIL);
        }
        trial_free(&trial);
    }
    bool settable = false;
    sound = sound && settings_rule_it_out(schedule, OPEN_ALL & ~harmless, largest_buffered, &settable, error);
    name_open_points(report, OPEN_ALL & ~harmless, largest_buffered, settable);
    return sound;
}

static bool check_hangs(const Schedule *schedule, Report *report, bool *may_time_out, Error *error) {
    Trial trial;
    bool sound = trial_run(schedule, slowest(PERMISSIVE), &trial, error);
    int64_t largest_buffered = trial.metrics.largest_buffered;
    if (sound && !trial.finished) {
        take_report(report, &trial, VERDICT_FAIL);
    } else if (sound && open_points_of(schedule)) {
        trial_free(&trial);
        sound = trial_run(schedule, slowest(RESTRICTIVE), &trial, error) &&
                (trial.finished || explain_may_fail(schedule, largest_buffered, report, error));
    }
    if (report->verdict == VERDICT_FAIL) {
        *may_time_out = trial.metrics.timeout.fires_at != 0;
    } else {
        // No run is slower than the latest, unless overlap slows compute.
        *may_time_out = !trial.finished || trial.metrics.total > settings_timeout(&schedule->settings, false) ||
                        schedule->settings.cluster.overlap_slowdown != 1;
    }
    trial_free(&trial);
    return sound;
}

static bool check_written(const Schedule *schedule, uint64_t seed, Report *report, Error *error) {
    bool may_time_out = false;
    if (!check_hangs(schedule, report, &may_time_out, error)) {
        return false;
    }
    if ((may_time_out && !check_timeouts(schedule, seed, report, error)) ||
        (report->verdict != VERDICT_FAIL && !check_order(schedule, report, error))) {
        return false;
    }
    // What is certain comes before what is only possible.
    vec_each (finding, &report->findings) {
        finding->since = report->verdict == VERDICT_FAIL && finding->open_point ? TIME_MAX : finding->since;
    }
    report_settle(report, 0, schedule->world);
    if (report->verdict == VERDICT_OK) {
        report->summary = "every operation meets its match, and nothing can hang";
    }
    return true;
}

static bool check_profiles(const Schedule *schedule, uint64_t seed, Report *report, Error *error) {
    Timing timing;
    bool sound = run_schedule(schedule, seed, &timing, report, error);
    Ranks missing = schedule_missing_ranks(schedule);
    if (sound && report->verdict == VERDICT_OK) {
        report->summary = "every operation in the profiled steps finished, and those that could be compared agree";
        if (missing.count || schedule->has_doubts || schedule->hides_waiting) {
            report->verdict = VERDICT_UNKNOWN;
            report->incomplete = true;
            report->summary = missing.count
                                  ? "the profiled steps finished, but some ranks have no profile to compare"
                                  : "the profiled steps finished, but not all the ranks' operations could be lined up";
            report->collect = "Profile the same steps on every rank. A profile shows only what finished; for a hang, "
                              "collect Flight Recorder dumps.";
        }
    }
    vec_free(&missing);
    timing_free(&timing);
    return sound;
}

bool check_schedule(const Schedule *schedule, uint64_t seed, Report *report, Error *error) {
    if (schedule->origin == FROM_PROFILES) {
        return check_profiles(schedule, seed, report, error);
    }
    if (schedule->origin == FROM_DUMPS) {
        check_dumps(schedule, report);
    } else if (!check_written(schedule, seed, report, error)) {
        return false;
    }
    report_note_node(report, schedule);
    return true;
}
