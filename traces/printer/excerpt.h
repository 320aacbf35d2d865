// Writes a part of a schedule as a schedule: some ranks, numbered afresh, and some of the statements and rounds.
//
// Formulas are worked out for the ranks that are kept, so parameters disappear, and so do branches that nobody takes.
#ifndef LOCKSTEP_TRACES_PRINTER_EXCERPT_H
#define LOCKSTEP_TRACES_PRINTER_EXCERPT_H

#include "traces/language/outline.h"

// What becomes of a clause. A zeroed one keeps it.
typedef struct {
    bool dropped;
    int branch_plus_one;               // This branch's statements take its place.
    int64_t first_rounds, last_rounds; // Left out of a loop.
    int64_t count;                     // In place of its `count=`, unless it is 0.
} Cut;

typedef enum { MARKS_NONE, MARKS_NEW, MARKS_KEPT } Marks;

typedef struct {
    const Ranks *ranks;
    const Cut *cuts;            // By clause.
    Marks marks;                // A statement can end in a comment that gives its line in the first text.
    const char *dropped_option; // One whose value is a name, or NULL.
} Excerpt;

// False if it is too long, or a formula cannot be worked out. The text need not be a valid schedule.
bool print_excerpt(const Outline *outline, const Excerpt *excerpt, Text *text);
// The line that a site's mark gives, or else its own.
int marked_line(const Site *site, Marks marks);
// 0 unless the clause is a loop whose count is a constant.
int64_t constant_rounds(const Outline *outline, int clause);

#endif
