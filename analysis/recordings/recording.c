#include "analysis/recordings/recording.h"

#include <string.h>
#include <strings.h>

// Every rank finished, or left no recording.
static bool recording_finished(const Schedule *schedule) {
    Ranks others = ranks_that_ended(schedule, ~(ENDING(FINISHED) | ENDING(UNRECORDED)));
    bool finished = !others.count;
    vec_free(&others);
    return finished;
}

bool check_as_written(const Schedule *schedule, CheckRequest request, Report *report, Error *error) {
    Schedule written = *schedule;
    written.endings = NULL;
    return check_schedule(&written, request, report, error);
}

// With NCCL for the groups that name no backend of their own. It is a shallow copy, whose groups the caller frees.
static Schedule on_nccl(const Schedule *schedule) {
    Schedule moved = *schedule;
    moved.settings.backend = BACKEND_NCCL;
    memset(&moved.groups, 0, sizeof moved.groups);
    vec_each (group, &schedule->groups) {
        vec_push(&moved.groups, *group);
    }
    vec_each (family, &schedule->families) {
        for (int rank = 0; !family->names_backend && rank < schedule->world; rank++) {
            if (family->by_rank[rank].group != NONE) {
                moved.groups.items[family->by_rank[rank].group].on_host = false;
            }
        }
    }
    return moved;
}

static bool user_chose_backend(const Schedule *schedule) {
    for (size_t i = 0; i < schedule->source.override_count; i++) {
        if (strcasecmp(schedule->source.overrides[i].key, "backend") == 0) {
            return true;
        }
    }
    return false;
}

// The run got through, so what can only hang did not happen in it. Operations that differ have mixed up its data.
static bool went_wrong(const Report *report) {
    FindingKind kind = report->verdict == VERDICT_FAIL ? report->findings.items[0].kind : FINDING_CYCLE;
    return kind < FINDING_SWAPPED || kind == FINDING_MISSING_COLLECTIVE || kind == FINDING_P2P_UNMATCHED;
}

static void call_it_possible(Report *report, bool moved) {
    report->verdict = VERDICT_MAY_FAIL;
    vec_each (finding, &report->findings) {
        finding->message = report_text(report, "%s, %s", moved ? "on NCCL" : "in another run", finding->message);
        if (finding->kind == FINDING_SWAPPED) {
            finding->advice =
                "NCCL ignores tags, and pairs the k-th send with the k-th receive. Post them in one order.";
        }
        if (!finding->open_point) {
            finding->open_point = moved ? "the backend: NCCL orders and sets up operations as Gloo does not" : "timing";
        }
    }
    report_note(report, "The recorded run itself finished%s.", moved ? ", on Gloo" : "");
    if (moved && report->findings.items[0].story) {
        report_note(report, "To replay the witness, give 'run' --set backend=nccl too.");
    }
}

static bool check_finished(const Schedule *schedule, CheckRequest request, Report *report, Error *error) {
    bool moves = schedule->settings.backend == BACKEND_GLOO && !user_chose_backend(schedule);
    bool sound = check_as_written(schedule, request, report, error);
    if (!sound || went_wrong(report)) {
        return sound;
    }
    if (moves) {
        Schedule moved = on_nccl(schedule);
        report_free(report);
        sound = check_as_written(&moved, request, report, error);
        vec_free(&moved.groups);
    }
    if (sound && report->findings.count && report->verdict != VERDICT_UNKNOWN) {
        call_it_possible(report, moves);
    } else if (report->verdict == VERDICT_OK) {
        report->summary = moves ? "the run finished, its ranks' calls agree, and they could not hang on NCCL either"
                                : "the run finished, its ranks' calls agree, and they could not have hung";
    }
    return sound;
}

static bool mentions(const Finding *finding, const char *label) {
    Phrase quoted = phrase("\"%s\"", label);
    vec_each (row, &finding->rows) {
        if (strstr(row->action, quoted.text)) {
            return true;
        }
    }
    return false;
}

// The usual advice is for the statements that stand in for these calls.
static void advise_on_stand_ins(Finding *finding) {
    if (mentions(finding, LABEL_SPLIT) && finding->kind == FINDING_SIZE_MISMATCH) {
        finding->advice =
            "What one rank sends to another in all_to_all must be what that one expects from it. Exchange "
            "the split sizes first, with an all_to_all of the counts.";
    } else if (mentions(finding, LABEL_NEW_GROUP) && finding->kind == FINDING_CYCLE) {
        finding->advice = "Every rank of the job must call new_group for every group, with the same ranks and in the "
                          "same order, even where it is no member.";
    }
}

bool check_recording(const Schedule *schedule, CheckRequest request, Report *report, Error *error) {
    bool finished = recording_finished(schedule);
    bool sound =
        finished ? check_finished(schedule, request, report, error)
                 : explain_unfinished(schedule, report, error) && allow_for_changes(schedule, request, report, error);
    if (!sound) {
        return false;
    }
    vec_each (finding, &report->findings) {
        advise_on_stand_ins(finding);
    }
    Ranks unrecorded = ranks_that_ended(schedule, ENDING(UNRECORDED));
    if (unrecorded.count) {
        report_note(report, "There is no whole recording of %s, so the others were compared among themselves.",
                    ranks_phrase(&unrecorded).text);
    }
    if (unrecorded.count && report->verdict == VERDICT_OK) {
        doubt_for_missing_files(report);
    }
    vec_free(&unrecorded);
    if (!finished) {
        report_note_node(report, schedule);
    }
    return true;
}

void doubt_for_missing_files(Report *report) {
    report->verdict = VERDICT_UNKNOWN;
    report->incomplete = true;
    report->summary = "the recordings that are here agree, but some are missing";
    report->collect = "Collect every rank's files; each writes them on its own machine.";
}

static void note_recorded_times(const Schedule *schedule, Report *report) {
    if (schedule->settings.backend == BACKEND_GLOO) {
        report_note(report, "A recording holds the host's times between calls, which cpu_scale multiplies and which "
                            "do not count as compute. For those figures, give 'run' the traces of torch.profiler.");
    } else {
        report_note(report, "A recording holds no kernels. Compute here is the default stream's time between calls, "
                            "idle time included, and transfers take their modelled cost. For overlap, give 'run' the "
                            "traces of torch.profiler.");
    }
}

bool judge_recorded_times(const Schedule *schedule, Timing *timing, Report *report, Error *error) {
    if (!recording_finished(schedule)) {
        report_free(report);
        if (!check_recording(schedule, (CheckRequest){0}, report, error)) {
            return false;
        }
        // Stopping a job after some steps is the usual way to time it.
        timing->finished = !report->findings.count;
        if (timing->finished) {
            report_free(report);
            report_note(report, "The job had not finished, so the figures cover what was recorded of it.");
        }
    }
    if (timing->finished) {
        note_recorded_times(schedule, report);
    }
    Ranks unrecorded = ranks_that_ended(schedule, ENDING(UNRECORDED));
    if (unrecorded.count && report->verdict == VERDICT_OK) {
        doubt_for_missing_files(report);
    }
    vec_free(&unrecorded);
    return true;
}
