// The engine's insides, shared by the files of this folder alone.
//
// Everything that takes time or can be held up is a Task. A host turns primitives into tasks and gives each its
// predecessors; a task starts when they have all finished. Communication also takes a seat in a meeting:
//
//   host:    issue A   issue B   issue C   sync ------------------.
//   stream:  [A compute]--------->[C compute]--.                  v
//   lane:              `-->[B all_reduce]------+--------------> (resume)
//                                 : seat
//                             (meeting) ...... the other members' seats
//
// A host's clock may run ahead of the agenda's: it only issues tasks, which wait for their time.
#ifndef LOCKSTEP_SIM_ENGINE_STATE_H
#define LOCKSTEP_SIM_ENGINE_STATE_H

#include "sim/engine/agenda.h"
#include "sim/engine/engine.h"
#include "sim/traffic.h"

typedef enum {
    TASK_WORK,   // Lasts for its duration. With none, it only joins its predecessors.
    TASK_PART,   // Has a seat in a meeting.
    TASK_LAUNCH, // Issues an operation that had to wait for its communicator.
    TASK_RESUME, // Lets a host go on.
    TASK_STEP,   // Ends when the host and the streams are all through with a step.
    TASK_ALARM,  // Ends the passages that sharing has slowed.
} TaskKind;

typedef enum { TASK_BLOCKED, TASK_DUE, TASK_MEETING, TASK_RUNNING, TASK_FINISHED } TaskState;

typedef struct Link {
    Task *task;
    struct Link *next;
} Link;

typedef struct {
    Trail *trail;
    const Site *site;
    int span; // Its number in the chronicle, from 1, or 0.
} PathMark;

typedef struct Tracer Tracer;
typedef struct Chronicler Chronicler;

struct Task {
    Time time; // The earliest start, then the planned end, then the end.
    Time duration;
    Time latency;
    Link *successors;
    Link first_link; // In its first predecessor's list. Most tasks need no other, and so touch less memory.
    union {
        Meeting *meeting;
        Task *next_spare;
        Time step_begin;
    };
    int rank;
    int index; // Its seat, or its thread.
    int blockers;
    int references;
    uint8_t kind, state, activity;
    bool in_backlog;
    uint8_t visits; // For the snapshot of a stuck run, as are the next two.
    int mark, walk;
    PathMark trace[]; // One, where the critical path is followed.
};

// A rank's queue on one communicator.
typedef struct {
    Task *tail;
    int group;
    int stream; // That whose later work waits for the tail anyway, or NONE.
    bool on_host;
    bool listed;
    bool set_up;
    Task *ready; // Where threads share the set-up: its end.
} Lane;

typedef struct {
    bool paired;
    int size;
    const int *ranks;
    int group;
    Lane *lanes;
    Sequence *sequences[MEET_LEAVE + 1]; // Those of all the members; messages' are looked up by their ends.
} Communicator;

typedef struct Connection {
    Task *deliveries[CONNECTION_SLOTS];
    unsigned sent;
} Connection;

typedef struct {
    int holder; // A thread, or NONE.
    Time free_since;
} Lock;

typedef struct {
    Task **streams; // The last task of each.
    Task **events;
    int stream_count;
    Task *last_gpu_work;
    Task *spare_tasks;
    VEC(Lane *) lanes;
    VEC(Task *) computing;
    int communicating;
    int backlog;
    int paused_thread;
    int first_thread, thread_count;
    int turns_taken;
    VEC(Lock) locks;
} RankState;

typedef struct {
    int rank;
    Time clock;
    Time step_begin;
    Task *waiting;
    bool ended;
    bool setting_up; // Its latest primitive was a PRIM_SET_UP.
    bool takes_turn; // When it next runs.
    bool foreseen;   // For the snapshot of a stuck run.
    // While it waits for another thread: with which primitive, for which turn, thread or lock, since when and where.
    bool parked;
    PrimitiveKind parked_on;
    int awaited;
    int64_t ticket;
    const Site *site;
} Thread;

typedef struct {
    const Workload *workload;
    EngineOptions options;
    Metrics *metrics;
    Error *error;
    bool failed;
    bool paused_too_long;
    Agenda agenda;
    Arena arena;
    RankState *ranks;
    Thread *threads;
    int threads_ended;
    int64_t tickets;

    int64_t tasks_made;
    Link *spare_links;
    int64_t open_seats;

    Communicator **group_communicators;

    Map directory; // Pairs' communicators, messages' sequences and connections, as indices into `entries`.
    VEC(void *) entries;
    VEC(Sequence *) sequences;

    Traffic traffic;
    Map route_places; // By sequence and operation, in `routes`.
    VEC(TrafficRoute *) routes;
    Task *alarm;
    Tracer *tracer;         // NULL unless the critical path is followed, which a chronicle needs too.
    Chronicler *chronicler; // Or NULL.
    int host_span;          // That in which the running host is busy, or 0.
} Engine;

// task.c

// The new task is held back until task_unblock is called for it once.
Task *task_new(Engine *engine, TaskKind kind, int rank, Time time);
void task_after(Engine *engine, Task *task, Task *predecessor);
void task_unblock(Engine *engine, Task *task, Time time);
void task_plan(Engine *engine, Task *task, TaskState state, Time time);
void task_retire(Engine *engine, Task *task);
void task_store(Engine *engine, Task **holder, Task *task);
// Makes `holder` stand for what it stood for and for `task`.
void task_add_to(Engine *engine, Task **holder, Task *task);
void task_drop(Engine *engine, Task *task);

// communicator.c
Communicator *communicator_for(Engine *engine, int rank, const Primitive *primitive, int *member);
Sequence *communicator_sequence(Engine *engine, Communicator *communicator, MeetingKind kind);
Sequence *message_sequence(Engine *engine, Communicator *communicator, MeetingKind kind, int rank,
                           const Operation *message, int *member);
Connection *connection_for(Engine *engine, Communicator *communicator, Sequence *sequence, int sender, int receiver);

// contention.c
void contention_begin(Engine *engine, Meeting *meeting);
// For a seat whose planned end has come, while its meeting has a passage: whether it must go on.
bool contention_holds(Engine *engine, const Task *task);
void contention_settle(Engine *engine);
void contention_wake(Engine *engine);

// path.c. All but the first need a tracer, so they are called through TRACE.
#define TRACE(function, engine, ...) ((engine)->tracer ? function(engine, __VA_ARGS__) : (void)0)
Tracer *path_begin(Engine *engine);
void path_end(Engine *engine, Stretches *path);
// The numbers of the spans that it runs through.
IntVec path_spans(const Engine *engine);
// Around each primitive.
void path_enter_host(Engine *engine, Thread *thread, const Primitive *primitive);
void path_leave_host(Engine *engine, const Thread *thread);
void path_resume_host(Engine *engine, const Thread *thread, const Task *wait);
void path_add_task(Engine *engine, Task *task);
void path_drop_task(Engine *engine, Task *task);
void path_follow(Engine *engine, Task *task, const Task *predecessor);
// The task may start at `time`, as far as whatever is running now is concerned.
void path_reach(Engine *engine, Task *task, Time time);
void path_start(Engine *engine, Task *task);
// The seat need wait no longer.
void path_release(Engine *engine, Task *task);
void path_finish(Engine *engine, Task *task);

// chronicler.c. Likewise through CHRONICLE.
#define CHRONICLE(function, engine, ...) ((engine)->chronicler ? function(engine, __VA_ARGS__) : (void)0)
Chronicler *chronicler_begin(Engine *engine);
void chronicler_end(Engine *engine, bool finished);
void chronicler_enter_host(Engine *engine, const Thread *thread, const Primitive *primitive);
void chronicler_leave_host(Engine *engine, const Thread *thread);
void chronicler_add_work(Engine *engine, const Thread *thread, Task *task);
void chronicler_add_seat(Engine *engine, const Thread *thread, Task *task);
void chronicler_start(Engine *engine, const Task *task);
void chronicler_release(Engine *engine, const Task *task);
void chronicler_finish(Engine *engine, const Task *task);

// host.c
void host_run(Engine *engine, int index);
Task *host_begin_wait(Engine *engine, Thread *thread);
void host_end_wait(Engine *engine, Thread *thread, Task *wait);
void host_order_work(Engine *engine, Thread *thread, const Primitive *primitive, Task *first);
void host_submit_work(Engine *engine, Thread *thread, const Primitive *primitive, Task *last);

// threads.c
void threads_perform(Engine *engine, Thread *thread, const Primitive *primitive);
// After a delay, lets the rank's other threads run up to the same time.
void threads_catch_up(Engine *engine, Thread *thread);
// Lets go the rank's parked threads that need wait no longer.
void threads_release(Engine *engine, const Thread *cause);
// Whether a parked thread waits for `other`.
bool thread_awaits(const Engine *engine, const Thread *thread, const Thread *other);

// issue.c
void issue_set_up(Engine *engine, Thread *thread, const Primitive *primitive);
void issue_communication(Engine *engine, Thread *thread, const Primitive *primitive);
void issue_leave(Engine *engine, Thread *thread, const Primitive *primitive);
// Takes the seats that the primitive would take, in the meetings that exist, and runs nothing.
void foresee_communication(Engine *engine, Thread *thread, const Primitive *primitive);

// snapshot.c
void snapshot_standstill(Engine *engine, Standstill *standstill);

#endif
