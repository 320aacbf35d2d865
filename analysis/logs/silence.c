// A rank that is stuck outside any collective prints nothing, so the silent rank is the suspect.
//
// But a rank is also silent if its lines were folded, cut or never collected, or if it was killed before its own
// timeout. Silence counts only where the log seems whole, and only against very few.
#include "analysis/logs/diagnosis.h"

static int per_node(const LogDiagnosis *logs) {
    return logs->schedule->settings.cluster.gpus_per_node;
}

// The ranks that did not wait, on the nodes whose output is here.
static Ranks silent_in_world(const LogDiagnosis *logs, size_t *waiting) {
    Ranks silent = {0};
    for (int first = 0; first < logs->world; first += per_node(logs)) {
        int end = MIN(first + per_node(logs), logs->world);
        bool collected = false;
        for (int rank = first; rank < end; rank++) {
            collected |= logs->accounts[rank].heard;
        }
        for (int rank = first; rank < end && collected; rank++) {
            *waiting += is_waiting(&logs->accounts[rank]);
            if (!is_waiting(&logs->accounts[rank])) {
                vec_push(&silent, rank);
            }
        }
    }
    return silent;
}

// If the launcher struck at once, those that came to the operation a little later never reached their own timeout.
static bool killed_soon(const LogDiagnosis *logs) {
    enum { SOON = 15 };
    const Clue *timeout = logs->first_timeout;
    for_each_clue(clue, logs) {
        if (clue->kind == CLUE_EXITED && !clue->retold &&
            (!timeout || timeout->clock == NONE || (clue->clock != NONE && clue->clock - timeout->clock < SOON))) {
            return true;
        }
    }
    return false;
}

// Without the launcher's last words, the log may end before those of the ranks do.
static bool killed_later(const LogDiagnosis *logs) {
    for_each_clue(clue, logs) {
        if (clue->kind == CLUE_EXITED) {
            return !killed_soon(logs);
        }
    }
    return false;
}

static bool are_whole_nodes(const LogDiagnosis *logs, const Ranks *ranks) {
    size_t nodes = 0;
    for (size_t i = 0; i < ranks->count; i++) {
        nodes += !i || ranks->items[i] / per_node(logs) != ranks->items[i - 1] / per_node(logs);
    }
    return nodes * per_node(logs) == ranks->count;
}

static bool silence_counts(const LogDiagnosis *logs, const Ranks *silent, size_t waiting, bool size_is_known) {
    bool heard = true;
    bool alive = true; // After the first timeout.
    vec_each (rank, silent) {
        const RankFacts *account = &logs->accounts[*rank];
        heard &= account->heard;
        alive &= account->signal || account->watchdog || account->stack;
    }
    if (!silent->count || logs->ranks_collide || (logs->gap && !alive) || (logs->log_facts->file_per_rank && !heard)) {
        return false;
    }
    // Jobs seldom have an odd size, so a log that shows one has probably lost its highest ranks.
    if (!size_is_known && (silent->count + waiting) % 2) {
        return false;
    }
    if (silent->count == 1) {
        // No launcher hides rank 0's output.
        return waiting >= 3 || (size_is_known && waiting + 1 == (size_t)logs->world && waiting &&
                                (waiting > 1 || heard || !silent->items[0]));
    }
    if (silent->count == 2) {
        return waiting >= 3 * silent->count && (alive || killed_later(logs));
    }
    return heard && silent->count < waiting && are_whole_nodes(logs, silent);
}

// A store barrier says how many never came.
static bool are_counted_absent(const LogDiagnosis *logs, const Ranks *silent) {
    for_each_clue(clue, logs) {
        if (clue->kind == CLUE_GAVE_UP && clue->count && (size_t)clue->count == silent->count) {
            return true;
        }
    }
    return false;
}

// What else may have kept the ranks silent, or NULL if nothing can have.
static const char *doubt_about_silence(const LogDiagnosis *logs, const Ranks *silent) {
    const Clue *timeout = logs->first_timeout;
    bool seen = true;
    bool timed = false;
    vec_each (rank, silent) {
        seen &= logs->accounts[*rank].signal || logs->accounts[*rank].stack;
    }
    for_each_clue(clue, logs) {
        timed |= clue->kind == CLUE_EXITED && clue->clock != NONE;
    }
    if (seen || are_counted_absent(logs, silent)) {
        return NULL;
    }
    if (logs->log_facts->stopped_log && silent->count > 2) {
        return "a node's log that just stops may not be whole";
    }
    if (killed_soon(logs)) {
        return "the launcher may have stopped the job before all had timed out";
    }
    if (!timed || !timeout || timeout->line == 1) {
        return "this log may not be whole";
    }
    return silent->count == 2 ? "one may only be waiting for the other" : NULL;
}

// " in all_reduce[300]", if that is true of all that wait.
static Phrase describe_wait_of(const LogDiagnosis *logs, const Ranks *waiting, const Clue *about) {
    bool shared = about && about->op_name;
    vec_each (rank, waiting) {
        const Clue *timeout = logs->accounts[*rank].timeout;
        shared = shared && (!timeout || !timeout->op_name ||
                            (timeout->op == about->op &&
                             (timeout->sequence == about->sequence || timeout->elements_in == about->elements_in)));
    }
    return shared ? phrase(" in %s", describe_shared_call(logs, about).text) : phrase("%s", "");
}

static void explain_silence(LogDiagnosis *logs, Ranks silent, const Ranks *ranks, const Clue *about) {
    Report *report = logs->report;
    const RankFacts *first = &logs->accounts[silent.items[0]];
    bool stalled = first->watchdog != NULL;
    Finding *finding =
        add_finding(logs, stalled ? FINDING_STALLED_RANK : FINDING_MISSING_COLLECTIVE, silent, ranks, about);
    const Ranks *culprits = &finding->culprits;
    Phrase what = describe_wait_of(logs, &finding->waiting, about);
    if (stalled) {
        finding->message = report_text(report, "the watchdog of %s is itself stuck%s, and %s gave up waiting%s",
                                       ranks_phrase(culprits).text, cite(first->watchdog).text,
                                       ranks_phrase(&finding->waiting).text, what.text);
        finding->advice = "A watchdog sticks in a CUDA call or behind the GIL. Look for Xid errors in dmesg on that "
                          "machine, and at 'py-spy dump --native' for the call that does not return.";
        return;
    }
    const char *doubt = doubt_about_silence(logs, culprits);
    Phrase who = ranks_phrase(culprits);
    Phrase waiting = ranks_phrase(&finding->waiting);
    finding->message = doubt
                           ? report_text(report, "%s gave up waiting%s; %s %s only suspected, for %s silence, since %s",
                                         waiting.text, what.text, who.text, ranks_agree(culprits, "is", "are"),
                                         ranks_agree(culprits, "its", "their"), doubt)
                           : report_text(report, "%s never came: %s gave up waiting%s, and %s did not", who.text,
                                         waiting.text, what.text, ranks_agree(culprits, "it alone", "they alone"));
    finding->advice = advice_for_absent(logs, culprits);
    if (!first->signal && !first->stack) {
        report_note(report,
                    "This rests on the silence of %s. If %s lines were only left out, or the launcher killed %s "
                    "just before a timeout, that is no evidence.",
                    ranks_phrase(culprits).text, ranks_agree(culprits, "its", "their"),
                    ranks_agree(culprits, "it", "them"));
    }
}

static void find_silent_members(LogDiagnosis *logs, const TimedOutGroup *party) {
    Ranks members = {0};
    Ranks silent = {0};
    for (int member = 0; member < party->size; member++) {
        int rank = spacing_rank(&party->spacing, member);
        if (rank == NONE || rank >= logs->world) {
            members.count = 0;
            break;
        }
        vec_push(&members, rank);
        if (!is_waiting(&logs->accounts[rank])) {
            vec_push(&silent, rank);
        }
    }
    // A member that is far from the others may be on a node whose log is not here.
    bool collected = true;
    vec_each (rank, &silent) {
        collected &= logs->accounts[*rank].heard || party->spacing.stride < per_node(logs);
    }
    if (members.count && collected &&
        silence_counts(logs, &silent, party->stances.count, group_size_shown(party->stances.items) > 0)) {
        explain_silence(logs, silent, &members, party->stances.items);
    } else {
        vec_free(&silent);
    }
    vec_free(&members);
}

// The ranks of a group that is known to be complete wait for nobody outside it.
static bool waits_for_outsiders(const LogDiagnosis *logs) {
    vec_each (party, &logs->parties) {
        if (party->stances.count != (size_t)group_size_shown(party->stances.items)) {
            return true;
        }
    }
    return !logs->parties.count;
}

// An error that names a collective shows that the rank was in it. Under Gloo, all but the first to give up lose a peer.
static bool lost_peer_after_timeouts(const LogDiagnosis *logs, const RankFacts *account) {
    const Clue *loss = account->wait;
    if (!loss || loss->kind != CLUE_LOST_PEER || loss->sequence != NONE || is_pending(account->signal)) {
        return false;
    }
    for_each_clue(clue, logs) {
        if (clue->kind == CLUE_TIMEOUT && !clue->text &&
            (clue->path == loss->path ? clue < loss : clue->clock != NONE && clue->clock < loss->clock)) {
            return true;
        }
    }
    return false;
}

void find_rank_without_timeout(LogDiagnosis *logs) {
    Ranks lone = {0};
    Ranks others = {0};
    for (int rank = 0; rank < logs->world; rank++) {
        vec_push(logs->accounts[rank].timeout ? &others : &lone, rank);
    }
    if (lone.count != 1 || others.count < 3 || logs->gap || logs->ranks_collide ||
        !lost_peer_after_timeouts(logs, &logs->accounts[lone.items[0]])) {
        vec_free(&lone);
        vec_free(&others);
        return;
    }
    int rank = lone.items[0];
    Finding *finding = add_finding(logs, FINDING_MISSING_COLLECTIVE, lone, NULL, logs->first_timeout);
    vec_free(&finding->waiting);
    finding->waiting = others;
    vec_push(&finding->absent, rank);
    finding->message =
        report_text(logs->report,
                    "%s gave up waiting%s; rank %d is only suspected of coming late, since it alone has no timeout and "
                    "lost its peers afterwards%s",
                    ranks_phrase(&others).text, describe_wait_of(logs, &others, logs->first_timeout).text, rank,
                    cite(logs->accounts[rank].wait).text);
    finding->advice = advice_for_absent(logs, &finding->culprits);
}

void find_silent_ranks(LogDiagnosis *logs) {
    size_t waiting = 0;
    Ranks silent = silent_in_world(logs, &waiting);
    bool timed_out = logs->first_timeout != NULL;
    for_each_clue(clue, logs) {
        timed_out |= logs->failed && (clue->kind == CLUE_LOST_PEER || clue->kind == CLUE_GAVE_UP);
    }
    // A rank that merely lost its peer may not have noticed yet, and is then stopped by the launcher.
    bool hasty = killed_soon(logs) && !are_counted_absent(logs, &silent);
    vec_each (rank, &silent) {
        const Clue *exit = logs->accounts[*rank].exit;
        timed_out &= logs->first_timeout || (exit ? exit->status >= 0 : !hasty);
    }
    if (timed_out && waits_for_outsiders(logs) && silence_counts(logs, &silent, waiting, logs->world_is_known)) {
        explain_silence(logs, silent, NULL,
                        logs->parties.count ? logs->parties.items[0].stances.items : logs->first_timeout);
        return;
    }
    if (timed_out && logs->gap && silent.count == 1 && waiting > 1 && !logs->ranks_collide) {
        report_note(logs->report,
                    "Only rank %d does not wait here. It is the suspect if the job's whole output shows the same.",
                    silent.items[0]);
    }
    vec_free(&silent);
    vec_each (party, &logs->parties) {
        if (party->size < logs->world && !logs->report->findings.count) {
            find_silent_members(logs, party);
        }
    }
}
