// Where the cost model does not take a cluster's keys at their word.
#ifndef LOCKSTEP_ANALYSIS_TIMING_COST_NOTES_H
#define LOCKSTEP_ANALYSIS_TIMING_COST_NOTES_H

#include "analysis/report.h"

// For a run that has used the cost model.
void note_ignored_keys(Report *report, const Schedule *schedule);

#endif
