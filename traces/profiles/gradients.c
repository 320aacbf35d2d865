// DDP's hook runs as each gradient is accumulated, and the hook that fills a bucket launches its all-reduce. This
// labels those all-reduces, and marks where each gradient became ready and where it was needed, for buckets.c.
#include "traces/profiles/timeline.h"

#include <assert.h>

typedef struct {
    Time ready;
    Time launching;   // Host time that its hook then spent on buckets.
    Operation tensor; // Only its size and dtype.
} Gradient;

typedef struct {
    const HostSpan *call;
    Operation operation;
    int gradients; // How many of the pass's there were by then.
} Bucket;

// One backward pass.
typedef struct {
    Timeline *timeline;
    const char *label;
    const Map *comm_of_call;
    const HostSpan *hook; // The latest, or NULL.
    VEC(Gradient) gradients;
    VEC(Bucket) buckets;
    VEC(const HostSpan *) copies;
} Backward;

static bool is_within(const HostSpan *inner, const HostSpan *outer) {
    return outer && inner->thread == outer->thread && inner->end <= outer->end;
}

static int64_t elements_of(const Operation *tensor) {
    return MAX(tensor->bytes, 0) / dtype_info(tensor->dtype)->bytes;
}

// The spans of one thread that start a collective do not nest, so the latest before a launch is its own.
static int call_around(const Timeline *timeline, const IntVec *calls, const Work *work) {
    Time launched = work->call == NONE ? work->issued : timeline->calls.items[work->call].start;
    size_t low = 0;
    for (size_t high = calls->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (timeline->spans.items[calls->items[middle]].start <= launched) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    const HostSpan *call = low ? &timeline->spans.items[calls->items[low - 1]] : NULL;
    return call && call->thread == work->thread && launched <= call->end ? calls->items[low - 1] : NONE;
}

static Map find_comms_of_calls(const Timeline *timeline) {
    Map comm_of_call = {0};
    IntVec calls = {0};
    vec_each (span, &timeline->spans) {
        if (span->kind == HOST_SPAN_ENQUEUE) {
            vec_push(&calls, (int)(span - timeline->spans.items));
        }
    }
    vec_each (work, &timeline->works) {
        int call = work->comm == NONE ? NONE : call_around(timeline, &calls, work);
        if (call != NONE) {
            map_put(&comm_of_call, call, work->comm);
        }
    }
    vec_free(&calls);
    return comm_of_call;
}

// NULL where the call launched nothing, as on NCCL in a world of one.
static Operation *launched_by(const Backward *pass, const HostSpan *call) {
    int comm = map_get(pass->comm_of_call, call - pass->timeline->spans.items);
    return comm == NONE ? NULL : &pass->timeline->comms.items[comm].operation;
}

static void add_bucket(Backward *pass, const HostSpan *call) {
    assert(pass->timeline->comms.items);
    const Operation *launched = launched_by(pass, call);
    const Operation *operation = launched ? launched : &pass->timeline->comms.items[call->comm].operation;
    // Under find_unused_parameters, a map of those that were used follows the last bucket.
    if (operation->kind != OP_ALL_REDUCE || operation->dtype == dtype_named("int32")) {
        return;
    }
    Gradient *gradient = &vec_last(&pass->gradients);
    gradient->ready = MIN(gradient->ready, call->start);
    gradient->launching += MAX(call->end - call->start, 1);
    vec_push(&pass->buckets, (Bucket){call, *operation, (int)pass->gradients.count});
}

// Divides the bytes among the gradients as their shapes suggest, or else evenly.
static void share_out(Gradient *gradients, int count, int64_t bytes) {
    double weight = 0;
    for (int i = 0; i < count; i++) {
        weight += (double)elements_of(&gradients[i].tensor) + 1;
    }
    for (int i = 0; i < count; i++) {
        double own = (double)elements_of(&gradients[i].tensor) + 1;
        int64_t share = i + 1 == count || own >= weight ? bytes : (int64_t)((double)bytes * own / weight);
        gradients[i].tensor = (Operation){.bytes = share, .dtype = DTYPE_UNKNOWN};
        bytes -= share;
        weight -= own;
    }
}

// False if not even the buckets' sizes are known.
static bool settle_sizes(Backward *pass) {
    double excess = 0;
    vec_each (bucket, &pass->buckets) {
        if (bucket->operation.bytes <= 0) {
            return false;
        }
        excess += (double)elements_of(&bucket->operation);
    }
    vec_each (gradient, &pass->gradients) {
        // A scalar's shape is as empty as one that was not recorded.
        excess -= (double)MAX(elements_of(&gradient->tensor), 1);
        gradient->tensor.bytes = MAX(gradient->tensor.bytes, 0);
    }
    int first = 0;
    int64_t bytes = 0;
    for (size_t i = 0; excess != 0 && i < pass->buckets.count; i++) {
        const Bucket *bucket = &pass->buckets.items[i];
        const Operation *operation = &bucket->operation;
        // Without a dtype, the size is in elements.
        bytes = time_add(bytes, operation->bytes * (operation->dtype == DTYPE_UNKNOWN ? 4 : 1));
        if (i + 1 == pass->buckets.count || bucket[1].gradients > bucket->gradients) {
            share_out(pass->gradients.items + first, bucket->gradients - first, bytes);
            first = bucket->gradients;
            bytes = 0;
        }
    }
    return true;
}

static Statement *add_mark(Timeline *timeline, int name, int thread, Time time) {
    int index = (int)vec_push(&timeline->marks, statement_of(STMT_MARK, NULL));
    timeline_add_move(timeline, HOST_MOVE_MARK, thread, time, index);
    vec_last(&timeline->marks).name = name;
    return &vec_last(&timeline->marks);
}

static void write_marks(const Backward *pass) {
    int thread = pass->hook->thread;
    vec_each (bucket, &pass->buckets) {
        Operation *launched = launched_by(pass, bucket->call);
        if (launched) {
            launched->label = pass->label;
        }
    }
    vec_each (gradient, &pass->gradients) {
        Statement *mark = add_mark(pass->timeline, MARK_GRADIENT_READY, thread, gradient->ready);
        mark->operation.bytes = gradient->tensor.bytes;
        mark->operation.dtype = gradient->tensor.dtype;
        mark->duration = gradient->launching;
    }
    // With gradient_as_bucket_view nothing is copied, and all the buckets are waited for as the pass ends.
    size_t needs = pass->copies.count == pass->gradients.count ? pass->copies.count : 1;
    for (size_t i = 0; i < needs; i++) {
        add_mark(pass->timeline, MARK_GRADIENT_NEEDED, thread,
                 pass->copies.count ? pass->copies.items[i]->start : pass->hook->end);
    }
}

static void end_pass(Backward *pass) {
    // Under no_sync there are no buckets, and gradients after the last are not DDP's.
    pass->gradients.count = pass->buckets.count ? (size_t)vec_last(&pass->buckets).gradients : 0;
    if (pass->hook && pass->gradients.count && settle_sizes(pass)) {
        write_marks(pass);
    }
    pass->gradients.count = pass->buckets.count = pass->copies.count = 0;
    pass->hook = NULL;
}

static void take_span(Backward *pass, const HostSpan *span) {
    const CommInfo *comms = pass->timeline->comms.items;
    bool same_thread = pass->hook && pass->hook->thread == span->thread;
    if (span->kind == HOST_SPAN_ACCUMULATE && (same_thread || !pass->buckets.count)) {
        if (pass->copies.count || !same_thread) {
            end_pass(pass);
        }
        pass->hook = span;
        vec_push(&pass->gradients, (Gradient){.ready = span->end});
    } else if (span->kind == HOST_SPAN_COPY_BACK && same_thread) {
        vec_push(&pass->copies, span);
    } else if (span->kind == HOST_SPAN_DDP_FORWARD || span->kind == HOST_SPAN_STEP) {
        end_pass(pass);
    } else if (!is_within(span, pass->hook)) {
        if (span->kind == HOST_SPAN_OPTIMIZER) {
            end_pass(pass);
        }
    } else if (span->kind == HOST_SPAN_GRADIENT) {
        vec_last(&pass->gradients).tensor = comms[span->comm].operation;
    } else if (span->kind == HOST_SPAN_ENQUEUE) {
        add_bucket(pass, span);
    } else if (span->kind == HOST_SPAN_COLLECTIVE && pass->buckets.count &&
               is_within(span, vec_last(&pass->buckets).call) &&
               vec_last(&pass->buckets).operation.dtype == DTYPE_UNKNOWN && comms[span->comm].operation.bytes > 0) {
        vec_last(&pass->buckets).operation = comms[span->comm].operation;
    }
}

void mark_gradients(Timeline *timeline, Interner *interner) {
    // FSDP and users' own hooks launch all-reduces in the same place.
    bool is_ddp = false;
    vec_each (span, &timeline->spans) {
        is_ddp |= span->kind == HOST_SPAN_DDP_FORWARD || span->kind == HOST_SPAN_COPY_BACK;
    }
    if (!is_ddp) {
        return;
    }
    Map comm_of_call = find_comms_of_calls(timeline);
    Backward pass = {
        .timeline = timeline, .label = intern_string(interner, LABEL_BUCKET), .comm_of_call = &comm_of_call};
    vec_each (span, &timeline->spans) {
        take_span(&pass, span);
    }
    end_pass(&pass);
    vec_free(&pass.gradients);
    vec_free(&pass.buckets);
    vec_free(&pass.copies);
    map_free(&comm_of_call);
}
