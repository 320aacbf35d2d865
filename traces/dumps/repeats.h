// A training loop writes the same few entries over and over, with other numbers in them. So an entry that has been
// unpickled is kept as a form: its bytes, with a blank for each number. If the next bytes of the pickle fit a form, its
// blanks are filled in, and nothing else is unpickled. The forms to try are those that have followed the last one.
#ifndef LOCKSTEP_TRACES_DUMPS_REPEATS_H
#define LOCKSTEP_TRACES_DUMPS_REPEATS_H

#include "traces/dumps/pickle.h"

typedef struct Form Form;

// Set `pickle` and `arena`, and zero the rest.
typedef struct {
    const unsigned char *pickle;
    Arena *arena;
    Map by_text;
    VEC(Form *) forms;
    VEC(struct Blank) blanks;
    Form *last;
} Repeats;

// `bytes` made the entry, and did nothing else. It is changed whenever it is repeated.
void repeats_learn(Repeats *repeats, PickleInput bytes, Data entry);
// If the input goes on with a repeat, takes it and gives the entry.
bool repeats_take(Repeats *repeats, PickleInput *input, Data *entry);
// It can then learn anew.
void repeats_forget(Repeats *repeats);

#endif
