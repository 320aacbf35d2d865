// What one rank's files say: its calls in order, and the last that was seen of it.
#ifndef LOCKSTEP_TRACES_RECORDER_LOG_H
#define LOCKSTEP_TRACES_RECORDER_LOG_H

#include <stdatomic.h>

#include "base/source.h"
#include "models/schedule.h"

enum { RECORDER_VERSION = 1, CALL_LIMIT = 20 * 1000 * 1000, DEFAULT_STREAM = 0 };

typedef enum {
    CALL_COMMUNICATE,
    CALL_WAIT,
    CALL_SYNC,
    CALL_RECORD,
    CALL_WAIT_EVENT,
    CALL_BACKWARD,
    CALL_STEP,
    CALL_NEW_GROUP,
    CALL_DESTROY,
    CALL_KIND_COUNT
} RecordedCallKind;

// Times are from the rank's start, or NONE.
typedef struct {
    Operation operation; // Every call has its site here. A peer is a global rank.
    Time at, returned;
    Time done; // When the operation was first known to be over.
    Time gpu;  // What the default stream spent on unrecorded work before it got to this call.
    int64_t stream;
    const char *error;
    const int64_t *splits; // An all-to-all's bytes to each member, and then from each.
    int thread;
    int group;    // Of the log's groups.
    int target;   // The call that it waits for, or whose group it destroys.
    int backward; // The backward pass that it is in.
    int batch;    // The first part of its batch, which stands for the whole.
    int uses;     // How many calls have it as their target.
    int tag;
    int meeting; // Of the job's.
    uint8_t kind;
    bool async;
    bool native; // Issued from C++, where waits cannot be seen.
    bool future; // Python took its future, whose waits cannot be seen either.
    bool whole_device;
    bool dropped; // It was refused, or its partner is not known.
} RecordedCall;

// A process group's backend for one kind of device.
typedef struct {
    const char *name, *description; // Interned.
    const int *ranks;               // Interned.
    int size;
    int generation; // How many groups of this name and these ranks were made before.
    int made_by;    // The call, or NONE.
    bool on_host;
    bool stands_in; // The script asked for NCCL.
    int joined;     // Of the job's groups, or NONE.
} LogGroup;

// The start or the end of a call.
typedef struct {
    int call;
    bool returns;
} CallMoment;

// An exception or an exit that the main thread was on its way out with.
typedef struct {
    bool seen;
    int status;        // Or NONE if it is not known yet.
    const char *error; // Or NULL.
    const Site *site;
    Time at;
} PendingExit;

// Where the main thread was seen.
typedef struct {
    const Site *site;
    bool parked; // In Python's own library, as on a queue or a lock, and so not waiting for the GPU.
} LastSeen;

typedef struct {
    const char *path;
    int rank, world, attempt;
    bool is_signal_part;
    const char *host, *torch;
    int64_t started; // By the wall clock.
    Time timeout;    // The longest of its groups'.
    bool eager, set_device, launch_blocking, captures;

    VEC(RecordedCall) calls;
    VEC(CallMoment) moments;
    VEC(LogGroup) groups;
    NameVec threads;
    Arena arena;

    Time last_record;
    Time quiet_for; // At its last record, or 0.
    bool steady;    // It was seen twice at one line in that spell.
    LastSeen last_seen;
    PendingExit leaving;
    bool ended;
    bool signalled;
    const char *fatal_signal; // As Python names it, or NULL for SIGTERM.
} Log;

// `calls_left` is shared by a job's files.
bool log_read(Source *source, Interner *interner, atomic_long *calls_left, Log *log, Error *error);
void log_free(Log *log);

static inline const LogGroup *log_group(const Log *log, const RecordedCall *call) {
    return &log->groups.items[call->group];
}

// The call whose waits and progress are this one's.
static inline RecordedCall *log_whole(const Log *log, const RecordedCall *call) {
    return &log->calls.items[call->batch == NONE ? call - log->calls.items : call->batch];
}

#endif
