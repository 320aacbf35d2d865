#include "analysis/dumps/causes.h"

#include "analysis/dumps/diagnosis.h"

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

void spread_explanations(DumpDiagnosis *dumps) {
    Standstill *standstill = &dumps->standing.standstill;
    vec_each (gathering, &standstill->gatherings) {
        for (int i = 0; i < gathering->size; i++) {
            const Attendee *attendee = &gathering->attendees[i];
            gathering->explained |= attendee->presence != PRESENCE_DONE && dumps->accounted_for[attendee->rank];
        }
    }
    bool *downstream = standstill_downstream(standstill);
    for (size_t i = 0; i < standstill->gatherings.count; i++) {
        standstill->gatherings.items[i].explained = downstream[i];
    }
    free(downstream);
}

Finding *blame(DumpDiagnosis *dumps, FindingKind kind, Gathering *gathering, Ranks culprits) {
    vec_each (rank, &culprits) {
        dumps->accounted_for[*rank] = true;
    }
    return finding_about(&dumps->diagnosis, kind, gathering, culprits);
}

Phrase describe_gathering(const DumpDiagnosis *dumps, const Gathering *gathering) {
    const Attendee *issuer = first_issuer(gathering);
    return issuer->has_operation ? describe_side(&dumps->diagnosis, gathering, issuer) : phrase("collective");
}

static void find_mismatches(DumpDiagnosis *dumps) {
    Standing *standing = &dumps->standing;
    vec_each (each, &dumps->by_time) {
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
            echo |= dumps->accounted_for[gathering->attendees[i].rank];
            dumps->accounted_for[gathering->attendees[i].rank] = true;
        }
        gathering->explained = true;
        if (!echo) {
            explain_mismatch(&dumps->diagnosis, gathering);
            dumps->proven = true;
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

static Ranks stalled_in(const DumpDiagnosis *dumps, const Gathering *gathering) {
    Ranks stalled = {0};
    Tally tally = tally_of(gathering);
    int started = 0;
    for (int i = 0; i < gathering->size; i++) {
        const Attendee *attendee = &gathering->attendees[i];
        started += attendee->presence == PRESENCE_WAITING && attendee->has_operation && !attendee->unstarted;
    }
    for (int i = 0; i < gathering->size && !gathering_group(&dumps->diagnosis, gathering)->on_host; i++) {
        const Attendee *attendee = &gathering->attendees[i];
        if (!dumps->accounted_for[attendee->rank] && !dumps->standing.ranks[attendee->rank].outdated &&
            is_stalled(gathering, tally, attendee, started)) {
            vec_push(&stalled, attendee->rank);
        }
    }
    return stalled;
}

static bool someone_else_waits(const DumpDiagnosis *dumps, const Ranks *stalled) {
    for (int rank = 0; rank < dumps->diagnosis.schedule->world; rank++) {
        if (dumps->standing.ranks[rank].obstacles.count && !ranks_contain(stalled, rank)) {
            return true;
        }
    }
    return false;
}

static bool nothing_holds_up(const Gathering *gathering, Tally tally) {
    return !gathering->explained && tally.of[PRESENCE_WAITING] && tally.issued == gathering->size && !tally.held_up;
}

// In a hang, everything has run as far as the culprits let it.
static bool could_move_on(const DumpDiagnosis *dumps) {
    vec_each (gathering, &dumps->by_time) {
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

bool are_scattered(const DumpDiagnosis *dumps, const Ranks *ranks) {
    const Schedule *schedule = dumps->diagnosis.schedule;
    int per_node = schedule->settings.cluster.gpus_per_node;
    size_t nodes = 0;
    for (size_t i = 0; i < ranks->count; i++) {
        nodes += !i || ranks->items[i] / per_node != ranks->items[i - 1] / per_node;
    }
    return ranks->count > 2 && (schedule->world <= per_node || (nodes > 1 && nodes * per_node != ranks->count));
}

static void find_stalled_ranks(DumpDiagnosis *dumps) {
    Ranks all = {0};
    vec_each (gathering, &dumps->by_time) {
        Ranks stalled = stalled_in(dumps, *gathering);
        ranks_add_all(&all, &stalled);
        vec_free(&stalled);
    }
    ranks_tidy(&all);
    // GPUs fail one or a node at a time. When most ranks lag, their dumps were taken a little earlier.
    dumps->moments_differ |= 2 * all.count > dumps->diagnosis.schedule->threads.count;
    bool waited_for = someone_else_waits(dumps, &all);
    vec_each (gathering, &dumps->by_time) {
        Ranks stalled = dumps->moments_differ ? (Ranks){0} : stalled_in(dumps, *gathering);
        if (!stalled.count) {
            continue;
        }
        bool peers_finished = tally_of(*gathering).of[PRESENCE_DONE] > 0;
        Finding *finding = blame(dumps, FINDING_STALLED_RANK, *gathering, stalled);
        finding->message = report_text(
            dumps->report, "the %s of %s stopped: %s was issued there and never %s, though it %s on the other ranks",
            ranks_agree(&finding->culprits, "GPU", "GPUs"), ranks_phrase(&finding->culprits).text,
            describe_gathering(dumps, *gathering).text, peers_finished ? "finished" : "started",
            peers_finished ? "did" : "has");
        finding->advice =
            "The host ran on, so look at the GPU: Xid errors in dmesg, nvidia-smi -q, and a CUDA error in that rank's "
            "log. If they are clean, look for a kernel that never ends; CUDA_LAUNCH_BLOCKING=1 shows its line.";
        dumps->proven |= waited_for;
    }
    dumps->moments_differ |= are_scattered(dumps, &all);
    vec_free(&all);
}

static void explain_stuck(DumpDiagnosis *dumps, Gathering *gathering, Tally tally) {
    Phrase what = describe_gathering(dumps, gathering);
    bool mixed = gathering->kind == MEET_MESSAGE && gathering->attendees[0].batched != gathering->attendees[1].batched;
    Finding *finding = blame(dumps, mixed ? FINDING_P2P_UNMATCHED : FINDING_STUCK_COLLECTIVE, gathering, (Ranks){0});
    Flow flow = op_info(first_issuer(gathering)->operation.kind)->flow;
    const Group *group = gathering_group(&dumps->diagnosis, gathering);
    dumps->proven |= !tally.of[PRESENCE_DONE] &&
                     (dumps->diagnosis.schedule->world_is_stated || (gathering->size > 1 && !group->inferred));
    if (mixed) {
        finding->message = report_text(
            dumps->report, "one end of %s is batched and the other is not, and neither finished", what.text);
        finding->advice = "They are on different communicators. Use batch_isend_irecv on both ranks, or on neither.";
        return;
    }
    finding->message = report_text(dumps->report, "%s issued %s, and %s", ranks_phrase(&finding->waiting).text,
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
    bool untimed = !group->on_host && !dumps->standing.ledger.shows_starts;
    finding->advice =
        report_text(dumps->report, "%sWhat was recorded agrees, so look below the schedule: %s%s", unrecorded, where,
                    untimed ? " With TORCH_NCCL_ENABLE_TIMING=1, the next dumps show whose GPU never started it." : "");
}

static void find_stuck_operations(DumpDiagnosis *dumps) {
    vec_each (gathering, &dumps->by_time) {
        Tally tally = tally_of(*gathering);
        if (nothing_holds_up(*gathering, tally)) {
            explain_stuck(dumps, *gathering, tally);
        }
    }
}

static void find_cycles(DumpDiagnosis *dumps) {
    size_t before = dumps->report->findings.count;
    explain_cycles(&dumps->diagnosis);
    dumps->proven |= dumps->report->findings.count > before;
    vec_each (gathering, &dumps->by_time) {
        if (dumps->report->findings.count > before && (*gathering)->explained && !(*gathering)->number) {
            report_note(dumps->report, "The dumps have lost their early entries, so each rank's first unfinished "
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

static void look_for(DumpDiagnosis *dumps, void (*find)(DumpDiagnosis *)) {
    size_t first = dumps->report->findings.count;
    find(dumps);
    report_settle(dumps->report, first, dumps->diagnosis.schedule->world);
    spread_explanations(dumps);
}

// Dumps of a running job also show ranks waiting for each other. A hang is certain only if they are of one moment,
// or if most of a group waits at one operation all the same.
static bool hang_is_certain(const DumpDiagnosis *dumps) {
    const Standing *standing = &dumps->standing;
    if (!dumps->proven || dumps->moments_differ || standing->has_failures || !standing->ledger.has_entries ||
        could_move_on(dumps)) {
        return false;
    }
    const Finding *first = &dumps->report->findings.items[0];
    // Many groups that are each stuck by themselves are more likely each in the middle of an operation.
    if (first->kind == FINDING_STUCK_COLLECTIVE && dumps->report->findings.count > 2) {
        return false;
    }
    return !standing->outdated_dumps || (first->culprits.count && first->kind == FINDING_MISSING_COLLECTIVE &&
                                         first->waiting.count > first->absent.count &&
                                         4 * standing->outdated_dumps <= standing->ledger.schedule->world);
}

static bool rests_on_stale_dump(const DumpDiagnosis *dumps) {
    vec_each (finding, &dumps->report->findings) {
        vec_each (rank, &finding->waiting) {
            if (dumps->standing.ranks[*rank].stale) {
                return true;
            }
        }
    }
    return false;
}

void check_dumps(const Schedule *schedule, Report *report) {
    DumpDiagnosis dumps = {.report = report, .accounted_for = memory_zeroed(schedule->world, sizeof(bool))};
    Standing *standing = &dumps.standing;
    standing_init(standing, schedule);
    dumps.diagnosis = (Diagnosis){schedule, &standing->standstill, report};
    vec_each (gathering, &standing->standstill.gatherings) {
        vec_push(&dumps.by_time, gathering);
    }
    vec_sort(&dumps.by_time, compare_times);
    for (int rank = 0; rank < schedule->world && standing->ledger.has_host_groups; rank++) {
        dumps.moments_differ |= standing->ranks[rank].lagging;
    }

    place_ranks_by_logs(&dumps);
    look_for(&dumps, find_mismatches);
    bool mismatched = dumps.proven && !rests_on_stale_dump(&dumps);
    look_for(&dumps, find_stalled_ranks);
    look_for(&dumps, find_absent_ranks);
    look_for(&dumps, find_ranks_without_dump);
    if (!dumps.moments_differ && !standing->has_failures) {
        look_for(&dumps, find_cycles);
        if (!report->findings.count) {
            look_for(&dumps, find_stuck_operations);
        }
    }

    bool quiet = !standing->standstill.gatherings.count && !standing->missing_dumps && !standing->blank_dumps &&
                 !standing->outdated_dumps && standing->ledger.has_entries && !standing->ledger.unplaced;
    report->verdict = quiet ? VERDICT_OK : VERDICT_UNKNOWN;
    report->verdict = mismatched || hang_is_certain(&dumps) ? VERDICT_FAIL : report->verdict;
    report->incomplete = report->verdict == VERDICT_UNKNOWN;
    add_caveats(&dumps);
    vec_free(&dumps.by_time);
    vec_free(&dumps.placed_by_logs);
    free(dumps.accounted_for);
    standing_free(standing);
}
