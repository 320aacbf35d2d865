#include "analysis/replay.h"

#include "analysis/check/passes.h"

static const char PLACE[] = "--witness";

bool witness_named(const Schedule *schedule, const char *text, CheckRequest request, Witness *witness, Error *error) {
    if (schedule->origin != FROM_TEXT) {
        return fail(error, PLACE, "a recording went only one way; a witness is for a written schedule");
    }
    if (strcmp(text, "first") != 0) {
        return witness_read(text, schedule, witness, error);
    }
    Report report = {0};
    bool sound = check_schedule(schedule, request, &report, error);
    const Story *story = report.findings.count ? report.findings.items[0].story : NULL;
    if (sound && story) {
        sound = witness_read(story->witness, schedule, witness, error);
    } else if (sound && report.verdict != VERDICT_FAIL) {
        sound = fail(error, PLACE, "'check' finds no way in which this schedule fails, so there is none to take");
    }
    report_free(&report);
    return sound;
}

bool replay_witness(const Schedule *schedule, const Witness *witness, Timing *timing, Report *report, Error *error) {
    Conditions conditions = conditions_of(witness);
    RaceList races = {0};
    Witness taken = {0};
    conditions.shows_buffers = schedule->buffers.count;
    conditions.shows_marks = witness->late.pass;
    conditions.record = &taken;
    bool sound = run_under(schedule, conditions, timing, report, &races, error);
    if (sound && timing->out_of_turn) {
        sound = fail(error, PLACE,
                     "the threads cannot take these turns; give the schedule and the settings that 'check' had");
    }
    if (sound) {
        explain_races(schedule, &races, report);
        if (witness->late.pass) {
            explain_overtaking(schedule, &timing->metrics, witness->late.rank, report);
        }
        report_settle(report, 0, schedule->world);
    }
    // Otherwise a witness from before an edit would pass for proof of a cure.
    if (sound && report->verdict == VERDICT_OK && taken.picks.count < witness->picks.count) {
        sound = fail(error, PLACE,
                     "the run never comes to some of these choices; 'check' gives this schedule's own witness");
    }
    witness_free(&taken);
    vec_free(&races);
    return sound;
}
