// Infers what GPU work and blocking calls waited for. Profiles rarely say: cudaStreamWaitEvent names neither
// its stream nor its event. So the order of the calls proposes each edge, and the recorded times may veto it.
#include <string.h>

#include "traces/profiles/timeline.h"

#define ROUNDING (2 * MICROSECOND) // Older files have whole microseconds.

#define HAND_OVER (15 * MICROSECOND) // Work that starts this soon after other work has ended was waiting for it.

// A stream's launch queue holds about a thousand; a backlog of half that shows that it may have filled.
enum { QUEUE_DEPTH = 1024, DEEP_QUEUE = QUEUE_DEPTH / 2, QUEUE_CHECK_INTERVAL = 32, MOST_UNAWAITED = 64 };

typedef struct {
    IntVec works;  // Those issued so far, in order.
    IntVec stated; // What cuda_sync events say that its next work waits for.

} Stream;

typedef struct {
    int stream;        // Where it last launched anything but communication, or NONE.
    int last_work;     // Or NONE.
    int last_recorded; // What its latest event record stands for, or NONE.
} Caller;

// A cudaStreamWaitEvent that has not been tied to any work yet.
typedef struct {
    int thread;
    int works_before; // How many had been issued.
    int follows;      // The communication that the thread issued right before, or NONE,
    int stream;       // and the stream that had fed it.
} OpenWait;

typedef struct {
    Timeline *timeline;
    Work *works;
    int issued;
    Stream *streams;
    int stream_count;
    Caller *callers;
    VEC(OpenWait) open_waits;
    IntVec unawaited;  // Communication on streams of its own, oldest first.
    Time usual_launch; // A moving mean of those that were not held up.
    bool shows_enqueues;
    Map detail_of_call;
    Map issued_at_record;
} Inference;

// The stream's last work among the first `issued` that had ended by `time`, or NONE.
static int last_ended(const Inference *inference, int stream, int issued, Time time) {
    const IntVec *works = &inference->streams[stream].works;
    size_t low = 0;
    for (size_t high = works->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (works->items[middle] < issued && inference->works[works->items[middle]].end <= time) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low ? works->items[low - 1] : NONE;
}

static int tail_of(const Inference *inference, int stream) {
    return stream != NONE && inference->streams[stream].works.count ? vec_last(&inference->streams[stream].works)
                                                                    : NONE;
}

static bool ended_by(const Inference *inference, int work, Time time) {
    return work != NONE && inference->works[work].end <= time;
}

// Over all streams but one: the issued work that ended last in the interval, or NONE.
static int ended_last_in(const Inference *inference, int except, Time from, Time until) {
    int found = NONE;
    for (int stream = 0; stream < inference->stream_count; stream++) {
        int work = stream == except ? NONE : last_ended(inference, stream, inference->issued, until);
        if (work != NONE && inference->works[work].end > from) {
            found = work;
            from = inference->works[work].end;
        }
    }
    return found;
}

// The most recently fed other stream whose work, not communication, had all ended before `work` started.
static int latest_finished_tail(const Inference *inference, const Work *work) {
    int found = NONE;
    for (int stream = 0; stream < inference->stream_count; stream++) {
        int tail = tail_of(inference, stream);
        if (stream != work->stream && ended_by(inference, tail, work->start + ROUNDING) &&
            inference->works[tail].comm == NONE) {
            found = MAX(found, tail);
        }
    }
    return found;
}

static void add_need(Inference *inference, Work *work, int needed, Time *ready) {
    if (needed == NONE || inference->works[needed].stream == work->stream) {
        return;
    }
    timeline_await(inference->timeline, needed);
    vec_push(&inference->timeline->needs, needed);
    work->need_count++;
    *ready = MAX(*ready, inference->works[needed].end);
    if (work->comm != NONE && work->stream != inference->callers[work->thread].stream) {
        return; // The compute stream's own wait is still to come.
    }
    size_t kept = 0;
    vec_each (other, &inference->unawaited) {
        if (*other > needed || inference->works[*other].stream != inference->works[needed].stream) {
            inference->unawaited.items[kept++] = *other;
        }
    }
    inference->unawaited.count = kept;
}

static bool is_gather(const Inference *inference, int work) {
    int comm = work == NONE ? NONE : inference->works[work].comm;
    return comm != NONE && inference->timeline->comms.items[comm].operation.kind == OP_ALL_GATHER;
}

static bool is_side_stream(const Inference *inference, int stream, int main_stream) {
    return stream != NONE && inference->streams[stream].works.count < inference->streams[main_stream].works.count;
}

// A blocking collective is waited for at once. Of the rest the oldest is, except that gradients are left to last.
static int awaited_communication(const Inference *inference, const Work *work, const OpenWait *wait) {
    int found = NONE;
    int best = 0;
    vec_each (index, &inference->unawaited) {
        const Work *candidate = &inference->works[*index];
        if (*index >= wait->works_before || candidate->stream == work->stream ||
            candidate->end > work->start + ROUNDING) {
            continue;
        }
        bool reduces = op_info(inference->timeline->comms.items[candidate->comm].operation.kind)->reduces;
        bool prefetched = is_gather(inference, *index) && is_gather(inference, found);
        int score = *index == wait->follows && !prefetched ? 3 : 1 + (candidate->thread == wait->thread && !reduces);
        if (score > best) {
            best = score;
            found = *index;
        }
    }
    return found;
}

// Work that started late, right after other work ended, was waiting for that. With a wait call, more loosely so.
static int evident_need(const Inference *inference, const Work *work, Time ready, bool after_wait_call) {
    if (work->start - ready <= HAND_OVER) {
        return NONE;
    }
    return ended_last_in(inference, work->stream, after_wait_call ? ready : work->start - HAND_OVER,
                         work->start + ROUNDING);
}

static void spend_open_waits(Inference *inference, Work *work, Time *ready) {
    int evident = evident_need(inference, work, *ready, inference->open_waits.count > 0);
    add_need(inference, work, evident, ready);
    bool tried_tails = false;
    bool gathered = is_gather(inference, evident);
    for (size_t i = evident != NONE; i < inference->open_waits.count; i++) {
        const OpenWait *wait = &inference->open_waits.items[i];
        // A collective that a side stream has fed is waited for by that stream, as when FSDP prefetches.
        if (wait->follows != NONE && wait->stream != work->stream &&
            is_side_stream(inference, wait->stream, work->stream)) {
            continue;
        }
        int needed = awaited_communication(inference, work, wait);
        // Of several gathers in flight, one kernel needs the oldest; the others are prefetched.
        if (gathered && is_gather(inference, needed)) {
            continue;
        }
        gathered |= is_gather(inference, needed);
        if (needed == NONE && !tried_tails) {
            needed = latest_finished_tail(inference, work);
            tried_tails = true;
        }
        add_need(inference, work, needed, ready);
    }
    inference->open_waits.count = 0;
}

// Communication on a stream of its own starts after what its caller's stream held.
static void follow_caller(Inference *inference, Work *work, Time *ready) {
    int tail = tail_of(inference, inference->callers[work->thread].stream);
    add_need(inference, work,
             ended_by(inference, tail, work->start + ROUNDING) ? tail : latest_finished_tail(inference, work), ready);
    // The caller's stream may itself be waiting for an earlier operation, with no work of its own since.
    vec_each (wait, &inference->open_waits) {
        if (ended_by(inference, wait->follows, work->start + ROUNDING)) {
            add_need(inference, work, wait->follows, ready);
        }
    }
    add_need(inference, work, evident_need(inference, work, *ready, true), ready);
    if (inference->unawaited.count == MOST_UNAWAITED) {
        memmove(inference->unawaited.items, inference->unawaited.items + 1, --inference->unawaited.count * sizeof(int));
    }
    vec_push(&inference->unawaited, (int)(work - inference->works));
}

static void find_launch_wait(Inference *inference, int index) {
    const Work *work = &inference->works[index];
    const CudaCall *call = &inference->timeline->calls.items[work->call];
    bool long_call = call->end - call->start > LONG_CALL;
    if (work->blocks) {
        timeline_add_wait(inference->timeline, call->thread, call->start, call->end, index);
        return;
    }
    // A full launch queue, or an upload that waits for its stream before it stages its data.
    const IntVec *queue = &inference->streams[work->stream].works;
    int freed = last_ended(inference, work->stream, index, call->end);
    bool deep = queue->count > DEEP_QUEUE && inference->works[queue->items[queue->count - DEEP_QUEUE]].end > call->end;
    bool drained =
        long_call && work->activity == ACTIVITY_COPY && queue->count > 1 && freed == queue->items[queue->count - 2];
    if (freed != NONE && inference->works[freed].end > call->start && (deep || drained)) {
        // The call's own work is host time, as in any launch.
        timeline_add_wait(inference->timeline, call->thread, MIN(call->start + inference->usual_launch, call->end),
                          call->end, freed);
        return;
    }
    inference->usual_launch += long_call || deep ? 0 : (call->end - call->start - inference->usual_launch) / 8;
    if (queue->count > QUEUE_DEPTH && queue->count % QUEUE_CHECK_INTERVAL == 0) {
        // The queue had room, but under a what-if it may not.
        int oldest = queue->items[queue->count - 1 - QUEUE_DEPTH];
        if (ended_by(inference, oldest, call->start)) {
            timeline_add_wait(inference->timeline, call->thread, call->start, call->start, oldest);
        }
    }
}

static void issue(Inference *inference, int index) {
    Timeline *timeline = inference->timeline;
    Work *work = &inference->works[index];
    Stream *stream = &inference->streams[work->stream];
    Caller *caller = &inference->callers[work->thread];
    int previous = tail_of(inference, work->stream);
    Time ready = previous == NONE ? work->issued : MAX(work->issued, inference->works[previous].end);
    work->first_need = (int)timeline->needs.count;
    vec_each (needed, &stream->stated) {
        add_need(inference, work, ended_by(inference, *needed, work->start + CLOCK_SKEW) ? *needed : NONE, &ready);
    }
    stream->stated.count = 0;
    if (work->activity == ACTIVITY_COMM && work->stream != caller->stream) {
        // Before there were c10d:: events, nothing encloses the wait that precedes a collective's launch.
        inference->open_waits.count -= !inference->shows_enqueues && inference->open_waits.count;
        follow_caller(inference, work, &ready);
    } else if (work->activity != ACTIVITY_HOST_COMM) {
        spend_open_waits(inference, work, &ready);
        caller->stream = work->stream;
    }
    work->free_at = previous == NONE ? 0 : inference->works[previous].end;
    for (int i = 0; i < work->need_count; i++) {
        work->free_at = MAX(work->free_at, inference->works[timeline->needs.items[work->first_need + i]].end);
    }
    caller->last_work = index;
    vec_push(&stream->works, index);
    inference->issued++;
    timeline_add_move(timeline, HOST_MOVE_ISSUE, work->thread, work->issued, index);
    bool last_of_call = (size_t)index + 1 == timeline->works.count || inference->works[index + 1].call != work->call;
    if (work->call != NONE && last_of_call && timeline->calls.items[work->call].start <= work->issued) {
        find_launch_wait(inference, index);
    }
}

static const SyncDetail *detail_of(const Inference *inference, const CudaCall *call) {
    int index = map_get(&inference->detail_of_call, (uint64_t)call->correlation);
    return index == NONE ? NULL : &inference->timeline->sync_details.items[index];
}

static int stated_need(const Inference *inference, const SyncDetail *detail) {
    int issued = map_get(&inference->issued_at_record, (uint64_t)detail->record_correlation);
    return issued == NONE ? NONE : last_ended(inference, detail->awaited_stream, issued, TIME_MAX);
}

static void stream_wait(Inference *inference, const CudaCall *call) {
    const SyncDetail *detail = detail_of(inference, call);
    int last = inference->callers[call->thread].last_work;
    if (detail && detail->stream != NONE && detail->awaited_stream != NONE && stated_need(inference, detail) != NONE) {
        vec_push(&inference->streams[detail->stream].stated, stated_need(inference, detail));
    } else if (!call->in_collective && inference->open_waits.count < MOST_UNAWAITED) {
        bool after_comm = last != NONE && inference->works[last].comm != NONE;
        vec_push(&inference->open_waits, (OpenWait){call->thread, inference->issued, after_comm ? last : NONE,
                                                    inference->callers[call->thread].stream});
    }
}

static void wait_if_ended(Inference *inference, const CudaCall *call, int work) {
    if (ended_by(inference, work, call->end + CLOCK_SKEW)) {
        timeline_add_wait(inference->timeline, call->thread, call->start, call->end, work);
    }
}

static void host_sync(Inference *inference, const CudaCall *call) {
    const SyncDetail *detail = detail_of(inference, call);
    const Caller *caller = &inference->callers[call->thread];
    if (call->kind == CUDA_CALL_SYNC_DEVICE) {
        for (int stream = 0; stream < inference->stream_count; stream++) {
            int tail = tail_of(inference, stream);
            wait_if_ended(inference, call,
                          tail != NONE && inference->works[tail].activity != ACTIVITY_HOST_COMM ? tail : NONE);
        }
        return;
    }
    if (call->kind == CUDA_CALL_SYNC_EVENT) {
        wait_if_ended(inference, call,
                      detail && detail->awaited_stream != NONE ? stated_need(inference, detail)
                                                               : caller->last_recorded);
    } else {
        wait_if_ended(inference, call,
                      tail_of(inference, detail && detail->stream != NONE ? detail->stream : caller->stream));
        // The stream may hold nothing but waits since its last work, as after a barrier.
        vec_each (wait, &inference->open_waits) {
            wait_if_ended(inference, call, wait->thread == call->thread ? wait->follows : NONE);
        }
    }
    if (call->end - call->start > LONG_CALL) {
        wait_if_ended(inference, call, ended_last_in(inference, NONE, call->start, call->end + ROUNDING));
    }
}

static void make_call(Inference *inference, const CudaCall *call) {
    Caller *caller = &inference->callers[call->thread];
    if (call->kind == CUDA_CALL_RECORD) {
        caller->last_recorded = call->in_collective ? caller->last_recorded : tail_of(inference, caller->stream);
        if (inference->detail_of_call.count) {
            map_put(&inference->issued_at_record, (uint64_t)call->correlation, inference->issued);
        }
    } else if (call->kind == CUDA_CALL_STREAM_WAIT) {
        stream_wait(inference, call);
    } else if (call->kind >= CUDA_CALL_SYNC_DEVICE) {
        host_sync(inference, call);
    }
}

// Whether the work was issued before the call was made. Within one microsecond, their ids tell.
static bool precedes(const Work *work, const CudaCall *call) {
    return work->issued != call->start ? work->issued < call->start : work->correlation <= call->correlation;
}

void infer_dependencies(Timeline *timeline) {
    Inference inference = {.timeline = timeline,
                           .works = timeline->works.items,
                           .streams = memory_zeroed(timeline->stream_ids.count, sizeof(Stream)),
                           .stream_count = (int)timeline->stream_ids.count,
                           .callers = memory_zeroed(timeline->thread_ids.count, sizeof(Caller))};
    for (size_t i = 0; i < timeline->thread_ids.count; i++) {
        inference.callers[i] = (Caller){NONE, NONE, NONE};
    }
    for (size_t i = 0; i < timeline->sync_details.count; i++) {
        map_put(&inference.detail_of_call, (uint64_t)timeline->sync_details.items[i].correlation, (int)i);
    }
    vec_each (span, &timeline->spans) {
        inference.shows_enqueues |= span->kind == HOST_SPAN_ENQUEUE;
    }
    for (size_t call = 0; call < timeline->calls.count || (size_t)inference.issued < timeline->works.count;) {
        bool work_left = (size_t)inference.issued < timeline->works.count;
        if (call == timeline->calls.count ||
            (work_left && precedes(&inference.works[inference.issued], &timeline->calls.items[call]))) {
            issue(&inference, inference.issued);
        } else {
            make_call(&inference, &timeline->calls.items[call++]);
        }
    }
    for (int i = 0; i < inference.stream_count; i++) {

        vec_free(&inference.streams[i].works);
        vec_free(&inference.streams[i].stated);
    }
    free(inference.streams);
    free(inference.callers);
    vec_free(&inference.open_waits);
    vec_free(&inference.unawaited);
    map_free(&inference.detail_of_call);
    map_free(&inference.issued_at_record);
}
