// Ranks that never came to an operation although nothing recorded held them up, and ranks that left no dump.
#include "analysis/dumps/diagnosis.h"

static bool may_have_lost_a_member(const DumpDiagnosis *dumps, const LedgerLine *line) {
    const Schedule *schedule = dumps->diagnosis.schedule;
    if (schedule->groups.items[line->group].inferred) {
        return dumps->standing.missing_dumps || !schedule->world_is_stated;
    }
    for (int i = 0; i < line->size; i++) {
        if (!schedule->recorded[line->columns[i].rank].path) {
            return true;
        }
    }
    return false;
}

// Gloo retires an operation that failed like any other. If a member of the rank's last operation may have died,
// and none of the others got past it either, then the rank is a victim.
static bool may_be_victim(const DumpDiagnosis *dumps, int rank) {
    const Ledger *ledger = &dumps->standing.ledger;
    const Program *program = &ledger->programs[rank];
    const Statement *last = program->count ? &program->statements[program->count - 1] : NULL;
    if (!last || last->progress != PROGRESS_RETIRED) {
        return false;
    }
    const LedgerLine *line = &ledger->lines.items[schedule_membership(ledger->schedule, last->family, rank).group];
    if (!may_have_lost_a_member(dumps, line)) {
        return false;
    }
    if (!needs_everyone(last->operation.kind)) {
        return dumps->standing.missing_dumps && dumps->standing.has_failures;
    }
    for (int i = 0; i < line->size; i++) {
        const LedgerColumn *column = &line->columns[i];
        int index = column_find(ledger, line, column, last->sequence);
        if (index != NONE && column->statements.items[index] < ledger->programs[column->rank].count - 1) {
            return false;
        }
    }
    return true;
}

static bool held_only_by_messages(const DumpDiagnosis *dumps, const Attendee *attendee) {
    for (int i = 0; i < attendee->hold_count; i++) {
        if (gathering_at(&dumps->diagnosis, attendee->holds[i])->kind != MEET_MESSAGE) {
            return false;
        }
    }
    return attendee->hold_count > 0;
}

// As many unfinished messages as most members have that came to the collective anyway, and nothing else held them up.
static int64_t messages_that_hold_nobody(const DumpDiagnosis *dumps, const Gathering *gathering) {
    Int64Vec counts = {0};
    for (int i = 0; gathering->kind == MEET_COLLECTIVE && i < gathering->size; i++) {
        const Attendee *peer = &gathering->attendees[i];
        if (peer->presence == PRESENCE_QUEUED && held_only_by_messages(dumps, peer)) {
            vec_push(&counts, peer->hold_count);
        }
    }
    vec_sort(&counts, compare_int64s);
    size_t majority = (size_t)gathering->size / 2 + 1;
    int64_t harmless = counts.items && counts.count >= majority ? counts.items[counts.count - majority] : 0;
    vec_free(&counts);
    return harmless;
}

// An unfinished isend or irecv does not explain a rank's absence, if most of its peers have as many and came anyway.
static bool stopped_despite_messages(const DumpDiagnosis *dumps, const Attendee *attendee, int64_t harmless) {
    return attendee->presence == PRESENCE_LATER && attendee->hold_count <= harmless &&
           held_only_by_messages(dumps, attendee);
}

typedef enum { IDLE_RANKS, RANKS_WITH_OPEN_MESSAGES } Suspects;

static Ranks unexplained_absentees(const DumpDiagnosis *dumps, const Gathering *gathering, Suspects suspects) {
    Ranks absent = {0};
    int64_t harmless = suspects == IDLE_RANKS ? 0 : messages_that_hold_nobody(dumps, gathering);
    for (int i = 0; i < gathering->size; i++) {
        const Attendee *attendee = &gathering->attendees[i];
        bool stopped = suspects == IDLE_RANKS
                           ? attendee->presence == PRESENCE_NEVER && !may_be_victim(dumps, attendee->rank)
                           : !gathering->explained && stopped_despite_messages(dumps, attendee, harmless);
        if (stopped && !dumps->accounted_for[attendee->rank]) {
            vec_push(&absent, attendee->rank);
        }
    }
    ranks_tidy(&absent);
    return absent;
}

static bool has_presumed_absentee(const Gathering *gathering) {
    for (int i = 0; i < gathering->size; i++) {
        if (gathering->attendees[i].presumed && gathering->attendees[i].presence == PRESENCE_NEVER) {
            return true;
        }
    }
    return false;
}

static int count_idle_ranks(const DumpDiagnosis *dumps) {
    int idle = 0;
    vec_each (thread, &dumps->diagnosis.schedule->threads) {
        idle += !dumps->standing.ranks[thread->rank].obstacles.count;
    }
    return idle;
}

static bool can_name(const DumpDiagnosis *dumps, const Gathering *gathering, const Ranks *absent) {
    Tally tally = tally_of(gathering);
    // Of several idle ranks, all but one may be blocked in a send or a receive that Gloo did not record.
    bool ambiguous = (dumps->diagnosis.schedule->hides_messages && dumps->idle_ranks > 1) ||
                     (has_presumed_absentee(gathering) && absent->count > 1);
    // Where most members are unknown, one or two that came are no majority.
    int others = tally.issued + tally.of[PRESENCE_LATER];
    bool representative = 2 * tally.of[PRESENCE_UNKNOWN] <= gathering->size || (size_t)others >= 3 * absent->count;
    return !ambiguous && absent->count <= (size_t)others && representative &&
           (tally.unfinished || dumps->standing.has_failures);
}

static const char *advice_for_absent(DumpDiagnosis *dumps, const Gathering *gathering, const Ranks *absent) {
    bool in_backward = issued_by(first_issuer(gathering), ISSUER_BACKWARD);
    return report_text(
        dumps->report,
        "Look at what %s did next: its log for an exception, and 'py-spy dump' for where it stands. "
        "It left the loop early, raised, or is stuck outside recorded communication, as in a data loader, file I/O or "
        "a lock.%s",
        absent->count == 1 ? ranks_phrase(absent).text : "each absent rank",
        in_backward
            ? " In DDP, a parameter that gets no gradient on one rank does this too: see find_unused_parameters."
            : "");
}

static void explain_absence(DumpDiagnosis *dumps, Gathering *gathering, Ranks absent, bool named) {
    Report *report = dumps->report;
    Phrase what = describe_gathering(dumps, gathering);
    Phrase who = ranks_phrase(&absent);
    const char *advice = advice_for_absent(dumps, gathering, &absent);
    Tally tally = tally_of(gathering);
    bool message = gathering->kind == MEET_MESSAGE;
    vec_each (rank, &absent) {
        dumps->accounted_for[*rank] = true;
    }
    if (!named) {
        vec_free(&absent);
    }
    Finding *finding = blame(dumps, message ? FINDING_P2P_UNMATCHED : FINDING_MISSING_COLLECTIVE, gathering, absent);
    Phrase issuers = ranks_phrase(&finding->waiting);
    dumps->proven |= tally.unfinished > 0;
    if (message) {
        finding->message =
            report_text(report, "%s never issued its side of %s's %s", who.text, issuers.text, what.text);
        finding->advice =
            report_text(report, "%s If it ran to its end, %s has a message too many.", advice, issuers.text);
    } else if (named) {
        finding->message =
            report_text(report, "%s never issued the %s that %s %s", who.text, what.text, issuers.text,
                        tally.unfinished ? ranks_agree(&finding->waiting, "waits in", "wait in") : "issued");
        finding->advice = advice;
    } else {
        finding->message =
            report_text(report, "%s issued %s and %s did not; the dumps do not show which side is at fault",
                        issuers.text, what.text, who.text);
        finding->advice = report_text(
            report,
            "Either %s went too far, with one batch more or a call that the others do not make (use drop_last=True or "
            "DDP's join()), or the others stopped short, for one cause that they share. The logs of %s, or 'py-spy "
            "dump' on them, tell which.",
            issuers.text, who.text);
    }
    if (has_presumed_absentee(gathering)) {
        report_note(report, "That %s belongs to group %s is inferred: Gloo does not record a group's members.",
                    who.text, finding->group);
    }
}

static void name_absentees(DumpDiagnosis *dumps, MeetingKind kind, Suspects suspects) {
    vec_each (gathering, &dumps->by_time) {
        Ranks absent = (*gathering)->kind == kind ? unexplained_absentees(dumps, *gathering, suspects) : (Ranks){0};
        if (absent.count && can_name(dumps, *gathering, &absent)) {
            explain_absence(dumps, *gathering, absent, true);
        } else {
            vec_free(&absent);
        }
    }
    spread_explanations(dumps);
}

void find_absent_ranks(DumpDiagnosis *dumps) {
    dumps->idle_ranks = count_idle_ranks(dumps);
    name_absentees(dumps, MEET_COLLECTIVE, IDLE_RANKS);
    name_absentees(dumps, MEET_MESSAGE, IDLE_RANKS);
    name_absentees(dumps, MEET_COLLECTIVE, RANKS_WITH_OPEN_MESSAGES);
    vec_each (gathering, &dumps->by_time) {
        Ranks absent = (*gathering)->explained ? (Ranks){0} : unexplained_absentees(dumps, *gathering, IDLE_RANKS);
        if (absent.count) {
            explain_absence(dumps, *gathering, absent, false);
        }
    }
}

static void advise_on_missing(DumpDiagnosis *dumps, Finding *finding, const Ranks *missing) {
    finding->advice =
        finding->culprits.count
            ? report_text(
                  dumps->report,
                  "Read the end of the log of %s, and dmesg on its machine: it was killed (out of memory?), crashed, "
                  "or hung where it could not dump. If its dump was only not collected, add it and check again.",
                  ranks_phrase(missing).text)
            : "Collect the other ranks' dumps; each rank writes its own on its own machine. Either one of them "
              "stopped, or all of them came and the operation is stuck below the schedule.";
}

static void blame_for_gathering(DumpDiagnosis *dumps, Gathering *gathering, bool few_are_missing) {
    Ranks missing = {0};
    for (int i = 0; i < gathering->size; i++) {
        int rank = gathering->attendees[i].rank;
        if (!dumps->diagnosis.schedule->recorded[rank].path && !dumps->accounted_for[rank] &&
            !ranks_contain(&dumps->placed_by_logs, rank)) {
            dumps->accounted_for[rank] = true;
            vec_push(&missing, rank);
        }
    }
    ranks_tidy(&missing);
    if (missing.count) {
        Ranks culprits = {0};
        if (few_are_missing && (2 * missing.count <= (size_t)gathering->size || missing.count == 1)) {
            ranks_add_all(&culprits, &missing);
        }
        Finding *finding = blame(dumps, FINDING_MISSING_RANK, gathering, culprits);
        finding->message =
            report_text(dumps->report, "%s left no dump, and %s %s in %s", ranks_phrase(&missing).text,
                        ranks_phrase(&finding->waiting).text, ranks_agree(&finding->waiting, "waits", "wait"),
                        describe_gathering(dumps, gathering).text);
        advise_on_missing(dumps, finding, &missing);
        dumps->proven |= finding->culprits.count > 0 && !gathering_group(&dumps->diagnosis, gathering)->inferred;
        if (finding->culprits.count && (size_t)dumps->standing.missing_dumps > dumps->placed_by_logs.count + 1 &&
            dumps->report->findings.count == 1) {
            report_note(dumps->report, "One rank without a dump is enough to hold up the rest. If some dumps were "
                                       "only not collected, their ranks may be innocent.");
        }
    }
    vec_free(&missing);
}

// On Gloo, the survivors of a dead rank fail at once, and their dumps look like those of a sound job.
static void suspect_silent_death(DumpDiagnosis *dumps) {
    const Schedule *schedule = dumps->diagnosis.schedule;
    Finding *finding = report_add(dumps->report, FINDING_MISSING_RANK, 0);
    finding->culprits = ranks_without_trace(dumps);
    finding->heading = "The last operation of each rank";
    finding->message = report_text(
        dumps->report,
        "%s left no dump, and may have died: Gloo marks the operation that then fails on the others as finished",
        ranks_phrase(&finding->culprits).text);
    advise_on_missing(dumps, finding, &finding->culprits);
    for (int rank = 0; rank < schedule->world; rank++) {
        const Program *program = &dumps->standing.ledger.programs[rank];
        vec_push(schedule->recorded[rank].path ? &finding->waiting : &finding->absent, rank);
        if (program->count) {
            const Operation *last = &program->statements[program->count - 1].operation;
            finding_add_row(dumps->report, finding, rank, op_info(last->kind)->name, last->site);
        } else {
            finding_add_row(dumps->report, finding, rank, schedule->recorded[rank].path ? "none" : "left no dump",
                            NULL);
        }
    }
}

void find_ranks_without_dump(DumpDiagnosis *dumps) {
    const Standing *standing = &dumps->standing;
    const Schedule *schedule = dumps->diagnosis.schedule;
    // There is no telling where such a rank waits, so any other cause is enough.
    if ((size_t)standing->missing_dumps == dumps->placed_by_logs.count || dumps->report->findings.count) {
        return;
    }
    Ranks missing = ranks_without_trace(dumps);
    bool few_are_missing = (2 * missing.count < (size_t)schedule->world && !are_scattered(dumps, &missing)) ||
                           (missing.count == 1 && schedule->world_is_stated);
    // A rank whose dump is cut short may as well be the cause, and the missing one its victim.
    few_are_missing &= !standing->blank_dumps;
    vec_free(&missing);
    bool anyone_waits = false;
    vec_each (gathering, &dumps->by_time) {
        Tally tally = tally_of(*gathering);
        anyone_waits |= tally.unfinished > 0;
        // Where nobody can be named, one finding says all that there is to say.
        if (tally.unfinished && !tally.held_up && !standing->outdated_dumps &&
            (few_are_missing || !dumps->report->findings.count)) {
            blame_for_gathering(dumps, *gathering, few_are_missing);
        }
    }
    if (!dumps->report->findings.count && standing->ledger.has_host_groups && few_are_missing &&
        (!anyone_waits || standing->has_failures)) {
        suspect_silent_death(dumps);
    }
}
