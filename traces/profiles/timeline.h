// One rank's profile, on its way from events to programs:
//
//   events.c        streams the JSON, and keeps the events that matter
//   launches.c      ties GPU work to the calls that launched it
//   gloo.c          does the same for Gloo's worker threads; gloo_waits.c finds where the host waited for them
//   gradients.c     finds DDP's buckets, and when each of their gradients was ready
//   dependencies.c  infers what each piece of work and each blocking call waited for
//   delays.c        finds the driver's typical delays, and the stalls that nothing explains
//   hiccups.c       finds operators on CPUs that took far longer than in the other steps
//   programs.c      writes a program of durations and dependencies for each host thread
//   match.c         joins the ranks' communication, with align.c; meet.c keeps of each operation its transfer time
//   unshare.c       takes out of that what it lost to other transfers on the same links
#ifndef LOCKSTEP_TRACES_PROFILES_TIMELINE_H
#define LOCKSTEP_TRACES_PROFILES_TIMELINE_H

#include "models/schedule.h"
#include "traces/json_lenient.h"

// What is known of a piece of communication.
typedef struct {
    Operation operation;                                      // Its peer is a place in the group.
    const char *group_name, *group_description, *group_ranks; // Interned, or NULL.
    int group_size;                                           // Or 0.
    int stride;                                               // Between its first two ranks, or 0.
    bool named;                                               // The kind is from PyTorch, and not from a kernel's name.
    bool has_arguments;                                       // PyTorch stated the sizes and the group.
    bool on_host;
} CommInfo;

// A kernel, a copy, or an operation on one of Gloo's threads.
typedef struct {
    Time start, end;
    Time issued;
    Time free_at; // When all that it had to wait for on the GPU had ended.
    Time stall;
    int64_t correlation; // For Gloo, the span of the call that asked for it.
    int stream;
    int thread;
    int comm;                   // In `comms`, or NONE.
    int call;                   // Its launch, or NONE.
    int event;                  // What waits for it does so through this event; NONE if nothing does.
    int first_need, need_count; // In `needs`.
    uint8_t activity;
    bool blocks; // A copy that its launch waits for.
} Work;

typedef enum {
    CUDA_CALL_OTHER,
    CUDA_CALL_BLOCKING_COPY,
    CUDA_CALL_RECORD,
    CUDA_CALL_STREAM_WAIT,
    CUDA_CALL_SYNC_DEVICE,
    CUDA_CALL_SYNC_STREAM,
    CUDA_CALL_SYNC_EVENT
} CudaCallKind;

// Between a GPU's times and its host's.
#define CLOCK_SKEW (20 * MICROSECOND)
// A launch that lasts longer was held up.
#define LONG_CALL (30 * MICROSECOND)

// A call into CUDA or HIP.
typedef struct {
    Time start, end;
    int64_t correlation;
    int thread;
    uint8_t kind;
    bool in_collective; // PyTorch or NCCL made it while issuing one.
} CudaCall;

typedef enum {
    HOST_SPAN_OTHER,
    HOST_SPAN_OPERATOR,
    HOST_SPAN_STEP,
    HOST_SPAN_ENQUEUE,    // c10d::allreduce_
    HOST_SPAN_COLLECTIVE, // nccl:all_reduce, or record_param_comms
    HOST_SPAN_GLOO_WORK,  // gloo:all_reduce
    HOST_SPAN_ACCUMULATE, // DDP's hook runs inside it.
    HOST_SPAN_GRADIENT,   // The part of that which has the gradient's shape.
    HOST_SPAN_COPY_BACK,  // DDP copies a gradient out of its bucket.
    HOST_SPAN_OPTIMIZER,
    HOST_SPAN_DDP_FORWARD,
} HostSpanKind;

static inline bool follows_backward(HostSpanKind kind) {
    return kind >= HOST_SPAN_COPY_BACK;
}

// Something that a host thread was in.
typedef struct {
    Time start, end;
    int thread;
    int comm;          // Or NONE.
    uint32_t likeness; // Of an operator: a hash of its name and of its input's size.
    uint8_t kind;
} HostSpan;

// A cuda_sync event, which says what a call waited for.
typedef struct {
    int64_t correlation;
    int64_t record_correlation;
    int stream, awaited_stream; // Or NONE.
} SyncDetail;

typedef enum {
    HOST_MOVE_ISSUE,
    HOST_MOVE_BLOCK,
    HOST_MOVE_RESUME,
    HOST_MOVE_MARK,
    HOST_MOVE_BEGIN_STEP,
    HOST_MOVE_END_STEP
} HostMoveKind;

// Something that a host thread did at one instant.
typedef struct {
    Time time;
    int order; // For ties.
    int thread;
    HostMoveKind kind;
    int work; // What it issues, or resumes after; its place in `marks`; or NONE.
} HostMove;

// A piece of communication, once its statement is written.
typedef struct {
    Time start, end;
    Time drift;    // Of its rank's clock at this time, on top of the offset.
    Time released; // When the last rank that it waited for had started.
    CommInfo info;
    int stream, thread, statement;
    bool matched;
} TimedTransfer;

typedef struct {
    const char *name, *description, *ranks; // Interned.
    bool on_host;
} StatedGroup;

typedef struct {
    const char *path;
    const char *host;
    int rank;  // Or NONE.
    int world; // Or 0.
    VEC(StatedGroup) groups;
    JsonDamage damage;

    // Times count from the rank's first event, which was at `origin` on its own clock.
    Time origin, end;
    Time clock_offset;
    bool clock_is_known;
    Int64Vec thread_ids, stream_ids;
    Map threads, streams;

    VEC(Work) works;
    VEC(CudaCall) calls;
    VEC(HostSpan) spans;
    VEC(CommInfo) comms;
    VEC(SyncDetail) sync_details;
    IntVec needs;
    VEC(HostMove) moves;
    Statements marks;
    bool has_gpu_work;
    int timeless;   // GPU events that were dropped, since they have no times.
    int unlaunched; // GPU work whose launch is not in the file.
    Time launch_lead, dispatch_gap;
    Time unexplained; // The longest that one stream stood idle, in all, for no reason that the file shows.
    Int64Vec hiccups; // The start and the end of each one that the replay leaves out.
    Time hiccup_time;
    int hiccup_thread;

    int event_count;
    VEC(Statements) programs; // One for each thread; empty if it does nothing that matters.
    int first_thread;         // Its first statement is the delay before the rank's first event.
    VEC(TimedTransfer) transfers;
    int family_count;
    bool meets_others;
    Figures measured;
} Timeline;

// A merged file holds several ranks.
typedef VEC(Timeline) Timelines;

// timeline.c
Timeline timeline_empty(int rank);
// Once it has all its events, whose times counted from `base`.
void timeline_count_from_origin(Timeline *timeline, Time base);
int timeline_thread(Timeline *timeline, int64_t id);
int timeline_stream(Timeline *timeline, int64_t id);
void timeline_add_move(Timeline *timeline, HostMoveKind kind, int thread, Time time, int work);
// The thread is blocked from `from`, until `work` has ended or `until` at the latest.
void timeline_add_wait(Timeline *timeline, int thread, Time from, Time until, int work);
// Gives `work` an event, if it has none.
void timeline_await(Timeline *timeline, int work);
// The place of the first of these ascending times that is not before `time`, or their count.
size_t first_from(const Int64Vec *times, Time time);
// Frees what only the writing of the programs needs.
void timeline_trim(Timeline *timeline);
void timeline_free(Timeline *timeline);

typedef struct {
    Time time;
    Activity activity;
    int change;
} ActivityChange;

typedef VEC(ActivityChange) ActivityChanges;

void edges_add(ActivityChanges *edges, Activity activity, Time start, Time end);
// Frees the edges.
Figures edges_measure(ActivityChanges *edges);

bool read_events(Source *source, Interner *interner, Timelines *timelines, Error *error);
void find_launches(Timeline *timeline);
void add_gloo_work(Timeline *timeline);
void mark_gradients(Timeline *timeline, Interner *interner);
// Sorts the work by issue, and leaves no two of a stream overlapping.
void order_work(Timeline *timeline);
void find_gloo_waits(Timeline *timeline);
void infer_dependencies(Timeline *timeline);
void measure_delays(Timeline *timeline);
void find_hiccups(Timeline *timeline);
Time hiccups_within(const Timeline *timeline, int thread, Time from, Time until);
// `busy` has the rank's GPU work already, and is measured and freed.
void write_programs(Timeline *timeline, ActivityChanges *busy);
// The timelines are in order of rank. Adds the schedule's groups and notes.
void match_ranks(Timelines *timelines, Schedule *schedule);

#endif
