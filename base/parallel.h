// Runs independent jobs on all cores.
#ifndef LOCKSTEP_BASE_PARALLEL_H
#define LOCKSTEP_BASE_PARALLEL_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "base/memory.h"

// `scratch` is emptied before each job, and keeps its memory from one to the next.
typedef bool ParallelJob(void *context, size_t index, Arena *scratch, Error *error);

// On failure, gives the error of the lowest index that failed, whatever the number of cores.
bool parallel_for(size_t count, ParallelJob *job, void *context, Error *error);

#endif
