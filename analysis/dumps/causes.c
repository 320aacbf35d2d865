#include "analysis/dumps/causes.h"

#include "analysis/dumps/inquiry.h"

Tally tally_of(const Gathering *gathering) {
    Tally tally = {0};
    for (int i = 0; i < gathering->size; i++) {
        tally.of[gathering->attendees[i].presence]++;
    }
    tally.unfinished = tally.of[PRESENCE_WAITING] + tally.of[PRESENCE_QUEUED];
    tally.issued = tally.unfinished + tally.of[PRESENCE_DONE];
    tally.held_up = tally.of[PRESENCE_QUEUED] + tally.of[PRESENCE_LATER];
    return tally;
}

void spread_explanations(Inquiry *inquiry) {
    Standstill *standstill = &inquiry->standing.standstill;
    vec_each (gathering, &standstill->gatherings) {
        for (int i = 0; i < gathering->size; i++) {
            const Attendee *attendee = &gathering->attendees[i];
            gathering->explained |= attendee->presence != PRESENCE_DONE && inquiry->accounted_for[attendee->rank];
        }
    }
    bool *downstream = standstill_downstream(standstill);
    for (size_t i = 0; i < standstill->gatherings.count; i++) {
        standstill->gatherings.items[i].explained = downstream[i];
    }
    free(downstream);
}

Finding *blame(Inquiry *inquiry, FindingKind kind, Gathering *gathering, Ranks culprits) {
    vec_each (rank, &culprits) {
        inquiry->accounted_for[*rank] = true;
    }
    return finding_about(&inquiry->diagnosis, kind, gathering, culprits);
}

Phrase describe_gathering(const Inquiry *inquiry, const Gathering *gathering) {
    const Attendee *issuer = first_issuer(gathering);
    return issuer->has_operation ? describe_side(&inquiry->diagnosis, gathering, issuer) : phrase("collective");
}

static void find_mismatches(Inquiry *inquiry) {
    Standing *standing = &inquiry->standing;
    vec_each (each, &inquiry->by_time) {
        Gathering *gathering = *each;
        // Where the line-up is a guess, a difference counts only if nothing else holds either side up.
        if (gathering != standing_gathering(standing, gathering->sequence,
                                            standing->divergences[gathering->sequence].mismatch) ||
            gathering_difference(gathering) == NO_DIFFERENCE || (!gathering->number && tally_of(gathering).held_up)) {
            continue;
        }
        // One who met a mismatch is out of step from then on, and on Gloo has probably raised.
        bool echo = false;
        for (int i = 0; i < gathering->size; i++) {
            echo |= inquiry->accounted_for[gathering->attendees[i].rank];
            inquiry->accounted_for[gathering->attendees[i].rank] = true;
        }
        gathering->explained = true;
        if (!echo) {
            explain_mismatch(&inquiry->diagnosis, gathering);
            inquiry->proven = true;
        }
    }
}

// Its peers have finished the operation, or have all started it, and nothing of its own is in the way.
static bool is_stalled(const Gathering *gathering, Tally tally, const Attendee *attendee, int started) {
    if (attendee->presence != PRESENCE_WAITING && attendee->presence != PRESENCE_QUEUED) {
        return false;
    }
    if (tally.of[PRESENCE_DONE] && needs_everyone(attendee->operation.kind)) {
        return true;
    }
    if (attendee->presence != PRESENCE_WAITING || tally.issued < gathering->size) {
        return false;
    }
    // A batch is unfinished as a whole, so one of its messages may well have got through.
    bool last_of_all = gathering->number && !attendee->batched && attendee->has_operation &&
                       tally.of[PRESENCE_DONE] == gathering->size - 1;
    return (last_of_all && gathering->size > 1) || (attendee->unstarted && started > 0);
}

static Ranks stalled_in(const Inquiry *inquiry, const Gathering *gathering) {
    Ranks stalled = {0};
    Tally tally = tally_of(gathering);
    int started = 0;
    for (int i = 0; i < gathering->size; i++) {
        const Attendee *attendee = &gathering->attendees[i];
        started += attendee->presence == PRESENCE_WAITING && attendee->has_operation && !attendee->unstarted;
    }
    for (int i = 0; i < gathering->size && !group_of(&inquiry->diagnosis, gathering)->on_host; i++) {
        const Attendee *attendee = &gathering->attendees[i];
        if (!inquiry->accounted_for[attendee->rank] && !inquiry->standing.ranks[attendee->rank].outdated &&
            is_stalled(gathering, tally, attendee, started)) {
            vec_push(&stalled, attendee->rank);
        }
    }
    return stalled;
}

static bool someone_else_waits(const Inquiry *inquiry, const Ranks *stalled) {
    for (int rank = 0; rank < inquiry->diagnosis.schedule->world; rank++) {
        if (inquiry->standing.ranks[rank].obstacles.count && !ranks_contain(stalled, rank)) {
            return true;
        }
    }
    return false;
}

static bool nothing_holds_up(const Gathering *gathering, Tally tally) {
    return !gathering->explained && tally.of[PRESENCE_WAITING] && tally.issued == gathering->size && !tally.held_up;
}

// In a hang, everything has run as far as the culprits let it.
static bool could_move_on(const Inquiry *inquiry) {
    vec_each (gathering, &inquiry->by_time) {
        Tally tally = tally_of(*gathering);
        // A batch may be waiting for another of its messages.
        bool batched = (*gathering)->kind == MEET_MESSAGE &&
                       ((*gathering)->attendees[0].batched || (*gathering)->attendees[1].batched);
        if (nothing_holds_up(*gathering, tally) && (*gathering)->number && !batched) {
            return true;
        }
    }
    return false;
}

bool are_scattered(const Inquiry *inquiry, const Ranks *ranks) {
    const Schedule *schedule = inquiry->diagnosis.schedule;
    int per_node = schedule->settings.cluster.gpus_per_node;
    size_t nodes = 0;
    for (size_t i = 0; i < ranks->count; i++) {
        nodes += !i || ranks->items[i] / per_node != ranks->items[i - 1] / per_node;
    }
    return ranks->count > 2 && (schedule->world <= per_node || (nodes > 1 && nodes * per_node != ranks->count));
}

static void find_stalled_ranks(Inquiry *inquiry) {
    Ranks all = {0};
    vec_each (gathering, &inquiry->by_time) {
        Ranks stalled = stalled_in(inquiry, *gathering);
        ranks_add_all(&all, &stalled);
        vec_free(&stalled);
    }
    ranks_tidy(&all);
    // GPUs fail one or a node at a time. When most ranks lag, their dumps were taken a little earlier.
    inquiry->moments_differ |= 2 * all.count > inquiry->diagnosis.schedule->threads.count;
    bool waited_for = someone_else_waits(inquiry, &all);
    vec_each (gathering, &inquiry->by_time) {
        Ranks stalled = inquiry->moments_differ ? (Ranks){0} : stalled_in(inquiry, *gathering);
        if (!stalled.count) {
            continue;
        }
        bool peers_finished = tally_of(*gathering).of[PRESENCE_DONE] > 0;
        Finding *finding = blame(inquiry, FINDING_STALLED_RANK, *gathering, stalled);
        finding->message = report_text(
            inquiry->report, "the %s of %s stopped: %s was issued there and never %s, though it %s on the other ranks",
            ranks_agree(&finding->culprits, "GPU", "GPUs"), ranks_phrase(&finding->culprits).text,
            describe_gathering(inquiry, *gathering).text, peers_finished ? "finished" : "started",
            peers_finished ? "did" : "has");
        finding->advice =
            "The host ran on, so look at the GPU: Xid errors in dmesg, nvidia-smi -q, and a CUDA error in that rank's "
            "log. If they are clean, look for a kernel that never ends; CUDA_LAUNCH_BLOCKING=1 shows its line.";
        inquiry->proven |= waited_for;
    }
    inquiry->moments_differ |= are_scattered(inquiry, &all);
    vec_free(&all);
}

static void explain_stuck(Inquiry *inquiry, Gathering *gathering, Tally tally) {
    Phrase what = describe_gathering(inquiry, gathering);
    bool mixed = gathering->kind == MEET_MESSAGE && gathering->attendees[0].batched != gathering->attendees[1].batched;
    Finding *finding = blame(inquiry, mixed ? FINDING_P2P_UNMATCHED : FINDING_STUCK_COLLECTIVE, gathering, (Ranks){0});
    Flow flow = op_info(first_issuer(gathering)->operation.kind)->flow;
    const Group *group = group_of(&inquiry->diagnosis, gathering);
    inquiry->proven |= !tally.of[PRESENCE_DONE] &&
                       (inquiry->diagnosis.schedule->world_is_stated || (gathering->size > 1 && !group->inferred));
    if (mixed) {
        finding->message = report_text(
            inquiry->report, "one end of %s is batched and the other is not, and neither finished", what.text);
        finding->advice = "They are on different communicators. Use batch_isend_irecv on both ranks, or on neither.";
        return;
    }
    finding->message = report_text(inquiry->report, "%s issued %s, and %s", ranks_phrase(&finding->waiting).text,
                                   gathering->kind == MEET_MESSAGE ? "the two ends of a message" : what.text,
                                   tally.of[PRESENCE_DONE] ? "only some finished it" : "none finished it");
    const char *unrecorded = op_info(first_issuer(gathering)->operation.kind)->uneven
                                 ? "Dumps do not record split sizes, so first check that they agree. "
                                 : "";
    if (flow == FLOW_FROM_ROOT || flow == FLOW_TO_ROOT) {
        unrecorded = "Dumps do not record the root, so first check that every rank passes the same src or dst. ";
    }
    const char *where = group->on_host
                            ? "at the network between these ranks, and at errors in their logs."
                            : "at the network (NCCL_DEBUG=WARN) and the GPUs (Xid errors in dmesg) of these ranks.";
    bool untimed = !group->on_host && !inquiry->standing.ledger.shows_starts;
    finding->advice =
        report_text(inquiry->report, "%sWhat was recorded agrees, so look below the schedule: %s%s", unrecorded, where,
                    untimed ? " With TORCH_NCCL_ENABLE_TIMING=1, the next dumps show whose GPU never started it." : "");
}

static void find_stuck_operations(Inquiry *inquiry) {
    vec_each (gathering, &inquiry->by_time) {
        Tally tally = tally_of(*gathering);
        if (nothing_holds_up(*gathering, tally)) {
            explain_stuck(inquiry, *gathering, tally);
        }
    }
}

static void find_cycles(Inquiry *inquiry) {
    size_t before = inquiry->report->findings.count;
    explain_cycles(&inquiry->diagnosis);
    inquiry->proven |= inquiry->report->findings.count > before;
    vec_each (gathering, &inquiry->by_time) {
        if (inquiry->report->findings.count > before && (*gathering)->explained && !(*gathering)->number) {
            report_note(inquiry->report, "The dumps have lost their early entries, so each rank's first unfinished "
                                         "message was paired with its peer's. A GPU that died at a message looks like "
                                         "such a circle too: rule that out with dmesg, or TORCH_NCCL_ENABLE_TIMING=1.");
            return;
        }
    }
}

static int compare_times(const void *left, const void *right) {
    const Gathering *a = *(Gathering *const *)left;
    const Gathering *b = *(Gathering *const *)right;
    return a->since != b->since ? ORDER(a->since, b->since) : ORDER(a, b);
}

static void look_for(Inquiry *inquiry, void (*find)(Inquiry *)) {
    size_t first = inquiry->report->findings.count;
    find(inquiry);
    report_settle(inquiry->report, first, inquiry->diagnosis.schedule->world);
    spread_explanations(inquiry);
}

// Dumps of a running job also show ranks waiting for each other. A hang is certain only if they are of one moment,
// or if most of a group waits at one operation all the same.
static bool hang_is_certain(const Inquiry *inquiry) {
    const Standing *standing = &inquiry->standing;
    if (!inquiry->proven || inquiry->moments_differ || standing->has_failures || !standing->ledger.has_entries ||
        could_move_on(inquiry)) {
        return false;
    }
    const Finding *first = &inquiry->report->findings.items[0];
    // Many groups that are each stuck by themselves are more likely each in the middle of an operation.
    if (first->kind == FINDING_STUCK_COLLECTIVE && inquiry->report->findings.count > 2) {
        return false;
    }
    return !standing->outdated_dumps || (first->culprits.count && first->kind == FINDING_MISSING_COLLECTIVE &&
                                         first->waiting.count > first->absent.count &&
                                         4 * standing->outdated_dumps <= standing->ledger.schedule->world);
}

void check_dumps(const Schedule *schedule, Report *report) {
    Inquiry inquiry = {.report = report, .accounted_for = memory_zeroed(schedule->world, sizeof(bool))};
    Standing *standing = &inquiry.standing;
    standing_init(standing, schedule);
    inquiry.diagnosis = (Diagnosis){schedule, &standing->standstill, report};
    vec_each (gathering, &standing->standstill.gatherings) {
        vec_push(&inquiry.by_time, gathering);
    }
    vec_sort(&inquiry.by_time, compare_times);
    for (int rank = 0; rank < schedule->world && standing->ledger.has_host_groups; rank++) {
        inquiry.moments_differ |= standing->ranks[rank].lagging;
    }

    look_for(&inquiry, find_mismatches);
    bool mismatched = inquiry.proven;
    look_for(&inquiry, find_stalled_ranks);
    look_for(&inquiry, find_absent_ranks);
    look_for(&inquiry, find_ranks_without_dump);
    if (!inquiry.moments_differ && !standing->has_failures) {
        look_for(&inquiry, find_cycles);
        if (!report->findings.count) {
            look_for(&inquiry, find_stuck_operations);
        }
    }

    bool quiet = !standing->standstill.gatherings.count && !standing->missing_dumps && !standing->blank_dumps &&
                 !standing->outdated_dumps && standing->ledger.has_entries && !standing->ledger.unplaced;
    report->verdict = quiet ? VERDICT_OK : VERDICT_UNKNOWN;
    report->verdict = mismatched || hang_is_certain(&inquiry) ? VERDICT_FAIL : report->verdict;
    report->incomplete = report->verdict == VERDICT_UNKNOWN;
    add_caveats(&inquiry);
    vec_free(&inquiry.by_time);
    free(inquiry.accounted_for);
    standing_free(standing);
}
