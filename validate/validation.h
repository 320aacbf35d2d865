// Runs a schedule for real, and holds the result against the prediction.
#ifndef LOCKSTEP_VALIDATE_VALIDATION_H
#define LOCKSTEP_VALIDATE_VALIDATION_H

#include "validate/forecast.h"
#include "validate/measure.h"

typedef enum {
    OUTCOME_FINISHED,
    OUTCOME_HANG,
    OUTCOME_WRONG_DATA,
    OUTCOME_TIMEOUT,
    OUTCOME_UNRECEIVED,   // All ranks ended, and something that was sent still lay in a buffer.
    OUTCOME_OUT_OF_ORDER, // All ranks ended, and one had passed a mark or a barrier too early.
    OUTCOME_RACE,
    OUTCOME_ERROR,
    OUTCOME_CRASH,
    OUTCOME_CUT_SHORT,
    OUTCOME_INTERRUPTED,
} Outcome;

typedef enum {
    AGREEMENT_AGREES,
    AGREEMENT_ALLOWED, // The prediction leaves it open, and this is one of the ways.
    AGREEMENT_DISAGREES,
    AGREEMENT_UNDECIDED,
} Agreement;

const char *outcome_name(Outcome outcome);
const char *agreement_name(Agreement agreement);

typedef enum { RANK_ENDED, RANK_STOPPED, RANK_DIED, RANK_SILENT } RankEnd;

// Where a rank stood when the run ended.
typedef struct {
    RankEnd end;
    int stop; // As in a forecast.
    ActionReach reach;
    int host; // The action that its first waiting host thread was in, or NONE.
} FinalPosition;

typedef struct {
    CheckRequest check;
    const Witness *witness; // The way to force, or NULL.
    Time deadline;          // Or 0 to take it from the prediction.
    int repeats;            // Timed passes, or NONE to take them from the length of the first.
} ValidationRequest;

typedef struct {
    ValidationRequest request;
    Schedule schedule; // A shallow copy, with the settings that hold in a real run.
    RunPlan plan;
    Forecast forecast;
    const Race *race; // The one that is made to happen, or NULL.
    Team team;
    Time deadline;

    Outcome outcome;
    Verdict verdict;
    const char *message;
    FinalPosition *standings; // One for each rank.
    Measurement measurement;

    Agreement agreement;
    const char *comparison; // The same in words.
    Ranks misplaced;        // Those that stopped where no resolution of the open points has them.
    Agreement timing_agreement;
    const char *timing_comparison; // Or NULL.
    NameVec notes;
    Arena arena;
} Validation;

// `validation` is zeroed. Whatever comes of these two, close `validation->team` and then free the rest.
bool validation_plan(const Schedule *schedule, const Launch *launch, ValidationRequest request, Validation *validation,
                     Error *error);
// False if there is no result. The workers are still there afterwards, so that the result can be printed before a
// launcher sees them end.
bool validation_run(Validation *validation, const Launch *launch, Error *error);
void validation_free(Validation *validation);

// outcome.c
// Reads the outcome and the standings from the team's journals.
void judge_outcome(Validation *validation, Ending ending, ScriptPassKind pass);
// "all_reduce 25 MiB", "sync".
Phrase describe_action(const RunPlan *plan, int rank, int action);

// race.c
// Under a witness that has a race, adds to the plan the delays that bring it out.
void stage_race(Validation *validation);
// What the timed pass that has just ended shows of that race, or NULL.
const char *observed_race(Validation *validation);

// agreement.c
// Why this run's times say nothing of the predicted cluster's, or NULL.
const char *timing_obstacle(const Validation *validation);
void judge_agreement(Validation *validation);
// Whether the rank stopped just where the most likely run has it stop.
bool stopped_as_predicted(const Validation *validation, int rank);

#endif
