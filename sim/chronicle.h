// Everything that happened in one run, for timelines and for the result store.
#ifndef LOCKSTEP_SIM_CHRONICLE_H
#define LOCKSTEP_SIM_CHRONICLE_H

#include "sim/primitive.h"

typedef enum {
    SPAN_COMPUTE, // On a stream, or on the host in a job without GPUs.
    SPAN_COPY,
    SPAN_HOST,      // The host thread is busy.
    SPAN_BLOCKED,   // It waits for its rank's own work, or for another thread.
    SPAN_OPERATION, // One rank's side of a collective or a message.
    SPAN_SET_UP,    // Likewise of making a communicator, connecting or leaving.
    SPAN_STEP,
} SpanKind;

typedef struct {
    Operation operation; // Every span has its site here, if it has one.
    Time issued;
    Time start;      // NONE if a stuck run never got to it.
    Time released;   // It has waited for others until then, and then transfers. NONE if it never got so far.
    Time end;        // NONE if it never finished.
    Time exposed;    // An operation's part of its rank's exposed communication. Those that run at once share it evenly.
    int64_t meeting; // Equal for the sides that meet, and from 1; otherwise 0.
    int64_t number;  // The meeting's, in its group or between its two ranks, from 1.
    int serial;      // Orders those that were issued at one time.
    int rank;
    int thread;  // Within the rank: the one that issued it.
    int stream;  // Or NONE.
    int group;   // Or NONE.
    int step;    // The rank's step in which it was issued, from 1, or 0.
    int awaited; // If it waited: the rank that came last, or in a stuck run the lowest that did not. Otherwise NONE.
    uint8_t kind;
    bool critical; // It lies on the critical path, in part at least. None does in a run that is stuck or cut.
} Span;

// About 450 MiB.
enum { SPAN_LIMIT = 4 * 1000 * 1000 };

// Ready for use when zeroed.
typedef struct Chronicle {
    VEC(Span) spans; // By rank, and then in the order of their issue.
    bool is_cut;     // The run had more than SPAN_LIMIT, and these are its first.
} Chronicle;

#endif
