// Changes to a draft that keep its layout. The new texts must outlive the edits.
#ifndef LOCKSTEP_ANALYSIS_FIXES_EDITS_H
#define LOCKSTEP_ANALYSIS_FIXES_EDITS_H

#include "analysis/fixes/draft.h"

typedef struct {
    TextRange extent;
    const char *text;
} Edit;

// Ready for use once it has its draft.
typedef struct {
    Draft *draft;
    VEC(Edit) list;
    const char *setting; // The key of one that the text now sets, so that --set no longer does. Or NULL.
} Edits;

void edit_words(Edits *edits, int first, int end, const char *text);
// Puts the text, after a space, behind the words of a clause's branch and before its block.
void edit_append(Edits *edits, int clause, int branch, const char *text);
// Beside a batch rather than in it, and as one item with the clause if that is in an `any_order`.
void edit_before(Edits *edits, int clause, const char *statements);
void edit_after(Edits *edits, int clause, const char *statements);
void edit_replace(Edits *edits, int clause, const char *statements);
void edit_remove(Edits *edits, int clause);
// Puts one branch's statements in the place of the whole clause.
void edit_unwrap(Edits *edits, int clause, int branch);
// Adds the option or changes it, and with a NULL value removes it.
void edit_option(Edits *edits, int clause, const char *key, const char *value);
// Adds a line to the declarations at the top.
void edit_declare(Edits *edits, const char *declaration);
void edit_setting(Edits *edits, const char *key, const char *value);

// The clause's text without these options. The keys end with NULL.
const char *text_without(Draft *draft, int clause, const char *const *keys);
// False if two edits overlap.
bool edits_apply(const Edits *edits, Text *result);

#endif
