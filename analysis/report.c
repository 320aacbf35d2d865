#include "analysis/report.h"

#include <math.h>
#include <string.h>

const char *verdict_name(Verdict verdict) {
    static const char *const names[] = {"ok", "fail", "may-fail", "unknown"};
    return names[verdict];
}

const char *finding_kind_name(FindingKind kind) {
    static const char *const names[] = {
        [FINDING_OP_MISMATCH] = "op-mismatch",
        [FINDING_SIZE_MISMATCH] = "size-mismatch",
        [FINDING_DTYPE_MISMATCH] = "dtype-mismatch",
        [FINDING_ROOT_MISMATCH] = "root-mismatch",
        [FINDING_REDUCE_OP_MISMATCH] = "reduce-op-mismatch",
        [FINDING_SWAPPED] = "swapped",
        [FINDING_MISSING_COLLECTIVE] = "missing-collective",
        [FINDING_MISSING_RANK] = "missing-rank",
        [FINDING_STALLED_RANK] = "stalled-rank",
        [FINDING_STUCK_COLLECTIVE] = "stuck-collective",
        [FINDING_P2P_UNMATCHED] = "p2p-unmatched",
        [FINDING_CYCLE] = "cycle",
        [FINDING_TIMEOUT] = "timeout",
        [FINDING_RACE] = "race",
        [FINDING_USE_AFTER_FREE] = "use-after-free",
        [FINDING_ORDER] = "order",
    };
    return names[kind];
}

Finding *report_add(Report *report, FindingKind kind, Time since) {
    vec_push(&report->findings, (Finding){.kind = kind, .since = since});
    return &vec_last(&report->findings);
}

// The culprits must be known by now.
void finding_add_row(Report *report, Finding *finding, int rank, const char *action, const Site *site) {
    bool culprit = ranks_contain(&finding->culprits, rank);
    // Stacks that differ only further out are one place to the reader.
    uint64_t place = site ? hash_mix((uintptr_t)site->file + hash_mix(site->line) + (uintptr_t)site->issuer) : 0;
    size_t index = map_number(&finding->row_by_content, hash_bytes(action, strlen(action)) + place + culprit);
    if (index == finding->rows.count) {
        vec_push(&finding->rows, (Row){.action = report_text(report, "%s", action), .site = site, .culprit = culprit});
    }
    vec_push(&finding->rows.items[index].ranks, rank);
}

void finding_free(Finding *finding) {
    vec_each (row, &finding->rows) {
        vec_free(&row->ranks);
    }
    vec_each (edge, &finding->edges) {
        vec_free(&edge->ranks);
        vec_free(&edge->waits_for);
    }
    vec_free(&finding->rows);
    vec_free(&finding->edges);
    vec_free(&finding->culprits);
    vec_free(&finding->waiting);
    vec_free(&finding->absent);
    map_free(&finding->row_by_content);
}

static int compare_rows(const void *left, const void *right) {
    const Row *a = left;
    const Row *b = right;
    if (a->culprit != b->culprit) {
        return ORDER(b->culprit, a->culprit);
    }
    return a->ranks.items[0] != b->ranks.items[0] ? ORDER(a->ranks.items[0], b->ranks.items[0])
                                                  : strcmp(a->action, b->action);
}

static int first_line(const Finding *finding) {
    int line = INT32_MAX;
    vec_each (row, &finding->rows) {
        line = row->site ? MIN(line, row->site->line) : line;
    }
    return line;
}

static int first_rank(const Finding *finding) {
    return finding->rows.count ? finding->rows.items[0].ranks.items[0] : 0;
}

static int compare_findings(const void *left, const void *right) {
    const Finding *a = left;
    const Finding *b = right;
    int order = a->since != b->since ? ORDER(a->since, b->since) : ORDER(a->kind, b->kind);
    order = order ? order : ORDER(first_line(a), first_line(b));
    order = order ? order : ORDER(first_rank(a), first_rank(b));
    return order ? order : strcmp(a->message, b->message);
}

static void tidy(Finding *finding) {
    ranks_tidy(&finding->waiting);
    ranks_tidy(&finding->absent);
    vec_each (row, &finding->rows) {
        ranks_tidy(&row->ranks);
    }
    if (!finding->race) {
        vec_sort(&finding->rows, compare_rows);
    }
    map_free(&finding->row_by_content);
}

void report_settle(Report *report, size_t first, int world) {
    Finding *findings = report->findings.items;
    size_t count = report->findings.count;
    if (count == first) {
        return;
    }
    for (size_t i = first; i < count; i++) {
        tidy(&findings[i]);
    }
    qsort(findings + first, count - first, sizeof *findings, compare_findings);
    bool *blamed = memory_zeroed(world, sizeof *blamed);
    report->findings.count = 0;
    for (size_t i = 0; i < count; i++) {
        bool news = i < first || !findings[i].culprits.count;
        vec_each (rank, &findings[i].culprits) {
            news |= !blamed[*rank];
            // A longer timeout cures nothing else that the rank does.
            blamed[*rank] |= findings[i].kind != FINDING_TIMEOUT;
        }
        if (news) {
            findings[report->findings.count++] = findings[i];
        } else {
            finding_free(&findings[i]);
        }
    }
    free(blamed);
}

Ranks report_keep_ranks(Report *report, const Ranks *ranks) {
    int *items = arena_new(&report->arena, int, ranks->count);
    for (size_t i = 0; i < ranks->count; i++) {
        items[i] = ranks->items[i];
    }
    return (Ranks){items, ranks->count, ranks->count};
}

const Row *report_keep_rows(Report *report, const Row *rows, size_t count) {
    Row *kept = arena_new(&report->arena, Row, count);
    for (size_t i = 0; i < count; i++) {
        kept[i] = (Row){report_keep_ranks(report, &rows[i].ranks), report_text(report, "%s", rows[i].action),
                        rows[i].site, rows[i].culprit};
    }
    return kept;
}

void report_free(Report *report) {
    vec_each (finding, &report->findings) {
        finding_free(finding);
    }
    vec_free(&report->findings);
    vec_free(&report->fixes);
    vec_free(&report->notes);
    vec_free(&report->group_texts);
    map_free(&report->text_of_group);
    arena_free(&report->arena);
    *report = (Report){0};
}

const char *report_headline(const Report *report) {
    if (report->findings.count && report->verdict != VERDICT_UNKNOWN) {
        return report->findings.items[0].message;
    }
    const char *otherwise =
        report->verdict == VERDICT_OK ? "the simulated run finishes" : "the simulated run cannot finish";
    return report->summary ? report->summary : otherwise;
}

double report_probability(const Report *report) {
    return report->verdict == VERDICT_FAIL ? 1 : report->odds.known ? report->odds.probability : NAN;
}

Ranks report_culprits(const Report *report) {
    Ranks culprits = {0};
    vec_each (finding, &report->findings) {
        ranks_add_all(&culprits, &finding->culprits);
    }
    ranks_tidy(&culprits);
    return culprits;
}

NameVec hosts_of(const Schedule *schedule, const Ranks *ranks) {
    NameVec hosts = {0};
    Map seen = {0};
    vec_each (rank, ranks) {
        const char *host = schedule->hosts ? schedule->hosts[*rank] : NULL;
        if (host && (size_t)map_number(&seen, (uintptr_t)host) == hosts.count) {
            vec_push(&hosts, host);
        }
    }
    map_free(&seen);
    return hosts;
}

static bool fill_one_node(const Schedule *schedule, const Ranks *ranks) {
    int first = ranks->items[0];
    int per_node = schedule->settings.cluster.gpus_per_node;
    for (int rank = 0; rank < schedule->world; rank++) {
        bool same_node =
            schedule->hosts ? schedule->hosts[rank] == schedule->hosts[first] : rank / per_node == first / per_node;
        if (same_node != ranks_contain(ranks, rank)) {
            return false;
        }
    }
    return !schedule->hosts || schedule->hosts[first];
}

void report_note_node(Report *report, const Schedule *schedule) {
    Ranks culprits = report_culprits(report);
    int per_node = schedule->settings.cluster.gpus_per_node;
    if (culprits.count > 1 && culprits.count < (size_t)schedule->world && fill_one_node(schedule, &culprits)) {
        if (schedule->hosts) {
            report_note(report, "The culprits, %s, are exactly one node: %s. Look at that machine first.",
                        ranks_phrase(&culprits).text, schedule->hosts[culprits.items[0]]);
        } else {
            report_note(
                report,
                "The culprits, %s, are exactly one node: node %d, at %d GPUs a node. Look at that machine first.",
                ranks_phrase(&culprits).text, culprits.items[0] / per_node, per_node);
        }
    }
    vec_free(&culprits);
}
