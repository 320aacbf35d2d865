// A run that did not finish is replayed as far as it goes. That shows who waited for whom, and the endings show why
// the others did not come. Causes are looked for from the strongest evidence to the weakest.

#include "analysis/check/passes.h"
#include "analysis/recordings/run_replay.h"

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
    RunReplay replay;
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

static void explain_stuck_operation(RunReplay *replay, const Ranks *blocked) {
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
static void weigh_the_rest(RunReplay *replay) {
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
        bool few = 2 * unrecorded.count <= (size_t)schedule->world && !schedule->is_damaged;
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

static void note_where_they_stood(const RunReplay *replay) {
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
    RunReplay replay;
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
