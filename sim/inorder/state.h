// Shared by the files of this folder alone.
#ifndef LOCKSTEP_SIM_INORDER_STATE_H
#define LOCKSTEP_SIM_INORDER_STATE_H

#include "sim/inorder/inorder.h"
#include "sim/meeting.h"
#include "sim/traffic.h"

// A rank's queue on one communicator.
typedef struct {
    Time end;
    int group;
    bool listed, set_up;
} TimedLane;

// Where the engine has the latest task, this has the time at which that ends.
typedef struct {
    Time clock;
    Time *streams, *events;
    Time last_gpu_work;
    VEC(TimedLane *) lanes;
    Primitive primitive; // The latest.
    TimedLane *lane;     // Its lane, until its meetings are over,
    Time issued, end;    // and when it was issued and ends.
    int open_meetings;
    bool is_setting_up, ended;
} TimedHost;

typedef struct {
    Time start, cost;
    int needs;
    bool taken, buffered, connects;
} TimedSeat;

// The next meeting of a sequence, which is the only one that can be open.
typedef struct {
    MeetingKind kind;
    int group, size, taken;
    const int *ranks;
    TimedSeat *seats;
    TimedLane *lanes; // Of the communicator, if this is for its set-up.
    Operation model;
    float intensity;
    bool has_met;
    TrafficRoute *routes[OP_KIND_COUNT];
} TimedMeeting;

// When the latest buffered messages of a connection were received.
typedef struct {
    Time deliveries[CONNECTION_SLOTS];
    unsigned sent;
} TimedConnection;

typedef struct {
    Time begin, end;
    TimedMeeting *meeting;
    OpKind kind;
    float intensity;
    Passage *passage;
} LoneTransfer;

typedef struct {
    const Workload *workload;
    const EngineOptions *options;
    InOrderTimes *times;
    InOrderOutcome outcome; // INORDER_FINISHED until something speaks against it.
    TimedHost *hosts;
    IntVec ready;                          // The ranks that can be followed further.
    TimedMeeting **set_ups, **collectives; // By group.
    Map directory;                         // The other meetings and the connections, as indices into `entries`.
    VEC(void *) entries;
    VEC(TimedMeeting *) meetings;
    VEC(LoneTransfer) transfers;
    Traffic traffic;
    Arena arena;
} InOrder;

// Takes the rank to the meetings of its primitive, or first to its communicator's set-up.
void inorder_communicate(InOrder *run, int rank);
// Whether an open meeting lacks a member that has ended.
bool inorder_is_deserted(const InOrder *run);
bool inorder_fills_a_link(InOrder *run);

static inline Time inorder_start(const TimedHost *host, Time not_before) {
    const Primitive *primitive = &host->primitive;
    Time free = MAX(time_add(host->clock, primitive->lead), not_before);
    if (primitive->stream != NONE) {
        free = MAX(free, MAX(host->streams[primitive->stream], host->last_gpu_work));
    }
    return time_add(free, primitive->latency);
}

#endif
