// Faults that the user puts into a run: a rank is killed, delayed, or skips an operation.
#ifndef LOCKSTEP_MODELS_FAULTS_H
#define LOCKSTEP_MODELS_FAULTS_H

#include "models/schedule.h"

typedef enum { FAULT_KILL, FAULT_DELAY, FAULT_SKIP } FaultKind;

// What is counted to find the point.
typedef enum { POINT_OPERATION, POINT_STEP, POINT_OPERATION_ON_LINE, POINT_STATEMENT_ON_LINE } PointKind;

typedef struct Fault {
    const char *text; // As the user gave it.
    FaultKind kind;
    int first_rank, last_rank;
    PointKind point;
    int64_t count;    // From 1.
    const char *file; // The end of its path, or NULL.
    int line;
    Time delay;
} Fault;

// Reads "kill:3@op7", and adds it to the schedule's. The text must outlive the schedule.
bool schedule_add_fault(Schedule *schedule, const char *text, Error *error);

bool fault_counts(const Fault *fault, const Statement *statement);
bool is_killed(const Schedule *schedule, int rank);

static inline bool fault_strikes(const Fault *fault, int rank) {
    return fault->first_rank <= rank && rank <= fault->last_rank;
}

// A batch is one operation.
static inline bool is_operation(const Statement *statement) {
    return statement->kind == STMT_COMMUNICATE || statement->kind == STMT_BATCH;
}

#endif
