#include "analysis/injection.h"

#include "analysis/timing/run.h"
#include "models/faults.h"
#include "traces/language/parser.h"
#include "traces/printer/print.h"

static bool make_runnable(Schedule *dumps, Error *error) {
    Text text = {0};
    Schedule plain;
    print_plain(dumps, &text);
    schedule_init(&plain);
    const char *kept = arena_take_text(&plain.arena, &text);
    schedule_free(dumps);
    *dumps = plain;
    bool sound = parse_schedule("the dumps' operations", kept, &(Assignments){0}, dumps, error);
    schedule_note(dumps, "Dumps hold no durations, so the order of the watchdogs follows from the operations alone.");
    return sound;
}

// A fault that never strikes would read as one that does no harm.
static bool check_reached(Schedule *schedule, int index, uint64_t seed, Error *error) {
    const Fault *fault = &schedule->faults[index];
    const char *place = arena_format(&schedule->arena, "--inject %s", fault->text);
    bool reached = false;
    int64_t points = 0;
    if (schedule->recorded && !schedule->recorded[fault->first_rank].path) {
        return fail(error, place, "rank %d is not in the recording", fault->first_rank);
    }
    if (!fault_is_reached(schedule, index, (Draws){.seed = seed}, &reached, &points, error)) {
        return false;
    }
    if (!reached && schedule->choices.count) {
        schedule_note(schedule, "Under some choices rank %d never gets to the point of %s.", fault->first_rank,
                      fault->text);
    } else if (!reached && points == fault->count) {
        return fail(error, place, "rank %d issues no operation from that point on", fault->first_rank);
    } else if (!reached) {
        static const char *const counted[] = {[POINT_OPERATION] = "operations",
                                              [POINT_STEP] = "steps",
                                              [POINT_OPERATION_ON_LINE] = "operations on that line",
                                              [POINT_STATEMENT_ON_LINE] = "statements on that line"};
        return fail(error, place, "rank %d never gets there: its %s number %lld", fault->first_rank,
                    counted[fault->point], (long long)points);
    }
    return true;
}

bool inject_faults(Schedule *schedule, const NameVec *faults, uint64_t seed, Error *error) {
    if (schedule->origin == FROM_DUMPS && !make_runnable(schedule, error)) {
        return false;
    }
    if (!schedule->programs.count) {
        return fail(error, "--inject", "this input does not say what the ranks do, so there is nothing to run");
    }
    // How the recorded run ended says nothing of this one.
    schedule->endings = NULL;
    // Profiles have no watchdog otherwise.
    schedule->settings.timeout = schedule->settings.timeout == TIME_MAX ? 0 : schedule->settings.timeout;
    bool sound = true;
    vec_each (text, faults) {
        sound = sound && schedule_add_fault(schedule, *text, error);
    }
    for (int i = 0; sound && i < schedule->fault_count; i++) {
        sound = check_reached(schedule, i, seed, error);
    }
    return sound;
}

static void name_the_dead(const Schedule *schedule, Report *report, Finding *finding) {
    Ranks dead = {0};
    vec_each (rank, &finding->absent) {
        if (is_killed(schedule, *rank)) {
            vec_push(&dead, *rank);
        }
    }
    if (!dead.count) {
        return;
    }
    vec_free(&finding->culprits);
    finding->culprits = dead;
    vec_each (row, &finding->rows) {
        row->culprit = ranks_contain(&dead, row->ranks.items[0]);
    }
    finding->kind = FINDING_MISSING_RANK;
    finding->message = report_text(report, "%s %s killed, and %s %s for %s", ranks_phrase(&dead).text,
                                   ranks_agree(&dead, "is", "are"), ranks_phrase(&finding->waiting).text,
                                   ranks_agree(&finding->waiting, "waits", "wait"), ranks_agree(&dead, "it", "them"));
    finding->advice = "A dead rank reports nothing, so look for the one that left no timeout and no dump. A launcher "
                      "that ends the job when a worker dies, as torchrun does, saves the wait for the watchdog.";
}

static bool has_timeout(const Report *report) {
    vec_each (finding, &report->findings) {
        if (finding->kind == FINDING_TIMEOUT) {
            return true;
        }
    }
    return false;
}

// When a watchdog fires during a delay, the others stand just where they would if the rank were dead.
static Fault *as_kills(const Schedule *schedule, Report *report) {
    Fault *faults = arena_copy(&report->arena, schedule->faults, schedule->fault_count * sizeof(Fault));
    Fault *longest = faults;
    for (int i = 0; i < schedule->fault_count; i++) {
        longest = faults[i].delay > longest->delay ? &faults[i] : longest;
    }
    longest->kind = longest->delay ? FAULT_KILL : longest->kind;
    longest->delay = 0;
    return faults;
}

static void keep_aftermath(const Aftermath *found, Report *report) {
    Aftermath aftermath = *found;
    aftermath.first = report_keep_ranks(report, &found->first);
    aftermath.rows = report_keep_rows(report, found->rows, found->row_count);
    report->aftermath = arena_copy(&report->arena, &aftermath, sizeof aftermath);
}

// A job that loses a rank has failed, even if nothing hangs.
static void explain_quiet_fault(const Schedule *schedule, Report *report) {
    Ranks dead = {0};
    for (int rank = 0; rank < schedule->world; rank++) {
        if (is_killed(schedule, rank)) {
            vec_push(&dead, rank);
        }
    }
    if (!dead.count) {
        report_note(report, "The job gets past the injected fault%s.", schedule->fault_count > 1 ? "s" : "");
        return;
    }
    Finding *finding = report_add(report, FINDING_MISSING_RANK, 0);
    finding->culprits = dead;
    vec_each (rank, &dead) {
        finding_add_row(report, finding, *rank, "killed", NULL);
    }
    finding->heading = "The injected fault";
    finding->message = report_text(report, "%s %s killed, and no rank is left waiting, so no watchdog fires",
                                   ranks_phrase(&dead).text, ranks_agree(&dead, "is", "are"));
    finding->advice = "Only the launcher can notice this, by the exit status.";
    report->verdict = schedule->choices.count ? VERDICT_MAY_FAIL : VERDICT_FAIL;
}

bool explain_injection(const Schedule *schedule, uint64_t seed, Report *report, Error *error) {
    if (!report->findings.count) {
        explain_quiet_fault(schedule, report);
        return true;
    }
    vec_each (finding, &report->findings) {
        if (finding->kind == FINDING_MISSING_COLLECTIVE || finding->kind == FINDING_P2P_UNMATCHED) {
            name_the_dead(schedule, report, finding);
        }
    }
    report_settle(report, 0, schedule->world);
    Schedule stopped = *schedule;
    stopped.faults = has_timeout(report) ? as_kills(schedule, report) : schedule->faults;
    Trial trial;
    bool sound = trial_run(&stopped, likely_conditions(seed), &trial, error);
    if (sound && trial.report.aftermath) {
        keep_aftermath(trial.report.aftermath, report);
    }
    trial_free(&trial);
    return sound;
}
