// No event shows a host waiting for Gloo, so that is read from the gaps between its events. A worker that wakes the
// host can lose its core before it notes its own end, so a wait can seem to be over before its work is.
#include "traces/profiles/timeline.h"

// What a thread's own events show of it. Each list is ascending.
typedef struct {
    Int64Vec boundaries;    // Where an event starts or ends, outside operators.
    Int64Vec operators;     // The start and the end of each outermost one.
    Int64Vec accumulations; // Likewise.
    Int64Vec after_backward;
    Int64Vec after_reduction; // Those of the last by which DDP has waited for all its buckets.
    Time last_resumed;        // From a wait for a bucket.
} HostView;

static void add_outermost(Int64Vec *intervals, const HostSpan *span) {
    if (!intervals->count || vec_last(intervals) <= span->start) {
        vec_push(intervals, span->start);
        vec_push(intervals, span->end);
    }
}

static void add_to_view(HostView *view, const HostSpan *span) {
    if (span->kind == HOST_SPAN_GLOO_WORK || (view->operators.count && span->start < vec_last(&view->operators))) {
        return;
    }
    vec_push(&view->boundaries, span->start);
    vec_push(&view->boundaries, span->end);
    if (span->kind == HOST_SPAN_OPERATOR) {
        add_outermost(&view->operators, span);
    } else if (span->kind == HOST_SPAN_ACCUMULATE) {
        add_outermost(&view->accumulations, span);
    } else if (follows_backward(span->kind) || span->kind == HOST_SPAN_STEP) {
        vec_push(&view->after_backward, span->kind == HOST_SPAN_STEP ? span->end : span->start);
        if (span->kind != HOST_SPAN_COPY_BACK) {
            vec_push(&view->after_reduction, vec_last(&view->after_backward));
        }
    }
}

static Time next_after(const Int64Vec *times, Time time, Time otherwise) {
    size_t next = first_from(times, time);
    return next < times->count ? times->items[next] : otherwise;
}

static bool is_long_enough(Time from, Time until, const Work *work) {
    return until > work->start && (work->end - until) / 4 < (until - from) / 16;
}

// DDP waits for its buckets in order, once the last gradient is ready. Gives a time in the longest gap from then on
// that fits the bucket. If none does, the bucket was done before it was needed.
static Time bucket_awaited_at(const HostView *view, const Work *work, Time called) {
    const Time *boundaries = view->boundaries.items;
    Time needed = next_after(&view->after_backward, called, NONE);
    Time latest = next_after(&view->after_reduction, called, TIME_MAX);
    Time chosen = MAX(MIN(work->end, latest), MAX(needed, called + 1));
    size_t hooks = first_from(&view->accumulations, needed + 1);
    if (!hooks) {
        return chosen;
    }
    Time longest = 0;
    Time first = MAX(view->accumulations.items[hooks - 1], MIN(view->last_resumed, work->end - 1));
    for (size_t i = MAX(first_from(&view->boundaries, first + 1), 1);
         i < view->boundaries.count && boundaries[i - 1] < work->end && boundaries[i] <= latest; i++) {
        Time gap = boundaries[i] - boundaries[i - 1];
        if (gap > longest && is_long_enough(boundaries[i - 1], boundaries[i], work) &&
            first_from(&view->operators, boundaries[i]) % 2 == 0) {
            longest = gap;
            chosen = boundaries[i];
        }
    }
    return chosen;
}

// The host waited, if at all, in the first gap between its events that reaches the end of the work.
static void find_wait(Timeline *timeline, HostView *view, int index) {
    Work *work = &timeline->works.items[index];
    const Int64Vec *boundaries = &view->boundaries;
    Time called = timeline->spans.items[work->correlation].end;
    Time earliest = MAX(work->end, called + 1);
    size_t next = first_from(boundaries, called + 1);
    if (first_from(&view->accumulations, work->issued) % 2) {
        earliest = view->last_resumed = bucket_awaited_at(view, work, called);
    } else if (next < boundaries->count && is_long_enough(called, boundaries->items[next], work)) {
        earliest = boundaries->items[next];
    }
    next = first_from(boundaries, earliest);
    if (next == 0 || next == boundaries->count) {
        return;
    }
    Time until = boundaries->items[next];
    if (first_from(&view->operators, until) % 2) {
        timeline_add_wait(timeline, work->thread, until, until, index); // It was computing until then.
    } else {
        work->end = MAX(MIN(work->end, until - 1), work->start);
        timeline_add_wait(timeline, work->thread, boundaries->items[next - 1], until - 1, index);
    }
}

void find_gloo_waits(Timeline *timeline) {
    size_t threads = timeline->thread_ids.count;
    HostView *views = memory_zeroed(threads, sizeof *views);
    vec_each (span, &timeline->spans) {
        add_to_view(&views[span->thread], span);
    }
    for (size_t i = 0; i < threads; i++) {
        vec_sort(&views[i].boundaries, compare_int64s);
        vec_sort(&views[i].after_backward, compare_int64s);
        vec_sort(&views[i].after_reduction, compare_int64s);
    }
    for (size_t i = 0; i < timeline->works.count; i++) {
        if (timeline->works.items[i].activity == ACTIVITY_HOST_COMM) {
            find_wait(timeline, &views[timeline->works.items[i].thread], (int)i);
        }
    }
    for (size_t i = 0; i < threads; i++) {
        vec_free(&views[i].boundaries);
        vec_free(&views[i].operators);
        vec_free(&views[i].accumulations);
        vec_free(&views[i].after_backward);
        vec_free(&views[i].after_reduction);
    }
    free(views);
}
