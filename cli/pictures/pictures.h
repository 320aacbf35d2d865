// The flags that ask for pictures of a run.
#ifndef LOCKSTEP_CLI_PICTURES_PICTURES_H
#define LOCKSTEP_CLI_PICTURES_PICTURES_H

#include "cli/pictures/page.h"
#include "cli/result.h"
#include "cli/simulated.h"

extern const Flag FLAG_TIMELINE, FLAG_CHART, FLAG_DRAW_RANKS;

bool wants_pictures(const Options *options);
// Whether the flags make sense and the files could be written. It needs no input, and changes nothing.
bool check_pictures(const Options *options, Error *error);
bool draw_pictures(const Options *options, const Result *result, const Simulated *simulated, Error *error);

#endif
