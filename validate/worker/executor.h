// Runs a script on a back end. Each primitive means here what it means in sim/engine/host.c and sim/engine/issue.c.
#ifndef LOCKSTEP_VALIDATE_WORKER_EXECUTOR_H
#define LOCKSTEP_VALIDATE_WORKER_EXECUTOR_H

#include <stdatomic.h>

#include "validate/worker/backend.h"
#include "validate/worker/lane.h"

typedef struct {
    JournalEntry entry; // For work on a stream, the back end knows the rest.
    Time issued;
    int transfers_left; // Of a Gloo operation.
} ActionState;

typedef struct {
    IntVec actions; // Those that the event stands for.
    bool signalled;
} EventState;

typedef struct {
    pthread_mutex_t issuing; // Only one thread at a time may use a communicator.
    bool set_up;
    int last_action; // Or NONE.
    int last_stream;
} CommunicatorState;

enum { LOCK_COUNT = 64 };

// First come, first served.
typedef struct {
    int64_t drawn, served;
} TicketLock;

typedef struct {
    BackEnd *backend;
    Uplink *uplink;
    Script script;
    ThreadLane *threads, *channels;
    ThreadLane *teardown; // One for each communicator.

    // The state of a pass, under `mutex`. Nothing that can block is called while that is held.
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    ScriptPassKind pass;
    Time start, total;
    ActionState *actions;
    EventState *events;
    CommunicatorState *communicators;
    bool *connected;    // For each channel.
    IntVec issued;      // Communication, in the order of its issue.
    size_t watched;     // How many of the first of those are known to be over.
    int last_gpu_work;  // Or NONE. Kept only where GPU work is made to run in the order of its issue.
    Int64Vec farewells; // Meetings that the rank has left for without waiting.
    int strands_running;
    int *running; // For each thread.
    TicketLock locks[LOCK_COUNT];
    int turns_taken;
    Time next_turn_at;
    int64_t progress;
    int creating; // Communicators that are being made.
    Mishap fault;
    atomic_bool halted; // Hosts take no further action.
} Executor;

// A host thread in the middle of a strand.
typedef struct {
    Executor *executor;
    int thread;
    Time due; // Where its clock would stand if every sleep were exact.
    bool has_turn;
} Host;

void executor_init(Executor *executor, BackEnd *backend, Uplink *uplink);
void executor_free(Executor *executor);

// Each notes a fault if it fails. All ranks make the same calls.
void executor_load(Executor *executor, const Text *packed);
void executor_prepare(Executor *executor, ScriptPassKind pass);
// Returns when the rank has ended, which may be never.
void executor_run(Executor *executor);

// Only the first is kept.
void executor_note_fault(Executor *executor, MishapKind kind, int action, const char *text);
void executor_set_reach(Executor *executor, int action, ActionReach reach);

// host.c
// Performs a strand's actions. False if it was halted, or has noted a fault.
bool perform_from(Host *host, int first_action);
// Where GPU work is serial: makes the stream wait for the rank's last, whose place the action takes.
bool hold_back(Executor *executor, int stream, int index, Error *error);

// threads.c
void perform_among_threads(Host *host, const Action *action);
// Lets the next thread of a forced order go on. `blocks` says that this one is about to wait for something.
void pass_turn(Host *host, bool blocks);

// communication.c
bool create_communicator(Executor *executor, int communicator, bool connected, Error *error);
// All that blocks the host before the operation is issued.
bool prepare_action(Executor *executor, int index, Error *error);
bool issue_action(Executor *executor, int index, Error *error);
// The host waits for work that has been issued.
bool await_action(Executor *executor, int index, Error *error);
// For the rank's work on the group, or with NONE on all groups.
bool await_group(Executor *executor, int group, Error *error);
bool leave_group(Executor *executor, const Action *action, Error *error);

// watch.c, for a thread other than those that run the script.
// Looks for errors, wrong data and operations that have outlasted their timeout.
Beat executor_watch(Executor *executor, bool running);
// Where everything stands. `running` says that the order was to run the script.
void executor_journal(Executor *executor, bool running, Journal *journal);

#endif
