// The recorder's Python module, which is built into the program.
#ifndef LOCKSTEP_TRACES_RECORDER_MODULE_H
#define LOCKSTEP_TRACES_RECORDER_MODULE_H

#include "base/error.h"

// Makes `folder` if need be, and sets this process's environment so that Python programs that it starts record there.
bool recorder_install(const char *folder, bool gloo_stands_in, Error *error);
// How many ranks have left a recording directly in the folder.
int recorder_count_ranks(const char *folder);

#endif
