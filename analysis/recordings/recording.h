// A schedule that says how its ranks ended is the history of a real run, and is judged as that.
#ifndef LOCKSTEP_ANALYSIS_RECORDINGS_RECORDING_H
#define LOCKSTEP_ANALYSIS_RECORDINGS_RECORDING_H

#include "analysis/check/check.h"
#include "analysis/timing/run.h"

// `report` is zeroed, and is the caller's to free. False on bad input.
bool check_recording(const Schedule *schedule, CheckRequest request, Report *report, Error *error);
// After a simulation of it: says what the times rest on, and puts what is known of the run in place of the replay's
// end.
bool judge_recorded_times(const Schedule *schedule, Timing *timing, Report *report, Error *error);

// Without the endings.
bool check_as_written(const Schedule *schedule, CheckRequest request, Report *report, Error *error);
void doubt_for_missing_files(Report *report);

// unfinished.c
bool explain_unfinished(const Schedule *schedule, Report *report, Error *error);

// changes.c
// Corrects what explain_unfinished() has found, if the recording was edited or is asked under other settings.
bool allow_for_changes(const Schedule *schedule, CheckRequest request, Report *report, Error *error);

// rows.c
// The ranks whose ending is one of `kinds`, a set of ENDING bits.
Ranks ranks_that_ended(const Schedule *schedule, int kinds);
// "raised ValueError: ...", as follows the rank's name.
Phrase describe_ending(const RankEnding *ending);
// Says where each rank without a line of its own was last seen.
void show_endings(const Schedule *schedule, Report *report, Finding *finding);

#define ENDING(kind) (1 << ENDED_##kind)

static inline bool ended_as(const Schedule *schedule, int rank, int kinds) {
    return (kinds >> schedule->endings[rank].kind) & 1;
}

#endif
