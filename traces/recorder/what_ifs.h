// What-ifs on the recorder's files. They edit the job before it is written as a schedule, where the ranks are fixed
// and Gloo's measured times stand in place of the cost model.
#ifndef LOCKSTEP_TRACES_RECORDER_WHAT_IFS_H
#define LOCKSTEP_TRACES_RECORDER_WHAT_IFS_H

#include "traces/recorder/job.h"

// For a job that has been surveyed.
bool job_apply_what_ifs(Job *job, const Assignments *overrides, Error *error);

#endif
