// The formats that can be read. Each is a row of the table in load.c.
#ifndef LOCKSTEP_TRACES_FORMAT_H
#define LOCKSTEP_TRACES_FORMAT_H

#include "base/source.h"
#include "models/schedule.h"

typedef struct {
    const char *path;
    Source *opened;      // For standard input and pipes, which cannot be opened twice.
    const char *archive; // That holds it, or NULL,
    Extent stored;       // and where it was unpacked to.
    int64_t modified;    // In seconds.
    bool named;          // By the user, and not found in a folder or an archive.
    bool empty;
    bool stump; // It is named as a rank's file is, and too short or too blank for its format to be told.
} InputFile;

typedef VEC(InputFile) InputFiles;

// Copying a folder leaves its files in any order, up to this far apart.
enum { COPYING_SECONDS = 60 };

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

extern const Format CHAKRA_FORMAT;
extern const Format FLIGHT_RECORDER_FORMAT;
extern const Format KINETO_FORMAT;
extern const Format NSIGHT_FORMAT;
extern const Format RECORDER_FORMAT;
extern const Format SCHEDULE_FORMAT;
// These are read together, into LogFacts.
extern const Format JOB_LOG_FORMAT, NCCL_LOG_FORMAT, INSPECTOR_FORMAT, SPY_FORMAT, RAS_FORMAT;

// NULL past the last.
const Format *format_at(size_t index);
// NULL if none recognises it.
const Format *format_of(const Source *source);

// As in {"1": [0, 1]}, and nothing else. CHAKRA_FORMAT recognises these too.
bool lists_chakra_groups(const Source *source);

// Sets only the schedule's log facts, for logs that lie beside dumps.
bool read_log_facts(InputFiles *inputs, Schedule *schedule, Error *error);

// For recordings, which have no parameters.
bool apply_overrides(Schedule *schedule, const Assignments *overrides, Error *error);

#endif
