// The values of whatif's axes. For the files of whatif alone.
#ifndef LOCKSTEP_ANALYSIS_WHATIF_AXIS_H
#define LOCKSTEP_ANALYSIS_WHATIF_AXIS_H

#include "analysis/whatif/whatif.h"

// `axis->values` is the caller's to free even on failure.
bool axis_read(const Assignment *given, bool ranges, Arena *arena, Axis *axis, Error *error);
// At most `count` round values, from one end of the range to the other.
NameVec range_values(Range range, int count, Arena *arena);
// Of a value that range_values gave.
double range_number(Range range, const char *value);

#endif
