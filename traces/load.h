// Reads whatever the user points at into a schedule.
#ifndef LOCKSTEP_TRACES_LOAD_H
#define LOCKSTEP_TRACES_LOAD_H

#include "traces/survey.h"

typedef struct {
    NameVec paths; // Files, folders, or "-".
    Assignments overrides;
    Origin preferred; // What to read where there are several kinds of file.
    bool takes_logs;  // They hold no schedule, so only a diagnosis can use them.
    // With this, logs of a failure can take the place of other kinds, and it is left with whichever gave way. It has
    // been initialised, and must live as long as the schedule does. Or NULL.
    Schedule *aside;
} LoadRequest;

// `schedule` has been initialised, and is the caller's to free even on failure.
bool load_input(const LoadRequest *request, Schedule *schedule, Error *error);

// The same for one format of what a survey has found. Any format of logs stands for them all.
bool load_format(Survey *survey, const Format *format, const Assignments *overrides, Schedule *schedule, Error *error);

// Says why nothing in it can be read, and gives false.
bool refuse_survey(const Survey *survey, const char *path, Error *error);

// Gives each rank its host from an MPI or Slurm host file, or from lines of "RANK HOST".
bool load_hosts(const char *path, Schedule *schedule, Error *error);

#endif
