// Searches a schedule, and turns what is found into a witness and a story.
#ifndef LOCKSTEP_ANALYSIS_SEARCH_EXPLORE_H
#define LOCKSTEP_ANALYSIS_SEARCH_EXPLORE_H

#include "analysis/check/passes.h"

// Searches under one resolution share what they have worked out of the program, and their executions.
typedef struct {
    Check *check;
    const Schedule *schedule;
    Resolution resolution;
    Outlook outlook;
    Conditions conditions;
    int *kin;
    Execution *executions[SEARCH_WORKERS];
    bool knows_failure, knows_success; // From narrower searches, so that less of the budget goes to finding them.
} Explorer;

typedef struct {
    SearchResult search;
    Witness witness; // If it failed.
    SearchPath trace;
    bool of_all;     // No rank was left out.
    bool roundabout; // The witness may have picks that it does not need.
} Exploration;

// The explorer must stay at its address.
void explorer_init(Explorer *explorer, Check *check, const Schedule *schedule, Resolution resolution, Sought sought);
void explorer_free(Explorer *explorer);
// Whether threads or choices leave anything to search.
bool explorer_has_work(const Explorer *explorer);
// Fills in the goal's resolution, kin and cast. Free the exploration even on bad input.
bool explore(Explorer *explorer, Goal goal, SearchedRanksSize size, Exploration *exploration);
void exploration_free(Exploration *exploration);

// The work that a check's searches may take in all.
int64_t search_budget(const CheckRequest *request);
// Notes that a search for `what` ran out of its budget, which makes an `ok` an `unknown`.
void report_cut_short(Check *check, const char *what, const char *covered);
Phrase search_coverage(const SearchResult *search);

// seek.c. Free the exploration even on bad input.
bool seek_hang(Explorer *explorer, Exploration *exploration);
bool trial_hangs(const Trial *trial);

// copies.c
void copy_to_all_ranks(const Explorer *explorer, const Goal *goal, Exploration *exploration);

// story.c. Gives the findings from `first` on their story. `trace` can be NULL.
void tell_story(const Schedule *schedule, const Witness *witness, const SearchPath *trace, Report *report,
                size_t first);
// Drops each pick without which the run still fails like this.
bool shorten_witness(Check *check, Witness *witness, bool (*fails)(const Trial *trial));

// odds.c. Looks among random runs for one that does not finish, and if there is one fills in `witness`.
bool sample_for_hang(Check *check, const Schedule *schedule, Resolution resolution, Witness *witness, bool *found);
// Looks for one that finishes under the permissive resolution alone, and if there is one sets `points_decide`.
bool sample_open_points(Check *check);

#endif
