// What every kind of profile shares, once its events are in timelines.
#ifndef LOCKSTEP_TRACES_PROFILES_PROFILES_H
#define LOCKSTEP_TRACES_PROFILES_PROFILES_H

#include "traces/format.h"
#include "traces/profiles/timeline.h"

typedef struct {
    // Runs for several files at once. It gives no timeline if the file was cut short before its first event.
    bool (*read)(InputFile *file, Interner *interner, Timelines *timelines, Error *error);
    // Given all files' timelines, in their order; or NULL.
    void (*number_ranks)(Timelines *timelines, Schedule *schedule);
} ProfileReader;

bool read_profiles(const ProfileReader *reader, InputFiles *files, const Assignments *overrides, Schedule *schedule,
                   Error *error);

// sets.c
// Marks the files that belong to other sets than the best, and says which that is.
void keep_one_set(const InputFiles *files, const Timelines *of_file, bool *left_out, Schedule *schedule);

#endif
