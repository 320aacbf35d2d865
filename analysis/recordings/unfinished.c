// A run that did not finish is replayed as far as it goes. That shows who waited for whom, and the endings show why
// the others did not come. Causes are looked for from the strongest evidence to the weakest.
#include <string.h>

#include "analysis/diagnosis.h"
#include "analysis/passes.h"
#include "analysis/recordings/recording.h"
#include "sim/engine.h"

// Their host was held by their own unfinished operations.
#define BLOCKED (ENDING(WAITING) | ENDING(FAILED))
// They went wrong, whether or not anybody waits for them yet.
#define BROKEN (ENDING(RAISED) | ENDING(CRASHED) | ENDING(KILLED) | ENDING(STALLED))

typedef struct {
    Diagnosis diagnosis;
    Standstill standstill;
    Metrics metrics;
    bool *accounted_for; // By rank.
} Replay;

static bool is_absent(const Attendee *attendee) {
    return attendee->presence >= PRESENCE_LATER && !attendee->has_operation;
}

// Only a rank that finished is known never to come.
static void leave_rests_unknown(const Schedule *schedule, Standstill *standstill) {
    enum { MOST_HOLDS = 64 };
    Hold **holds = arena_new(&standstill->arena, Hold *, schedule->world);
    int *counts = arena_new(&standstill->arena, int, schedule->world);
    for (int index = 0; index < (int)standstill->gatherings.count; index++) {
        const Gathering *gathering = &standstill->gatherings.items[index];
        for (int seat = 0; seat < gathering->size; seat++) {
            int rank = gathering->attendees[seat].rank;
            if (gathering->attendees[seat].presence == PRESENCE_WAITING && ended_as(schedule, rank, BLOCKED) &&
                counts[rank] < MOST_HOLDS) {
                holds[rank] = holds[rank] ? holds[rank] : arena_new(&standstill->arena, Hold, MOST_HOLDS);
                holds[rank][counts[rank]++] = (Hold){index, seat};
            }
        }
    }
    vec_each (gathering, &standstill->gatherings) {
        for (Attendee *attendee = gathering->attendees; attendee < gathering->attendees + gathering->size; attendee++) {
            attendee->total = ended_as(schedule, attendee->rank, ENDING(FINISHED)) ? attendee->total : 0;
            if (attendee->presence == PRESENCE_NEVER && !ended_as(schedule, attendee->rank, ENDING(FINISHED))) {
                attendee->presence = PRESENCE_LATER;
                attendee->holds = holds[attendee->rank];
                attendee->hold_count = counts[attendee->rank];
            }
        }
    }
}

// Free the replay either way.
static bool replay_run(const Schedule *schedule, Resolution resolution, Report *report, Replay *replay, Error *error) {
    *replay = (Replay){.diagnosis = {schedule, &replay->standstill, report},
                       .accounted_for = memory_zeroed(schedule->world, sizeof(bool))};
    EngineOptions options = {
        .serial_gpu = holds_gpu_work_back(schedule, resolution), .overlap_slowdown = 1, .window = INT32_MAX};
    Execution execution;
    execution_init(&execution, schedule, (Conditions){.resolution = resolution});
    RunOutcome outcome = engine_run(&execution.workload, options, &replay->metrics, &replay->standstill, error);
    execution_free(&execution);
    leave_rests_unknown(schedule, &replay->standstill);
    return outcome != RUN_BAD_INPUT;
}

static void replay_free(Replay *replay) {
    standstill_free(&replay->standstill);
    metrics_free(&replay->metrics);
    free(replay->accounted_for);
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

static Ranks absentees(const Replay *replay, const Gathering *gathering, EndingKind kind) {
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
    switch (ending->kind) {
    case ENDED_RAISED:
        return ending->detail && strstr(ending->detail, "Expected to have finished reduction")
                   ? "In the step before, some parameter got no gradient on this rank, so DDP never reduced its "
                     "bucket. "
                     "Use every parameter in every step, or pass find_unused_parameters=True."
                   : "Mend that exception. The other ranks' errors and timeouts only follow from it.";
    case ENDED_CRASHED:
        return "Native code crashed under that line. The other ranks' errors and timeouts only follow from it.";
    case ENDED_KILLED:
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

// "rank 2 raised ValueError at train.py:9".
static const char *tell_ending(const Replay *replay, const Ranks *ranks) {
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

static void account_for(Replay *replay, Finding *finding, const Ranks *ranks) {
    const RankEnding *ending = &replay->diagnosis.schedule->endings[ranks->items[0]];
    vec_each (rank, ranks) {
        replay->accounted_for[*rank] = true;
    }
    finding->advice = advice_for(ending);
    if (ending->kind == ENDED_RAISED && ending->detail) {
        report_note(replay->diagnosis.report, "Rank %d raised %s", ranks->items[0], ending->detail);
    }
}

static void explain_absence(Replay *replay, Gathering *gathering, const Ranks *absent, EndingKind kind) {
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
                    describe_operation(&first_issuer(gathering)->operation, group_of(diagnosis, gathering)).text,
                    ranks_phrase(&finding->waiting).text);
    if (!named) {
        finding->advice = report_text(diagnosis->report,
                                      "Either %s went too far, with one batch more or a call that the others do not "
                                      "make, or the others are blocked by something that they share.",
                                      ranks_phrase(&finding->waiting).text);
    }
}

// At the first operation at which one of `waiters` misses them.
static void find_absentees(Replay *replay, EndingKind kind, int waiters) {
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

// A finding that is about no one operation, with a row for every rank.
static Finding *finding_of_endings(Replay *replay, FindingKind kind, const Ranks *culprits) {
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

static void find_unawaited(Replay *replay, EndingKind kind) {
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

static void find_broken_ranks(Replay *replay) {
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

// Nothing shows that ranks who all wait to receive, or all to send, ever meant to do the other.
static void restate_one_way_circle(Report *report, Finding *finding) {
    const char *side = starts_with(finding->edges.items[0].operation, "send ") ? "send " : "recv ";
    vec_each (edge, &finding->edges) {
        if (!starts_with(edge->operation, side)) {
            return;
        }
    }
    finding->kind = FINDING_P2P_UNMATCHED;
    ranks_add_all(&finding->culprits, &finding->waiting);
    finding->message =
        report_text(report, "%s each wait to %s, and none of them %s", ranks_phrase(&finding->waiting).text,
                    *side == 's' ? "send to another" : "receive from another", *side == 's' ? "receives" : "sends");
}

static bool has_mismatch(const Standstill *standstill) {
    vec_each (gathering, &standstill->gatherings) {
        if (gathering_difference(gathering) != NO_DIFFERENCE) {
            return true;
        }
    }
    return false;
}

// The replay can also go wrong early, at an open point that the real run got past.
static bool is_where_a_rank_stood(const Schedule *schedule, const Report *report) {
    vec_each (finding, &report->findings) {
        vec_each (row, &finding->rows) {
            const Site *stood = schedule->endings[row->ranks.items[0]].site;
            if (row->site && stood && on_same_line(row->site, stood)) {
                return true;
            }
        }
    }
    return false;
}

static bool find_unlucky_hang(const Schedule *schedule, Report *report, Error *error) {
    Replay replay;
    bool sound = replay_run(schedule, RESTRICTIVE, report, &replay, error);
    if (sound) {
        explain_cycles(&replay.diagnosis);
    }
    if (is_where_a_rank_stood(schedule, report)) {
        report_note(report, "This hang rests on what NCCL and CUDA leave open, such as whether a message is buffered, "
                            "so the same script may get through with other sizes or on other machines.");
    } else {
        report_free(report);
    }
    replay_free(&replay);
    return sound;
}

static void explain_stuck_operation(Replay *replay, const Ranks *blocked) {
    const Schedule *schedule = replay->diagnosis.schedule;
    Report *report = replay->diagnosis.report;
    Finding *finding = finding_of_endings(replay, FINDING_STUCK_COLLECTIVE, &(Ranks){0});
    finding->message = report_text(report, "%s, though the recorded calls agree", tell_ending(replay, blocked));
    finding->advice =
        "Look below the schedule: at the error in the ranks' logs, the network (NCCL_DEBUG=WARN), and the "
        "GPUs (Xid errors in dmesg).";
    const RankEnding *ending = &schedule->endings[blocked->items[0]];
    if (ending->kind == ENDED_FAILED && ending->detail) {
        report_note(report, "Rank %d got %s", blocked->items[0], ending->detail);
    }
}

// Nothing shows that any one rank went wrong.
static void weigh_the_rest(Replay *replay) {
    const Schedule *schedule = replay->diagnosis.schedule;
    Report *report = replay->diagnosis.report;
    Ranks failed = ranks_that_ended(schedule, ENDING(FAILED));
    Ranks waiting = ranks_that_ended(schedule, ENDING(WAITING));
    Ranks unrecorded = ranks_that_ended(schedule, ENDING(UNRECORDED));
    Ranks moving = ranks_that_ended(schedule, ENDING(INTERRUPTED));
    find_absentees(replay, ENDED_INTERRUPTED, BLOCKED);
    bool explained = report->findings.count > 0;
    if (!explained && failed.count && replay->metrics.timeout.fires_at) {
        explain_timeout(schedule, &replay->metrics, report);
    } else if (!explained && unrecorded.count && failed.count + waiting.count) {
        bool few = 2 * unrecorded.count <= (size_t)schedule->world;
        Finding *finding = finding_of_endings(replay, FINDING_MISSING_RANK, few ? &unrecorded : &(Ranks){0});
        finding->message = report_text(report, "%s, and the others wait", tell_ending(replay, &unrecorded));
        finding->advice = "A rank's recording starts in init_process_group. If its file exists nowhere, its log says "
                          "why it never got there.";
    } else if (!explained && (failed.count || (waiting.count && !moving.count))) {
        explain_stuck_operation(replay, failed.count ? &failed : &waiting);
    }
    if (!failed.count && unrecorded.count) {
        doubt_for_missing_files(report);
    } else if (!failed.count && (explained || !report->findings.count)) {
        report->verdict = VERDICT_UNKNOWN;
        report->incomplete = true;
        report->summary = "the calls agree so far, and the job was still running when it was stopped or read";
        report->collect = "If it seems stuck, let it stand for a few seconds more, and check again.";
    }
    Ranks *all[] = {&failed, &waiting, &unrecorded, &moving};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        vec_free(all[i]);
    }
}

static void note_where_they_stood(const Replay *replay) {
    const Schedule *schedule = replay->diagnosis.schedule;
    Report *report = replay->diagnosis.report;
    Ranks stuck = ranks_that_ended(schedule, ENDING(STUCK));
    Ranks raised = ranks_that_ended(schedule, ENDING(RAISED));
    if (stuck.count && !report->findings.count) {
        report_note(report, "Nobody waits for %s, but %s.", ranks_agree(&stuck, "it", "them"),
                    tell_ending(replay, &stuck));
    }
    if (raised.count && !replay->accounted_for[raised.items[0]]) {
        report_note(report, "Besides, %s.", tell_ending(replay, &raised));
    }
    vec_free(&stuck);
    vec_free(&raised);
}

bool explain_unfinished(const Schedule *schedule, Report *report, Error *error) {
    Replay replay;
    bool sound = replay_run(schedule, PERMISSIVE, report, &replay, error);
    // After a mismatch, ranks crash, raise and get stuck in every way.
    if (sound && !has_mismatch(&replay.standstill)) {
        find_broken_ranks(&replay);
    }
    if (sound) {
        explain_standstill(&replay.diagnosis);
    }
    sound = sound && (report->findings.count || find_unlucky_hang(schedule, report, error));
    report->verdict = VERDICT_FAIL;
    if (sound && !report->findings.count) {
        weigh_the_rest(&replay);
    }
    vec_each (finding, &report->findings) {
        if (finding->kind == FINDING_CYCLE && finding->edges.count) {
            restate_one_way_circle(report, finding);
        }
        show_endings(schedule, report, finding);
    }
    report_settle(report, 0, schedule->world);
    note_where_they_stood(&replay);
    replay_free(&replay);
    return sound;
}
