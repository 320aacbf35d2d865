// Ranks sorted by the text that each comes to, and the `if` that gives each its own.
#ifndef LOCKSTEP_TRACES_PRINTER_EXCERPT_CASES_H
#define LOCKSTEP_TRACES_PRINTER_EXCERPT_CASES_H

#include "base/map.h"
#include "traces/printer/words.h"

typedef struct {
    Ranks ranks;
    Text text;
} Case;

typedef struct {
    VEC(Case) all;
    Map by_text;
} Cases;

// Empties the text, and gives the ranks that have it so far.
Ranks *case_of(Cases *cases, Text *text);
// Frees the cases.
void add_cases(Cases *cases, const Ranks *present, Text *text);
void cases_free(Cases *cases);

void add_indented(Text *text, const Text *body);

#endif
