// Ranks that some line shows not to have come in time.
#include "analysis/logs/diagnosis.h"

const char *advice_for_absent(LogDiagnosis *logs, const Ranks *absent) {
    const RankFacts *account = &logs->accounts[absent->items[0]];
    if (account->stack && account->stack->site && !account->stack->op_name) {
        return report_text(logs->report,
                           "Rank %d was at %s. Find out what it waits for there; if that is only slow, "
                           "raise init_process_group's timeout.",
                           absent->items[0], describe_site(account->stack->site).text);
    }
    return report_text(
        logs->report,
        "Look at what %s did next: its own log, and 'py-spy dump' for where it stands. It left the loop early, took "
        "another branch, or is stuck or slow outside any collective, as in a data loader, a checkpoint or a lock. A "
        "longer timeout helps only if it is slow.",
        absent->count == 1 ? ranks_phrase(absent).text : "each absent rank");
}

// Takes `absent`. `evidence` follows the message.
static void explain_absence(LogDiagnosis *logs, Ranks absent, bool named, const Clue *about, const char *evidence) {
    Report *report = logs->report;
    Ranks culprits = {0};
    ranks_tidy(&absent);
    ranks_add_all(&culprits, named ? &absent : &(Ranks){0});
    Finding *finding = add_finding(logs, FINDING_MISSING_COLLECTIVE, culprits, NULL, about);
    Phrase who = ranks_phrase(&absent);
    Phrase what =
        about && about->op_name ? phrase("the %s", describe_shared_call(logs, about).text) : phrase("the collective");
    if (named) {
        finding->message =
            report_text(report, "%s never issued %s that the others wait in, %s", who.text, what.text, evidence);
        finding->advice = advice_for_absent(logs, &absent);
    } else {
        finding->message = report_text(
            report, "%s did not issue %s that %s waited in, %s; that does not show which side is at fault", who.text,
            what.text, finding->waiting.count ? ranks_phrase(&finding->waiting).text : "another rank", evidence);
        finding->advice = report_text(
            report,
            "Either the waiting side went too far, with one batch more or a call that the others do not make (use "
            "drop_last=True or DDP's join()), or the others stopped short, for one cause that they share. The logs of "
            "%s, or 'py-spy dump' on them, tell which.",
            who.text);
    }
    vec_free(&absent);
}

static const Clue *awaited_call(const LogDiagnosis *logs) {
    for (int rank = 0; !logs->first_timeout && rank < logs->world; rank++) {
        const Clue *wait = logs->accounts[rank].wait;
        if (wait && wait->op_name) {
            return wait;
        }
    }
    return logs->first_timeout;
}

// A monitored barrier that has given up on one rank also lists those after it, though they came.
static bool came_after_all(const LogDiagnosis *logs, const Clue *accusation) {
    const Clue *wait = logs->accounts[accusation->rank].wait;
    return accusation->kind == CLUE_ABSENT && accusation->sequence == NONE && wait && wait->kind == CLUE_GAVE_UP &&
           !wait->retold;
}

// A rank that waits in another group is held up there, and whoever holds that up is looked for by other means.
static bool is_held_up(const LogDiagnosis *logs, const Clue *accusation) {
    return accusation->kind == CLUE_ABSENT && logs->accounts[accusation->rank].timeout;
}

static void find_reported_ranks(LogDiagnosis *logs) {
    Ranks accused = {0};
    const Clue *first = NULL;
    bool absent = false;
    int size = logs->parties.count == 1 ? logs->parties.items[0].size : logs->world;
    for_each_clue(clue, logs) {
        if ((clue->kind == CLUE_ABSENT || clue->kind == CLUE_LAGGING) && clue->rank != NONE &&
            (!first || first->path == clue->path) && !came_after_all(logs, clue) && !is_held_up(logs, clue)) {
            vec_push(&accused, clue->rank);
            first = first ? first : clue;
            absent |= clue->kind == CLUE_ABSENT;
        }
    }
    ranks_tidy(&accused);
    bool named = 2 * accused.count <= (size_t)size && !logs->ranks_collide;
    if (absent) {
        explain_absence(logs, accused, named, awaited_call(logs),
                        phrase("as %s says%s", first->text, cite(first).text).text);
    } else if (first && named) {
        Finding *finding = add_finding(logs, FINDING_STALLED_RANK, accused, NULL, logs->first_timeout);
        finding->message = report_text(logs->report, "%s never finished a collective that the others did, as %s says%s",
                                       ranks_phrase(&finding->culprits).text, first->text, cite(first).text);
        finding->advice =
            "Look at that rank's GPU and link: Xid errors in dmesg, and NCCL_DEBUG=WARN. If they are clean, "
            "it passed another size or made another call than its peers.";
    } else {
        vec_free(&accused);
    }
}

// Every other member of a new communicator waits for the first to publish its id.
static void find_absent_founder(LogDiagnosis *logs) {
    const Clue *first = NULL;
    Spacing spacing = {0};
    for_each_clue(clue, logs) {
        if (clue->kind == CLUE_SET_UP && clue->rank != NONE && clue->member != NONE && !is_message(clue->op)) {
            first = first ? first : clue;
            spacing_add(&spacing, clue->member, clue->rank);
        }
    }
    int founder = first ? spacing_rank(&spacing, 0) : NONE;
    if (founder == NONE || founder >= logs->world || is_waiting(&logs->accounts[founder])) {
        return;
    }
    Ranks culprits = {0};
    vec_push(&culprits, founder);
    Finding *finding = add_finding(logs, FINDING_MISSING_COLLECTIVE, culprits, NULL, NULL);
    finding->message = report_text(
        logs->report, "rank %d never came to a group's first operation, so %s could not make its communicator%s",
        founder, ranks_phrase(&finding->waiting).text, cite(first).text);
    finding->advice = advice_for_absent(logs, &finding->culprits);
}

void find_accused_ranks(LogDiagnosis *logs) {
    find_reported_ranks(logs);
    if (!logs->report->findings.count) {
        find_absent_founder(logs);
    }
}

// The first collective of the default group that some rank waits in, as a timeout or as counters tell.
static Clue first_awaited(const LogDiagnosis *logs) {
    Clue awaited = {.kind = CLUE_SIGNALLED, .sequence = INT64_MAX, .op = OP_OTHER};
    vec_each (party, &logs->parties) {
        vec_each (stance, &party->stances) {
            bool is_world = party->group ? strcmp(party->group, "world") == 0
                                         : logs->parties.count == 1 && !party->spacing.is_subgroup;
            awaited = is_world && stance->sequence != NONE && stance->sequence < awaited.sequence ? *stance : awaited;
        }
    }
    for (int rank = 0; rank < logs->world && !logs->first_timeout; rank++) {
        const Clue *signal = logs->accounts[rank].signal;
        if (signal && signal->completed != NONE && signal->enqueued > signal->completed &&
            signal->completed + 1 < awaited.sequence) {
            awaited.sequence = signal->completed + 1;
            awaited.group = signal->group;
        }
    }
    return awaited;
}

void find_idle_ranks(LogDiagnosis *logs) {
    Clue awaited = first_awaited(logs);
    Ranks idle = {0};
    size_t waiting = 0;
    const Clue *example = NULL;
    for (int rank = 0; rank < logs->world && awaited.sequence != INT64_MAX; rank++) {
        const RankFacts *account = &logs->accounts[rank];
        const Clue *signal = account->signal;
        waiting += is_waiting(account);
        // Where the group is only presumed to be the default one, counters that are far off are not about it.
        if (!is_waiting(account) && signal && signal->enqueued != NONE && signal->enqueued < awaited.sequence &&
            (awaited.group || signal->enqueued + 1 == awaited.sequence)) {
            vec_push(&idle, rank);
            example = example ? example : signal;
        }
    }
    if (!example) {
        return;
    }
    bool representative = 2 * (waiting + idle.count) >= (size_t)logs->world || waiting >= 3 * idle.count;
    explain_absence(logs, idle, idle.count <= waiting && representative, &awaited,
                    phrase("as %s counters show%s", ranks_agree(&idle, "its", "their"), cite(example).text).text);
}

static void explain_lateness(LogDiagnosis *logs, Ranks late, const Clue *first, int64_t lateness) {
    Finding *finding = add_finding(logs, FINDING_TIMEOUT, late, NULL, first);
    finding->timeout_needed = (lateness + 1) * SECOND;
    finding->message = report_text(logs->report, "%s came to %s %s after the others, who had timed out by then",
                                   ranks_phrase(&finding->culprits).text, describe_shared_call(logs, first).text,
                                   format_time(lateness * SECOND).text);
    finding->advice = report_text(logs->report,
                                  "It is slow and not stuck. Find what it did in that time, such as a checkpoint, an "
                                  "evaluation or data preparation, or give init_process_group a timeout above %s.",
                                  format_time(finding->timeout_needed).text);
}

void find_late_ranks(LogDiagnosis *logs) {
    enum { ZONE = 1800, JITTER = 5 };
    vec_each (party, &logs->parties) {
        const Clue *first = NULL;
        vec_each (stance, &party->stances) {
            first = stance->clock != NONE && stance->waited != NONE && (!first || stance->clock < first->clock) ? stance
                                                                                                                : first;
        }
        Ranks late = {0};
        int64_t lateness = 0;
        for (size_t i = 0; first && i < party->stances.count; i++) {
            const Clue *stance = &party->stances.items[i];
            int64_t delay = issue_clock(stance) - issue_clock(first);
            // Machines in different time zones are whole half hours apart.
            if (stance->sequence == first->sequence && stance->clock != NONE && stance->waited != NONE &&
                issue_clock(stance) >= first->clock && delay > JITTER && (delay + JITTER) % ZONE > 2 * JITTER) {
                vec_push(&late, stance->rank);
                lateness = MAX(lateness, delay);
            }
        }
        if (late.count && 2 * late.count <= party->stances.count && !logs->ranks_collide) {
            explain_lateness(logs, late, first, lateness);
            return;
        }
        vec_free(&late);
    }
}
