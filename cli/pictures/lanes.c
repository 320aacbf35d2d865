#include "cli/pictures/lanes.h"

#include "analysis/standstill/diagnosis.h"

enum { LEVEL_LIMIT = 32 };

Window window_for(const Scene *scene, const ShownRanks *cast, size_t most_spans) {
    Window window = {0, scene->horizon, false};
    Int64Vec starts = {0};
    vec_each (role, &cast->roles) {
        Spans spans = spans_of(scene, role->ranks.items[0]);
        vec_each (span, &spans) {
            if (span->start != NONE) {
                vec_push(&starts, span->start);
            }
        }
    }
    if (starts.count > most_spans) {
        vec_sort(&starts, compare_int64s);
        window = scene->stuck || !scene->simulated->ran
                     ? (Window){starts.items[starts.count - most_spans], scene->horizon, true}
                     : (Window){0, MAX(starts.items[most_spans], 1), true};
    }
    if (window.from > 0) {
        window.to = time_add(scene->last_change, MAX((scene->last_change - window.from) / 4, MICROSECOND));
    }
    vec_free(&starts);
    return window;
}

bool window_shows(const Scene *scene, Window window, const Span *span) {
    return span->start != NONE &&
           (!window.is_part || (span->start < window.to && bar_of(scene, span).to > window.from));
}

void describe_omissions(const ShownRanks *cast, Window window, Text *text) {
    if (cast->left_out) {
        text_add(text, " %d more %s not drawn; --draw-ranks chooses which are.", cast->left_out,
                 cast->left_out == 1 ? "rank is" : "ranks are");
    }
    if (window.is_part) {
        text_add(text, " There is room only for the time from %s to %s.", format_time(window.from).text,
                 format_time(window.to).text);
    }
}

static PictureLane home_of(const Span *span) {
    if (is_communication(span)) {
        return (PictureLane){.kind = LANE_GROUP, .owner = span->group};
    }
    if (span->stream != NONE) {
        return (PictureLane){.kind = LANE_STREAM, .owner = span->stream};
    }
    return (PictureLane){.kind = span->kind == SPAN_STEP ? LANE_STEPS : LANE_HOST, .owner = span->thread};
}

static int compare_starts(const void *left, const void *right) {
    const Bar *a = left;
    const Bar *b = right;
    return a->from != b->from ? ORDER(a->from, b->from)
           : a->to != b->to   ? ORDER(a->to, b->to)
                              : ORDER(a->span->serial, b->span->serial);
}

static int compare_lanes(const void *left, const void *right) {
    const PictureLane *a = left;
    const PictureLane *b = right;
    return a->kind != b->kind     ? ORDER(a->kind, b->kind)
           : a->owner != b->owner ? ORDER(a->owner, b->owner)
                                  : ORDER(a->level, b->level);
}

// On the last level, a bar shows only from where the one before it ends.
static void place(PictureLanes *lanes, Map *by_key, Bar bar) {
    for (PictureLane home = home_of(bar.span);; home.level++) {
        size_t index = map_number(by_key, key_of_pair(home.owner, (int)home.kind * LEVEL_LIMIT + home.level));
        if (!lanes->items || index == lanes->count) {
            vec_push(lanes, home);
        }
        Bars *bars = &lanes->items[index].bars;
        Time free_from = bars->count ? vec_last(bars).to : 0;
        if (free_from <= bar.from || home.level == LEVEL_LIMIT - 1) {
            vec_push(bars,
                     (Bar){bar.span, MAX(bar.from, free_from), MAX(bar.released, free_from), MAX(bar.to, free_from)});
            return;
        }
    }
}

PictureLanes lanes_of(const Scene *scene, int rank, Window window) {
    Spans spans = spans_of(scene, rank);
    Bars bars = {0};
    vec_each (span, &spans) {
        if (window_shows(scene, window, span)) {
            vec_push(&bars, bar_of(scene, span));
        }
    }
    vec_sort(&bars, compare_starts);
    PictureLanes lanes = {0};
    Map by_key = {0};
    vec_each (bar, &bars) {
        place(&lanes, &by_key, *bar);
    }
    vec_sort(&lanes, compare_lanes);
    map_free(&by_key);
    vec_free(&bars);
    return lanes;
}

void lanes_free(PictureLanes *lanes) {
    vec_each (lane, lanes) {
        vec_free(&lane->bars);
    }
    vec_free(lanes);
}

Phrase lane_name(const Scene *scene, const PictureLane *lane) {
    const Schedule *schedule = scene->schedule;
    size_t owner = (size_t)lane->owner;
    switch (lane->kind) {
    case LANE_STEPS:
        return phrase("steps");
    case LANE_HOST:
        return !owner                          ? phrase("host")
               : owner < schedule->slots.count ? describe_thread(schedule, lane->owner)
                                               : phrase("thread %zu", owner);
    case LANE_STREAM:
        return owner < schedule->streams.count ? phrase("stream %s", schedule->streams.items[owner])
                                               : phrase("stream %zu", owner);
    default:
        return phrase("group %s", schedule->groups.items[owner].name);
    }
}
