// Picks words and numbers out of a line. Nothing here looks further than a fixed reach, so a long line costs linear
// time.
#ifndef LOCKSTEP_TRACES_LOGS_SCAN_H
#define LOCKSTEP_TRACES_LOGS_SCAN_H

#include "base/ranks.h"

enum { REACH = 1024 };

// Each skips blanks first, and moves on only if it succeeds. A blank in `words` stands for any number of them.
bool take(const char **at, const char *words);
bool take_number(const char **at, int64_t *number);
bool take_rank(const char **at, int *rank);
// "0, 1, 5". The caller frees them.
Ranks take_ranks(const char **at);

const char *skip_blanks(const char *at);
// Where the words end, if they stand within `reach` bytes; or NULL.
const char *after(const char *text, size_t reach, const char *words);
// Where the last of them begins that stands within REACH before `end`; or NULL.
const char *last_before(const char *start, const char *end, const char *words);
// NONE if the words or the number are not there.
int64_t number_after(const char *text, size_t reach, const char *words);
int rank_after(const char *text, size_t reach, const char *words);
// Whether any of the list, which ends with NULL, stands within REACH.
bool mentions(const char *text, const char *const *list);

bool is_letter(char c);
bool is_word_character(char c);

// From the header of PyTorch's C++ and launcher lines, "E307 14:02:11": seconds into the year, or NONE.
int64_t clock_at(const char *at);

#endif
