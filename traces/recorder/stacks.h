// The stacks that one file defines.
#ifndef LOCKSTEP_TRACES_RECORDER_STACKS_H
#define LOCKSTEP_TRACES_RECORDER_STACKS_H

#include "traces/recorder/log.h"
#include "traces/stack.h"

// Zero all but the first.
typedef struct {
    Interner *interner;
    Map by_id;
    VEC(Frame) frames;
    IntVec starts; // Of each stack, in `frames`.
    Map site_by_stacks;
    VEC(const Site *) sites;
    Arena arena;
} Stacks;

// Gives the new stack's index. Its frames follow, from the innermost.
int stacks_begin(Stacks *stacks);
void stacks_add_frame(Stacks *stacks, const char *file, int64_t line, const char *function);
// Takes a line of what Python's faulthandler wrote at a signal. The main thread's stack is the last.
void stacks_read_fault_line(Stacks *stacks, const char *line, Log *log);

// `outer` is the stack of the thread that this one works for, or NONE.
const Site *stacks_site(Stacks *stacks, int stack, int outer);
LastSeen stacks_sighting(Stacks *stacks, int stack);
void stacks_free(Stacks *stacks);

#endif
