// The state of a diagnosis of logs, shared by the files of this folder.
//
// Causes are looked for from the strongest evidence to the weakest, and the first that is found is the answer. Who
// complained first, and whom the launcher saw die first, count for nothing: those are nearly always victims.
#ifndef LOCKSTEP_ANALYSIS_LOGS_DIAGNOSIS_H
#define LOCKSTEP_ANALYSIS_LOGS_DIAGNOSIS_H

#include "analysis/standstill/diagnosis.h"
#include "models/log_facts.h"

// What is known of one rank. Each is the first of its kind, or NULL.
typedef struct {
    const Clue *fault;     // An exception or a death that came before any timeout.
    const Clue *exception; // One that did not, or that the rank outlived. Running out of memory counts first.
    const Clue *timeout;
    const Clue *call; // Its operation, from a fingerprint or a desync report.
    const Clue *wait; // Any other sign that it was waiting for others.
    const Clue *signal, *watchdog, *exit, *stack;
    const Site *site;
    bool heard;
} RankFacts;

// The ranks that timed out in one group.
typedef struct {
    const char *group; // Or NULL.
    VEC(Clue) stances; // Each one's first unfinished collective.
    Spacing spacing;
    int size; // At least.
} TimedOutGroup;

typedef struct {
    const Schedule *schedule;
    const LogFacts *log_facts;
    Report *report;
    int world;
    RankFacts *accounts;
    VEC(TimedOutGroup) parties;
    const Clue *first_timeout;
    const Clue *stray_fault, *stray_exception; // Of an unknown rank.
    const Clue *cancellation;                  // That came before any failure.
    const char *gap;                           // Why a rank may be missing from the log though it spoke, or NULL.
    bool ranks_collide;                        // Processes of several groups pass for one rank.
    bool world_is_known;
    bool failed; // The run certainly went wrong.
} LogDiagnosis;

// NOLINTBEGIN(bugprone-macro-parentheses): `clue` is being declared.
#define for_each_clue(clue, logs)                                                                                      \
    for (const Clue *clue = (logs)->log_facts->clues;                                                                  \
         (clue) < (logs)->log_facts->clues + (logs)->log_facts->clue_count; (clue)++)
// NOLINTEND(bugprone-macro-parentheses)

// accounts.c
void logs_init(LogDiagnosis *logs, const Schedule *schedule, Report *report);
void logs_free(LogDiagnosis *logs);
bool is_waiting(const RankFacts *account);
// The rank has issued more than it has finished on the default group.
bool is_pending(const Clue *signal);

// exceptions.c
// Keeps it as the rank's `exception`, unless one that says more is there.
void set_aside(const Clue **kept, const Clue *exception);
// Leaves as faults only the exceptions that their ranks may have died of.
void review_exceptions(LogDiagnosis *logs);
// After the search, for those that were not taken for the cause.
void tell_of_exceptions(const LogDiagnosis *logs);

// parties.c
void gather_parties(LogDiagnosis *logs);
// Those that are known to be its members.
Ranks ranks_of_party(const LogDiagnosis *logs, const TimedOutGroup *party);

// wording.c
// "all_reduce[300]".
Phrase describe_call(const Clue *clue);
// The same, but with no size if the ranks that timed out in it passed different ones.
Phrase describe_shared_call(const LogDiagnosis *logs, const Clue *call);
// "SIGKILL" or "exit code 1".
Phrase describe_status(int status);
// Starts a finding with a row for each of `ranks`, or with NULL, for every rank. Takes the culprits.
Finding *add_finding(LogDiagnosis *logs, FindingKind kind, Ranks culprits, const Ranks *ranks, const Clue *about);
// " (job.log:12)".
Phrase cite(const Clue *clue);

// vote.c
typedef struct {
    int rank;
    uint64_t choice;
    const void *subject;
} Ballot;

typedef VEC(Ballot) Ballots;

typedef struct {
    const Ballot *usual, *odd; // The most common choice, and the next, which is NULL if all agree.
    Ranks like_usual, like_odd, dissenting;
    size_t agreeing, voters;
} Poll;

Poll poll_of(const Ballots *ballots);
// Whether the dissenters are outside a strict majority, of enough of a group of this size to stand for it.
bool poll_decides(const Poll *poll, int size);
// The dissenters if `named`, or else nobody.
Ranks poll_culprits(const Poll *poll, bool named);
void poll_free(Poll *poll);
// The wording of a mismatch, as for dumps.
void word_mismatch(LogDiagnosis *logs, Finding *finding, const char *odd, const char *usual, const Poll *poll);

// Each adds a finding, or nothing.
void find_faults(LogDiagnosis *logs);           // faults.c
void find_mismatched_calls(LogDiagnosis *logs); // mismatches.c
void find_accused_ranks(LogDiagnosis *logs);    // absence.c
void find_idle_ranks(LogDiagnosis *logs);
void find_late_ranks(LogDiagnosis *logs);
void find_failed_node(LogDiagnosis *logs);  // nodes.c
void find_silent_ranks(LogDiagnosis *logs); // silence.c
void find_rank_without_timeout(LogDiagnosis *logs);
void find_straying_member(LogDiagnosis *logs);      // strays.c
void find_unmade_communicators(LogDiagnosis *logs); // set_up.c
void find_ranks_out_of_step(LogDiagnosis *logs);    // steps.c
void find_nccl_mismatches(LogDiagnosis *logs);      // calls.c
void find_nccl_laggards(LogDiagnosis *logs);        // laggards.c
void find_odd_stacks(LogDiagnosis *logs);           // stacks.c
void describe_failure(LogDiagnosis *logs);          // undecided.c

// faults.c
// "raised KeyError: 'x'" or "died of SIGSEGV".
const char *describe_fault(Report *report, const Clue *fault);
void describe_stray_fault(LogDiagnosis *logs);
// nodes.c
// Takes a log that just stops for that of the one node which is not heard.
void hear_stopped_log(LogDiagnosis *logs);
// absence.c
const char *advice_for_absent(LogDiagnosis *logs, const Ranks *absent);
// calls.c
// The number of seats, from this one on, that are of one communicator and one kind of source.
size_t seats_together(const LogFacts *log_facts, size_t first);
// "rank 3", or where that is not known, "process 4411 on node07".
Phrase describe_seat(const NcclSeat *seat);
int64_t collectives_of(const NcclSeat *seat);
// Whether the seats are of one communicator for certain, and all its calls are known.
bool seats_are_whole(const NcclSeat *seats, size_t count);

#endif
