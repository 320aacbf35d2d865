// A rank that is stuck outside any collective prints nothing, so the silent rank is the suspect.
//
// But a rank is also silent if its lines were folded, cut or never collected, or if it was killed before its own
// timeout. Silence counts only where the log seems whole, and only against very few.
#include "analysis/logs/inquest.h"

static int per_node(const Inquest *inquest) {
    return inquest->schedule->settings.cluster.gpus_per_node;
}

// The ranks that did not wait, on the nodes whose output is here.
static Ranks silent_in_world(const Inquest *inquest, size_t *waiting) {
    Ranks silent = {0};
    for (int first = 0; first < inquest->world; first += per_node(inquest)) {
        int end = MIN(first + per_node(inquest), inquest->world);
        bool collected = false;
        for (int rank = first; rank < end; rank++) {
            collected |= inquest->accounts[rank].heard;
        }
        for (int rank = first; rank < end && collected; rank++) {
            *waiting += is_waiting(&inquest->accounts[rank]);
            if (!is_waiting(&inquest->accounts[rank])) {
                vec_push(&silent, rank);
            }
        }
    }
    return silent;
}

// If the launcher struck at once, those that came to the operation a little later never reached their own timeout.
static bool killed_soon(const Inquest *inquest) {
    enum { SOON = 15 };
    const Clue *timeout = inquest->first_timeout;
    for_each_clue(clue, inquest) {
        if (clue->kind == CLUE_EXITED && !clue->retold &&
            (!timeout || timeout->clock == NONE || (clue->clock != NONE && clue->clock - timeout->clock < SOON))) {
            return true;
        }
    }
    return false;
}

// Without the launcher's last words, the log may end before those of the ranks do.
static bool killed_later(const Inquest *inquest) {
    for_each_clue(clue, inquest) {
        if (clue->kind == CLUE_EXITED) {
            return !killed_soon(inquest);
        }
    }
    return false;
}

static bool are_whole_nodes(const Inquest *inquest, const Ranks *ranks) {
    size_t nodes = 0;
    for (size_t i = 0; i < ranks->count; i++) {
        nodes += !i || ranks->items[i] / per_node(inquest) != ranks->items[i - 1] / per_node(inquest);
    }
    return nodes * per_node(inquest) == ranks->count;
}

static bool silence_counts(const Inquest *inquest, const Ranks *silent, size_t waiting, bool size_is_known) {
    bool heard = true;
    bool alive = true; // After the first timeout.
    vec_each (rank, silent) {
        const Account *account = &inquest->accounts[*rank];
        heard &= account->heard;
        alive &= account->signal || account->watchdog || account->stack;
    }
    if (!silent->count || inquest->ranks_collide || (inquest->gap && !alive) ||
        (inquest->testimony->file_per_rank && !heard)) {
        return false;
    }
    // Jobs seldom have an odd size, so a log that shows one has probably lost its highest ranks.
    if (!size_is_known && (silent->count + waiting) % 2) {
        return false;
    }
    if (silent->count == 1) {
        // No launcher hides rank 0's output.
        return waiting >= 3 || (size_is_known && waiting + 1 == (size_t)inquest->world && waiting &&
                                (waiting > 1 || heard || !silent->items[0]));
    }
    if (silent->count == 2) {
        return waiting >= 3 * silent->count && (alive || killed_later(inquest));
    }
    return heard && silent->count < waiting && are_whole_nodes(inquest, silent);
}

static void explain_silence(Inquest *inquest, Ranks silent, const Ranks *ranks, const Clue *about) {
    Report *report = inquest->report;
    const Account *first = &inquest->accounts[silent.items[0]];
    bool stalled = first->watchdog != NULL;
    Finding *finding =
        add_finding(inquest, stalled ? FINDING_STALLED_RANK : FINDING_MISSING_COLLECTIVE, silent, ranks, about);
    const Ranks *culprits = &finding->culprits;
    Phrase what = about && about->op_name && (ranks || inquest->parties.count <= 1)
                      ? phrase(" in %s", describe_call(about).text)
                      : phrase("%s", "");
    if (stalled) {
        finding->message = report_text(report, "the watchdog of %s is itself stuck%s, and %s gave up waiting%s",
                                       ranks_phrase(culprits).text, cite(first->watchdog).text,
                                       ranks_phrase(&finding->waiting).text, what.text);
        finding->advice = "A watchdog sticks in a CUDA call or behind the GIL. Look for Xid errors in dmesg on that "
                          "machine, and at 'py-spy dump --native' for the call that does not return.";
        return;
    }
    finding->message =
        report_text(report, "%s never came: %s gave up waiting%s, and %s did not", ranks_phrase(culprits).text,
                    ranks_phrase(&finding->waiting).text, what.text, ranks_agree(culprits, "it alone", "they alone"));
    finding->advice = advice_for_absent(inquest, culprits);
    if (!first->signal && !first->stack) {
        report_note(report,
                    "This rests on the silence of %s. If %s lines were only left out, or the launcher killed %s "
                    "just before a timeout, that is no evidence.",
                    ranks_phrase(culprits).text, ranks_agree(culprits, "its", "their"),
                    ranks_agree(culprits, "it", "them"));
    }
}

static void find_silent_members(Inquest *inquest, const Party *party) {
    Ranks members = {0};
    Ranks silent = {0};
    for (int member = 0; member < party->size; member++) {
        int rank = spacing_rank(&party->spacing, member);
        if (rank == NONE || rank >= inquest->world) {
            members.count = 0;
            break;
        }
        vec_push(&members, rank);
        if (!is_waiting(&inquest->accounts[rank])) {
            vec_push(&silent, rank);
        }
    }
    // A member that is far from the others may be on a node whose log is not here.
    bool collected = true;
    vec_each (rank, &silent) {
        collected &= inquest->accounts[*rank].heard || party->spacing.stride < per_node(inquest);
    }
    if (members.count && collected &&
        silence_counts(inquest, &silent, party->stances.count, group_size_shown(party->stances.items) > 0)) {
        explain_silence(inquest, silent, &members, party->stances.items);
    } else {
        vec_free(&silent);
    }
    vec_free(&members);
}

// The ranks of a group that is known to be complete wait for nobody outside it.
static bool waits_for_outsiders(const Inquest *inquest) {
    vec_each (party, &inquest->parties) {
        if (party->stances.count != (size_t)group_size_shown(party->stances.items)) {
            return true;
        }
    }
    return !inquest->parties.count;
}

void find_silent_ranks(Inquest *inquest) {
    size_t waiting = 0;
    Ranks silent = silent_in_world(inquest, &waiting);
    bool timed_out = inquest->first_timeout != NULL;
    for_each_clue(clue, inquest) {
        timed_out |= clue->kind == CLUE_LOST_PEER || clue->kind == CLUE_GAVE_UP;
    }
    // A rank that merely lost its peer may not have noticed yet, and is then stopped by the launcher.
    bool hasty = killed_soon(inquest);
    vec_each (rank, &silent) {
        const Clue *exit = inquest->accounts[*rank].exit;
        timed_out &= inquest->first_timeout || (exit ? exit->status >= 0 : !hasty);
    }
    if (timed_out && waits_for_outsiders(inquest) &&
        silence_counts(inquest, &silent, waiting, inquest->world_is_known)) {
        explain_silence(inquest, silent, NULL,
                        inquest->parties.count ? inquest->parties.items[0].stances.items : inquest->first_timeout);
        return;
    }
    if (timed_out && inquest->gap && silent.count == 1 && waiting > 1 && !inquest->ranks_collide) {
        report_note(inquest->report,
                    "Only rank %d does not wait here. It is the suspect if the job's whole output shows the same.",
                    silent.items[0]);
    }
    vec_free(&silent);
    vec_each (party, &inquest->parties) {
        if (party->size < inquest->world && !inquest->report->findings.count) {
            find_silent_members(inquest, party);
        }
    }
}
