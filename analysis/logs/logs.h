// Diagnoses a run from its logs.
#ifndef LOCKSTEP_ANALYSIS_LOGS_LOGS_H
#define LOCKSTEP_ANALYSIS_LOGS_LOGS_H

#include "analysis/report.h"

void check_logs(const Schedule *schedule, Report *report);
// Improves the report on dumps with what the logs beside them say, if there are any and they are of the same run.
void consult_logs(const Schedule *schedule, Report *report);

#endif
