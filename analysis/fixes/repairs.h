// The usual repairs. Each proposer looks at one finding and offers edits; fixes.c keeps those that pass.
#ifndef LOCKSTEP_ANALYSIS_FIXES_REPAIRS_H
#define LOCKSTEP_ANALYSIS_FIXES_REPAIRS_H

#include "analysis/fixes/edits.h"
#include "analysis/report.h"

typedef enum {
    REPAIR_KEEPS_WORK,   // It can be made in several places, and beside others.
    REPAIR_CHANGES_WORK, // Some rank does more or less. Repeated, that would pass by leaving nothing of the job.
    REPAIR_LAST_RESORT,  // Likewise, and it is offered only if nothing else passes.
} Reach;

typedef struct {
    const char *name; // For scripts. Of the repairs with one name, only the first that passes is shown.
    Reach reach;
    const char *summary;
    const char *pytorch;
} Repair;

typedef struct {
    Repair repair;
    Edits edits;
} Proposal;

typedef struct {
    Draft *draft;
    const Schedule *schedule; // The one that the finding is about.
    const Finding *finding;
    IntVec clauses; // Of the finding's rows, the culprits' first, each once.
    IntVec story;   // Likewise, of its story.
    Edits edits;    // Those of the proposal in the making.
    VEC(Proposal) proposals;
} Repairer;

// Offers the edits that have been made, if there are any. The texts must live as long as the draft.
void propose(Repairer *repairer, Repair repair);

static inline int clause_of(const Repairer *repairer, const Site *site) {
    return clause_at(repairer->draft, repairer->schedule, site);
}

// Whether operations fail to meet.
static inline bool is_hang(const Finding *finding) {
    return finding->kind <= FINDING_CYCLE;
}

// " stream=side", or nothing for the default stream.
const char *on_stream(Draft *draft, const char *stream);
// " group=tp" as the clause or its batch has it, or nothing.
const char *on_group_of(Draft *draft, int clause);

void propose_for_models(Repairer *repairer);
void propose_for_races(Repairer *repairer);
void propose_for_threads(Repairer *repairer);
void propose_for_messages(Repairer *repairer);
void propose_for_arguments(Repairer *repairer);
void propose_for_sequence(Repairer *repairer);
void propose_for_branches(Repairer *repairer);
void propose_for_settings(Repairer *repairer);

#endif
