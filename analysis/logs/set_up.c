// Communicators that NCCL began to make and never finished. That takes every member, so one that never began is
// suspect.
#include "analysis/logs/diagnosis.h"

// The members that have no seat, if their ranks can be told and none of them is held up elsewhere.
static Ranks absent_members(const LogDiagnosis *logs, const NcclSeat *seats, size_t count, const Map *making) {
    Spacing spacing = {0};
    Ranks absent = {0};
    for (const NcclSeat *seat = seats; seat < seats + count; seat++) {
        if (seat->rank != NONE) {
            spacing_add(&spacing, seat->member, seat->rank);
        }
    }
    size_t next = 0;
    for (int member = 0; member < seats->size && spacing.count; member++) {
        int rank = spacing_rank(&spacing, member);
        if (next < count && seats[next].member == member) {
            next++;
        } else if (rank != NONE && rank < logs->world && !is_waiting(&logs->accounts[rank]) &&
                   map_get(making, (uint64_t)rank) == NONE) {
            vec_push(&absent, rank);
        }
    }
    absent.count = absent.count + count == (size_t)seats->size ? absent.count : 0;
    return absent;
}

static void explain_unmade(LogDiagnosis *logs, const NcclSeat *seats, size_t count, const Map *making) {
    Report *report = logs->report;
    const char *what = report_text(report, "%zu of %d ranks began to make communicator %s, and none finished", count,
                                   seats->size, seats->communicator);
    Ranks absent = absent_members(logs, seats, count, making);
    // More are as likely to be on a node whose log is not here.
    if (!absent.count || absent.count > 2 || count < 3 * absent.count || logs->gap) {
        report->summary = logs->failed ? report->summary : what;
        vec_free(&absent);
        return;
    }
    Finding *finding = add_finding(logs, FINDING_MISSING_COLLECTIVE, absent, &(Ranks){0}, NULL);
    finding->heading = "Who began to make it";
    for (const NcclSeat *seat = seats; seat < seats + count; seat++) {
        if (seat->rank != NONE) {
            vec_push(&finding->waiting, seat->rank);
            finding_add_row(report, finding, seat->rank, "Init START", NULL);
        }
    }
    vec_each (rank, &finding->culprits) {
        vec_push(&finding->absent, *rank);
        finding_add_row(report, finding, *rank, "no such line", NULL);
    }
    finding->message =
        report_text(report, "%s; no line shows that %s began", what, ranks_phrase(&finding->culprits).text);
    finding->advice = advice_for_absent(logs, &finding->culprits);
    report->summary = NULL;
}

void find_unmade_communicators(LogDiagnosis *logs) {
    const LogFacts *log_facts = logs->log_facts;
    Map making = {0};
    for (const NcclSeat *seat = log_facts->seats; seat < log_facts->seats + log_facts->seat_count; seat++) {
        if (seat->unfinished && seat->rank != NONE) {
            map_put(&making, (uint64_t)seat->rank, 0);
        }
    }
    for (size_t first = 0, count = 0;
         first < log_facts->seat_count && !log_facts->torn && !logs->report->findings.count; first += count) {
        const NcclSeat *seats = &log_facts->seats[first];
        count = seats_together(log_facts, first);
        bool unmade = count <= (size_t)seats->size && *seats->communicator != '#';
        for (size_t i = 0; i < count; i++) {
            unmade &= seats[i].unfinished;
        }
        if (unmade) {
            explain_unmade(logs, seats, count, &making);
        }
    }
    map_free(&making);
}
