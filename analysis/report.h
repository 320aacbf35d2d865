// What a command has found out.
#ifndef LOCKSTEP_ANALYSIS_REPORT_H
#define LOCKSTEP_ANALYSIS_REPORT_H

#include "models/schedule.h"
#include "sim/races/races.h"

typedef enum { VERDICT_OK, VERDICT_FAIL, VERDICT_MAY_FAIL, VERDICT_UNKNOWN } Verdict;

// In the order that breaks ties. The first six follow Difference.
typedef enum {
    FINDING_OP_MISMATCH,
    FINDING_SIZE_MISMATCH,
    FINDING_DTYPE_MISMATCH,
    FINDING_ROOT_MISMATCH,
    FINDING_REDUCE_OP_MISMATCH,
    FINDING_SWAPPED,
    FINDING_MISSING_COLLECTIVE,
    FINDING_MISSING_RANK,
    FINDING_STALLED_RANK,
    FINDING_STUCK_COLLECTIVE,
    FINDING_P2P_UNMATCHED,
    FINDING_CYCLE,
    FINDING_TIMEOUT,
    FINDING_RACE,
    FINDING_USE_AFTER_FREE,
    FINDING_ORDER,
} FindingKind;

const char *verdict_name(Verdict verdict);
const char *finding_kind_name(FindingKind kind);

// Ranks that did the same thing at the same place.
typedef struct {
    Ranks ranks;
    const char *action;
    const Site *site; // Or NULL.
    bool culprit;
} Row;

// One edge of a cycle.
typedef struct {
    Ranks ranks;
    Ranks waits_for;
    const char *operation;
    const char *group;
    const Site *site;
} CycleEdge;

// How a may-fail comes about. It lives in the report's arena, its rows' ranks too.
typedef struct {
    const char *witness;
    const Row *rows; // In the order of events.
    size_t row_count;
} Story;

typedef struct {
    FindingKind kind;
    Time since;
    Ranks culprits;
    Ranks waiting;       // Those that issued the operation,
    Ranks absent;        // and those that did not.
    const char *group;   // Or NULL.
    const char *heading; // Says what the rows are about.
    VEC(Row) rows;
    Map row_by_content;
    VEC(CycleEdge) edges;
    const char *message;
    const char *advice;
    const char *open_point; // What a may-fail depends on,
    const char *setting;    // and what would rule it out. Either can be NULL.
    Time timeout_needed;
    const Story *story;       // Or NULL.
    const Race *race;         // Or NULL,
    const char *missing_edge; // and then this too.
} Finding;

// Of hanging, mixing up data or timing out, where chance decides it.
typedef struct {
    bool known;
    double probability; // NAN if no sampled run failed.
    double low, high;   // An estimate's 95% interval.
    int64_t samples;    // 0 if it is exact.
} Odds;

// A repair under which `check` passes. It lives in the report's arena.
typedef struct {
    const char *name; // For scripts.
    const char *summary;
    const char *pytorch; // The call that it stands for.
    const char *diff;
    bool per_step;      // Otherwise the times are the whole run's.
    Time before, after; // `before` is NONE if the unrepaired job does not finish.
} Fix;

// Where a job stands once an injected fault has stopped it. It lives in the report's arena.
typedef struct {
    const Row *rows; // In the order of their watchdogs.
    size_t row_count;
    Ranks first;   // Those whose watchdog fires first. Empty if none is running.
    Time first_at; // From the start of the run.
    Time next_at;  // The next rank's, or NONE.
} Aftermath;

// Ready for use when zeroed.
typedef struct {
    Verdict verdict;
    bool incomplete;     // Not every resolution was covered.
    const char *summary; // The verdict in words, where no finding gives it.
    const char *collect; // For `unknown`: what would decide it.
    VEC(Finding) findings;
    Odds odds;
    VEC(Fix) fixes;
    bool tried_fixes;
    const Aftermath *aftermath; // Or NULL.
    int64_t states;             // That searches have met.
    NameVec notes;
    NameVec group_texts; // Thousands of findings can be about one large group, which is then described once.
    Map text_of_group;
    Arena arena;
} Report;

// The pointer is valid until the next finding is added.
Finding *report_add(Report *report, FindingKind kind, Time since);
void finding_add_row(Report *report, Finding *finding, int rank, const char *action, const Site *site);
// Puts the findings from `first` on in order, and drops those that only blame again whom an earlier one blames.
void report_settle(Report *report, size_t first, int world);
void finding_free(Finding *finding);
void report_free(Report *report);

// Copies into the report's arena, for what does not grow any more.
Ranks report_keep_ranks(Report *report, const Ranks *ranks);
const Row *report_keep_rows(Report *report, const Row *rows, size_t count);

#define report_text(report, ...) arena_format(&(report)->arena, __VA_ARGS__)
#define report_note(report, ...) vec_push(&(report)->notes, report_text(report, __VA_ARGS__))

// The verdict in a sentence.
const char *report_headline(const Report *report);
// Of failing; NAN where there is none.
double report_probability(const Report *report);
// Of all the findings.
Ranks report_culprits(const Report *report);
// The machines of the ranks, where they are known, each once.
NameVec hosts_of(const Schedule *schedule, const Ranks *ranks);
// Adds a note if the culprits are exactly the ranks of one node.
void report_note_node(Report *report, const Schedule *schedule);

#endif
