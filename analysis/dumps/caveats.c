// Says what the dumps leave undecided, and what would decide it.
#include "analysis/dumps/diagnosis.h"
#include "traces/stack.h"

static void summarise_unknown(DumpDiagnosis *dumps) {
    const Standing *standing = &dumps->standing;
    Report *report = dumps->report;
    if (!standing->ledger.has_entries || standing->blank_dumps) {
        report->summary = standing->ledger.has_entries
                              ? "some dumps are cut short or hold no entries, so their ranks cannot be compared"
                              : "the dumps hold no entries, so there are no operations to compare";
        report->collect = "Turn the recorder on with TORCH_NCCL_TRACE_BUFFER_SIZE=2000 (from PyTorch 2.8, "
                          "TORCH_FR_BUFFER_SIZE), and run the job again. Let every rank finish writing its dump.";
    } else if (standing->outdated_dumps || dumps->moments_differ) {
        report->summary = "the dumps are from different moments, so they cannot show who waits for whom";
        report->collect =
            "Dump all ranks while the job is stuck: set TORCH_NCCL_DUMP_ON_TIMEOUT=1, or write to each rank's "
            "TORCH_NCCL_DEBUG_INFO_PIPE_FILE. If the numbers then still differ from one dump to the next, it is slow "
            "and not stuck.";
    } else if (standing->has_failures) {
        report->summary =
            "an operation ended on some ranks without the others: it failed, or the dumps are from different moments";
        report->collect = "Gloo records a failed operation as finished. A timeout or 'Connection closed by peer' in "
                          "the logs confirms a failure.";
    } else if (standing->missing_dumps) {
        report->summary = standing->standstill.gatherings.count ? "too much is missing to tell who holds up the others"
                                                                : "the dumps that are here agree, but some are missing";
        report->collect = "Collect every rank's dump. If a rank wrote none, its log says how it ended.";
    } else {
        report->summary = "the dumps show unfinished operations, but not that they are stuck";
        report->collect =
            "Dump all ranks again a minute later. If nothing has moved, the job is stuck where this shows.";
    }
}

static bool hint_at_call_sites(DumpDiagnosis *dumps, const LedgerLine *line, int64_t number) {
    const Ledger *ledger = &dumps->standing.ledger;
    Callers callers = {0};
    for (int i = 0; i < line->size; i++) {
        const LedgerColumn *column = &line->columns[i];
        int index = column_find(ledger, line, column, number);
        callers_add(&callers, column->rank,
                    index == NONE ? NULL : column_statement(ledger, column, index)->operation.site);
    }
    const char *hint =
        callers_hint(&callers, number, ledger->schedule->groups.items[line->group].name, &dumps->report->arena);
    if (hint) {
        vec_push(&dumps->report->notes, hint);
    }
    return hint != NULL;
}

static void note_call_sites(DumpDiagnosis *dumps) {
    const Standing *standing = &dumps->standing;
    for (size_t i = 0; i < standing->ledger.lines.count; i++) {
        Divergence first = standing->divergences[i];
        if (first.call_sites != NONE && (first.mismatch == NONE || first.call_sites < first.mismatch) &&
            hint_at_call_sites(dumps, &standing->ledger.lines.items[i], first.call_sites)) {
            return;
        }
    }
}

static bool names_a_line(const Report *report) {
    vec_each (finding, &report->findings) {
        vec_each (row, &finding->rows) {
            if (row->site) {
                return true;
            }
        }
    }
    return false;
}

static void note_ranks(DumpDiagnosis *dumps) {
    const Schedule *schedule = dumps->diagnosis.schedule;
    Report *report = dumps->report;
    Ranks missing = ranks_without_trace(dumps);
    Ranks culprits = report_culprits(report);
    Ranks stale = {0};
    Ranks outdated = {0};
    Ranks waiting = {0};
    for (int rank = 0; rank < schedule->world; rank++) {
        const RankStanding *standing = &dumps->standing.ranks[rank];
        if (standing->outdated) {
            vec_push(standing->stale ? &stale : &outdated, rank);
        } else if (standing->obstacles.count && !ranks_contain(&culprits, rank)) {
            vec_push(&waiting, rank);
        }
    }
    const Finding *first = report->findings.items;
    if (culprits.count && report->verdict == VERDICT_FAIL && waiting.count > first->waiting.count) {
        report_note(report, "The hang has spread through other groups: %s are all waiting.",
                    ranks_phrase(&waiting).text);
    }
    if (missing.count && (!report->findings.count || first->kind != FINDING_MISSING_RANK)) {
        report_note(report, "There is no dump of %s, so nothing is known of %s.", ranks_phrase(&missing).text,
                    ranks_agree(&missing, "it", "them"));
    }
    if (dumps->placed_by_logs.count) {
        report_note(report, "There is no dump of %s, but the logs show %s timing out with the others.",
                    ranks_phrase(&dumps->placed_by_logs).text, ranks_agree(&dumps->placed_by_logs, "it", "them"));
    }
    if (stale.count) {
        report_note(report,
                    "By its clock, the dump of %s is older than the others' by an hour or more. If it is left from an "
                    "earlier run, remove it and check again: a rank that wrote no new dump is a suspect.",
                    ranks_phrase(&stale).text);
    }
    if (outdated.count) {
        report_note(report,
                    "The dump of %s is older than the others': they completed operations that it had not yet issued.",
                    ranks_phrase(&outdated).text);
    }
    vec_free(&missing);
    vec_free(&culprits);
    vec_free(&stale);
    vec_free(&outdated);
    vec_free(&waiting);
}

static bool missing_matters(const Report *report) {
    FindingKind kind = report->findings.items[0].kind;
    return kind == FINDING_MISSING_RANK || kind == FINDING_STUCK_COLLECTIVE;
}

void add_caveats(DumpDiagnosis *dumps) {
    const Schedule *schedule = dumps->diagnosis.schedule;
    Report *report = dumps->report;
    bool gloo = dumps->standing.ledger.has_host_groups;
    bool mismatched = report->findings.count && report->findings.items[0].kind <= FINDING_SWAPPED;
    if (report->verdict == VERDICT_UNKNOWN) {
        summarise_unknown(dumps);
    } else if (report->verdict == VERDICT_OK) {
        report->summary = "the recorded operations agree on all ranks, and none is unfinished";
        report_note(report,
                    "Dumps do not show roots, reduce ops%s. If the job is stuck, it is outside these operations: "
                    "'py-spy dump' shows where.",
                    gloo ? ", or Gloo's sends and receives" : ", or the making of communicators");
    }
    if (report->verdict == VERDICT_FAIL && report->findings.items[0].kind == FINDING_STUCK_COLLECTIVE) {
        report_note(report, "This takes it that the job was stuck when it was dumped. A sound job in the middle of an "
                            "operation looks the same.");
    }
    note_ranks(dumps);
    note_call_sites(dumps);
    if (report->verdict != VERDICT_OK && !mismatched && schedule->hides_messages) {
        report_note(report, "This job also sends and receives on Gloo, which dumps do not record. An absent rank may "
                            "be blocked in such a call, waiting for another.");
    }
    if (!schedule->world_is_stated && (report->verdict != VERDICT_FAIL || missing_matters(report))) {
        report_note(report,
                    "The dumps do not state the world's size. If it is more than %d, say so with --set world=N.",
                    schedule->world);
    }
    if (report->findings.count && !names_a_line(report)) {
        report_note(report, "These dumps hold no stacks, so no line can be named. Pickle dumps have them, unless they "
                            "were left out; JSON dumps never do.");
    }
}
