// A line that says how far a long job has got. It shows only on a terminal, and only after a second.
#ifndef LOCKSTEP_BASE_PROGRESS_H
#define LOCKSTEP_BASE_PROGRESS_H

#include <pthread.h>
#include <stdio.h>

#include "base/units.h"

typedef struct {
    FILE *terminal; // Or NULL.
    pthread_mutex_t lock;
    Time next; // When the line may be drawn again.
    bool shown;
} ProgressLine;

ProgressLine progress_on(FILE *file);
// Cheap enough to call often, and safe from several threads. `line` can be NULL.
void progress_show(ProgressLine *line, const char *format, ...) __attribute__((format(printf, 2, 3)));
void progress_clear(ProgressLine *line);

#endif
