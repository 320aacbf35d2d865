// A run that did not finish, replayed as far as it goes.
#ifndef LOCKSTEP_ANALYSIS_RECORDINGS_RUN_REPLAY_H
#define LOCKSTEP_ANALYSIS_RECORDINGS_RUN_REPLAY_H

#include "analysis/recordings/recording.h"
#include "analysis/standstill/diagnosis.h"

// Their host was held by their own unfinished operations.
#define BLOCKED (ENDING(WAITING) | ENDING(FAILED))
// They went wrong, whether or not anybody waits for them yet.
#define BROKEN (ENDING(RAISED) | ENDING(CRASHED) | ENDING(KILLED) | ENDING(STALLED))

typedef struct {
    Diagnosis diagnosis;
    Standstill standstill;
    Metrics metrics;
    bool *accounted_for; // By rank.
} RunReplay;

// Free the replay either way.
bool replay_run(const Schedule *schedule, Resolution resolution, Report *report, RunReplay *replay, Error *error);
void replay_free(RunReplay *replay);

// absence.c
// "rank 2 raised ValueError at train.py:9".
const char *tell_ending(const RunReplay *replay, const Ranks *ranks);
// A finding that is about no one operation, with a row for every rank.
Finding *finding_of_endings(RunReplay *replay, FindingKind kind, const Ranks *culprits);
// Explains the ranks that ended as `kind`, each at the first operation at which one of `waiters` misses it.
void find_absentees(RunReplay *replay, EndingKind kind, int waiters);
// Those that went wrong by themselves, and marks what only waits for them as explained.
void find_broken_ranks(RunReplay *replay);

#endif
