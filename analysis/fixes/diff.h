// The difference between two versions of a file, as `patch` takes it.
#ifndef LOCKSTEP_ANALYSIS_FIXES_DIFF_H
#define LOCKSTEP_ANALYSIS_FIXES_DIFF_H

#include "base/text.h"

void write_diff(const char *path, const char *before, const char *after, Text *diff);

#endif
