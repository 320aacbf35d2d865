// What a recorded Python stack says about the user's own code.
#ifndef LOCKSTEP_TRACES_STACK_H
#define LOCKSTEP_TRACES_STACK_H

#include "models/schedule.h"

enum { MOST_FRAMES = 256 };

#define ISSUER_JOIN "Join"

typedef struct {
    const char *file, *function;
    int line;
    uint64_t hash; // The reader's to use.
} Frame;

// The frames go from the innermost outwards. NULL if none is Python's.
const Site *site_of_stack(Interner *interner, const Frame *const *frames, size_t count);
// As queue.py and threading.py are.
bool is_python_itself(const Frame *frame);

static inline bool is_same_line(const Site *a, const Site *b) {
    return a && b ? a->file == b->file && a->line == b->line : a == b;
}

// The first two stacks from which ranks came to one collective. Ready for use when zeroed.
typedef struct {
    const Site *sites[2];
    Ranks ranks[2];
} Callers;

void callers_add(Callers *callers, int rank, const Site *site);
// A note for the report if they came from different lines, or else NULL. It frees `callers`.
const char *callers_hint(Callers *callers, int64_t number, const char *group, Arena *arena);

#endif
