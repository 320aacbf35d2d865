// What the executor needs of a machine, in CUDA's terms. validate/nccl/ and validate/mpi/ each provide it, and a
// worker is linked with one of them. Streams, markers, communicators and actions are named by their index.
#ifndef LOCKSTEP_VALIDATE_WORKER_BACKEND_H
#define LOCKSTEP_VALIDATE_WORKER_BACKEND_H

#include "validate/script.h"
#include "validate/worker/uplink.h"

typedef struct BackEnd BackEnd;

// A marker is a CUDA event that is recorded once in a pass. Each action has three.
typedef enum { MARKER_READY, MARKER_BEGIN, MARKER_END, MARKERS_PER_ACTION } MarkerRole;

static inline int marker_of(int action, MarkerRole role) {
    return action * MARKERS_PER_ACTION + (int)role;
}

// Each communicator has a stream of its own, after the script's.
static inline int own_stream(const Script *script, int communicator) {
    return script->shape.stream_count + communicator;
}

static inline int all_streams(const Script *script) {
    return own_stream(script, (int)script->communicators.count);
}

// How many GPUs there are to use.
int backend_probe(Error *error);
// Fills in the greeting's device, and its rank if the back end knows that better. NULL on failure.
BackEnd *backend_open(int local_rank, Uplink *uplink, Hello *hello, Error *error);
void backend_welcome(BackEnd *backend, const Welcome *welcome);
// After a finished run.
void backend_close(BackEnd *backend);
// After any other: aborts the communicators, whatever other threads are doing. The process must then end.
void backend_abort(BackEnd *backend);

// Each thread calls this before any of the following.
bool backend_enter(BackEnd *backend, Error *error);
// Keeps the communicators that the last script had too. The script stays valid until the next has been loaded.
bool backend_load(BackEnd *backend, const Script *script, Error *error);
// Forgets the last pass.
void backend_prepare(BackEnd *backend, ScriptPassKind pass);
// Times count from here.
bool backend_start(BackEnd *backend, Error *error);

bool backend_has_communicator(BackEnd *backend, int communicator);
// Blocks until all its members have come. `connected` leaves nothing for its first operations to do.
bool backend_create_communicator(BackEnd *backend, int communicator, bool connected, Error *error);
bool backend_destroy_communicator(BackEnd *backend, int communicator, Error *error);
// Whether first messages block the host by themselves. Otherwise the executor makes them do so.
bool backend_connects(const BackEnd *backend);

// These add to a stream, and return at once.
bool backend_record(BackEnd *backend, int stream, int marker, Error *error);
bool backend_wait(BackEnd *backend, int stream, int marker, Error *error);
bool backend_compute(BackEnd *backend, int stream, Time duration, Error *error);
// Records the action's MARKER_END after it, and in a timed pass its MARKER_BEGIN before it.
bool backend_communicate(BackEnd *backend, int stream, int action, Error *error);

// These block.
bool backend_sync_marker(BackEnd *backend, int marker, Error *error);
bool backend_sync_stream(BackEnd *backend, int stream, Error *error);
bool backend_sync_device(BackEnd *backend, Error *error);
// Carries out one transfer of a Gloo operation. False if it met a different one.
bool backend_transfer(BackEnd *backend, const Action *action, const ScriptTransfer *transfer);

// How far communication that was added to a stream has got.
ActionReach backend_reach(BackEnd *backend, int action);
// False if an operation has failed since it was issued. `progress` grows with any movement within operations.
bool backend_poll(BackEnd *backend, int64_t *progress, Error *error);
// Of a finished action in a timed pass.
bool backend_times(BackEnd *backend, int action, JournalEntry *entry, Error *error);

#endif
