// Dumps show who waits for whom, and logs show why a rank is gone. They are combined only if they are of one run.
// And logs that are not combined with other evidence still keep it from passing.
#include "analysis/logs/diagnosis.h"
#include "analysis/logs/logs.h"
#include "traces/kinship.h"

static void withhold_ok(Report *report, const char *summary, const char *collect) {
    report->verdict = VERDICT_UNKNOWN;
    report->incomplete = true;
    report->summary = summary;
    report->collect = collect;
}

// Whether the dumps show each of the ranks as at fault, absent or without a dump.
static bool bear_out(const Schedule *schedule, const Report *dumps, const Ranks *ranks) {
    vec_each (rank, ranks) {
        bool odd = !schedule->recorded[*rank].path;
        vec_each (finding, &dumps->findings) {
            odd |= ranks_contain(&finding->culprits, *rank) || ranks_contain(&finding->absent, *rank);
        }
        if (!odd) {
            return false;
        }
    }
    return ranks->count > 0;
}

// A rank that timed out, in whatever operation, was not killed before it.
static bool blames_the_living(const Schedule *schedule, const Report *dumps) {
    const LogFacts *log_facts = schedule->log_facts;
    const Finding *finding = dumps->findings.items;
    for (size_t i = 0; finding && finding->kind == FINDING_MISSING_RANK && i < log_facts->clue_count; i++) {
        const Clue *clue = &log_facts->clues[i];
        if (clue->kind == CLUE_TIMEOUT && !clue->rank_is_assumed && ranks_contain(&finding->culprits, clue->rank)) {
            return true;
        }
    }
    return false;
}

static void combine(const Schedule *schedule, Kinship kinship, Report *report, Report *logs) {
    const Finding *told = logs->findings.items;
    Ranks blamed = report_culprits(report);
    bool agree = bear_out(schedule, report, &told->culprits);
    bool says_why = told->kind == FINDING_MISSING_RANK;
    bool mismatched = report->findings.count && report->findings.items[0].kind <= FINDING_SWAPPED;
    bool knows_more = told->culprits.count && (blamed.count ? agree && says_why : agree || kinship == RUN_SAME);
    if (!mismatched && (knows_more || (kinship == RUN_SAME && blames_the_living(schedule, report)))) {
        if (report->findings.count) {
            report_note(logs, "This is from the logs. The dumps show that %s.", report->findings.items[0].message);
        }
        Report dumps = *report;
        *report = *logs;
        *logs = dumps;
    } else if (report->verdict == VERDICT_UNKNOWN && report->findings.count && (agree || kinship == RUN_SAME)) {
        report->verdict = VERDICT_FAIL;
        report->incomplete = false;
        report_note(report, "The logs confirm that the run failed: %s.", told->message);
    } else if (told->culprits.count && !agree) {
        report_note(report, "The logs beside the dumps, which may be of another run, say that %s.", told->message);
    }
    vec_free(&blamed);
}

static bool has_clue(const LogFacts *log_facts, bool (*test)(const Clue *)) {
    for (size_t i = 0; i < log_facts->clue_count; i++) {
        if (test(&log_facts->clues[i])) {
            return true;
        }
    }
    return false;
}

static bool is_cancellation(const Clue *clue) {
    return clue->kind == CLUE_CANCELLED;
}

static bool casts_doubt(const Clue *clue) {
    return is_trouble(clue) || is_cancellation(clue);
}

// What the logs hold against an `ok`, or NULL.
static const char *objection_of(const LogFacts *log_facts, const Report *logs) {
    if (logs->findings.count) {
        return logs->findings.items[0].message;
    }
    return has_clue(log_facts, is_cancellation) ? logs->summary : NULL;
}

// The advice for an absent rank is to take its stack, which may be here already.
static void show_stack_of_absent(const LogFacts *log_facts, Report *report) {
    Finding *finding = report->findings.items;
    if (!finding || finding->kind != FINDING_MISSING_COLLECTIVE || finding->culprits.count != 1) {
        return;
    }
    for (const Clue *clue = log_facts->clues; clue < log_facts->clues + log_facts->clue_count; clue++) {
        if (clue->kind == CLUE_STACK && clue->rank == finding->culprits.items[0] && clue->site) {
            finding->advice = report_text(
                report, "The stack of rank %d%s shows it at %s in %s, in %s. Find out what it waits for there.",
                clue->rank, cite(clue).text, describe_site(clue->site).text, clue->site->function,
                clue->op_name ? describe_call(clue).text : "no collective");
            return;
        }
    }
}

void consult_logs(const Schedule *schedule, Report *report) {
    if (!schedule->log_facts) {
        return;
    }
    Kinship kinship = kinship_of(schedule);
    if (kinship < RUN_OTHER) {
        show_stack_of_absent(schedule->log_facts, report);
    }
    if (!has_clue(schedule->log_facts, casts_doubt)) {
        return;
    }
    if (kinship >= RUN_OTHER) {
        const char *which = kinship == RUN_EARLIER ? "an earlier" : kinship == RUN_LATER ? "a later" : "another";
        report_note(report,
                    "The logs beside the dumps tell of a failure that does not fit them, and were left out as %s "
                    "run's.%s Check them alone to see it.",
                    which, kinship == RUN_OTHER ? " Their dates do not show which run is the later." : "");
        if (report->verdict == VERDICT_OK) {
            withhold_ok(report, "the dumps show nothing wrong, but the logs beside them tell of a run that failed",
                        "Check the logs alone, or the dumps alone.");
        }
        return;
    }
    Report logs = {0};
    check_logs(schedule, &logs);
    if (logs.verdict == VERDICT_FAIL) {
        combine(schedule, kinship, report, &logs);
    }
    const char *objection = report->verdict == VERDICT_OK ? objection_of(schedule->log_facts, &logs) : NULL;
    if (objection) {
        withhold_ok(report,
                    report_text(report, "the dumps show nothing wrong, but the logs beside them do: %s", objection),
                    "If the logs are of this run, check them alone. Otherwise check the dumps alone.");
    }
    report_free(&logs);
}

void consult_logs_set_aside(const Schedule *schedule, const Schedule *aside, Report *report) {
    if (schedule->origin == FROM_DUMPS || schedule->origin == FROM_LOGS || !aside->log_facts ||
        report->verdict != VERDICT_OK) {
        return;
    }
    Report logs = {0};
    check_logs(aside, &logs);
    const char *objection = objection_of(aside->log_facts, &logs);
    bool profiled = schedule->origin == FROM_PROFILES;
    if (objection) {
        withhold_ok(report,
                    report_text(report, "nothing is wrong in the %s, but the logs tell more: %s",
                                profiled ? "profiled steps" : "schedule", objection),
                    report_text(report, "%s", logs.collect ? logs.collect : "Check the logs alone."));
    } else {
        report_note(report,
                    "This is about the %s alone. The logs were read too, and show no failure; if the job is stuck all "
                    "the same, 'py-spy dump' shows where.",
                    profiled ? "profiled steps" : "schedule");
    }
    report_free(&logs);
}
