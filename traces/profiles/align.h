// Lines up two ranks' sequences of communication, though their windows and their clocks may differ.
#ifndef LOCKSTEP_TRACES_PROFILES_ALIGN_H
#define LOCKSTEP_TRACES_PROFILES_ALIGN_H

#include "traces/profiles/timeline.h"

// One rank's operations on one group, or one end of the messages between two ranks.
typedef struct {
    Timeline *timeline;
    IntVec transfers;
    int shift; // Its k-th operation meets the (k - shift)-th of the track that it was aligned with.
} Track;

static inline Transfer *track_transfer(const Track *track, int index) {
    return &track->timeline->transfers.items[track->transfers.items[index]];
}

// On the clock that all ranks share.
static inline Time shared_time(const Timeline *timeline, Time time) {
    return timeline->origin + timeline->clock_offset + time;
}

// Sets the shift, and unless `clock_is_known` the clock's offset. True if that fixed the clock.
bool align_track(const Track *reference, Track *track, bool clock_is_known);

// Recorded times of one operation may contradict each other by this much before the match is given up.
#define MATCH_TOLERANCE (200 * MICROSECOND)

#endif
