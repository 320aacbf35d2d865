// What one rank's process is given to run, and the journal that it gives back.
//
// A script holds the primitives of a rank's host threads, written out in advance, so that a worker needs no
// reader and no cursor, and spends no time on them while it is being timed.
#ifndef LOCKSTEP_VALIDATE_SCRIPT_H
#define LOCKSTEP_VALIDATE_SCRIPT_H

#include "sim/primitive.h"

// A primitive. Fields that have the same name mean the same.
typedef struct {
    Time duration, launch, latency, timeout;
    PrimitiveKind kind;
    Activity activity;
    int next; // Of its strand, or NONE.
    int stream;
    int object; // Its event, other stream, strand, thread, lock, turn or group; or the action that it sets up.
    int communicator;
    int group_size; // Of a PRIM_LEAVE.
    int first_transfer, transfer_count;
    bool blocking, async, sets_up, connects;
} Action;

// One operation of a PRIM_COMMUNICATE.
typedef struct {
    int64_t bytes;
    uint64_t stamp;   // Equal on the sides that match. Payloads are made from it, so mixed-up data shows.
    int channel;      // Transfers that must meet their peers' in order share one.
    int peer;         // The root or the other end, by its place in the communicator.
    int uneven_sizes; // All-to-all: where the members' sizes start in `sizes`, or NONE if they are equal.
    OpKind kind;
    int dtype, reduce;
    bool buffered;
    bool waits_for_all; // A rooted operation that a witness lets nobody leave before everybody has come.
} ScriptTransfer;

// A communicator of which the rank is a member.
typedef struct {
    uint64_t key; // The same on all members, and in later scripts that have the same communicator.
    int number;   // Among all of the job. A script lists its own in this order.
    int group;
    int size, member;
    int first_member;           // In `ranks`, as global ranks.
    int first_peer, peer_count; // In `ranks`, by their places: those with whom it exchanges messages.
    bool on_host, lazy;
} ScriptCommunicator;

// What a host thread does from one start to its end.
typedef struct {
    int thread;
    int first_action; // Or NONE.
    bool dormant;
} ScriptStrand;

typedef struct {
    int stream_count, event_count, thread_count, channel_count;
    bool warm;           // Communicators are connected before the run.
    bool callers_stream; // Collectives without async= go on the caller's stream, as they do from PyTorch 2.8.
    bool real_compute;   // Kernels do work of about their duration, which can be slowed, in place of waiting it out.

    // What a witness forces, where otherwise the machine decides.
    bool forced; // The host blocks where its primitives say, and nowhere else.
    bool serial_gpu;
    bool leaves_together;
} ScriptShape;

typedef struct {
    ScriptShape shape;
    VEC(Action) actions;
    VEC(ScriptTransfer) transfers;
    VEC(ScriptCommunicator) communicators;
    VEC(ScriptStrand) strands;
    IntVec ranks;
    Int64Vec sizes;
} Script;

void script_pack(const Script *script, Text *bytes);
// `script` is zeroed, and is the caller's to free.
bool script_unpack(const Text *bytes, Script *script);
void script_free(Script *script);

// One member's share of the bytes where the operation divides them, and otherwise all.
int64_t member_share(const ScriptTransfer *transfer, const ScriptCommunicator *communicator);
// The bytes that the two members of an all-to-all send each other.
int64_t all_to_all_share(const Script *script, const ScriptTransfer *transfer, const ScriptCommunicator *communicator,
                         int other);

// Gloo's operations involve no stream.
static inline bool runs_on_host(const Action *action) {
    return action->stream == NONE;
}

// One script is run several times.
typedef enum {
    PASS_CHECKED, // From the state that `init` names, with payloads checked. It is also the warm-up.
    PASS_TIMED,   // With the start and end of all work recorded.
    PASS_BARE,    // With the host's times alone, since recording the others takes time too.
} ScriptPassKind;

typedef enum {
    REACH_NONE,
    REACH_SETTING_UP, // The host waits for the communicator's other members.
    REACH_CALLING,    // The host is in the call.
    REACH_ISSUED,
    REACH_STARTED,
    REACH_DONE,
    REACH_WRONG, // It received data that was not meant for it.
} ActionReach;

typedef struct {
    Time begin, end; // From the start of the pass.
    ActionReach reach;
    bool holds_host;
} JournalEntry;

typedef enum { MISHAP_NONE, MISHAP_WRONG_DATA, MISHAP_TIMEOUT, MISHAP_ERROR, MISHAP_SIGNAL } MishapKind;

// The first thing that went wrong on a rank.
typedef struct {
    MishapKind kind;
    int action; // Or NONE.
    char text[512];
} Mishap;

typedef struct {
    bool finished;
    Time start; // By its machine's clock.
    Time total;
    Mishap fault;
} JournalHead;

typedef struct {
    JournalHead head;
    VEC(JournalEntry) entries; // One for each action. None unless a pass was run.
} Journal;

void journal_pack(const Journal *journal, Text *bytes);
bool journal_unpack(const Text *bytes, Journal *journal);

#endif
