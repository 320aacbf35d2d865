// A schedule's text, ready to be edited statement by statement. Statements are the outline's clauses.
#ifndef LOCKSTEP_ANALYSIS_FIXES_DRAFT_H
#define LOCKSTEP_ANALYSIS_FIXES_DRAFT_H

#include "traces/language/outline.h"

// Bytes of the text.
typedef struct {
    size_t begin, end;
} TextRange;

typedef struct {
    TextRange extent;
    int parent; // Or NONE.
    int branch; // Of the parent.
    int place;  // Among its siblings.
} Position;

typedef struct {
    const char *text;
    const char *newline;
    Outline outline;
    VEC(size_t) line_starts;
    Position *positions; // By clause.
    Arena arena;         // For the texts that are cut from it, and those that go into it.
} Draft;

// The draft must stay at its address, and is the caller's to free even on failure.
bool draft_parse(const char *file, const char *text, const Assignments *overrides, Draft *draft, Error *error);
void draft_free(Draft *draft);

#define draft_format(draft, ...) arena_format(&(draft)->arena, __VA_ARGS__)

// Of the words from `first` up to `end`.
TextRange extent_of_words(const Draft *draft, int first, int end);
const char *draft_text(Draft *draft, TextRange extent);
// The innermost clause that holds the site, which is one of `schedule`, a parse of the same text. Or NONE.
int clause_at(const Draft *draft, const Schedule *schedule, const Site *site);

static inline const Branch *branch_of(const Draft *draft, int clause, int branch) {
    return &draft->outline.clauses.items[clause].branches.items[branch];
}

static inline int branch_count(const Draft *draft, int clause) {
    return (int)draft->outline.clauses.items[clause].branches.count;
}

static inline const Token *token_at(const Draft *draft, int word) {
    return &draft->outline.words.items[word].token;
}

static inline int parent_of(const Draft *draft, int clause) {
    return draft->positions[clause].parent;
}

static inline int line_of(const Draft *draft, int clause) {
    return token_at(draft, branch_of(draft, clause, 0)->first)->site.line;
}

static inline const char *clause_text(Draft *draft, int clause) {
    return draft_text(draft, draft->positions[clause].extent);
}

// The word after the keyword: a thread's or a lock's name.
static inline const char *clause_name(const Draft *draft, int clause) {
    return token_at(draft, branch_of(draft, clause, 0)->first + 1)->text;
}

// NONE is no statement of any kind.
bool is_a(const Draft *draft, int clause, const char *keyword);
// The collective or message that it is, or OP_OTHER.
OpKind operation_of(const Draft *draft, int clause);
// A collective, a message or a batch.
bool communicates(const Draft *draft, int clause);
bool is_inside(const Draft *draft, int clause, int outer);
// The nearest clause around it with this keyword, or NONE.
int enclosing(const Draft *draft, int clause, const char *keyword);
// The one so many places on in the same block, or NONE.
int sibling(const Draft *draft, int clause, int distance);

// The word that is the option's key, or NONE.
int option_word(const Draft *draft, int clause, const char *key);
// Its value as it is written, or NULL.
const char *option_text(Draft *draft, int clause, const char *key);
// Whether both have it with the same value, or neither has it.
bool same_option(Draft *draft, int a, int b, const char *key);
// `wish`, or if the text has that word already, `wish` with a number.
const char *unused_name(Draft *draft, const char *wish);

#endif
