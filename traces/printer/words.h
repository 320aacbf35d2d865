// Values as a schedule has them. Each reads back as exactly what it was.
#ifndef LOCKSTEP_TRACES_PRINTER_WORDS_H
#define LOCKSTEP_TRACES_PRINTER_WORDS_H

#include "base/ranks.h"
#include "base/units.h"
#include "sim/operation.h"

Phrase exact_time(Time time);
Phrase exact_size(int64_t bytes);
void add_quoted(Text *text, const char *untrusted);
// As options, where they are not the defaults.
void add_reduce_op_and_label(Text *line, const Operation *operation);
// "[0, 2, 4..7]", in the order given.
void add_rank_list(Text *text, const int *ranks, size_t count);

// How far the peer is ahead in a ring of all ranks, the shorter way, and the formula for that.
int steps_around(int rank, int peer, int world);
Phrase peer_around(int rank, int peer, int world);

// A longer condition would pass the limit on an expression's size.
enum { RUNS_OF_A_CONDITION = 200 };

// A condition that holds for `ranks` from `first` on, and for no others of `among`, which includes them.
// Gives the index after the last rank that it covers, which is the count unless the ranks are very scattered.
size_t add_rank_condition(Text *text, const Ranks *ranks, size_t first, const Ranks *among);

#endif
