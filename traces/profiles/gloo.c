// Gloo on CPUs. A worker thread is treated as a stream. No id ties its work to the call that asked for it, so
// that is read from order and sizes.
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
static int take_enqueue(const Timeline *timeline, IntVec *pending, int latest, const HostSpan *work) {
    int found = NONE;
    size_t kept = 0;
    vec_each (index, pending) {
        const HostSpan *enqueue = &timeline->spans.items[*index];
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
static int free_lane(Timeline *timeline, Map *last_span_of, const HostSpan *span) {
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
        if (span->kind == HOST_SPAN_GLOO_WORK && !is_message(timeline->comms.items[span->comm].operation.kind)) {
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
        if (span->kind != HOST_SPAN_GLOO_WORK || !groups.count) {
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
        if (span->kind == HOST_SPAN_ENQUEUE) {
            latest = (int)(span - timeline->spans.items);
            vec_push(&pending, latest);
        }
        int found = span->kind == HOST_SPAN_GLOO_WORK ? take_enqueue(timeline, &pending, latest, span) : NONE;
        if (found == NONE) {
            continue;
        }
        const HostSpan *enqueue = &timeline->spans.items[found];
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
