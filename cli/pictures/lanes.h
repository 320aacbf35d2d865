// Lays a rank's spans out in rows within which none overlap: steps, host threads, streams, and each group's operations.
#ifndef LOCKSTEP_CLI_PICTURES_LANES_H
#define LOCKSTEP_CLI_PICTURES_LANES_H

#include "cli/pictures/shown_ranks.h"

typedef enum { LANE_STEPS, LANE_HOST, LANE_STREAM, LANE_GROUP } PictureLaneKind;

typedef struct {
    PictureLaneKind kind;
    int owner; // The thread, the stream or the group.
    int level; // Above 0 where its spans run at once.
    Bars bars; // In order of time.
} PictureLane;

typedef VEC(PictureLane) PictureLanes;

typedef struct {
    Time from, to;
    bool is_part;
} Window;

// The time in which the cast has at most that many spans: a run's start, or the end of a hang or of dumps.
Window window_for(const Scene *scene, const ShownRanks *cast, size_t most_spans);
bool window_shows(const Scene *scene, Window window, const Span *span);
// Says what the cast and the window leave out, if anything.
void describe_omissions(const ShownRanks *cast, Window window, Text *text);

PictureLanes lanes_of(const Scene *scene, int rank, Window window);
void lanes_free(PictureLanes *lanes);
Phrase lane_name(const Scene *scene, const PictureLane *lane);

#endif
