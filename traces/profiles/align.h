// Pairs two ranks' communication, though their windows and their clocks may differ and events may be lost.
#ifndef LOCKSTEP_TRACES_PROFILES_ALIGN_H
#define LOCKSTEP_TRACES_PROFILES_ALIGN_H

#include "traces/profiles/timeline.h"

// One rank's operations on one group, or one end of the messages between two ranks.
typedef struct {
    Timeline *timeline;
    IntVec transfers;
    IntVec partners; // For each operation of the track that it was aligned with: its own that meets it, or NONE.
    bool has_gaps;   // Within their common window, one of the two has an operation that the other lacks.
} Track;

static inline TimedTransfer *track_transfer(const Track *track, int index) {
    return &track->timeline->transfers.items[track->transfers.items[index]];
}

// On the clock that all ranks share.
static inline Time shared_time(const Timeline *timeline, Time time) {
    return timeline->origin + timeline->clock_offset + time;
}

// Sets the partners, and if the rank's clock is not known yet and the track shows it, that too.
// False, with no partners, if the two tracks do not belong together.
bool align_track(const Track *reference, Track *track);

// Recorded times of one operation may contradict each other by this much before the match is given up.
#define MATCH_TOLERANCE (200 * MICROSECOND)

#endif
