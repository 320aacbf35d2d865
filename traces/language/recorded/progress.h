// How far the ranks of a converted dump get. It is worked out from the operations, so that it follows an edit.
//
// A rank takes its operations in order. One finishes when all its members have reached one that matches, and nothing
// after the first that cannot finish does. Where the recorded run did otherwise, the operation is pinned.
#ifndef LOCKSTEP_TRACES_LANGUAGE_RECORDED_PROGRESS_H
#define LOCKSTEP_TRACES_LANGUAGE_RECORDED_PROGRESS_H

#include "models/schedule.h"

typedef enum { PIN_NONE, PIN_FINISHED, PIN_STUCK } Pin;

typedef struct {
    uint8_t **of;       // By rank and statement.
    bool *rest_unknown; // By rank: past its last operation, it joins whatever the others issue.
    bool *retires;      // By group: its operations end as PROGRESS_RETIRED.
} Pins;

// With no statements yet.
Pins pins_new(const Schedule *schedule, Arena *arena);

static inline Progress usual_end(const Pins *pins, int group) {
    return pins->retires[group] ? PROGRESS_RETIRED : PROGRESS_DONE;
}

// Pins under which settle_progress gives back the progress that the dumps show.
Pins find_pins(const Schedule *schedule, Arena *arena);
void settle_progress(Schedule *schedule, const Pins *pins);

// The end of the batch that starts here, or else of the one statement.
int batch_end(const Program *program, int first);

#endif
