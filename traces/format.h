// The formats that can be read. Each is a row of the table in load.c.
#ifndef LOCKSTEP_TRACES_FORMAT_H
#define LOCKSTEP_TRACES_FORMAT_H

#include "base/source.h"
#include "models/schedule.h"

typedef struct {
    const char *path;
    Source *opened; // For standard input and pipes, which cannot be opened twice.
    bool empty;
} InputFile;

typedef VEC(InputFile) InputFiles;

// The caller closes it.
Source *input_open(InputFile *file, Error *error);

typedef struct {
    const char *name; // Plural.
    Origin origin;
    // Looks at the first chunk alone.
    bool (*recognises)(const Source *source);
    // The files are all of this format, or empty. `overrides` are the user's --set.
    bool (*read)(InputFiles *files, const Assignments *overrides, Schedule *schedule, Error *error);
} Format;

extern const Format FLIGHT_RECORDER_FORMAT;
extern const Format KINETO_FORMAT;
extern const Format RECORDER_FORMAT;
extern const Format SCHEDULE_FORMAT;

// For recordings, which have no parameters.
bool apply_overrides(Schedule *schedule, const Assignments *overrides, Error *error);

#endif
