// Ranks that never came to an operation, and what their endings say of why.
#include <string.h>

#include "analysis/recordings/run_replay.h"

static bool is_absent(const Attendee *attendee) {
    return attendee->presence >= PRESENCE_LATER && !attendee->has_operation;
}

static bool has_waiter(const Schedule *schedule, const Gathering *gathering, int kinds) {
    for (int i = 0; i < gathering->size; i++) {
        const Attendee *attendee = &gathering->attendees[i];
        if (attendee->has_operation && attendee->presence != PRESENCE_DONE &&
            ended_as(schedule, attendee->rank, kinds)) {
            return true;
        }
    }
    return false;
}

static Ranks absentees(const RunReplay *replay, const Gathering *gathering, EndingKind kind) {
    Ranks ranks = {0};
    for (int i = 0; i < gathering->size; i++) {
        int rank = gathering->attendees[i].rank;
        if (is_absent(&gathering->attendees[i]) && replay->diagnosis.schedule->endings[rank].kind == kind &&
            !replay->accounted_for[rank]) {
            vec_push(&ranks, rank);
        }
    }
    ranks_tidy(&ranks);
    return ranks;
}

static const char *advice_for(const RankEnding *ending) {
    const char *detail = ending->detail ? ending->detail : "";
    switch (ending->kind) {
    case ENDED_RAISED:
        if (starts_with(detail, DETAIL_EXIT)) {
            return "Find why it left there. If leaving is meant, agree on it with an all_reduce of the flag, so that "
                   "all ranks leave.";
        }
        return strstr(detail, "Expected to have finished reduction")
                   ? "In the step before, some parameter got no gradient on this rank, so DDP never reduced its "
                     "bucket. "
                     "Use every parameter in every step, or pass find_unused_parameters=True."
                   : "Mend that exception. The other ranks' errors and timeouts only follow from it.";
    case ENDED_CRASHED:
        return "Native code crashed under that line. The other ranks' errors and timeouts only follow from it.";
    case ENDED_KILLED:
        if (strcmp(detail, DETAIL_SILENT) == 0) {
            return "It stopped writing while the others went on. If its process is gone, look in dmesg on its machine "
                   "for the out-of-memory killer. If it is still there, native code holds Python's lock, and py-spy "
                   "dump shows where.";
        }
        return "It left no word, as after kill -9. Look in dmesg on its machine for the out-of-memory killer, and in "
               "the scheduler's log for a limit or a pre-emption.";
    case ENDED_STALLED:
        return "No peer held it up, so look at the GPU: Xid errors in dmesg, and nvidia-smi -q. If they are clean, "
               "look for a kernel that never ends; CUDA_LAUNCH_BLOCKING=1 shows its line.";
    case ENDED_STUCK:
        return "It is blocked outside communication, as in a data loader, file I/O or a lock. Look at what that line "
               "waits for. If it is only slow, the job goes on once it is through, unless the timeout comes first.";
    default:
        return "It was busy elsewhere while the others waited. If that is slow work, pass a longer timeout to "
               "init_process_group; otherwise it has taken a branch that the others did not.";
    }
}

const char *tell_ending(const RunReplay *replay, const Ranks *ranks) {
    const RankEnding *ending = &replay->diagnosis.schedule->endings[ranks->items[0]];
    bool placed = ending->site != NULL;
    vec_each (rank, ranks) {
        const Site *site = replay->diagnosis.schedule->endings[*rank].site;
        placed = placed && site && on_same_line(site, ending->site);
    }
    Phrase how = describe_ending(ending);
    bool plural = ranks->count > 1 && starts_with(how.text, "was ");
    return report_text(replay->diagnosis.report, "%s %s%s%s%s", ranks_phrase(ranks).text, plural ? "were " : "",
                       how.text + (plural ? strlen("was ") : 0), placed ? " at " : "",
                       placed ? describe_site(ending->site).text : "");
}

static FindingKind kind_of_fault(EndingKind kind, const Gathering *gathering) {
    if (kind == ENDED_STALLED) {
        return FINDING_STALLED_RANK;
    }
    if (!gathering || kind == ENDED_KILLED || kind == ENDED_CRASHED || kind == ENDED_UNRECORDED) {
        return FINDING_MISSING_RANK;
    }
    return gathering->kind == MEET_MESSAGE ? FINDING_P2P_UNMATCHED : FINDING_MISSING_COLLECTIVE;
}

static void account_for(RunReplay *replay, Finding *finding, const Ranks *ranks) {
    const RankEnding *ending = &replay->diagnosis.schedule->endings[ranks->items[0]];
    vec_each (rank, ranks) {
        replay->accounted_for[*rank] = true;
    }
    finding->advice = advice_for(ending);
    if (ending->kind == ENDED_RAISED && ending->detail && !starts_with(ending->detail, DETAIL_EXIT)) {
        report_note(replay->diagnosis.report, "Rank %d raised %s", ranks->items[0], ending->detail);
    }
}

static void explain_absence(RunReplay *replay, Gathering *gathering, const Ranks *absent, EndingKind kind) {
    const Diagnosis *diagnosis = &replay->diagnosis;
    // Where most ranks stand elsewhere, the few that wait may be the ones that went too far.
    bool named = (BROKEN >> kind & 1) || 2 * absent->count <= (size_t)gathering->size;
    Ranks culprits = {0};
    if (named) {
        ranks_add_all(&culprits, absent);
    }
    Finding *finding = finding_about(diagnosis, kind_of_fault(kind, gathering), gathering, culprits);
    account_for(replay, finding, absent);
    finding->message =
        report_text(diagnosis->report, "%s, and never came to the %s of %s", tell_ending(replay, absent),
                    describe_operation(&first_issuer(gathering)->operation, gathering_group(diagnosis, gathering)).text,
                    ranks_phrase(&finding->waiting).text);
    if (!named) {
        finding->advice = report_text(diagnosis->report,
                                      "Either %s went too far, with one batch more or a call that the others do not "
                                      "make, or the others are blocked by something that they share.",
                                      ranks_phrase(&finding->waiting).text);
    }
}

void find_absentees(RunReplay *replay, EndingKind kind, int waiters) {
    for (;;) {
        Gathering *first = NULL;
        vec_each (gathering, &replay->standstill.gatherings) {
            Ranks absent = absentees(replay, gathering, kind);
            bool earlier =
                !first || (gathering->kind <= MEET_MESSAGE) > (first->kind <= MEET_MESSAGE) ||
                ((gathering->kind <= MEET_MESSAGE) == (first->kind <= MEET_MESSAGE) && gathering->since < first->since);
            if (absent.count && earlier && gathering->kind != MEET_LEAVE &&
                has_waiter(replay->diagnosis.schedule, gathering, waiters)) {
                first = gathering;
            }
            vec_free(&absent);
        }
        if (!first) {
            return;
        }
        Ranks absent = absentees(replay, first, kind);
        explain_absence(replay, first, &absent, kind);
        vec_free(&absent);
    }
}

Finding *finding_of_endings(RunReplay *replay, FindingKind kind, const Ranks *culprits) {
    const Schedule *schedule = replay->diagnosis.schedule;
    Finding *finding = report_add(replay->diagnosis.report, kind, TIME_MAX);
    finding->heading = "How each rank ended";
    ranks_add_all(&finding->culprits, culprits);
    for (int rank = 0; rank < schedule->world; rank++) {
        const RankEnding *ending = &schedule->endings[rank];
        vec_push(ended_as(schedule, rank, BLOCKED) ? &finding->waiting : &finding->absent, rank);
        finding_add_row(replay->diagnosis.report, finding, rank, describe_ending(ending).text, ending->site);
    }
    return finding;
}

static void find_unawaited(RunReplay *replay, EndingKind kind) {
    const Schedule *schedule = replay->diagnosis.schedule;
    Ranks ranks = {0};
    for (int rank = 0; rank < schedule->world; rank++) {
        if (schedule->endings[rank].kind == kind && !replay->accounted_for[rank]) {
            vec_push(&ranks, rank);
        }
    }
    if (ranks.count) {
        bool everybody = ranks.count == (size_t)schedule->world;
        Finding *finding = finding_of_endings(replay, kind_of_fault(kind, NULL), everybody ? &(Ranks){0} : &ranks);
        account_for(replay, finding, &ranks);
        finding->message = tell_ending(replay, &ranks);
    }
    vec_free(&ranks);
}

void find_broken_ranks(RunReplay *replay) {
    for (EndingKind kind = 0; kind < ENDING_KIND_COUNT; kind++) {
        if (BROKEN >> kind & 1) {
            find_absentees(replay, kind, ~0);
            find_unawaited(replay, kind);
        }
    }
    find_absentees(replay, ENDED_STUCK, BLOCKED);
    vec_each (gathering, &replay->standstill.gatherings) {
        for (int i = 0; i < gathering->size; i++) {
            gathering->explained |=
                is_absent(&gathering->attendees[i]) && replay->accounted_for[gathering->attendees[i].rank];
        }
    }
    bool *downstream = standstill_downstream(&replay->standstill);
    for (size_t i = 0; i < replay->standstill.gatherings.count; i++) {
        replay->standstill.gatherings.items[i].explained = downstream[i];
    }
    free(downstream);
}
