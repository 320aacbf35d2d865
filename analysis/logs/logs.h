// Diagnoses a run from its logs.
#ifndef LOCKSTEP_ANALYSIS_LOGS_LOGS_H
#define LOCKSTEP_ANALYSIS_LOGS_LOGS_H

#include "analysis/report.h"

void check_logs(const Schedule *schedule, Report *report);
// Improves the report on dumps with what the logs beside them say, if there are any and they are of the same run.
void consult_logs(const Schedule *schedule, Report *report);
// An `ok` on profiles or a schedule is withheld if the logs that were set aside cast doubt on it, and else names them.
void consult_logs_set_aside(const Schedule *schedule, const Schedule *aside, Report *report);

#endif
