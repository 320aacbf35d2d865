// Ranks that wait at another number than most of their group.
#include "analysis/logs/diagnosis.h"

// Each rank's first unfinished number. On the default group, those that did not time out give theirs too.
static Ballots positions_in(const LogDiagnosis *logs, const TimedOutGroup *party) {
    Ballots ballots = {0};
    vec_each (stance, &party->stances) {
        if (stance->sequence != NONE) {
            vec_push(&ballots, (Ballot){stance->rank, (uint64_t)stance->sequence, stance});
        }
    }
    for (int rank = 0; rank < logs->world && party->group && strcmp(party->group, "world") == 0; rank++) {
        const Clue *signal = logs->accounts[rank].signal;
        if (signal && signal->completed != NONE && !logs->accounts[rank].timeout) {
            vec_push(&ballots, (Ballot){rank, (uint64_t)signal->completed + 1, signal});
        }
    }
    return ballots;
}

static void explain_behind(LogDiagnosis *logs, Finding *finding, const Poll *poll) {
    const Clue *odd = poll->odd->subject;
    finding->message = report_text(logs->report, "%s never finished collective #%lld%s, though %s did and went on",
                                   ranks_phrase(&poll->like_odd).text, (long long)poll->odd->choice,
                                   odd->op_name ? phrase(", %s", describe_call(odd).text).text : "",
                                   ranks_phrase(&poll->like_usual).text);
    finding->advice = "Either that rank's GPU or link stopped (Xid errors in dmesg, NCCL_DEBUG=WARN), or it passed a "
                      "larger tensor or made another call than its peers, whose side then ended without it.";
}

static void explain_ahead(LogDiagnosis *logs, Finding *finding, const Poll *poll) {
    finding->message =
        report_text(logs->report,
                    "%s %s only suspected, for getting past collective #%lld alone while %s still %s in it, in %s; a "
                    "network fault can do that too",
                    ranks_phrase(&poll->like_odd).text, ranks_agree(&poll->like_odd, "is", "are"),
                    (long long)poll->usual->choice, ranks_phrase(&poll->like_usual).text,
                    ranks_agree(&poll->like_usual, "waits", "wait"), describe_call(poll->usual->subject).text);
    finding->advice = "It may have made another call in that collective's place, "
                      "or passed a smaller tensor. A broadcast does that, as in a forward pass through DDP that only "
                      "some ranks run. If the code has no such branch, look at the network (NCCL_DEBUG=WARN).";
}

static bool explain_step(LogDiagnosis *logs, const TimedOutGroup *party, const Ballots *ballots, const Poll *poll) {
    enum { NEARBY = 8 };
    const Clue *usual = poll->usual->subject;
    const Clue *odd = poll->odd->subject;
    bool behind = poll->odd->choice < poll->usual->choice;
    vec_each (ballot, ballots) {
        uint64_t distance = MAX(ballot->choice, poll->usual->choice) - MIN(ballot->choice, poll->usual->choice);
        // Where no group is named, a distant number is another group's.
        if (distance && ((ballot->choice < poll->usual->choice) != behind || (!party->group && distance > NEARBY))) {
            return false;
        }
    }
    // When a link fails in a large transfer, some ranks finish it and go on to the next of its kind.
    bool next_of_its_kind = odd->op == usual->op && odd->elements_in != 1;
    bool waits = behind ? odd->kind == CLUE_TIMEOUT || is_pending(odd)
                        : needs_everyone(usual->op) && !op_info(usual->op)->uneven && !next_of_its_kind;
    if (!waits || 3 * poll->dissenting.count > poll->agreeing + 1) {
        return false;
    }
    Ranks ranks = ranks_of_party(logs, party);
    Finding *finding = add_finding(logs, behind ? FINDING_STALLED_RANK : FINDING_OP_MISMATCH, poll_culprits(poll, true),
                                   &ranks, behind ? odd : usual);
    (behind ? explain_behind : explain_ahead)(logs, finding, poll);
    vec_free(&ranks);
    return true;
}

void find_ranks_out_of_step(LogDiagnosis *logs) {
    bool found = logs->ranks_collide;
    for (size_t i = 0; i < logs->parties.count && !found; i++) {
        const TimedOutGroup *party = &logs->parties.items[i];
        Ballots ballots = positions_in(logs, party);
        Poll poll = poll_of(&ballots);
        // A rank that also waits in another group may only be held up there.
        bool held_up = false;
        vec_each (rank, &poll.dissenting) {
            const Clue *first = logs->accounts[*rank].timeout;
            held_up |= first && first->group && first->group != party->group;
        }
        found = !held_up && poll_decides(&poll, party->size) && explain_step(logs, party, &ballots, &poll);
        poll_free(&poll);
        vec_free(&ballots);
    }
}
