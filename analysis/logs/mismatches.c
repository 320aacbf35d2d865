// Ranks that are in another call than their peers, or at another number.
#include "analysis/logs/inquest.h"

static uint64_t hash_of(const char *text) {
    return text ? hash_bytes(text, strlen(text)) : 0;
}

// A gather's or a scatter's root has other sizes, and an all-to-all's may all differ.
static bool has_one_size(const Clue *clue) {
    return clue->op != OP_ALL_TO_ALL && clue->op != OP_GATHER && clue->op != OP_SCATTER && clue->op != OP_OTHER;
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

static const char *advice_for_calls(Inquest *inquest, const Poll *poll, Difference difference) {
    const Clue *usual = poll->usual->subject;
    const Clue *odd = poll->odd->subject;
    Attendee sides[] = {{.operation.site = inquest->accounts[usual->rank].site},
                        {.operation.site = inquest->accounts[odd->rank].site}};
    bool barrier = usual->op == OP_BARRIER || (usual->op == OP_ALL_REDUCE && usual->elements_in == 1);
    return report_text(inquest->report, "%s%s", mismatch_advice(&sides[0], &sides[1], difference),
                       barrier && odd->op == OP_BROADCAST && !sides[1].operation.site
                           ? " A broadcast that meets a barrier is often DDP's, from a forward pass that only some "
                             "ranks run: call model.module(...) there."
                           : "");
}

static Ranks ranks_of(const Inquest *inquest, const Party *party) {
    Ranks ranks = {0};
    for (int rank = 0; rank < inquest->world && party->size == inquest->world; rank++) {
        vec_push(&ranks, rank);
    }
    vec_each (stance, &party->stances) {
        vec_push(&ranks, stance->rank);
    }
    ranks_tidy(&ranks);
    return ranks;
}

// Frees the ballots. `party` is NULL where the group is not known.
static bool explain_calls(Inquest *inquest, Ballots ballots, const Party *party) {
    Difference difference = cast_ballots(&ballots);
    if (difference != NO_DIFFERENCE) {
        Poll poll = poll_of(&ballots);
        const Clue *usual = poll.usual->subject;
        const Clue *odd = poll.odd->subject;
        bool named = poll_decides(&poll, party ? party->size : inquest->world) && !inquest->ranks_collide;
        bool numbers = difference == DIFFERENT_LABEL;
        Ranks ranks = party ? ranks_of(inquest, party) : (Ranks){0};
        Finding *finding = add_finding(inquest, numbers ? FINDING_MISSING_COLLECTIVE : (FindingKind)difference,
                                       poll_culprits(&poll, named), party ? &ranks : NULL, usual);
        Phrase words[] = {describe_call(odd), describe_call(usual)};
        bool by_name = odd->op == usual->op && difference == DIFFERENT_OP;
        word_mismatch(inquest, finding,
                      numbers   ? phrase("collective #%lld", (long long)odd->sequence).text
                      : by_name ? odd->op_name
                                : words[0].text,
                      numbers   ? phrase("#%lld", (long long)usual->sequence).text
                      : by_name ? usual->op_name
                                : words[1].text,
                      &poll);
        finding->advice = advice_for_calls(inquest, &poll, numbers ? DIFFERENT_OP : difference);
        poll_free(&poll);
        vec_free(&ranks);
    }
    vec_free(&ballots);
    return difference != NO_DIFFERENCE;
}

static Ballots calls_of_kind(const Inquest *inquest, bool fingerprints) {
    Ballots ballots = {0};
    int64_t first = INT64_MAX;
    for (int pass = 0; pass < 2; pass++) {
        for (int rank = 0; rank < inquest->world; rank++) {
            const Clue *call = inquest->accounts[rank].call;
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
static void explain_hearsay(Inquest *inquest) {
    static const Clue unknown = {.op = OP_OTHER};
    Ballots ballots = {0};
    for (int rank = 0; rank < inquest->world; rank++) {
        const Clue *call = inquest->accounts[rank].call;
        if (call && (call->kind == CLUE_FINGERPRINT || call->kind == CLUE_HEARSAY)) {
            vec_push(&ballots, (Ballot){rank, call->op_name != NULL, call->op_name ? call : &unknown});
        }
    }
    Poll poll = poll_of(&ballots);
    if (poll.odd) {
        const Clue *usual = poll.usual->subject;
        bool named = usual->op_name && poll_decides(&poll, inquest->world);
        Finding *finding =
            add_finding(inquest, FINDING_OP_MISMATCH, poll_culprits(&poll, named), NULL, usual->op_name ? usual : NULL);
        const Clue *odd = poll.odd->subject;
        word_mismatch(inquest, finding, odd->op_name ? describe_call(odd).text : "something else",
                      usual->op_name ? describe_call(usual).text : "something else", &poll);
        finding->advice =
            report_text(inquest->report, "%s The peer's half of the message is false here, so read each rank's own.",
                        mismatch_advice(&(Attendee){0}, &(Attendee){0}, DIFFERENT_OP));
    }
    poll_free(&poll);
    vec_free(&ballots);
}

static int64_t lowest_sequence(const Party *party) {
    int64_t lowest = INT64_MAX;
    vec_each (stance, &party->stances) {
        lowest = MIN(lowest, stance->sequence);
    }
    return lowest;
}

void find_mismatched_calls(Inquest *inquest) {
    if (explain_calls(inquest, calls_of_kind(inquest, true), NULL)) {
        return;
    }
    explain_hearsay(inquest);
    vec_each (party, &inquest->parties) {
        Ballots ballots = {0};
        int64_t lowest = lowest_sequence(party);
        vec_each (stance, &party->stances) {
            if (stance->sequence == lowest && stance->op_name && !inquest->report->findings.count) {
                vec_push(&ballots, (Ballot){stance->rank, 0, stance});
            }
        }
        explain_calls(inquest, ballots, party);
    }
    if (!inquest->report->findings.count) {
        explain_calls(inquest, calls_of_kind(inquest, false), NULL);
    }
}

// Each rank's first unfinished number. On the default group, those that did not time out give theirs too.
static Ballots positions_in(const Inquest *inquest, const Party *party) {
    Ballots ballots = {0};
    vec_each (stance, &party->stances) {
        if (stance->sequence != NONE) {
            vec_push(&ballots, (Ballot){stance->rank, (uint64_t)stance->sequence, stance});
        }
    }
    for (int rank = 0; rank < inquest->world && party->group && strcmp(party->group, "world") == 0; rank++) {
        const Clue *signal = inquest->accounts[rank].signal;
        if (signal && signal->completed != NONE && !inquest->accounts[rank].timeout) {
            vec_push(&ballots, (Ballot){rank, (uint64_t)signal->completed + 1, signal});
        }
    }
    return ballots;
}

static void explain_behind(Inquest *inquest, Finding *finding, const Poll *poll) {
    const Clue *odd = poll->odd->subject;
    finding->message = report_text(inquest->report, "%s never finished collective #%lld%s, though %s did and went on",
                                   ranks_phrase(&poll->like_odd).text, (long long)poll->odd->choice,
                                   odd->op_name ? phrase(", %s", describe_call(odd).text).text : "",
                                   ranks_phrase(&poll->like_usual).text);
    finding->advice = "Either that rank's GPU or link stopped (Xid errors in dmesg, NCCL_DEBUG=WARN), or it passed a "
                      "larger tensor or made another call than its peers, whose side then ended without it.";
}

static void explain_ahead(Inquest *inquest, Finding *finding, const Poll *poll) {
    finding->message = report_text(
        inquest->report, "%s got past collective #%lld alone, while %s still %s in it, in %s",
        ranks_phrase(&poll->like_odd).text, (long long)poll->usual->choice, ranks_phrase(&poll->like_usual).text,
        ranks_agree(&poll->like_usual, "waits", "wait"), describe_call(poll->usual->subject).text);
    finding->advice =
        "No rank can finish that collective alone, so this one most likely made another call in its place, "
        "or passed a smaller tensor. A broadcast does that, as in a forward pass through DDP that only "
        "some ranks run. If the code has no such branch, look at the network (NCCL_DEBUG=WARN).";
}

static bool explain_step(Inquest *inquest, const Party *party, const Ballots *ballots, const Poll *poll) {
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
                        : needs_everyone(usual->op) && usual->op != OP_ALL_TO_ALL && !next_of_its_kind;
    if (!waits || 3 * poll->dissenting.count > poll->agreeing + 1) {
        return false;
    }
    Ranks ranks = ranks_of(inquest, party);
    Finding *finding = add_finding(inquest, behind ? FINDING_STALLED_RANK : FINDING_OP_MISMATCH,
                                   poll_culprits(poll, true), &ranks, behind ? odd : usual);
    (behind ? explain_behind : explain_ahead)(inquest, finding, poll);
    vec_free(&ranks);
    return true;
}

void find_ranks_out_of_step(Inquest *inquest) {
    bool found = inquest->ranks_collide;
    for (size_t i = 0; i < inquest->parties.count && !found; i++) {
        const Party *party = &inquest->parties.items[i];
        Ballots ballots = positions_in(inquest, party);
        Poll poll = poll_of(&ballots);
        // A rank that also waits in another group may only be held up there.
        bool held_up = false;
        vec_each (rank, &poll.dissenting) {
            const Clue *first = inquest->accounts[*rank].timeout;
            held_up |= first && first->group && first->group != party->group;
        }
        found = !held_up && poll_decides(&poll, party->size) && explain_step(inquest, party, &ballots, &poll);
        poll_free(&poll);
        vec_free(&ballots);
    }
}
