// Findings about models, in the words of the training loop.
#ifndef LOCKSTEP_ANALYSIS_FRAMEWORK_EXPLAIN_H
#define LOCKSTEP_ANALYSIS_FRAMEWORK_EXPLAIN_H

#include "analysis/report.h"
#include "models/execution/execution.h"
#include "models/framework/framework.h"

// Once a run is over: rewords the findings of its standstill, and says where PyTorch raises.
void explain_models(const Execution *execution, Report *report);
// Once a check is over: rewords races in DDP's buckets, and qualifies an `ok` under which ranks raise.
bool conclude_about_models(const Schedule *schedule, Report *report, Error *error);
// Whether a repaired schedule passes only because all ranks now raise where some did.
bool spreads_trouble(const Schedule *original, const Finding *finding, const Schedule *repaired);

// sides.c
void explain_sides(const Schedule *schedule, Report *report, Finding *finding);

#endif
