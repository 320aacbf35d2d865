// An edit or a setting can mend the job that was recorded. Its endings then tell of another run, and ranks that waited
// "though the calls agree" are no sign of a fault below the schedule.
#include <string.h>

#include "analysis/recordings/recording.h"
#include "traces/language/parser.h"
#include "traces/recorder/checksum.h"

static bool blames_the_machinery(const Report *report) {
    return report->findings.count && report->findings.items[0].kind == FINDING_STUCK_COLLECTIVE;
}

// Whether the run, as it was recorded, has a cause in its schedule. If so, the report gets a note of it.
static bool had_a_cause(const ScheduleSource *source, size_t length, Report *report) {
    Schedule recorded;
    Report original = {0};
    Error ignored;
    schedule_init(&recorded);
    const char *text = arena_string(&recorded.arena, source->text, length);
    bool had = parse_schedule(source->path, text, &(Assignments){0}, &recorded, &ignored) && recorded.endings &&
               explain_unfinished(&recorded, &original, &ignored) && original.findings.count &&
               !blames_the_machinery(&original);
    if (had) {
        report_note(report, "The recorded run itself failed: %s.", original.findings.items[0].message);
    }
    report_free(&original);
    schedule_free(&recorded);
    return had;
}

static bool check_edited(const Schedule *schedule, CheckRequest request, Report *report, Error *error) {
    report_free(report);
    bool sound = check_as_written(schedule, request, report, error);
    report_note(report, "The recording has been edited, so it was checked without its 'ended' lines.");
    return sound;
}

// The ranks' recordings stop at different points, so a finding could be owed to that alone.
static bool check_under_settings(const Schedule *schedule, CheckRequest request, const Report *cause, Report *report,
                                 Error *error) {
    report_free(report);
    if (!check_as_written(schedule, request, report, error)) {
        return false;
    }
    report->summary = "with these settings, the calls that were recorded get through";
    if (report->verdict != VERDICT_OK) {
        report_free(report);
        report->verdict = VERDICT_UNKNOWN;
        report->incomplete = true;
        report->summary = "with these settings the recorded calls can get through, but may fail in another way";
        report->collect = "Record the job again with them, or check the schedule that 'convert --plain' gives.";
    }
    report_note(report, "%s", cause->notes.items[0]);
    return true;
}

bool allow_for_changes(const Schedule *schedule, CheckRequest request, Report *report, Error *error) {
    const ScheduleSource *source = &schedule->source;
    Original original = find_original(source->text);
    if (!blames_the_machinery(report)) {
        if (original.edited) {
            report_note(report, "The recording has been edited. Its 'ended' lines are believed until you delete them.");
        }
        return true;
    }
    if (original.edited) {
        return check_edited(schedule, request, report, error);
    }
    const char *added = source->text + original.length;
    bool changed = source->override_count || added[strspn(added, " \t\r\n")];
    Report cause = {0};
    bool sound = !changed || !had_a_cause(source, original.length, &cause) ||
                 check_under_settings(schedule, request, &cause, report, error);
    report_free(&cause);
    return sound;
}
