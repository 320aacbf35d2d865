// Ranks that are in another call than their peers.
#include "analysis/logs/diagnosis.h"

static uint64_t hash_of(const char *text) {
    return text ? hash_bytes(text, strlen(text)) : 0;
}

// A gather's or a scatter's root has other sizes, and an all-to-all's may all differ.
static bool has_one_size(const Clue *clue) {
    return !op_info(clue->op)->uneven && !is_routed(clue->op, ROUTING_STAR) && clue->op != OP_OTHER;
}

// Stands for all that is compared up to that difference.
static uint64_t choice_of(const Clue *clue, Difference difference) {
    uint64_t choice = hash_of(clue->op_name);
    if (difference >= DIFFERENT_SIZE && has_one_size(clue)) {
        choice = hash_mix(choice + hash_of(clue->shape)) + (uint64_t)clue->elements_in;
    }
    choice = difference >= DIFFERENT_DTYPE ? hash_mix(choice) + hash_of(clue->dtype) : choice;
    return difference >= DIFFERENT_LABEL ? hash_mix(choice) + (uint64_t)clue->sequence : choice;
}

static bool is_torn(const Clue *clue, const Clue *other) {
    return (clue->elements_in == NONE) != (other->elements_in == NONE) || (clue->shape && !clue->dtype);
}

// The first difference among the calls, with the ballots cast on it. Lines that lost a field have no vote on it.
static Difference cast_ballots(Ballots *ballots) {
    static const Difference differences[] = {DIFFERENT_OP, DIFFERENT_SIZE, DIFFERENT_DTYPE, DIFFERENT_LABEL};
    for (size_t i = 0; i < COUNT_OF(differences) && ballots->count; i++) {
        bool differ = false;
        vec_each (ballot, ballots) {
            if (i && is_torn(ballot->subject, ballots->items[0].subject)) {
                return NO_DIFFERENCE;
            }
            ballot->choice = choice_of(ballot->subject, differences[i]);
            differ |= ballot->choice != ballots->items[0].choice;
        }
        if (differ) {
            return differences[i];
        }
    }
    return NO_DIFFERENCE;
}

static const char *advice_for_calls(LogDiagnosis *logs, const Poll *poll, Difference difference) {
    const Clue *usual = poll->usual->subject;
    const Clue *odd = poll->odd->subject;
    Attendee most = {.operation.site = logs->accounts[usual->rank].site};
    Attendee few = {.operation.site = logs->accounts[odd->rank].site};
    bool barrier = usual->op == OP_BARRIER || (usual->op == OP_ALL_REDUCE && usual->elements_in == 1);
    return report_text(logs->report, "%s%s", mismatch_advice(&most, &few, difference),
                       barrier && odd->op == OP_BROADCAST && !few.operation.site
                           ? " A broadcast that meets a barrier is often DDP's, from a forward pass that only some "
                             "ranks run: call model.module(...) there."
                           : "");
}

// Frees the ballots. `party` is NULL where the group is not known.
static bool explain_calls(LogDiagnosis *logs, Ballots ballots, const TimedOutGroup *party) {
    Difference difference = cast_ballots(&ballots);
    if (difference != NO_DIFFERENCE) {
        Poll poll = poll_of(&ballots);
        const Clue *usual = poll.usual->subject;
        const Clue *odd = poll.odd->subject;
        bool named = poll_decides(&poll, party ? party->size : logs->world) && !logs->ranks_collide;
        bool numbers = difference == DIFFERENT_LABEL;
        Ranks ranks = party ? ranks_of_party(logs, party) : (Ranks){0};
        Finding *finding = add_finding(logs, numbers ? FINDING_MISSING_COLLECTIVE : (FindingKind)difference,
                                       poll_culprits(&poll, named), party ? &ranks : NULL, usual);
        Phrase words[] = {describe_call(odd), describe_call(usual)};
        bool by_name = odd->op == usual->op && difference == DIFFERENT_OP;
        word_mismatch(logs, finding,
                      numbers   ? phrase("collective #%lld", (long long)odd->sequence).text
                      : by_name ? odd->op_name
                                : words[0].text,
                      numbers   ? phrase("#%lld", (long long)usual->sequence).text
                      : by_name ? usual->op_name
                                : words[1].text,
                      &poll);
        finding->advice = advice_for_calls(logs, &poll, numbers ? DIFFERENT_OP : difference);
        poll_free(&poll);
        vec_free(&ranks);
    }
    vec_free(&ballots);
    return difference != NO_DIFFERENCE;
}

static Ballots calls_of_kind(const LogDiagnosis *logs, bool fingerprints) {
    Ballots ballots = {0};
    int64_t first = INT64_MAX;
    for (int pass = 0; pass < 2; pass++) {
        for (int rank = 0; rank < logs->world; rank++) {
            const Clue *call = logs->accounts[rank].call;
            if (!call || !call->op_name || call->kind == CLUE_ENTERED || (call->kind != CLUE_STARTED) != fingerprints ||
                is_message(call->op)) {
                continue;
            }
            first = MIN(first, call->sequence);
            if (pass && (fingerprints || call->sequence == first)) {
                vec_push(&ballots, (Ballot){rank, 0, call});
            }
        }
    }
    return ballots;
}

// Where a peer's half is false, the ranks that speak may all agree, and each names a peer that does not.
static void explain_hearsay(LogDiagnosis *logs) {
    static const Clue unknown = {.op = OP_OTHER};
    Ballots ballots = {0};
    for (int rank = 0; rank < logs->world; rank++) {
        const Clue *call = logs->accounts[rank].call;
        if (call && (call->kind == CLUE_FINGERPRINT || call->kind == CLUE_HEARSAY)) {
            vec_push(&ballots, (Ballot){rank, call->op_name != NULL, call->op_name ? call : &unknown});
        }
    }
    Poll poll = poll_of(&ballots);
    if (poll.odd) {
        const Clue *usual = poll.usual->subject;
        bool named = usual->op_name && poll_decides(&poll, logs->world);
        Finding *finding =
            add_finding(logs, FINDING_OP_MISMATCH, poll_culprits(&poll, named), NULL, usual->op_name ? usual : NULL);
        const Clue *odd = poll.odd->subject;
        word_mismatch(logs, finding, odd->op_name ? describe_call(odd).text : "something else",
                      usual->op_name ? describe_call(usual).text : "something else", &poll);
        finding->advice =
            report_text(logs->report, "%s The peer's half of the message is false here, so read each rank's own.",
                        mismatch_advice(&(Attendee){0}, &(Attendee){0}, DIFFERENT_OP));
    }
    poll_free(&poll);
    vec_free(&ballots);
}

static int64_t lowest_sequence(const TimedOutGroup *party) {
    int64_t lowest = INT64_MAX;
    vec_each (stance, &party->stances) {
        lowest = MIN(lowest, stance->sequence);
    }
    return lowest;
}

void find_mismatched_calls(LogDiagnosis *logs) {
    if (explain_calls(logs, calls_of_kind(logs, true), NULL)) {
        return;
    }
    explain_hearsay(logs);
    vec_each (party, &logs->parties) {
        Ballots ballots = {0};
        int64_t lowest = lowest_sequence(party);
        vec_each (stance, &party->stances) {
            // Different groups may rightly differ.
            if (stance->sequence == lowest && stance->op_name && !logs->ranks_collide &&
                !logs->report->findings.count) {
                vec_push(&ballots, (Ballot){stance->rank, 0, stance});
            }
        }
        explain_calls(logs, ballots, party);
    }
    if (!logs->report->findings.count) {
        explain_calls(logs, calls_of_kind(logs, false), NULL);
    }
}
