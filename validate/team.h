// The coordinator's side: the workers of all ranks, from their start until none is left.
#ifndef LOCKSTEP_VALIDATE_TEAM_H
#define LOCKSTEP_VALIDATE_TEAM_H

#include "validate/launch.h"
#include "validate/plan.h"

typedef struct {
    int link; // NONE before its greeting, and once it is lost.
    Hello hello;
    Journal journal; // Its answer to the last order.
    bool answered;
    int64_t progress;
} Member;

typedef struct {
    Arrival arrival;
    IntVec ranks;
} PendingMeeting;

typedef struct {
    Launch launch;
    int world;
    Member *members;
    int hosts;
    int gpus;          // In use, over all hosts.
    int ranks_per_gpu; // At most.
    IntVec children;   // NONE for those that have ended.
    int signals;
    int signal;   // The one that interrupted it, or 0.
    bool stopped; // The workers can take no further order.
    bool unclean; // A child failed.
    VEC(PendingMeeting) meetings;
} Team;

// Close the team even on failure.
bool team_open(Team *team, const Launch *launch, int world, Error *error);
// Ends every process, and frees the team. False if one failed although the run had not.
bool team_close(Team *team);

typedef struct {
    Time limit;
    bool firm; // Otherwise it is put off for as long as anything moves.
} Deadline;

typedef enum {
    ENDING_FINISHED,
    ENDING_STANDSTILL, // The deadline came, and nothing had moved for a good while.
    ENDING_CUT_SHORT,  // A firm deadline came while something still did.
    ENDING_FAULT,      // A journal says which.
    ENDING_LOST,       // A worker died.
    ENDING_INTERRUPTED,
} Ending;

// orders.c
bool team_welcome(Team *team, Error *error);
bool team_load(Team *team, const RunPlan *plan, Error *error);
// False if the pass could not begin. Otherwise the journals say where each rank stood.
bool team_run(Team *team, ScriptPassKind pass, Deadline deadline, Ending *ending, Error *error);
// Says what went wrong, for when that is no result of the schedule's.
void team_explain(const Team *team, Ending ending, Error *error);
// Has the workers abort at the end, though they have finished.
void team_stop(Team *team);

#endif
