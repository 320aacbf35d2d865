// Ties GPU work to its launch, and communication to the annotations around that launch.
#include "traces/profiles/timeline.h"

static int compare_calls(const void *left, const void *right) {
    const CudaCall *a = left;
    const CudaCall *b = right;
    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->correlation, b->correlation);
}

// An enclosing span comes before what it encloses.
static int compare_spans(const void *left, const void *right) {
    const HostSpan *a = left;
    const HostSpan *b = right;
    if (a->start != b->start) {
        return ORDER(a->start, b->start);
    }
    return a->end != b->end ? ORDER(b->end, a->end) : ORDER(a->kind, b->kind);
}

// Takes from an annotation what the kernel's own arguments leave open.
static void complete(CommInfo *info, const CommInfo *around) {
    int peer = info->operation.peer;
    if (!info->has_arguments && (around->has_arguments || !info->named)) {
        *info = *around;
    }
    if (info->operation.peer == NONE) {
        info->operation.peer =
            peer == NONE && around->operation.kind == info->operation.kind ? around->operation.peer : peer;
    }
}

// Walks the calls and the spans together, keeping the communication spans that each thread is in.
static void describe_calls(Timeline *timeline, const Map *comm_of_call) {
    IntVec *open = memory_zeroed(timeline->thread_ids.count, sizeof *open);
    const HostSpan *spans = timeline->spans.items;
    size_t next = 0;
    for (size_t i = 0; i < timeline->calls.count; i++) {
        CudaCall *call = &timeline->calls.items[i];
        for (; next < timeline->spans.count && spans[next].start <= call->start; next++) {
            IntVec *stack = &open[spans[next].thread];
            while (stack->count && spans[vec_last(stack)].end < spans[next].end) {
                stack->count--;
            }
            if (spans[next].kind == HOST_SPAN_ENQUEUE || spans[next].kind == HOST_SPAN_COLLECTIVE) {
                vec_push(stack, (int)next);
            }
        }
        IntVec *stack = &open[call->thread];
        while (stack->count && spans[vec_last(stack)].end < call->end) {
            stack->count--;
        }
        call->in_collective = stack->count > 0;
        int comm = map_get(comm_of_call, i);
        for (size_t depth = stack->count; comm != NONE && depth > 0; depth--) {
            complete(&timeline->comms.items[comm], &timeline->comms.items[spans[stack->items[depth - 1]].comm]);
        }
    }
    for (size_t thread = 0; thread < timeline->thread_ids.count; thread++) {
        vec_free(&open[thread]);
    }
    free(open);
}

// A GPU's clock can be behind its host's, so that work seems to start before its launch. If it is ahead, much of
// the work seems to start the same long time after.
static void correct_gpu_clock(Timeline *timeline) {
    Int64Vec leads = {0};
    vec_each (work, &timeline->works) {
        if (work->call != NONE) {
            vec_push(&leads, work->issued - work->start);
        }
    }
    vec_sort(&leads, compare_int64s);
    // Not the very largest, which may be one bad record.
    Time lead = leads.count ? leads.items[leads.count - 1 - leads.count / 100] : 0;
    bool ahead =
        leads.count >= 100 && lead < -3 * CLOCK_SKEW && lead - leads.items[leads.count - leads.count / 5] < CLOCK_SKEW;
    lead = ahead ? lead + CLOCK_SKEW / 4 : MAX(lead, 0);
    vec_each (work, &timeline->works) {
        if (work->start + lead >= 0 && work->end < TIME_MAX - lead) {
            work->start += lead;
            work->end += lead;
        }
    }
    vec_free(&leads);
}

// Work is issued when its launch returns, unless the launch waits for it.
static void settle_issue(Work *work, const CudaCall *call) {
    bool must_wait = work->blocks || call->kind == CUDA_CALL_BLOCKING_COPY;
    work->blocks =
        must_wait ? work->end <= call->end + CLOCK_SKEW
                  : work->end <= call->end && work->activity == ACTIVITY_COPY && work->start - call->start > LONG_CALL;
    work->issued = work->blocks ? call->start : MAX(MIN(call->end, work->start), call->start);
}

void find_launches(Timeline *timeline) {
    Map call_by_correlation = {0};
    Map comm_of_call = {0};
    int64_t first_correlation = INT64_MAX;
    vec_sort(&timeline->calls, compare_calls);
    vec_sort(&timeline->spans, compare_spans);
    for (size_t i = timeline->calls.count; i-- > 0;) {
        int64_t correlation = timeline->calls.items[i].correlation;
        if (correlation != NONE) {
            map_put(&call_by_correlation, (uint64_t)correlation, (int)i);
            first_correlation = MIN(first_correlation, correlation);
        }
    }
    int fallback_thread = timeline->calls.count ? timeline->calls.items[0].thread : timeline_thread(timeline, 0);
    vec_each (work, &timeline->works) {
        work->call = map_get(&call_by_correlation, (uint64_t)work->correlation);
        if (work->call == NONE) {
            // Ids rise with each call, so a lower one than all in the file was launched before it began.
            bool queued_before =
                work->correlation != NONE && work->correlation < first_correlation && timeline->calls.count;
            work->issued = queued_before ? 0 : work->start;
            work->thread = fallback_thread;
            timeline->unlaunched++;
            continue;
        }
        work->issued = timeline->calls.items[work->call].start;
        work->thread = timeline->calls.items[work->call].thread;
        if (work->comm != NONE) {
            map_put(&comm_of_call, work->call, work->comm);
        }
    }
    describe_calls(timeline, &comm_of_call);
    correct_gpu_clock(timeline);
    vec_each (work, &timeline->works) {
        if (work->call != NONE) {
            settle_issue(work, &timeline->calls.items[work->call]);
        }
    }
    map_free(&call_by_correlation);
    map_free(&comm_of_call);
}

static int compare_starts(const void *left, const void *right) {
    const Work *a = left;
    const Work *b = right;
    if (a->start != b->start) {
        return ORDER(a->start, b->start);
    }
    return a->issued != b->issued ? ORDER(a->issued, b->issued) : ORDER(a->end, b->end);
}

static int compare_issues(const void *left, const void *right) {
    const Work *a = left;
    const Work *b = right;
    return a->issued != b->issued ? ORDER(a->issued, b->issued) : ORDER(a->first_need, b->first_need);
}

void order_work(Timeline *timeline) {
    Time *bounds = memory_zeroed(timeline->stream_ids.count, sizeof *bounds);
    vec_sort(&timeline->works, compare_starts);
    // Work that overlaps its predecessor gives up the shared time, which leaves their union as it was.
    vec_each (work, &timeline->works) {
        work->start = MAX(work->start, bounds[work->stream]);
        bounds[work->stream] = work->end = MAX(work->end, work->start);
        work->first_need = (int)(work - timeline->works.items); // Keeps this order through ties in the next sort.
    }
    // A stream runs its work in the order of issue.
    for (size_t i = timeline->works.count; i-- > 0;) {
        Work *work = &timeline->works.items[i];
        work->issued = MIN(work->issued, work->start);
        bounds[work->stream] = work->issued = MIN(work->issued, bounds[work->stream]);
    }
    vec_sort(&timeline->works, compare_issues);
    free(bounds);
}
