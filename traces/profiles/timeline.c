#include "traces/profiles/timeline.h"

static int dense_index(Map *map, Int64Vec *ids, int64_t id) {
    size_t index = map_number(map, (uint64_t)id);
    if (index == ids->count) {
        vec_push(ids, id);
    }
    return (int)index;
}

Timeline timeline_empty(int rank) {
    return (Timeline){.rank = rank, .origin = TIME_MAX, .end = -TIME_MAX};
}

void timeline_count_from_origin(Timeline *timeline, Time base) {
    Time origin = timeline->origin;
    vec_each (work, &timeline->works) {
        work->start -= origin;
        work->end -= origin;
    }
    vec_each (call, &timeline->calls) {
        call->start -= origin;
        call->end -= origin;
    }
    vec_each (span, &timeline->spans) {
        span->start -= origin;
        span->end -= origin;
    }
    timeline->end = MAX(timeline->end - origin, 0);
    timeline->origin = base + origin;
}

int timeline_thread(Timeline *timeline, int64_t id) {
    return dense_index(&timeline->threads, &timeline->thread_ids, id);
}

int timeline_stream(Timeline *timeline, int64_t id) {
    return dense_index(&timeline->streams, &timeline->stream_ids, id);
}

void timeline_add_move(Timeline *timeline, HostMoveKind kind, int thread, Time time, int work) {
    vec_push(&timeline->moves, (HostMove){time, (int)timeline->moves.count, thread, kind, work});
}

void timeline_await(Timeline *timeline, int work) {
    if (timeline->works.items[work].event == NONE) {
        timeline->works.items[work].event = timeline->event_count++;
    }
}

void timeline_add_wait(Timeline *timeline, int thread, Time from, Time until, int work) {
    Time resumed = MIN(timeline->works.items[work].end, until);
    timeline_await(timeline, work);
    timeline_add_move(timeline, HOST_MOVE_BLOCK, thread, from, NONE);
    timeline_add_move(timeline, HOST_MOVE_RESUME, thread, MAX(resumed, from), work);
}

size_t first_from(const Int64Vec *times, Time time) {
    size_t low = 0;
    for (size_t high = times->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (times->items[middle] < time) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

void timeline_trim(Timeline *timeline) {
    vec_free(&timeline->works);
    vec_free(&timeline->calls);
    vec_free(&timeline->spans);
    vec_free(&timeline->comms);
    vec_free(&timeline->sync_details);
    vec_free(&timeline->needs);
    vec_free(&timeline->moves);
    vec_free(&timeline->marks);
    vec_free(&timeline->hiccups);
    map_free(&timeline->threads);
    map_free(&timeline->streams);
}

void timeline_free(Timeline *timeline) {
    timeline_trim(timeline);
    vec_each (program, &timeline->programs) {
        vec_free(program);
    }
    vec_free(&timeline->programs);
    vec_free(&timeline->groups);
    vec_free(&timeline->thread_ids);
    vec_free(&timeline->stream_ids);
    vec_free(&timeline->transfers);
    vec_free(&timeline->measured.steps);
}

void edges_add(ActivityChanges *edges, Activity activity, Time start, Time end) {
    vec_push(edges, (ActivityChange){start, activity, +1});
    vec_push(edges, (ActivityChange){end, activity, -1});
}

static int compare_edges(const void *a, const void *b) {
    return ORDER(((const ActivityChange *)a)->time, ((const ActivityChange *)b)->time);
}

Figures edges_measure(ActivityChanges *edges) {
    Meter meter = {0};
    vec_sort(edges, compare_edges);
    vec_each (edge, edges) {
        meter_change(&meter, edge->activity, edge->change, edge->time);
    }
    vec_free(edges);
    return meter.figures;
}
