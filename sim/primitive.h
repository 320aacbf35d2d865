// What a host thread can ask of the engine. Frameworks' rules are expressed in these terms.
#ifndef LOCKSTEP_SIM_PRIMITIVE_H
#define LOCKSTEP_SIM_PRIMITIVE_H

#include "base/units.h"
#include "sim/operation.h"

typedef struct {
    const char *name;
    const int *members; // Global ranks, in the group's own order.
    int size;
    int true_size;   // More than `size` where a recording lacks some members.
    int stride;      // Profiles: how far apart the true members are then. 0 counts as 1.
    bool on_host;    // Gloo: no stream, no set-up and no buffering.
    bool inferred;   // A recording did not state the members.
    bool unnumbered; // A recording's sequence numbers do not agree between ranks.
} Group;

typedef enum {
    ACTIVITY_NONE,
    ACTIVITY_COMPUTE,
    ACTIVITY_COPY,
    ACTIVITY_COMM,
    ACTIVITY_HOST_COMPUTE, // Counts as compute, without a GPU.
    ACTIVITY_HOST_COMM,
    ACTIVITY_WAIT // The part of communication that is spent waiting for peers.
} Activity;

enum { NEEDS_ALL = -1 };

// NCCL's buffers hold this many messages of one connection, however small.
enum { CONNECTION_SLOTS = 8 };

// One operation of a PRIM_COMMUNICATE.
typedef struct {
    Operation operation;
    Time cost;          // From the last start that it waits for, to its end.
    int needs;          // The member of the group whose start it waits for, or NEEDS_ALL. A message needs its peer.
    float intensity;    // The part of its cost in which it loads links. With 0, its meeting shares none.
    bool buffered;      // It ends without waiting, while the connection has a free slot.
    uint8_t cost_grade; // How far the workload doubts its own cost. The metrics keep the highest.
} Part;

// A half-open range of a buffer.
typedef struct {
    int64_t first, end;
    const Site *site;
    int part; // The uses of a batch's parts have different numbers.
    int buffer;
    bool writes;
} BufferUse;

// A rank's threads interleave at PRIM_TURN: what a thread does from one until it blocks or comes to the next is one
// step.
typedef enum {
    PRIM_DELAY,       // The host is busy for `duration`.
    PRIM_WORK,        // `activity` on `stream` for `duration`.
    PRIM_COMMUNICATE, // `parts` on `group`, after the earlier work of `stream`.
    PRIM_RECORD,      // `event` now stands for the work that is in `stream`.
    PRIM_FORGET,      // `event` now stands for nothing.
    PRIM_STREAM_WAIT, // `stream` waits for `event`.
    PRIM_STREAM_JOIN, // `stream` waits for the work that is in `other_stream`.
    PRIM_SYNC_EVENT,  // The host waits for `event`,
    PRIM_SYNC_STREAM, // for `stream`,
    PRIM_SYNC_DEVICE, // for all its GPU work,
    PRIM_SYNC_GROUP,  // for its work on `group`,
    PRIM_SYNC_ALL,    // or for everything that its rank has issued.
    PRIM_LEAVE,       // Leaves `group`; if `blocking`, waits until every member has.
    PRIM_SIGNAL,      // Lets the thread that awaits `event` go on.
    PRIM_AWAIT,
    PRIM_MARK,   // After `duration`, the host passes the point `event`.
    PRIM_SET_UP, // What would block the host of this PRIM_COMMUNICATE before the issue, so that other threads can get
                 // ahead.
    PRIM_TURN,   // Waits until the rank has taken `event` - 1 turns, and takes one. With 0, as time has it.
    PRIM_START,  // Starts the thread `event`, which is dormant or has ended.
    PRIM_JOIN,   // Waits until the thread `event` is not running. With NONE, until no other of the rank is.
    PRIM_LOCK,   // Of the lock `event`, first come first served.
    PRIM_UNLOCK,
    PRIM_ALLOC, // The buffer `event`, on `stream`. These three matter only to races.
    PRIM_FREE,
    PRIM_RECORD_STREAM,
    PRIM_CHOOSE, // For the search alone, which must answer it.
    PRIM_STEP_BEGIN,
    PRIM_STEP_END,
    PRIM_END,
} PrimitiveKind;

typedef struct {
    PrimitiveKind kind;
    Activity activity;
    int stream; // Or NONE.
    int other_stream;
    int event; // A PRIM_COMMUNICATE is added to this event, unless it is NONE.
    int group;
    int member; // The rank's place in the group.
    int part_count;
    int use_count;
    const Part *parts;
    const BufferUse *uses; // Only where races are looked for.
    const Site *site;
    Time duration;
    Time launch;  // Host time before the work is issued.
    Time lead;    // From the issue until the GPU can have the work.
    Time latency; // From being free to start, to starting.
    Time timeout;
    bool blocking; // The host waits for the work.
    bool async;    // The stream's later work does not wait for it.
    bool serial;   // It starts after the rank's earlier operations on its communicator.
    bool paired;   // It uses the two ranks' own communicator, not the group's.
    bool sets_up;  // The communicator's first use blocks the host until every member has come.
    bool connects; // The first message in a direction blocks the host until the peer has issued its side.
} Primitive;

// A host thread. Streams, events and locks are numbered from 0 within its rank, whose threads stand in a row.
typedef struct {
    int rank;
    int stream_count;
    int event_count;
    bool dormant; // It runs only once a PRIM_START has named it.
} ThreadInfo;

// What the engine runs.
typedef struct {
    int world;
    const Group *groups;
    int group_count;
    const ThreadInfo *threads;
    int thread_count;
    void *context;
    // Gives the thread's next primitive, whose parts stay valid until the next call. False on bad input.
    bool (*next)(void *context, int thread, Primitive *primitive, Error *error);
} Workload;

#endif
