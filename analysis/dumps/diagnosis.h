// The state of a diagnosis of dumps, shared by the files of this folder.
//
// Causes are looked for from the strongest evidence to the weakest, and each accounts for whatever waits for it:
// operations that differ, a GPU that stopped, a host that stopped, a rank without a dump, a circle, and at last
// an operation that is stuck by itself.
#ifndef LOCKSTEP_ANALYSIS_DUMPS_DIAGNOSIS_H
#define LOCKSTEP_ANALYSIS_DUMPS_DIAGNOSIS_H

#include "analysis/dumps/standing.h"
#include "analysis/standstill/diagnosis.h"

typedef struct {
    Diagnosis diagnosis;
    Standing standing;
    Report *report;
    VEC(Gathering *) by_time;
    bool *accounted_for;  // By rank: a finding explains why it is where it is.
    Ranks placed_by_logs; // They left no dump, but their timeouts show where they wait.
    int idle_ranks;       // Those with a dump and nothing unfinished.
    bool moments_differ;  // Too many ranks lag behind their peers for the dumps to be of one moment.
    bool proven;          // Some finding shows that the run went wrong.
} DumpDiagnosis;

// Attendees by presence.
typedef struct {
    int of[PRESENCE_UNKNOWN + 1];
    int unfinished; // Waiting or queued.
    int issued;
    int held_up;
} Tally;

Tally tally_of(const Gathering *gathering);
// Marks as explained whatever waits for something explained, or for a rank that is accounted for.
void spread_explanations(DumpDiagnosis *dumps);
// Starts a finding, whose culprits are accounted for from now on.
Finding *blame(DumpDiagnosis *dumps, FindingKind kind, Gathering *gathering, Ranks culprits);
// More than two ranks fail at once only with their node, in a job of several. Otherwise look for another cause.
bool are_scattered(const DumpDiagnosis *dumps, const Ranks *ranks);
// "all_reduce float32[676]".
Phrase describe_gathering(const DumpDiagnosis *dumps, const Gathering *gathering);

// testimony.c
void place_ranks_by_logs(DumpDiagnosis *dumps);
// Those that neither a dump nor a timeout places.
Ranks ranks_without_trace(const DumpDiagnosis *dumps);

// absence.c
void find_absent_ranks(DumpDiagnosis *dumps);
void find_ranks_without_dump(DumpDiagnosis *dumps);

// caveats.c: the verdict's summary, what to collect, and what the dumps cannot show.
void add_caveats(DumpDiagnosis *dumps);

#endif
