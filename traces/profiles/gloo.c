// Gloo on CPUs. A worker thread is treated as a stream. No id ties its work to the call that asked for it, and
// no event shows the host waiting, so both are read from order, sizes and gaps.
#include "traces/profiles/timeline.h"

// Above any id of a GPU's stream.
#define FIRST_GLOO_STREAM ((int64_t)1 << 56)

enum { MOST_PENDING = 256, MOST_LANES = 64 };

static bool could_be_for(const CommInfo *work, const CommInfo *enqueue) {
    const Operation *a = &work->operation;
    const Operation *b = &enqueue->operation;
    // The call's first tensor is the output of an all-gather, so only these two have comparable sizes.
    bool sized = (a->kind == OP_ALL_REDUCE || a->kind == OP_BROADCAST) && a->bytes > 0 && b->bytes > 0;
    return a->kind == b->kind &&
           (!sized || a->bytes / dtype_info(a->dtype)->bytes == b->bytes / dtype_info(b->dtype)->bytes);
}

// The oldest call that fits, or else the latest: one reduce-scatter runs as several all-reduces.
static int take_enqueue(const Timeline *timeline, IntVec *pending, int latest, const Span *work) {
    int found = NONE;
    size_t kept = 0;
    vec_each (index, pending) {
        const Span *enqueue = &timeline->spans.items[*index];
        if (found == NONE && could_be_for(&timeline->comms.items[work->comm], &timeline->comms.items[enqueue->comm])) {
            found = *index;
        } else if (pending->count < MOST_PENDING || index > pending->items) {
            pending->items[kept++] = *index;
        }
    }
    pending->count = kept;
    return found == NONE ? latest : found;
}

// Sends and receives are recorded on the calling thread, where several can be open at once.
static int free_lane(Timeline *timeline, Map *last_span_of, const Span *span) {
    int stream = NONE;
    for (int lane = 0; lane < MOST_LANES; lane++) {
        stream = timeline_stream(
            timeline, FIRST_GLOO_STREAM + (timeline->thread_ids.items[span->thread] & UINT32_MAX) * MOST_LANES + lane);
        int last = map_get(last_span_of, stream);
        if (last == NONE || timeline->spans.items[last].end <= span->start) {
            break;
        }
    }
    map_put(last_span_of, stream, (int)(span - timeline->spans.items));
    return stream;
}

// Each group starts its workers together when it is made, so their ids are adjacent and in the groups' order.
static void name_groups(Timeline *timeline) {
    enum { WORKERS_OF_A_GROUP = 2, NEIGHBOURING_IDS = 2 };
    VEC(const StatedGroup *) groups = {0};
    Int64Vec workers = {0};
    Map group_of_worker = {0};
    vec_each (group, &timeline->groups) {
        if (group->on_host) {
            vec_push(&groups, group);
        }
    }
    vec_each (span, &timeline->spans) {
        if (span->kind == SPAN_GLOO_WORK && !is_message(timeline->comms.items[span->comm].operation.kind)) {
            vec_push(&workers, timeline->thread_ids.items[span->thread] & UINT32_MAX);
        }
    }
    vec_sort(&workers, compare_int64s);
    size_t distinct = 0;
    for (size_t i = 0; i < workers.count; i++) {
        distinct += !i || workers.items[i] != workers.items[i - 1];
    }
    size_t last = 0;
    for (size_t i = 0; i < workers.count; i++) {
        if (i && workers.items[i] != workers.items[i - 1] && groups.count > 1) {
            last += distinct == WORKERS_OF_A_GROUP * groups.count
                        ? group_of_worker.count % WORKERS_OF_A_GROUP == 0
                        : workers.items[i] - workers.items[i - 1] > NEIGHBOURING_IDS;
        }
        map_put(&group_of_worker, workers.items[i], (int)last);
    }
    vec_each (span, &timeline->spans) {
        if (span->kind != SPAN_GLOO_WORK || !groups.count) {
            continue;
        }
        CommInfo *info = &timeline->comms.items[span->comm];
        int index = map_get(&group_of_worker, timeline->thread_ids.items[span->thread] & UINT32_MAX);
        if (groups.count == 1 || (index != NONE && last + 1 == groups.count)) {
            const StatedGroup *group = groups.items[MAX(index, 0)];
            info->group_name = group->name;
            info->group_description = group->description;
            info->group_ranks = group->ranks;
        }
    }
    vec_free(&groups);
    vec_free(&workers);
    map_free(&group_of_worker);
}

void add_gloo_work(Timeline *timeline) {
    vec_each (work, &timeline->works) {
        if (work->activity == ACTIVITY_COMM) {
            return; // Beside NCCL, Gloo's time stays the host's.
        }
    }
    IntVec pending = {0};
    Map last_span_of_lane = {0};
    int latest = NONE;
    name_groups(timeline);
    vec_each (span, &timeline->spans) {
        if (span->kind == SPAN_ENQUEUE) {
            latest = (int)(span - timeline->spans.items);
            vec_push(&pending, latest);
        }
        int found = span->kind == SPAN_GLOO_WORK ? take_enqueue(timeline, &pending, latest, span) : NONE;
        if (found == NONE) {
            continue;
        }
        const Span *enqueue = &timeline->spans.items[found];
        CommInfo *info = &timeline->comms.items[span->comm];
        info->on_host = true;
        if (info->operation.kind == timeline->comms.items[enqueue->comm].operation.kind) {
            info->operation.peer = timeline->comms.items[enqueue->comm].operation.peer;
        }
        vec_push(&timeline->works, (Work){.start = span->start,
                                          .end = span->end,
                                          .issued = enqueue->start,
                                          .correlation = found,
                                          .stream = free_lane(timeline, &last_span_of_lane, span),
                                          .thread = enqueue->thread,
                                          .comm = span->comm,
                                          .call = NONE,
                                          .event = NONE,
                                          .activity = ACTIVITY_HOST_COMM});
    }
    vec_free(&pending);
    map_free(&last_span_of_lane);
}

// What a thread's own events show of it. Each list is ascending.
typedef struct {
    Int64Vec boundaries;    // Where an event starts or ends, outside operators.
    Int64Vec operators;     // The start and the end of each outermost one.
    Int64Vec accumulations; // Likewise.
    Int64Vec after_backward;
} HostView;

static size_t first_from(const Int64Vec *times, Time time) {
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

static void add_outermost(Int64Vec *intervals, const Span *span) {
    if (!intervals->count || vec_last(intervals) <= span->start) {
        vec_push(intervals, span->start);
        vec_push(intervals, span->end);
    }
}

static void add_to_view(HostView *view, const Span *span) {
    if (span->kind == SPAN_GLOO_WORK || (view->operators.count && span->start < vec_last(&view->operators))) {
        return;
    }
    vec_push(&view->boundaries, span->start);
    vec_push(&view->boundaries, span->end);
    if (span->kind == SPAN_OPERATOR) {
        add_outermost(&view->operators, span);
    } else if (span->kind == SPAN_ACCUMULATE) {
        add_outermost(&view->accumulations, span);
    } else if (follows_backward(span->kind) || span->kind == SPAN_STEP) {
        vec_push(&view->after_backward, span->kind == SPAN_STEP ? span->end : span->start);
    }
}

// The host waited, if at all, in the first gap between its events that reaches the end of the work.
static void find_wait(Timeline *timeline, const HostView *view, int index) {
    Work *work = &timeline->works.items[index];
    const Int64Vec *boundaries = &view->boundaries;
    Time called = timeline->spans.items[work->correlation].end;
    Time earliest = MAX(work->end, called + 1);
    size_t next = first_from(boundaries, called + 1);
    if (first_from(&view->accumulations, work->issued) % 2) {
        // DDP waits for its buckets only when the backward pass is over.
        size_t after = first_from(&view->after_backward, called);
        earliest = after < view->after_backward.count ? MAX(earliest, view->after_backward.items[after]) : earliest;
    } else if (next < boundaries->count && boundaries->items[next] > work->start &&
               (work->end - boundaries->items[next]) / 4 < (boundaries->items[next] - called) / 16) {
        // A worker that wakes the host can lose its core before it notes its own end.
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
    }
    free(views);
}
