// Finds the known name nearest to a misspelt one.
#ifndef LOCKSTEP_BASE_SUGGEST_H
#define LOCKSTEP_BASE_SUGGEST_H

#include "base/text.h"

typedef struct {
    const char *typed;
    const char *best;
    int distance;
} Suggestion;

static inline Suggestion suggestion_for(const char *typed) {
    return (Suggestion){.typed = typed};
}

void suggestion_offer(Suggestion *suggestion, const char *candidate);
// "; did you mean 'x'?", or nothing if no candidate came close.
Phrase suggestion_text(const Suggestion *suggestion);

#endif
