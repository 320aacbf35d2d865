// Tells what an event is, in the spellings of every Kineto release, and keeps what a replay needs of it.
#include "traces/profiles/event.h"

#include <string.h>

#include "traces/op_names.h"

void event_set_text(Event *event, EventKey key, const char *text, size_t length) {
    Text *kept = &event->texts[key - FIRST_TEXT_KEY];
    kept->count = 0;
    text_add_bytes(kept, text, key == EVENT_KEY_GROUP_RANKS ? length : MIN(length, LONGEST_TEXT));
    event->present |= (uint64_t)1 << key;
}

void event_free(Event *event) {
    for (int i = 0; i < TEXT_KEYS; i++) {
        vec_free(&event->texts[i]);
    }
}

static const char DESCRIBES_COLLECTIVE[] = "record_param_comms";

typedef enum { IS_IGNORED, IS_OPERATOR, IS_ANNOTATION, IS_CALL, IS_KERNEL, IS_COPY, IS_SYNC_DETAIL } Category;

static Category category_of(const char *name) {
    static const struct {
        const char *name;
        Category category;
    } categories[] = {{"cpu_op", IS_OPERATOR},  {"cuda_runtime", IS_CALL},     {"kernel", IS_KERNEL},
                      {"gpu_memcpy", IS_COPY},  {"gpu_memset", IS_COPY},       {"user_annotation", IS_ANNOTATION},
                      {"cuda_driver", IS_CALL}, {"cuda_sync", IS_SYNC_DETAIL}, {"Operator", IS_OPERATOR},
                      {"Runtime", IS_CALL},     {"Kernel", IS_KERNEL},         {"Memcpy", IS_COPY},
                      {"Memset", IS_COPY}};
    for (size_t i = 0; i < COUNT_OF(categories); i++) {
        if (strcmp(name, categories[i].name) == 0) {
            return categories[i].category;
        }
    }
    return IS_IGNORED;
}

static const char *interned_or_null(Interner *interner, const Event *event, EventKey key) {
    return *event_text(event, key) ? intern_string(interner, event_text(event, key)) : NULL;
}

static int small_number(int64_t number) {
    return number >= 0 && number <= WORLD_LIMIT ? (int)number : NONE;
}

static int peer_of(const Event *event, OpName name) {
    const char *argument = event_text(event, EVENT_KEY_CONCRETE_INPUTS);
    int64_t peer = name.peer;
    if (peer == NONE && is_message(name.kind)) {
        peer = event_number(event, name.kind == OP_SEND ? EVENT_KEY_TARGET_RANK : EVENT_KEY_SOURCE_RANK, NONE);
    }
    if (peer == NONE && starts_with(event_text(event, EVENT_KEY_NAME), "c10d::") &&
        (is_message(name.kind) || name.kind == OP_BROADCAST) && !parse_decimal(argument, strlen(argument), 1, &peer)) {
        peer = NONE;
    }
    return small_number(peer);
}

static int add_comm(Timeline *timeline, const Event *event, bool named, Interner *interner) {
    bool has_arguments = event_has(event, EVENT_KEY_COLLECTIVE);
    const char *text = event_text(event, has_arguments ? EVENT_KEY_COLLECTIVE : EVENT_KEY_NAME);
    OpName name = op_name_read(text);
    int dtype = dtype_recorded_as(event_text(event, has_arguments ? EVENT_KEY_DTYPE : EVENT_KEY_INPUT_TYPE));
    int64_t in = event_number(event, has_arguments ? EVENT_KEY_IN_ELEMENTS : EVENT_KEY_INPUT_DIMS, NONE);
    int64_t out = event_number(event, EVENT_KEY_OUT_ELEMENTS, NONE);
    int64_t elements = MAX(in, out);
    // The root's sizes rightly differ from the others', and so may those that stand for a coalesced block.
    bool comparable = elements > 0 && elements < TIME_MAX / 16 && !is_routed(name.kind, ROUTING_STAR) &&
                      name.kind != OP_BARRIER && !strstr(text, "coalesced");
    // The forms that take a list allow tensors of uneven sizes.
    comparable &= !is_routed(name.kind, ROUTING_RING) || strstr(text, "base");
    int group_size = small_number(event_number(event, EVENT_KEY_GROUP_SIZE, 0));
    CommInfo info = {.operation = {.kind = name.kind,
                                   .dtype = comparable ? dtype : DTYPE_UNKNOWN,
                                   .bytes = comparable ? elements * dtype_info(dtype)->bytes : SIZE_UNKNOWN,
                                   .by_elements = true,
                                   .peer = peer_of(event, name)},
                     .group_name = interned_or_null(interner, event, EVENT_KEY_GROUP_NAME),
                     .group_description = interned_or_null(interner, event, EVENT_KEY_GROUP_DESCRIPTION),
                     .group_ranks = interned_or_null(interner, event, EVENT_KEY_GROUP_RANKS),
                     .group_size = MAX(group_size, 0),
                     .named = named || has_arguments,
                     .has_arguments = has_arguments};
    return (int)vec_push(&timeline->comms, info);
}

static int stream_of(Timeline *timeline, const Event *event, EventKey key) {
    uint64_t stream = (uint64_t)event_number(event, key, event_number(event, EVENT_KEY_TID, 0));
    return timeline_stream(timeline, (int64_t)(((uint64_t)event_number(event, EVENT_KEY_DEVICE, 0) & 0xffff) << 32 |
                                               (stream & UINT32_MAX)));
}

static void add_work(Timeline *timeline, const Event *event, Category category, Time start, Time end,
                     Interner *interner) {
    const char *name = event_text(event, EVENT_KEY_NAME);
    bool communicates = category == IS_KERNEL && starts_with(name, "nccl");
    Activity activity = category == IS_KERNEL ? ACTIVITY_COMPUTE : ACTIVITY_COPY;
    timeline->has_gpu_work = true;
    vec_push(&timeline->works,
             (Work){.start = start,
                    .end = end,
                    .correlation = event_number(event, EVENT_KEY_CORRELATION, NONE),
                    .stream = stream_of(timeline, event, EVENT_KEY_STREAM),
                    .comm = communicates ? add_comm(timeline, event, false, interner) : NONE,
                    .call = NONE,
                    .event = NONE,
                    .activity = communicates ? ACTIVITY_COMM : activity,
                    .blocks = category == IS_COPY && strstr(name, "DtoH") && strstr(name, "Pageable")});
}

// NONE for a call that neither launches nor waits.
static int call_kind(const char *name) {
    static const struct {
        const char *part;
        int kind;
    } kinds[] = {{"Launch", CUDA_CALL_OTHER},
                 {"Query", NONE},
                 {"Get", NONE},
                 {"StreamWaitEvent", CUDA_CALL_STREAM_WAIT},
                 {"EventRecord", CUDA_CALL_RECORD},
                 {"DeviceSynchronize", CUDA_CALL_SYNC_DEVICE},
                 {"CtxSynchronize", CUDA_CALL_SYNC_DEVICE},
                 {"StreamSynchronize", CUDA_CALL_SYNC_STREAM},
                 {"EventSynchronize", CUDA_CALL_SYNC_EVENT},
                 {"Async", CUDA_CALL_OTHER},
                 {"Memcpy", CUDA_CALL_BLOCKING_COPY},
                 {"Free", CUDA_CALL_SYNC_DEVICE}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (strstr(name, kinds[i].part)) {
            return kinds[i].kind;
        }
    }
    return CUDA_CALL_OTHER;
}

static HostSpanKind span_kind(const Event *event) {
    static const struct {
        const char *prefix;
        HostSpanKind kind;
    } kinds[] = {{"aten::", HOST_SPAN_OPERATOR},
                 {"ProfilerStep#", HOST_SPAN_STEP},
                 {"c10d::", HOST_SPAN_ENQUEUE},
                 {"nccl:", HOST_SPAN_COLLECTIVE},
                 {"gloo:", HOST_SPAN_GLOO_WORK},
                 {"autograd::engine::evaluate_function: torch::autograd::AccumulateGrad", HOST_SPAN_ACCUMULATE},
                 {"torch::autograd::AccumulateGrad", HOST_SPAN_GRADIENT},
                 {"torch.distributed.ddp.reducer::copy_bucket_to_grad", HOST_SPAN_COPY_BACK},
                 {"Optimizer.", HOST_SPAN_OPTIMIZER},
                 {"DistributedDataParallel.forward", HOST_SPAN_DDP_FORWARD}};
    const char *name = event_text(event, EVENT_KEY_NAME);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (starts_with(name, kinds[i].prefix)) {
            return kinds[i].kind;
        }
    }
    bool describes = strcmp(name, DESCRIBES_COLLECTIVE) == 0 && event_has(event, EVENT_KEY_COLLECTIVE) &&
                     strcmp(event_text(event, EVENT_KEY_COLLECTIVE), "wait") != 0;
    return describes ? HOST_SPAN_COLLECTIVE : HOST_SPAN_OTHER;
}

static bool is_kept(HostSpanKind kind, bool keeps_operators) {
    return keeps_operators || (kind != HOST_SPAN_OTHER && kind != HOST_SPAN_OPERATOR);
}

bool event_may_need_arguments(const Event *event, bool keeps_operators) {
    if (!event_has(event, EVENT_KEY_CATEGORY) || !event_has(event, EVENT_KEY_NAME)) {
        return true;
    }
    Category category = category_of(event_text(event, EVENT_KEY_CATEGORY));
    if (category != IS_OPERATOR && category != IS_ANNOTATION) {
        return category != IS_IGNORED;
    }
    return is_kept(span_kind(event), keeps_operators) ||
           strcmp(event_text(event, EVENT_KEY_NAME), DESCRIBES_COLLECTIVE) == 0;
}

static void add_host_event(Timeline *timeline, const Event *event, Category category, HostSpan span,
                           bool keeps_operators, Interner *interner) {
    int kind = category == IS_CALL ? call_kind(event_text(event, EVENT_KEY_NAME)) : (int)span_kind(event);
    if (category == IS_CALL ? kind == NONE : !is_kept(kind, keeps_operators)) {
        return;
    }
    span.thread = timeline_thread(timeline, event_number(event, EVENT_KEY_TID, 0));
    if (category == IS_CALL) {
        vec_push(&timeline->calls, (CudaCall){span.start, span.end, event_number(event, EVENT_KEY_CORRELATION, NONE),
                                              span.thread, kind, false});
        return;
    }
    span.kind = kind;
    if (kind == HOST_SPAN_OPERATOR) {
        const char *name = event_text(event, EVENT_KEY_NAME);
        span.likeness =
            (uint32_t)hash_mix(hash_bytes(name, strlen(name)) + event_number(event, EVENT_KEY_INPUT_DIMS, 0));
    }
    bool has_size = kind == HOST_SPAN_ENQUEUE || kind == HOST_SPAN_COLLECTIVE || kind == HOST_SPAN_GLOO_WORK ||
                    kind == HOST_SPAN_GRADIENT;
    span.comm = has_size ? add_comm(timeline, event, true, interner) : NONE;
    vec_push(&timeline->spans, span);
}

static void add_sync_detail(Timeline *timeline, const Event *event) {
    bool on_stream = event_number(event, EVENT_KEY_STREAM, NONE) >= 0;
    bool on_event = event_number(event, EVENT_KEY_AWAITED_STREAM, NONE) >= 0;
    SyncDetail detail = {.correlation = event_number(event, EVENT_KEY_CORRELATION, NONE),
                         .record_correlation = event_number(event, EVENT_KEY_RECORD_CORRELATION, NONE)};
    detail.stream = on_stream ? stream_of(timeline, event, EVENT_KEY_STREAM) : NONE;
    detail.awaited_stream = on_event ? stream_of(timeline, event, EVENT_KEY_AWAITED_STREAM) : NONE;
    vec_push(&timeline->sync_details, detail);
}

const char *timeline_add_event(Timeline *timeline, const Event *event, bool keeps_operators, Interner *interner) {
    enum { MOST_STREAMS = 4096 };
    Category category = category_of(event_text(event, EVENT_KEY_CATEGORY));
    if (category == IS_IGNORED) {
        return NULL;
    }
    if (!event_has(event, EVENT_KEY_TS) || !event_has(event, EVENT_KEY_DUR)) {
        return "this event lacks a number for ts or dur";
    }
    Time start = event->numbers[EVENT_KEY_TS];
    Time duration = MAX(event->numbers[EVENT_KEY_DUR], 0);
    if (start < -TIME_MAX / 64 || start >= TIME_MAX || duration > TIME_MAX - start) {
        return "this event has a time that is out of range";
    }
    // CUPTI writes zeros where it has lost a record's times.
    if (start == 0 && duration == 0 && (category == IS_KERNEL || category == IS_COPY)) {
        timeline->timeless++;
        return NULL;
    }
    timeline->origin = MIN(timeline->origin, start);
    if (category == IS_KERNEL || category == IS_COPY) {
        add_work(timeline, event, category, start, start + duration, interner);
    } else if (category == IS_SYNC_DETAIL) {
        add_sync_detail(timeline, event);
    } else {
        timeline->end = MAX(timeline->end, start + duration);
        add_host_event(timeline, event, category, (HostSpan){.start = start, .end = start + duration}, keeps_operators,
                       interner);
    }
    return MAX(timeline->stream_ids.count, timeline->thread_ids.count) > MOST_STREAMS
               ? "a rank has more than 4096 streams or threads, which is the limit"
               : NULL;
}
