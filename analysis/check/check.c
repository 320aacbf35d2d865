#include "analysis/check/check.h"

#include "analysis/dumps/causes.h"
#include "analysis/framework/explain.h"
#include "analysis/logs/logs.h"
#include "analysis/recordings/recording.h"
#include "analysis/search/explore.h"
#include "analysis/timing/run.h"

static bool is_decided(const Check *check) {
    return check->report->verdict == VERDICT_FAIL || (check->request.verdict_only && check->report->findings.count);
}

static bool check_written(const Schedule *schedule, CheckRequest request, Report *report, Error *error) {
    Check check = {.schedule = schedule,
                   .request = request,
                   .report = report,
                   .error = error,
                   .work_left = search_budget(&request)};
    bool sound = check_hangs(&check) && (!check.may_time_out || check_timeouts(&check)) &&
                 (is_decided(&check) || check_races(&check)) && (is_decided(&check) || check_order(&check)) &&
                 (is_decided(&check) || find_odds(&check));
    progress_clear(request.progress);
    report->states = check.states;
    if (!sound) {
        return false;
    }
    // What is certain comes before what is only possible.
    vec_each (finding, &report->findings) {
        finding->since = report->verdict == VERDICT_FAIL && finding->open_point ? TIME_MAX : finding->since;
    }
    report_settle(report, 0, schedule->world);
    if (report->verdict == VERDICT_OK && schedule->has_doubts) {
        report->verdict = VERDICT_UNKNOWN;
        report->incomplete = true;
        report->summary = "nothing is wrong in what the traces hold, but they do not hold the whole job";
        report->collect = "Give a whole trace of every rank, with the members of their groups.";
    } else if (report->verdict == VERDICT_OK) {
        report->summary = report_text(
            report, "every operation meets its match, and nothing can hang%s%s",
            schedule->buffers.count ? " or race" : "",
            schedule->slots.count || schedule->choices.count ? ", whichever way the choices and the threads go" : "");
    }
    return conclude_about_models(schedule, report, error);
}

static bool check_profiles(const Schedule *schedule, uint64_t seed, Report *report, Error *error) {
    Timing timing;
    bool sound = run_schedule(schedule, seed, &timing, report, error);
    Ranks missing = schedule_missing_ranks(schedule);
    if (sound && report->verdict == VERDICT_OK) {
        report->summary = "every operation in the profiled steps finished, and those that could be compared agree";
        if (missing.count || schedule->has_doubts || schedule->hides_waiting) {
            report->verdict = VERDICT_UNKNOWN;
            report->incomplete = true;
            report->summary = missing.count
                                  ? "the profiled steps finished, but some ranks have no profile to compare"
                                  : "the profiled steps finished, but not all the ranks' operations could be lined up";
            report->collect = "Profile the same steps on every rank. A profile shows only what finished; for a hang, "
                              "collect Flight Recorder dumps.";
        }
    }
    vec_free(&missing);
    timing_free(&timing);
    return sound;
}

bool check_schedule(const Schedule *schedule, CheckRequest request, Report *report, Error *error) {
    if (schedule->endings) {
        return check_recording(schedule, request, report, error);
    }
    if (schedule->origin == FROM_PROFILES) {
        return check_profiles(schedule, request.seed, report, error);
    }
    if (schedule->origin == FROM_LOGS) {
        check_logs(schedule, report);
    } else if (schedule->origin == FROM_DUMPS) {
        check_dumps(schedule, report);
        consult_logs(schedule, report);
    } else if (!check_written(schedule, request, report, error)) {
        return false;
    }
    report_note_node(report, schedule);
    return true;
}
