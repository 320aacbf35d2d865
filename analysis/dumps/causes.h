// Diagnoses a job from its Flight Recorder dumps.
#ifndef LOCKSTEP_ANALYSIS_DUMPS_CAUSES_H
#define LOCKSTEP_ANALYSIS_DUMPS_CAUSES_H

#include "analysis/report.h"

void check_dumps(const Schedule *schedule, Report *report);

#endif
