// Where a job stands still, whatever tells of it: each rank's operations around that point, and who waits for whom.
#ifndef LOCKSTEP_CLI_PICTURES_HANG_VIEW_H
#define LOCKSTEP_CLI_PICTURES_HANG_VIEW_H

#include "cli/pictures/scene.h"

enum { CALLS_BEFORE = 4, CALLS_FROM = 4 };

typedef enum {
    CALL_DONE,
    CALL_ISSUED, // The evidence does not say how far it got.
    CALL_UNFINISHED,
    CALL_QUEUED,
} ShownCallState;

typedef struct {
    Operation operation;
    int64_t number;     // In its group or between its two ranks, from 1; or 0 if that is not known.
    const Group *group; // Logs may not tell.
    const char *words;  // Logs: in place of a description of `operation`. It is in the arena.
    ShownCallState state;
    bool is_set_up;
    bool differs; // From what another rank brought to the same meeting.
} ShownCall;

typedef VEC(ShownCall) ShownCalls;

// Ranks whose calls around the point are the same.
typedef struct {
    Ranks ranks;
    ShownCall calls[CALLS_BEFORE + CALLS_FROM];
    int count;
    int at; // The first that is at or past the point. It can be `count`.
    bool has_earlier, has_later;
    bool culprit;
    bool is_named;      // By the first finding.
    const char *ending; // What follows the last.
} CallWindow;

// An operation that does not finish.
typedef struct {
    VEC(Row) sides; // Those who wait in it.
    Ranks absent;
    Ranks doubtful; // The evidence does not show whether they have come.
    const char *group;
    bool differs;
} Blockage;

typedef struct {
    const Scene *scene;
    VEC(CallWindow) excerpts;
    Map excerpt_by_content;
    VEC(Blockage) blockages;
    Map side_by_content;
    Arena arena;
} HangView;

// Gives the keys "sequences" and "blockages", into an object that is open.
void put_hang_view(yajl_gen json, const Scene *scene);

// `calls` are all the rank's, in order, and `at` is the point among them.
void hang_view_add_rank(HangView *hang_view, int rank, const ShownCalls *calls, size_t at, const char *ending);
// The pointer is valid until the next is added.
Blockage *hang_view_add_blockage(HangView *hang_view, const char *group);
// To the latest blockage.
void hang_view_add_side(HangView *hang_view, int rank, const char *action, const Site *site);
Phrase call_name(const ShownCall *call);

// hang_view_run.c, hang_view_dumps.c and hang_view_logs.c
void hang_view_of_run(HangView *hang_view);
void hang_view_of_dumps(HangView *hang_view);
void hang_view_of_logs(HangView *hang_view);

#endif
