// What it is to fail in the same way: the same verdict, and a first finding of the same kind, about the same
// operations at the same lines, with the same open point and advice. A certain failure also blames the same ranks.
#ifndef LOCKSTEP_ANALYSIS_SHRINK_LIKENESS_H
#define LOCKSTEP_ANALYSIS_SHRINK_LIKENESS_H

#include "analysis/report.h"
#include "traces/printer/excerpt.h"

typedef struct {
    Verdict verdict;
    FindingKind kind;
    uint64_t details; // A hash of the operations, their lines, the open point and the advice.
    Ranks culprits;   // By their original numbers.
} Failure;

// The report has a finding. `origins` gives each rank's original number.
Failure failure_of(const Report *report, const Ranks *origins, Marks marks);
bool fails_alike(const Failure *original, const Failure *smaller);
// Takes back the cuts that would change what the job is, though the finding would not show it.
void spare_essentials(const Outline *outline, Cut *cuts);

#endif
