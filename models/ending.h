// How a rank's process ended in a recorded run. Unless it finished, the rest of its program is unknown.
#ifndef LOCKSTEP_MODELS_ENDING_H
#define LOCKSTEP_MODELS_ENDING_H

#include "base/error.h"
#include "base/units.h"

typedef enum {
    ENDED_FINISHED,
    ENDED_RAISED,      // An exception of its own, or an exit status other than 0.
    ENDED_CRASHED,     // A fatal signal, such as a segmentation fault.
    ENDED_KILLED,      // It vanished while others lived.
    ENDED_STALLED,     // Its GPU stood still, and not for want of a peer.
    ENDED_STUCK,       // It stood still outside communication.
    ENDED_WAITING,     // It stood still in communication.
    ENDED_FAILED,      // Its communication failed, as by a timeout.
    ENDED_INTERRUPTED, // It was still moving when it was stopped, or when its file was read.
    ENDED_UNRECORDED,
    ENDING_KIND_COUNT
} EndingKind;

typedef struct {
    EndingKind kind;
    const char *detail; // Such as the exception, or the operation that it waited in. Or NULL.
    Time after;         // How long it had stood there, at least.
    const Site *site;   // Or NULL.
} RankEnding;

// Details that the analysis has words for.
#define DETAIL_EXIT "exit status "
#define DETAIL_SILENT "silent"

// The labels of statements that stand for calls which the language lacks.
#define LABEL_NEW_GROUP "new_group"
#define LABEL_SPLIT "split of all_to_all"

static inline const char *ending_name(EndingKind kind) {
    static const char *const names[ENDING_KIND_COUNT] = {"finished", "raised",  "crashed", "killed",      "stalled",
                                                         "stuck",    "waiting", "failed",  "interrupted", "unrecorded"};
    return names[kind];
}

#endif
