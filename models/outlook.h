// What can be told of a program without running it, so that the search need try only what can matter:
// which choices and which orders of threads can change the outcome, and which ranks are interchangeable.
#ifndef LOCKSTEP_MODELS_OUTLOOK_H
#define LOCKSTEP_MODELS_OUTLOOK_H

#include "models/schedule.h"
#include "sim/search/subject.h"

// What a search is after, besides hangs.
typedef struct {
    bool serial_gpu;
    bool races;
    bool marks;
} Focus;

typedef struct {
    Arena arena;
    int length;
    int names;
    Footprint *steps;  // By statement.
    bool *matters;     // By statement: for a `maybe`, an `any_order` and its parts, whether anything inside does.
    int *path_of_rank; // Ranks that every `if` on the rank alone sends the same way have one path.
    Footprint *ahead;  // By path, joined thread and statement.
    bool has_choices;  // Some choice matters.

    int *waiting_branch; // By statement: the option of a `maybe` that differs from the other only by waiting, or NONE.
    bool has_waiting_branches;
    bool waits_most; // They are all taken, and so are no choices.
} Outlook;

void outlook_init(Outlook *outlook, const Schedule *schedule, Focus focus);
void outlook_free(Outlook *outlook);
// All that can be done from the statement `at` on before the thread `name`, or NONE, has certainly been joined.
Footprint outlook_ahead(const Outlook *outlook, int rank, int at, int name);

// For each rank, the lowest with which it could change places. The caller frees it.
// With `alone`, the lowest that does the same by itself, whatever its peers and groups.
int *interchangeable_ranks(const Schedule *schedule, bool alone);

#endif
