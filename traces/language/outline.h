// A schedule as it was written: its tokens, in statements and blocks. Whatever edits a schedule's text starts here.
//
// The parser notes each token that it takes and each formula that it reads, so the outline knows no statement's syntax.
#ifndef LOCKSTEP_TRACES_LANGUAGE_OUTLINE_H
#define LOCKSTEP_TRACES_LANGUAGE_OUTLINE_H

#include "models/schedule.h"
#include "traces/language/lexer.h"

// Some words, and the block that follows them. An `else` is left out, so a last branch may have no words.
typedef struct {
    int first, end;
    bool has_block;
    IntVec children;
} Branch;

// One statement. Only an `if` or a `maybe` has several branches.
typedef struct {
    VEC(Branch) branches;
    int depth;
} Clause;

typedef struct {
    Schedule schedule;
    Words words;
    VEC(Clause) clauses; // In the order of the text.
    IntVec top;
} Outline;

// The outline must stay at its address, and is the caller's to free even on failure.
bool outline_parse(const char *file, const char *text, const Assignments *overrides, Outline *outline, Error *error);
void outline_free(Outline *outline);

// Keywords and symbols; case is ignored.
bool word_is(const Outline *outline, int word, const char *text);

static inline bool clause_is(const Outline *outline, int clause, const char *keyword) {
    return word_is(outline, outline->clauses.items[clause].branches.items[0].first, keyword);
}

static inline bool clause_is_loop(const Outline *outline, int clause) {
    return clause_is(outline, clause, "for") || clause_is(outline, clause, "repeat");
}

// The word after this one, or after the formula that it starts.
static inline int word_after(const Outline *outline, int word) {
    return outline->words.items[word].formula ? outline->words.items[word].formula_end : word + 1;
}

// The text with the overrides written into it. Settings go at its end, so that they win and no line moves.
bool text_with_overrides(const char *file, const char *text, const Assignments *overrides, Text *result, Error *error);

#endif
