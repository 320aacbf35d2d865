// Says what went wrong where the logs single out no rank.
#include "analysis/logs/diagnosis.h"

typedef struct {
    Ranks timed_out, others;
    const Clue *of[CLUE_KIND_COUNT]; // The first of each kind.
    bool alike;                      // All the timeouts are in one collective.
    bool calls_differ, in_messages;
} Summary;

static Summary summarise(const LogDiagnosis *logs) {
    Summary summary = {.alike = logs->parties.count <= 1};
    const Clue *model = logs->parties.count ? logs->parties.items[0].stances.items : logs->first_timeout;
    for_each_clue(clue, logs) {
        summary.of[clue->kind] = summary.of[clue->kind] ? summary.of[clue->kind] : clue;
    }
    for (int rank = 0; rank < logs->world; rank++) {
        const RankFacts *account = &logs->accounts[rank];
        const Clue *timeout = account->timeout;
        bool same_number = model && is_pending(account->signal) && account->signal->completed + 1 == model->sequence;
        vec_push(timeout || same_number || (model && model->text && account->wait) ? &summary.timed_out
                                                                                   : &summary.others,
                 rank);
        if (timeout && model) {
            summary.in_messages |= is_message(timeout->op) || is_batch(timeout);
            summary.calls_differ |= timeout->op != model->op && timeout->op_name && model->op_name;
            summary.alike &= timeout->sequence == model->sequence && !summary.calls_differ;
        }
    }
    return summary;
}

// Ranks that wait in different groups, each of which has the others as members.
static bool wait_for_each_other(const LogDiagnosis *logs) {
    size_t waiting = 0;
    vec_each (party, &logs->parties) {
        waiting += party->stances.count;
        if (party->spacing.is_subgroup || !party->group || party->size < logs->world) {
            return false;
        }
    }
    return logs->parties.count > 1 && waiting == (size_t)logs->world;
}

static void explain_scatter(LogDiagnosis *logs, const Summary *summary) {
    FindingKind kind = FINDING_STUCK_COLLECTIVE;
    const char *where = logs->parties.count > 1 ? "different groups" : "different operations";
    const char *advice =
        "One stuck operation holds up all that follow it, in every group. Start from the lowest number in each group.";
    if (wait_for_each_other(logs)) {
        kind = FINDING_CYCLE;
        advice = "Each side may wait in one group for ranks that wait in the other. Use the groups in the same order "
                 "on every rank.";
    } else if (summary->in_messages) {
        kind = FINDING_P2P_UNMATCHED;
        where = "sends or receives";
        advice = "The lines do not give the peers. Check that every send has its receive, in the same order, and "
                 "batched on both sides or on neither.";
    } else if (summary->calls_differ && logs->parties.count <= 1) {
        kind = FINDING_OP_MISMATCH;
        advice = "If these are in one group, the ranks are out of step: look for a branch that only some take, or for "
                 "loops of different lengths.";
    }
    Finding *finding = add_finding(logs, kind, (Ranks){0}, NULL, NULL);
    finding->message = report_text(logs->report, "%s timed out in %s, and the log does not show who holds up whom",
                                   ranks_phrase(&summary->timed_out).text, where);
    finding->advice = advice;
}

static void explain_timeouts(LogDiagnosis *logs, const Summary *summary) {
    Report *report = logs->report;
    const Clue *timeout = logs->parties.count ? logs->parties.items[0].stances.items : logs->first_timeout;
    const TimedOutGroup *party = logs->parties.count == 1 ? logs->parties.items : NULL;
    bool whole_group = party && party->stances.count == (size_t)group_size_shown(timeout);
    bool everyone = summary->timed_out.count > 1 && (!summary->others.count || whole_group) && !logs->ranks_collide;
    if (summary->timed_out.count > 1 && (!summary->alike || (is_message(timeout->op) && !summary->others.count))) {
        explain_scatter(logs, summary);
        return;
    }
    Finding *finding = add_finding(logs, everyone ? FINDING_STUCK_COLLECTIVE : FINDING_MISSING_RANK, (Ranks){0},
                                   logs->log_facts->ranks_are_unknown ? &(Ranks){0} : NULL, timeout);
    Phrase who = summary->timed_out.count ? ranks_phrase(&summary->timed_out) : phrase("a rank");
    if (!everyone) {
        finding->message = report_text(report, "%s timed out in %s%s; the log does not show which rank held %s up",
                                       who.text, describe_shared_call(logs, timeout).text, cite(timeout).text,
                                       summary->timed_out.count > 1 ? "them" : "it");
        finding->advice =
            "A rank that times out is as a rule a victim. Check the output of all ranks together: the culprit "
            "is the one that raised earlier, or that has no timeout. Give torchrun --tee 3, and no "
            "--local-ranks-filter.";
        return;
    }
    Flow flow = op_info(timeout->op)->flow;
    finding->message = report_text(report, "%s all issued %s, and none finished it", who.text,
                                   describe_shared_call(logs, timeout).text);
    finding->advice = report_text(
        report,
        "The lines do not show %s, so first check that these agree. Then look below the schedule: at the network "
        "(NCCL_DEBUG=WARN) and the GPUs (Xid errors in dmesg), and for an earlier operation of another group.",
        op_info(timeout->op)->uneven   ? "split sizes"
        : timeout->elements_in == NONE ? "sizes or dtypes"
        : flow == FLOW_AMONG_ALL       ? "dtypes"
                                       : "roots or dtypes");
    if (!logs->world_is_known && !whole_group) {
        report_note(report,
                    "The log does not state the world's size. If it is more than %d, the silent ranks are the "
                    "suspects: say so with --set world=N.",
                    logs->world);
    }
}

static void explain_other_ending(LogDiagnosis *logs, const Summary *summary) {
    static const struct {
        ClueKind clue;
        FindingKind kind;
        const char *what, *advice;
    } endings[] = {
        {CLUE_OVERSIZED, FINDING_SIZE_MISMATCH, "was sent other data than it expected",
         "The ranks passed tensors of different sizes or dtypes, or made different calls."},
        {CLUE_FINGERPRINT, FINDING_OP_MISMATCH, "is in another call than some peer",
         "Each rank's own message gives its call, so check the output of all ranks together."},
        {CLUE_SET_UP, FINDING_MISSING_COLLECTIVE, "timed out making a communicator",
         "Some member never came to the group's first operation, or to the first message of a pair."},
        {CLUE_WATCHDOG_STUCK, FINDING_STALLED_RANK, "has a watchdog that is itself stuck",
         "A watchdog sticks in a CUDA call or behind the GIL, often because a collective hangs. 'py-spy dump --native' "
         "on every rank shows where."},
        {CLUE_LOST_PEER, FINDING_MISSING_RANK, "lost its connection to a peer",
         "Another rank ended first, or the network failed. Look for the earliest error in the output of all ranks, and "
         "at dmesg."},
        {CLUE_SIGNALLED, FINDING_MISSING_RANK, "was told of another rank's timeout",
         "Check the output of all ranks together."},
        {CLUE_GAVE_UP, FINDING_MISSING_RANK, "gave up waiting for the others",
         "Check the output of all ranks together."},
        {CLUE_EXITED, FINDING_MISSING_RANK, "was the first that the launcher saw end",
         "The first to end is often a victim, and the launcher's summary gives no reason. Check the workers' own "
         "output, which comes before it."},
    };
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        const Clue *clue = summary->of[endings[i].clue];
        if (clue) {
            Finding *finding = add_finding(logs, endings[i].kind, (Ranks){0}, NULL, NULL);
            bool quoted = clue->text && (clue->kind == CLUE_GAVE_UP || clue->kind == CLUE_LOST_PEER);
            finding->message =
                report_text(logs->report, "%s %s%s%s%s; the log does not show which rank is at fault",
                            clue->rank == NONE ? "a rank" : phrase("rank %d", clue->rank).text, endings[i].what,
                            quoted ? ", with " : "", quoted ? clue->text : "", cite(clue).text);
            finding->advice = endings[i].advice;
            return;
        }
    }
}

// Whether srun's dead task may be one that timed out, whose lines came late or are in another file.
static bool may_have_timed_out(const LogDiagnosis *logs, const Clue *death) {
    for (int rank = 0; rank < logs->log_facts->world; rank++) {
        const Clue *timeout = logs->accounts[rank].timeout;
        if (timeout && (timeout->label == death->sequence || logs->log_facts->hosts[rank] == death->host)) {
            return true;
        }
    }
    return death->path != logs->first_timeout->path && !is_out_of_memory(death);
}

void describe_failure(LogDiagnosis *logs) {
    Summary summary = summarise(logs);
    bool all_wait = logs->first_timeout && !summary.others.count && logs->world > 1;
    const Clue *stray = logs->stray_fault;
    // A worker that died before the timeouts is none of those that wait, so the job is larger than it looks.
    if (stray && all_wait && stray->kind == CLUE_EXITED && stray->member != NONE) {
        all_wait =
            stray->clock != NONE && logs->first_timeout->clock != NONE && stray->clock >= logs->first_timeout->clock;
    } else if (stray && all_wait && stray->kind == CLUE_EXITED && stray->sequence != NONE) {
        all_wait = may_have_timed_out(logs, stray);
    }
    if (stray && !all_wait &&
        (stray->certain || stray->kind == CLUE_EXITED || is_out_of_memory(stray) || !logs->first_timeout)) {
        describe_stray_fault(logs);
        logs->stray_fault = NULL;
    } else if (logs->first_timeout) {
        explain_timeouts(logs, &summary);
    } else if (logs->failed) {
        explain_other_ending(logs, &summary);
    }
    vec_free(&summary.timed_out);
    vec_free(&summary.others);
}
