// Dumps show who waits for whom, and logs show why a rank is gone. They are combined only if they are of one run.
#include <time.h>

#include "analysis/logs/logs.h"
#include "models/log_facts.h"

typedef enum { RUN_OTHER, RUN_PERHAPS_SAME, RUN_SAME } Kinship;

static void list_unfinished(const Schedule *schedule, Map *unfinished, int64_t *latest) {
    for (size_t i = 0; i < schedule->threads.count; i++) {
        int rank = schedule->threads.items[i].rank;
        const Program *program = &schedule->programs.items[i];
        const int64_t *issued_at = schedule->recorded[rank].issued_at;
        for (int k = 0; k < program->count; k++) {
            if (program->statements[k].progress > PROGRESS_RETIRED) {
                map_put(unfinished, hash_mix((uint64_t)program->statements[k].sequence) + (uint64_t)rank, 0);
            }
            *latest = issued_at ? MAX(*latest, issued_at[k]) : *latest;
        }
    }
}

// A log's clock has no year and no zone.
static bool could_be_one_time(int64_t clock, int64_t nanoseconds) {
    enum { DAY = 86400, YEAR = 365 * DAY };
    time_t seconds = (time_t)(nanoseconds / SECOND);
    struct tm date;
    if (clock == NONE || nanoseconds <= 0 || !gmtime_r(&seconds, &date)) {
        return true;
    }
    int64_t apart = llabs((int64_t)(date.tm_yday + 1) * DAY + seconds % DAY - clock) % YEAR;
    return MIN(apart, YEAR - apart) < 2 * DAY;
}

static Kinship kinship_of(const Schedule *schedule) {
    const LogFacts *log_facts = schedule->log_facts;
    Map unfinished = {0};
    int64_t latest = 0;
    list_unfinished(schedule, &unfinished, &latest);
    bool matched = false;
    bool contradicted = log_facts->world > schedule->world;
    for (const Clue *clue = log_facts->clues; clue < log_facts->clues + log_facts->clue_count; clue++) {
        bool comparable = clue->kind == CLUE_TIMEOUT && clue->sequence != NONE && clue->rank != NONE &&
                          clue->op != OP_OTHER && !is_message(clue->op) && clue->rank < schedule->world &&
                          schedule->recorded[clue->rank].path;
        matched |=
            comparable && map_get(&unfinished, hash_mix((uint64_t)clue->sequence) + (uint64_t)clue->rank) != NONE;
        contradicted |= comparable || (is_trouble(clue) && !could_be_one_time(clue->clock, latest));
    }
    map_free(&unfinished);
    return matched && log_facts->world <= schedule->world ? RUN_SAME : contradicted ? RUN_OTHER : RUN_PERHAPS_SAME;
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

static void combine(const Schedule *schedule, Kinship kinship, Report *report, Report *logs) {
    const Finding *told = logs->findings.items;
    Ranks blamed = report_culprits(report);
    bool agree = bear_out(schedule, report, &told->culprits);
    bool says_why = told->kind == FINDING_MISSING_RANK;
    bool mismatched = report->findings.count && report->findings.items[0].kind <= FINDING_SWAPPED;
    if (told->culprits.count && !mismatched && (blamed.count ? agree && says_why : agree || kinship == RUN_SAME)) {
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
    } else if (report->verdict == VERDICT_OK) {
        report->verdict = VERDICT_UNKNOWN;
        report->incomplete = true;
        report->summary =
            report_text(report, "the dumps show nothing wrong, but the logs beside them do: %s", told->message);
        report->collect = "If the logs are of this run, check them alone. Otherwise check the dumps alone.";
    } else if (told->culprits.count && !agree) {
        report_note(report, "The logs beside the dumps, which may be of another run, say that %s.", told->message);
    }
    vec_free(&blamed);
}

static bool shows_trouble(const LogFacts *log_facts) {
    for (size_t i = 0; i < log_facts->clue_count; i++) {
        if (is_trouble(&log_facts->clues[i])) {
            return true;
        }
    }
    return false;
}

void consult_logs(const Schedule *schedule, Report *report) {
    if (!schedule->log_facts || !shows_trouble(schedule->log_facts)) {
        return;
    }
    Kinship kinship = kinship_of(schedule);
    if (kinship == RUN_OTHER) {
        report_note(report, "The logs beside the dumps tell of a failure that does not fit them, and were left out as "
                            "another run's. Check them alone to see it.");
        return;
    }
    Report logs = {0};
    check_logs(schedule, &logs);
    if (logs.verdict == VERDICT_FAIL) {
        combine(schedule, kinship, report, &logs);
    }
    report_free(&logs);
}
