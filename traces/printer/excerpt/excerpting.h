// The state of an excerpt, shared by the files of this folder.
#ifndef LOCKSTEP_TRACES_PRINTER_EXCERPT_EXCERPTING_H
#define LOCKSTEP_TRACES_PRINTER_EXCERPT_EXCERPTING_H

#include "traces/language/parser.h"
#include "traces/printer/excerpt.h"
#include "traces/printer/excerpt/cases.h"

// Loops and `any_order`s, of which wrappers can add their own.
enum { OPEN_LOOP_LIMIT = 4 * NESTING_LIMIT };

typedef struct {
    const Outline *outline;
    const Excerpt *excerpt;
    int *new_rank; // By old rank, or NONE.
    Loop loops[OPEN_LOOP_LIMIT];
    const char *open_variables[OPEN_LOOP_LIMIT]; // Of the loops that are not unrolled.
    bool peers_around;                           // They are written as `(rank + 1) % world`.
    int64_t count;                               // The present clause's, from its cut.
    int64_t steps_left;
    bool failed;
} Excerpting;

// blocks.c
void add_clause(Excerpting *state, int clause, const Ranks *present, Text *text);
// As it stands, with its formulas worked out.
void add_statement(Excerpting *state, const Clause *clause, const Ranks *present, Text *text);
Text block_text(Excerpting *state, const Branch *branch, const Ranks *present);
bool words_mention(const Outline *outline, int first, int end, bool (*wanted)(const Expr *, int), int detail);

// loops.c
void add_loop(Excerpting *state, int clause, const Ranks *present, Text *text);

// words.c
// False if it depends on what only a run can tell. `rank` is a new one, here and below.
bool work_out(Excerpting *state, const Expr *formula, int rank, Value *value);
// False if the words are about ranks that are left out, as a message to one is.
// `stand_in` takes the place of a root that is.
bool add_words(Excerpting *state, int first, int end, int rank, int stand_in, Text *text);

#endif
