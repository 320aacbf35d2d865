// Tries every way in which a workload's choices can go and its threads can interleave.
//
// The search knows no time. It runs all that is determined, up to the next decision, and merges equal states:
//
//   state --usual--> state --usual--> state --usual--> finished        no deviation
//     `--other--> state --usual--> (the same state as above)           one deviation
//                   `--other--> stuck                                  two
//
// It goes by the number of deviations, so the first failure that it finds has the fewest. A thread's turn is a
// decision only if another thread of its rank may yet do something that conflicts with it: it then either goes, or
// sleeps until that has happened. States that differ only in which of two interchangeable ranks is where are equal.
// States are compared by a hash of 64 bits.
#ifndef LOCKSTEP_SIM_SEARCH_SEARCH_H
#define LOCKSTEP_SIM_SEARCH_SEARCH_H

#include "base/progress.h"
#include "sim/search/searched_ranks.h"
#include "sim/search/subject.h"

typedef enum { SEEK_HANG, SEEK_RACE, SEEK_OVERTAKING } Sought;

typedef struct {
    Sought sought;
    bool serial_gpu;
    const int *kin; // By rank: equal for interchangeable ranks.
    int rank;       // That which races, or is overtaken.
    SearchedRanks cast;
    // Overtaking: a member of `group`, or with NONE any rank, passes the mark `after` more often than `rank` has
    // passed `before`.
    int before, after;
    int group;
} Goal;

typedef struct {
    int64_t work;         // In units of about a nanosecond on one core.
    int64_t work_if_open; // In all, once a failure is known,
    int64_t work_if_both; // and once a run without one is known too.
    int64_t bytes;
} SearchBudget;

enum { SEARCH_WORKERS = 16 };

typedef struct {
    Goal goal;
    SearchBudget budget;
    void *context;
    // Makes one of up to SEARCH_WORKERS subjects that share nothing, each at its start.
    Subject (*make_subject)(void *context, int worker);
    ProgressLine *progress;
} SearchRequest;

typedef struct {
    bool complete;
    bool failed;       // Some run has what was sought,
    bool succeeded;    // and some has not.
    bool ranks_decide; // Some decision is not one that all ranks share.
    // The probability of failing is between these, whatever the threads' order and whatever was left unexplored.
    double least, most;
    int deviations; // If it is not complete: every run with fewer than this many was covered.
    int64_t states;
    int64_t work;
    IntVec path; // The options that lead to the failure.
} SearchResult;

// False on bad input.
bool search_run(const SearchRequest *request, SearchResult *result, Error *error);

typedef struct {
    int rank;
    int thread; // Within the rank, as is the rival.
    int statement;
    int rival; // A thread that stood at a conflicting step, or NONE.
    int rival_statement;
    bool overtakes; // The rival would usually have gone first.
} Turn;

typedef struct {
    VEC(Turn) turns;
    int64_t late_pass; // For overtaking: which pass of its mark the rank was late for.
} SearchPath;

// Takes a fresh subject along a path, so that it can note its choices.
bool search_retrace(const Goal *goal, Subject subject, const IntVec *path, SearchPath *trace, Error *error);

#endif
