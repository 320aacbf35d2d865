// What every picture of a run starts from: its spans by rank, their names, and how far time goes.
#ifndef LOCKSTEP_CLI_PICTURES_SCENE_H
#define LOCKSTEP_CLI_PICTURES_SCENE_H

#include "cli/json/result.h"
#include "cli/simulated.h"

typedef struct {
    const Span *items;
    size_t count;
} Spans;

// A span as it is drawn: it waits from `from` to `released`, and works or transfers until `to`.
typedef struct {
    const Span *span;
    Time from, released, to;
} Bar;

typedef VEC(Bar) Bars;

typedef struct {
    const Result *result;
    const Schedule *schedule;
    const Simulated *simulated;
    Ranks wanted; // Those that the user asked to see, if any.
    Ranks culprits;
    Chronicle issues; // Of dumps, which have no run.
    Spans spans;
    size_t *first_span; // By rank, and one more.
    int64_t meetings;
    bool stuck;
    Time last_change;
    Time horizon; // Where unfinished spans are drawn to.
    Map label_by_site;
    NameVec labels;
} Scene;

// Takes `wanted`.
void scene_init(Scene *scene, const Result *result, const Simulated *simulated, Ranks wanted);
void scene_free(Scene *scene);

static inline Spans spans_of(const Scene *scene, int rank) {
    size_t first = scene->first_span[rank];
    size_t count = scene->first_span[rank + 1] - first;
    return (Spans){count ? scene->spans.items + first : NULL, count};
}

static inline bool is_communication(const Span *span) {
    return span->kind == SPAN_OPERATION || span->kind == SPAN_SET_UP;
}

// For a span that has started.
Bar bar_of(const Scene *scene, const Span *span);
// The critical path in order. Where its spans overlap, the later one is clipped.
Bars critical_path(const Scene *scene);

const char *span_kind_name(const Scene *scene, const Span *span);
// "backward", "all_reduce 25 MiB", "step 3".
Phrase span_name(const Scene *scene, const Span *span);
// Which run this is, and what to keep in mind about it.
const char *scene_caption(const Scene *scene);

#endif
