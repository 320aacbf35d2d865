// Tries the proposers' edits on the first finding. One that only leads to another finding is carried on from there:
// with repairs of its own name, and if nothing passes that way, with any.
#include "analysis/fixes/fixes.h"

#include <math.h>
#include <strings.h>

#include "analysis/fixes/diff.h"
#include "analysis/fixes/repairs.h"
#include "analysis/framework/explain.h"
#include "analysis/search/explore.h"
#include "analysis/timing/run.h"
#include "traces/chakra/origin.h"

// In the order in which their fixes are shown.
static void (*const PROPOSERS[])(Repairer *) = {
    propose_for_models,   propose_for_races,     propose_for_threads,  propose_for_messages,
    propose_for_sequence, propose_for_arguments, propose_for_branches, propose_for_settings,
};

enum { FIXES_SHOWN = 3, LONGEST_CHAIN = 12, LONGEST_MIXED_CHAIN = 4 };

// Work is counted in statements run, so that the answer does not depend on the machine.
static const double USUAL_WORK = 8e6;
enum { RUNS_A_CHECK = 2, WORK_A_STATE = 30, WORK_A_BYTE = 2, WORK_A_DRAFT = 2000 };

typedef enum { ROUND_ALIKE, ROUND_LAST_RESORT, ROUND_MIXED, ROUND_COUNT } Round;

// The text after some repairs.
typedef struct Version {
    const struct Version *earlier; // NULL for the user's own.
    Repair repair;
    int depth;
    bool changes_work;
    Assignments overrides;
    Draft draft;
    const Schedule *schedule;
    const Report *report;
} Version;

typedef struct {
    const Schedule *schedule;
    CheckRequest request;
    Report *report;
    Round round;
    double work_left;
    double work_a_check;
    bool ran_out;
    Map tried; // Texts, in this round.
    Time before;
} Mender;

// With every choice going its usual way and drawn times at their longest, so that both versions are timed alike.
static Time time_of(const Schedule *schedule, bool *per_step) {
    Witness usual = {.resolution = MOST_LIKELY, .times = {.extremes = true, .slow = true}};
    Timing timing;
    Report report = {0};
    Error error;
    bool finished = run_under(schedule, conditions_of(&usual), &timing, &report, NULL, &error) && timing.finished;
    Time time = finished ? timing_period(&timing) : NONE;
    *per_step = timing.step != NONE;
    timing_free(&timing);
    report_free(&report);
    return time;
}

static void describe_chain(const Version *version, Text *summary, Text *pytorch) {
    if (!version->earlier) {
        return;
    }
    describe_chain(version->earlier, summary, pytorch);
    const Repair *repair = &version->repair;
    bool is_news = true;
    for (const Version *other = version->earlier; other->earlier; other = other->earlier) {
        is_news &= strcmp(other->repair.name, repair->name) != 0;
    }
    if (is_news) {
        text_add(summary, "%s%s", summary->count ? ". " : "", repair->summary);
        text_add(pytorch, "%s%s", pytorch->count ? "; and " : "", repair->pytorch);
    } else if (!ends_with(summary->items, ", and likewise elsewhere")) {
        text_add(summary, ", and likewise elsewhere");
    }
}

static const Fix *fix_named(const Report *report, const char *name) {
    vec_each (fix, &report->fixes) {
        if (strcmp(fix->name, name) == 0) {
            return fix;
        }
    }
    return NULL;
}

static void keep_fix(Mender *mender, const Version *version) {
    Report *report = mender->report;
    const Version *first = version;
    while (first->depth > 1) {
        first = first->earlier;
    }
    Fix fix = {.name = first->repair.name};
    if (!report->fixes.count) {
        mender->before = time_of(mender->schedule, &fix.per_step);
    }
    fix.before = mender->before;
    fix.after = time_of(version->schedule, &fix.per_step);
    // An event is more to write than a stream's wait, and must gain something.
    const Fix *plainer = strcmp(fix.name, "wait_event") == 0 ? fix_named(report, "wait_stream") : NULL;
    if (plainer && plainer->after <= fix.after) {
        return;
    }
    Text summary = {0};
    Text pytorch = {0};
    Text diff = {0};
    describe_chain(version, &summary, &pytorch);
    if (version->overrides.count < mender->schedule->source.override_count) {
        text_add(&summary, " (and leave out the --set that says otherwise)");
    }
    write_diff(mender->schedule->source.path, mender->schedule->source.text, version->draft.text, &diff);
    fix.summary = arena_take_text(&report->arena, &summary);
    fix.pytorch = arena_take_text(&report->arena, &pytorch);
    fix.diff = arena_take_text(&report->arena, &diff);
    vec_push(&report->fixes, fix);
}

// By what the lines say, since edits move them.
static uint64_t likeness_of(const Finding *finding) {
    uint64_t likeness = hash_mix(finding->kind) + hash_bytes(finding->heading, strlen(finding->heading));
    vec_each (row, &finding->rows) {
        const char *line = row->site && row->site->source ? row->site->source + row->site->column - 1 : "";
        likeness += hash_mix(hash_bytes(row->action, strlen(row->action)) + hash_bytes(line, strcspn(line, ";}")));
    }
    return likeness;
}

static bool has_got_further(const Version *version) {
    uint64_t likeness = likeness_of(version->report->findings.items);
    for (const Version *earlier = version->earlier; earlier; earlier = earlier->earlier) {
        if (likeness_of(earlier->report->findings.items) == likeness) {
            return false;
        }
    }
    return true;
}

static bool mend(Mender *mender, Version *version);

static bool judge(Mender *mender, Version *version) {
    CheckRequest request = mender->request;
    Report report = {0};
    Error error;
    request.verdict_only = true;
    request.progress = NULL;
    progress_show(mender->request.progress, "checking a fix: %s", version->repair.name);
    bool sound = check_schedule(version->schedule, request, &report, &error);
    mender->work_left -= mender->work_a_check + WORK_A_STATE * (double)report.states;
    mender->ran_out |= report.verdict == VERDICT_UNKNOWN;
    version->report = &report;
    bool passes = sound && report.verdict == VERDICT_OK &&
                  !spreads_trouble(mender->schedule, mender->report->findings.items, version->schedule);
    if (passes) {
        keep_fix(mender, version);
    } else if (sound && report.verdict != VERDICT_UNKNOWN && report.findings.count && has_got_further(version) &&
               version->depth < (mender->round == ROUND_MIXED ? LONGEST_MIXED_CHAIN : LONGEST_CHAIN)) {
        passes = mend(mender, version);
    }
    version->report = NULL;
    report_free(&report);
    return passes;
}

static bool try_proposal(Mender *mender, const Version *earlier, const Proposal *proposal) {
    Text text = {0};
    size_t known = mender->tried.count;
    if (!edits_apply(&proposal->edits, &text) || strcmp(text_string(&text), earlier->draft.text) == 0 ||
        (size_t)map_number(&mender->tried, hash_bytes(text.items, text.count)) < known) {
        vec_free(&text);
        return false;
    }
    Version version = {.earlier = earlier,
                       .repair = proposal->repair,
                       .depth = earlier->depth + 1,
                       .changes_work = earlier->changes_work || proposal->repair.reach != REPAIR_KEEPS_WORK,
                       .schedule = &version.draft.outline.schedule};
    vec_each (override, &earlier->overrides) {
        if (!proposal->edits.setting || strcasecmp(override->key, proposal->edits.setting) != 0) {
            vec_push(&version.overrides, *override);
        }
    }
    Error error;
    bool passes =
        draft_parse(mender->schedule->source.path, text_string(&text), &version.overrides, &version.draft, &error) &&
        judge(mender, &version);
    draft_free(&version.draft);
    vec_free(&version.overrides);
    vec_free(&text);
    return passes;
}

static bool is_in_turn(const Mender *mender, const Version *version, const Repair *repair) {
    if (version->changes_work && repair->reach != REPAIR_KEEPS_WORK) {
        return false;
    }
    if (mender->round == ROUND_MIXED) {
        return repair->reach != REPAIR_LAST_RESORT;
    }
    return version->earlier ? strcmp(repair->name, version->repair.name) == 0
                            : (repair->reach == REPAIR_LAST_RESORT) == (mender->round == ROUND_LAST_RESORT) &&
                                  !fix_named(mender->report, repair->name);
}

static IntVec clauses_of_rows(const Repairer *repairer, const Row *rows, size_t count) {
    enum { MOST_ROWS = 64 };
    IntVec clauses = {0};
    Map seen = {0};
    for (size_t i = 0; i < MIN(count, MOST_ROWS); i++) {
        int clause = clause_of(repairer, rows[i].site);
        if (clause != NONE && (size_t)map_number(&seen, clause) == clauses.count) {
            vec_push(&clauses, clause);
        }
    }
    map_free(&seen);
    return clauses;
}

// Whether any repair has passed.
static bool mend(Mender *mender, Version *version) {
    const Finding *finding = version->report->findings.items;
    Repairer repairer = {&version->draft, version->schedule, finding, .edits = {.draft = &version->draft}};
    repairer.clauses = clauses_of_rows(&repairer, finding->rows.items, finding->rows.count);
    if (finding->story) {
        repairer.story = clauses_of_rows(&repairer, finding->story->rows, finding->story->row_count);
    }
    for (size_t i = 0; i < COUNT_OF(PROPOSERS); i++) {
        PROPOSERS[i](&repairer);
    }
    bool passed = false;
    bool wants_several = !version->earlier && mender->round == ROUND_ALIKE;
    vec_each (proposal, &repairer.proposals) {
        bool is_wanted = (!passed || (wants_several && mender->report->fixes.count < FIXES_SHOWN)) &&
                         is_in_turn(mender, version, &proposal->repair);
        bool is_affordable = mender->work_left >= mender->work_a_check;
        mender->ran_out |= is_wanted && !is_affordable;
        passed |= is_wanted && is_affordable && try_proposal(mender, version, proposal);
        vec_free(&proposal->edits.list);
    }
    vec_free(&repairer.proposals);
    vec_free(&repairer.clauses);
    vec_free(&repairer.story);
    return passed;
}

static bool can_be_edited(const Schedule *schedule) {
    return schedule->origin == FROM_TEXT && schedule->source.text && !schedule->fault_count && !schedule->endings &&
           !is_from_chakra(schedule);
}

void find_fixes(const Schedule *schedule, CheckRequest request, Report *report) {
    if (!can_be_edited(schedule) || !report->findings.count || report->verdict == VERDICT_UNKNOWN) {
        return;
    }
    const ScheduleSource *source = &schedule->source;
    double budget = request.budget ? request.budget : 1;
    Mender mender = {.schedule = schedule,
                     .request = request,
                     .report = report,
                     .work_left = USUAL_WORK * budget,
                     .work_a_check = RUNS_A_CHECK * estimate_statements(schedule) +
                                     WORK_A_BYTE * (double)strlen(source->text) + WORK_A_DRAFT};
    Version own = {.schedule = schedule, .report = report};
    for (size_t i = 0; i < source->override_count; i++) {
        vec_push(&own.overrides, source->overrides[i]);
    }
    Error error;
    bool sound = draft_parse(source->path, source->text, &own.overrides, &own.draft, &error);
    for (; sound && mender.round < ROUND_COUNT && !report->fixes.count; mender.round++) {
        mend(&mender, &own);
        map_free(&mender.tried);
    }
    progress_clear(request.progress);
    report->tried_fixes = true;
    if (mender.ran_out && !report->fixes.count) {
        report_note(report, "The job is too large to check every repair within the budget; --budget %.0f checks more.",
                    fmax(ceil(8 * budget), ceil(8 * mender.work_a_check / USUAL_WORK)));
    }
    draft_free(&own.draft);
    vec_free(&own.overrides);
}
