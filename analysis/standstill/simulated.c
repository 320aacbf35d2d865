// Explains a simulated standstill, in which every rank's remaining program is known.
#include "analysis/standstill/diagnosis.h"

static Ranks ranks_that(const Gathering *gathering, bool never_come) {
    Ranks ranks = {0};
    for (int i = 0; i < gathering->size; i++) {
        if ((gathering->attendees[i].presence == PRESENCE_NEVER) == never_come) {
            vec_push(&ranks, gathering->attendees[i].rank);
        }
    }
    ranks_tidy(&ranks);
    return ranks;
}

static bool lacks_someone(const Gathering *gathering) {
    for (int i = 0; i < gathering->size; i++) {
        if (gathering->attendees[i].presence == PRESENCE_NEVER) {
            return true;
        }
    }
    return false;
}

static void explain_missing(const Diagnosis *diagnosis, Gathering *gathering) {
    Ranks absent = ranks_that(gathering, true);
    Ranks present = ranks_that(gathering, false);
    bool extra = absent.count > present.count;
    const Operation *operation = &first_issuer(gathering)->operation;
    Phrase what = describe_operation(operation, gathering_group(diagnosis, gathering));
    Report *report = diagnosis->report;
    Finding *finding = finding_about(diagnosis, FINDING_MISSING_COLLECTIVE, gathering, extra ? present : absent);
    if (gathering->kind == MEET_SET_UP) {
        finding->message = report_text(report, "%s never %s group %s, whose first operation needs every member",
                                       ranks_phrase(&absent).text, ranks_agree(&absent, "uses", "use"), finding->group);
        finding->advice =
            "A group's first operation makes its communicator, even if it is a batch between two ranks. Run a barrier "
            "on the group first, or pass device_id= to init_process_group.";
    } else if (extra) {
        finding->message = report_text(report, "%s %s %s, which %s never %s", ranks_phrase(&present).text,
                                       ranks_agree(&present, "calls", "call"), what.text, ranks_phrase(&absent).text,
                                       ranks_agree(&absent, "issues", "issue"));
        finding->advice =
            "A collective needs every member of its group. Move it out of the branch that only some ranks take, give "
            "every rank the same number of batches, or make a group of those who take part.";
    } else {
        finding->message = report_text(report, "%s never %s the %s that %s %s", ranks_phrase(&absent).text,
                                       ranks_agree(&absent, "issues", "issue"), what.text, ranks_phrase(&present).text,
                                       ranks_agree(&present, "calls", "call"));
        finding->advice =
            "Give every rank the same number of batches (drop_last=True, or DDP's join()), and agree on early exits "
            "and skipped steps with an all_reduce of the flag. A rank that raises must take the job down with it.";
    }
    vec_free(extra ? &absent : &present);
}

// Of each rank: a message that it issues in vain, and one that waits in vain for it; by sender and receiver.
typedef struct {
    Gathering *issued[2];
    Gathering *owed[2];
} LooseEnds;

static int issuing_end(const Gathering *message) {
    return message->attendees[0].presence == PRESENCE_NEVER;
}

static void explain_unmatched(const Diagnosis *diagnosis, Gathering *message, const LooseEnds *ends) {
    Report *report = diagnosis->report;
    int end = issuing_end(message);
    const Attendee *issuer = &message->attendees[end];
    int peer = message->attendees[!end].rank;
    Phrase what = describe_operation(&issuer->operation, gathering_group(diagnosis, message));
    // Another rank waits for just such a message from this one: it has gone astray.
    Gathering *meant = ends[issuer->rank].owed[end];
    const Attendee *other = meant && !meant->explained && meant != message ? &meant->attendees[!end] : NULL;

    Ranks culprits = {0};
    if (!other || other->rank != peer) {
        vec_push(&culprits, other ? issuer->rank : peer);
    }
    Finding *finding = finding_about(diagnosis, FINDING_P2P_UNMATCHED, message, culprits);
    finding->message = report_text(report, "rank %d's %s has no matching %s on rank %d", issuer->rank, what.text,
                                   end ? "send" : "recv", peer);
    finding->advice = "Each send needs one recv on its peer, on the same group and in the same order. Check both "
                      "ranks' loop counts and branches.";
    if (!other) {
        return;
    }
    meant->explained = true;
    finding->since = MIN(finding->since, meant->since);
    finding_add_row(report, finding, other->rank,
                    phrase("%s, also unmatched", describe_side(diagnosis, meant, other).text).text,
                    other->operation.site);
    if (other->rank != peer) {
        finding->advice = report_text(
            report, "Rank %d waits for just such a message with rank %d, so the peer here is probably wrong.",
            other->rank, issuer->rank);
    } else if (meant->group != message->group) {
        finding->advice = "The two ends are on different groups. Pass the same group to both.";
    } else if (meant->paired != message->paired) {
        finding->advice = "One end is batched and the other is not, so they are on different communicators. Use "
                          "batch_isend_irecv on both ranks, or on neither.";
    }
}

// The peer has an unmatched message of the same kind itself, so that neither is more at fault.
static bool is_mirrored(const Gathering *message, const LooseEnds *ends) {
    int end = issuing_end(message);
    const Gathering *peers_own = ends[message->attendees[!end].rank].issued[end];
    return peers_own && peers_own != message &&
           (peers_own->attendees[!end].rank == message->attendees[end].rank ||
            peers_own->attendees[end].operation.site == message->attendees[end].operation.site);
}

// One finding for all of them: a ring in which everybody sends is one mistake.
static void explain_mirrored(const Diagnosis *diagnosis, const IntVec *unmatched, const LooseEnds *ends, int end) {
    Report *report = diagnosis->report;
    Finding *finding = NULL;
    vec_each (index, unmatched) {
        Gathering *message = &diagnosis->standstill->gatherings.items[*index];
        if (message->explained || issuing_end(message) != end || !is_mirrored(message, ends)) {
            continue;
        }
        const Attendee *issuer = &message->attendees[end];
        finding = finding ? finding : report_add(report, FINDING_P2P_UNMATCHED, message->since);
        finding->since = MIN(finding->since, message->since);
        finding->group = gathering_group(diagnosis, message)->name;
        finding_add_row(report, finding, issuer->rank, describe_side(diagnosis, message, issuer).text,
                        issuer->operation.site);
        vec_push(&finding->waiting, issuer->rank);
        message->explained = true;
    }
    if (finding) {
        ranks_tidy(&finding->waiting);
        finding->heading = "Messages without a partner";
        finding->message = report_text(report, "%s only %s, and nobody %s", ranks_phrase(&finding->waiting).text,
                                       end ? "receive" : "send", end ? "sends" : "receives");
        finding->advice = "Each send needs one recv on its peer, on the same group and in the same order.";
    }
}

static void explain_messages(const Diagnosis *diagnosis, const IntVec *unmatched) {
    Gathering *gatherings = diagnosis->standstill->gatherings.items;
    LooseEnds *ends = memory_zeroed(diagnosis->schedule->world, sizeof *ends);
    vec_each (index, unmatched) {
        Gathering *message = &gatherings[*index];
        int end = issuing_end(message);
        ends[message->attendees[end].rank].issued[end] = message;
        ends[message->attendees[!end].rank].owed[!end] = message;
    }
    // Strays go first, since each accounts for the message that it should have met.
    vec_each (index, unmatched) {
        Gathering *message = &gatherings[*index];
        int end = issuing_end(message);
        if (!message->explained && ends[message->attendees[end].rank].owed[end]) {
            explain_unmatched(diagnosis, message, ends);
        }
    }
    for (int end = 0; end < 2; end++) {
        explain_mirrored(diagnosis, unmatched, ends, end);
    }
    vec_each (index, unmatched) {
        if (!gatherings[*index].explained) {
            explain_unmatched(diagnosis, &gatherings[*index], ends);
        }
    }
    free(ends);
}

// A set-up that lacks a member shows as the missing operation behind it, unless that is a batch, which needs fewer.
static bool is_cause_itself(const Gathering *gathering) {
    return gathering->kind <= MEET_MESSAGE || (gathering->kind == MEET_SET_UP && !gathering->paired &&
                                               is_message(first_issuer(gathering)->operation.kind));
}

void explain_standstill(const Diagnosis *diagnosis) {
    Standstill *standstill = diagnosis->standstill;
    size_t first = diagnosis->report->findings.count;
    IntVec unmatched = {0};
    int faulty_sequence = NONE;
    vec_each (gathering, &standstill->gatherings) {
        bool differs = gathering_difference(gathering) != NO_DIFFERENCE;
        if (!differs && !lacks_someone(gathering)) {
            continue;
        }
        // After a sequence's first fault, the rest are its echoes.
        if (gathering->sequence == faulty_sequence || !is_cause_itself(gathering)) {
            gathering->explained = true;
        } else if (differs) {
            explain_mismatch(diagnosis, gathering);
        } else if (gathering->kind == MEET_MESSAGE) {
            vec_push(&unmatched, (int)(gathering - standstill->gatherings.items));
        } else {
            explain_missing(diagnosis, gathering);
        }
        faulty_sequence = gathering->sequence;
    }
    explain_messages(diagnosis, &unmatched);
    explain_cycles(diagnosis);
    explain_thread_circles(diagnosis);
    report_settle(diagnosis->report, first, diagnosis->schedule->world);
    vec_free(&unmatched);
    if (diagnosis->schedule->fault_count) {
        describe_aftermath(diagnosis);
    }
}
