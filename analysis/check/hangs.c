// Whether operations can fail to meet, and on which open points that depends.
//
// Without threads or choices, waiting is monotone: whatever lets one operation finish sooner holds up no other.
// So if the restrictive run finishes nothing hangs, and if the permissive run is stuck everything does. With them, a
// search takes the place of each run. Blocking can also keep threads out of an order that fails, so with threads the
// resolutions between the two are searched too.
#include <float.h>

#include "analysis/search/explore.h"
#include "analysis/trials/folded.h"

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

// What one resolution leads to.
typedef struct {
    bool searched;
    Exploration exploration;
    Trial trial; // A run that fails, if any does. Otherwise the slowest.
} Attempt;

static void attempt_free(Attempt *attempt) {
    exploration_free(&attempt->exploration);
    trial_free(&attempt->trial);
}

static bool search_for_hang(Explorer *explorer, Exploration *exploration) {
    SearchResult *search = &exploration->search;
    bool sound = seek_hang(explorer, exploration);
    if (sound && !search->failed && !search->complete) {
        sound = sample_for_hang(explorer->check, explorer->schedule, explorer->resolution, &exploration->witness,
                                &search->failed);
        exploration->roundabout = search->failed;
    }
    return sound && (!exploration->roundabout || shorten_witness(explorer->check, &exploration->witness, trial_hangs));
}

static bool attempt_under(Check *check, const Schedule *schedule, Resolution resolution, Attempt *attempt) {
    Exploration *exploration = &attempt->exploration;
    SearchResult *search = &exploration->search;
    Conditions conditions = slowest(resolution);
    bool sound = true;
    *attempt = (Attempt){0};
    if (schedule->slots.count || schedule->choices.count) {
        Explorer explorer;
        explorer_init(&explorer, check, schedule, resolution, SEEK_HANG);
        attempt->searched = explorer_has_work(&explorer);
        sound = !attempt->searched || search_for_hang(&explorer, exploration);
        explorer_free(&explorer);
    }
    if (search->failed) {
        return sound && trial_run(schedule, conditions_of(&exploration->witness), &attempt->trial, check->error);
    }
    exploration->witness = (Witness){.resolution = resolution, .times = conditions.draws};
    conditions.record = attempt->searched ? &exploration->witness : NULL;
    sound = sound && trial_for_verdict(schedule, conditions, &attempt->trial, check->error);
    search->failed = !attempt->trial.finished;
    if (!attempt->searched) {
        *search = (SearchResult){.complete = true,
                                 .failed = search->failed,
                                 .succeeded = !search->failed,
                                 .least = search->failed,
                                 .most = search->failed};
    }
    return sound;
}

// By more than rounding.
static bool exceeds(double probability, double other) {
    return probability - other > 1e-9 * probability;
}

// Of a search that was cut short, only the failure that it found is known.
static bool threads_decide(const Exploration *exploration) {
    const SearchResult *search = &exploration->search;
    if (search->complete) {
        return exceeds(search->most, search->least);
    }
    bool has_rivals = false;
    vec_each (turn, &exploration->trace.turns) {
        has_rivals |= turn->rival != NONE;
    }
    return has_rivals;
}

static const char *left_open(const Schedule *schedule, const Exploration *exploration) {
    if (schedule->choices.count && !threads_decide(exploration)) {
        return "which way the choices go";
    }
    return exploration->witness.picks.count ? "which way the choices go, and which thread gets ahead"
                                            : "which thread gets ahead";
}

static void adopt(Check *check, Attempt *attempt, Resolution resolution) {
    const Exploration *exploration = &attempt->exploration;
    const SearchResult *search = &exploration->search;
    Report *report = check->report;
    bool always = search->complete && !search->succeeded;
    report_free(report);
    *report = attempt->trial.report;
    attempt->trial.report = (Report){0};
    report->verdict = always && !resolution.unlucky ? VERDICT_FAIL : VERDICT_MAY_FAIL;
    report->incomplete = !search->complete;
    if (report->verdict == VERDICT_MAY_FAIL) {
        tell_story(check->schedule, &exploration->witness, &exploration->trace, report, 0);
    }
    vec_each (finding, &report->findings) {
        finding->open_point = always ? NULL : left_open(check->schedule, exploration);
    }
    if (!search->complete && !search->succeeded && !check->request.verdict_only) {
        report_note(report, "The search met no run that does not fail, but could not try them all.");
    }
    check->may_hang = true;
    check->hanging = resolution;
    check->deviations = exploration->witness.picks.count;
    check->threads_decide = threads_decide(exploration);
    check->points_decide = resolution.unlucky;
    // Rounding must not make a failure certain.
    check->least = always ? 1 : MIN(search->least, 1 - DBL_EPSILON);
    check->most = search->most;
}

// No setting closes teardown, nor a wait for other listeners to what cannot be buffered, so the claim is tried out.
static bool settings_rule_it_out(Check *check, int decisive, int64_t largest_buffered, bool *ruled_out) {
    Schedule vouched = *check->schedule;
    Attempt attempt;
    vouched.settings.init = decisive & OPEN_CONNECTION ? INIT_WARM : vouched.settings.init;
    vouched.settings.overlap |= (decisive & OPEN_OVERLAP) != 0;
    vouched.settings.p2p_buffer = decisive & OPEN_BUFFERING ? largest_buffered : vouched.settings.p2p_buffer;
    bool sound = attempt_under(check, &vouched, RESTRICTIVE, &attempt);
    *ruled_out = attempt.exploration.search.complete && !attempt.exploration.search.failed;
    attempt_free(&attempt);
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
        finding->open_point =
            finding->open_point ? report_text(report, "%s, and %s", finding->open_point, question) : question;
        finding->setting = settable && *setting ? setting + 1 : NULL;
    }
}

// Those that could make a difference to the schedule.
static int open_points_of(const Schedule *schedule) {
    const Program *program = &schedule->programs.items[0];
    int points = schedule->destroys ? OPEN_TEARDOWN : 0;
    for (int i = 0; i < program->count; i++) {
        const Statement *statement = &program->statements[i];
        bool communicates = statement->kind == STMT_COMMUNICATE || statement->kind == STMT_BATCH;
        Flow flow = statement->kind == STMT_COMMUNICATE ? op_info(statement->operation.kind)->flow : FLOW_AMONG_ALL;
        points |= statement->stream > 0 || (communicates && statement->name != NONE) ? OPEN_OVERLAP : 0;
        points |= flow != FLOW_AMONG_ALL ? OPEN_BUFFERING : 0;
        points |= flow == FLOW_MESSAGE ? OPEN_CONNECTION : 0;
    }
    return points;
}

// From all of `points` down. Without threads, that one is enough.
static int next_resolution(const Schedule *schedule, int unlucky, int points) {
    return schedule->slots.count ? (unlucky - 1) & points : 0;
}

// Turns one open point after another the restrictive way. Those that cannot be turned are the ones it depends on.
// `known` has failed under `unlucky`.
static bool explain_open_points(Check *check, int unlucky, Attempt *known, int64_t largest_buffered) {
    int harmless = 0;
    bool sound = true;
    for (size_t i = 0; sound && i < COUNT_OF(OPEN_POINTS); i++) {
        Resolution resolution = {.unlucky = harmless | (int)OPEN_POINTS[i].point};
        Attempt fresh = {0};
        Attempt *attempt = resolution.unlucky == unlucky ? known : &fresh;
        if (!(unlucky & OPEN_POINTS[i].point)) {
            continue;
        }
        sound = attempt == known || attempt_under(check, check->schedule, resolution, attempt);
        if (!attempt->exploration.search.failed) {
            harmless = resolution.unlucky;
        } else if (sound && !check->may_hang) {
            adopt(check, attempt, resolution);
        }
        attempt_free(&fresh);
    }
    bool settable = false;
    sound = sound && (check->request.verdict_only ||
                      settings_rule_it_out(check, unlucky & ~harmless, largest_buffered, &settable));
    name_open_points(check->report, unlucky & ~harmless, largest_buffered, settable);
    return sound;
}

// No run is slower than the restrictive one, unless overlap slows compute or the order of things is open.
static void note_slowest(Check *check, const Trial *trial) {
    const Schedule *schedule = check->schedule;
    Time total = trial->metrics.total * (schedule->slots.count || schedule->choices.count ? 2 : 1);
    check->may_time_out |= total > settings_timeout(&schedule->settings, false) ||
                           schedule->settings.cluster.overlap_slowdown != 1 || shared_extremes_are_guessed(schedule);
}

// Some choices fail under the permissive resolution. Do more under another?
static bool weigh_open_points(Check *check, int points) {
    const Schedule *schedule = check->schedule;
    bool complete = !check->report->incomplete;
    bool sound = true;
    for (int unlucky = points; sound && complete && unlucky && !check->points_decide;
         unlucky = next_resolution(schedule, unlucky, points)) {
        Explorer explorer;
        Exploration exploration;
        explorer_init(&explorer, check, schedule, (Resolution){.unlucky = unlucky}, SEEK_HANG);
        sound = seek_hang(&explorer, &exploration);
        complete = exploration.search.complete;
        check->points_decide = exceeds(complete ? exploration.search.most : exploration.search.least, check->most);
        exploration_free(&exploration);
        explorer_free(&explorer);
    }
    return sound && (complete || check->points_decide || sample_open_points(check));
}

bool check_hangs(Check *check) {
    const Schedule *schedule = check->schedule;
    int points = open_points_of(schedule);
    Attempt attempt;
    const SearchResult *search = &attempt.exploration.search;
    bool sound = attempt_under(check, schedule, PERMISSIVE, &attempt);
    int64_t largest_buffered = attempt.trial.metrics.largest_buffered;
    Phrase gap = search->complete ? (Phrase){""} : search_coverage(search);
    if (sound && search->failed) {
        adopt(check, &attempt, PERMISSIVE);
        sound = !points || check->report->verdict == VERDICT_FAIL || check->request.verdict_only ||
                check->threads_decide || weigh_open_points(check, points);
    }
    note_slowest(check, &attempt.trial);
    for (int unlucky = points; sound && unlucky && !check->may_hang;
         unlucky = next_resolution(schedule, unlucky, points)) {
        attempt_free(&attempt);
        sound = attempt_under(check, schedule, (Resolution){.unlucky = unlucky}, &attempt);
        gap = search->complete || gap.text[0] ? gap : search_coverage(search);
        note_slowest(check, &attempt.trial);
        sound = sound && (!search->failed || explain_open_points(check, unlucky, &attempt, largest_buffered));
    }
    if (check->may_hang) {
        check->may_time_out = check->report->verdict != VERDICT_FAIL || attempt.trial.metrics.timeout.fires_at;
    } else if (gap.text[0]) {
        report_cut_short(check, "a hang", gap.text);
    }
    attempt_free(&attempt);
    return sound;
}
