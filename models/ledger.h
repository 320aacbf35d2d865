// The dumps' operations, lined up: for each group, and each direction between two ranks, what every member issued.
#ifndef LOCKSTEP_MODELS_LEDGER_H
#define LOCKSTEP_MODELS_LEDGER_H

#include "sim/standstill.h"

#include "models/schedule.h"

// One member's part of a line.
typedef struct {
    int rank;
    IntVec statements; // Into the rank's program.
    int64_t offset;    // Where the statements have no numbers: that of the first.
    int64_t issued;    // The number of its latest, or NONE if that is not known.
    int64_t completed; // By its counters, or NONE.
} LedgerColumn;

typedef struct {
    MeetingKind kind;
    int group;
    bool by_sequence; // The statements' own numbers line it up.
    bool approximate; // The start is lost, so it is lined up on each member's first unfinished operation.
    int size;
    LedgerColumn *columns;
} LedgerLine;

typedef struct {
    const Schedule *schedule;
    Program *programs; // By rank.
    VEC(LedgerLine) lines;
    int unplaced; // Unfinished messages whose peer is not known.
    bool has_entries;
    bool has_host_groups;
    bool shows_starts;
} Ledger;

// The number that the first unfinished operations of an approximate line get.
#define APPROXIMATE_ORIGIN ((int64_t)1 << 40)

void ledger_init(Ledger *ledger, const Schedule *schedule);
void ledger_free(Ledger *ledger);

static inline const Statement *column_statement(const Ledger *ledger, const LedgerColumn *column, size_t index) {
    return &ledger->programs[column->rank].statements[column->statements.items[index]];
}

static inline int64_t column_number(const Ledger *ledger, const LedgerLine *line, const LedgerColumn *column,
                                    size_t index) {
    return line->by_sequence ? column_statement(ledger, column, index)->sequence : column->offset + (int64_t)index;
}

static inline Operation column_operation(const Ledger *ledger, const LedgerLine *line, const LedgerColumn *column,
                                         size_t index) {
    return recorded_operation(column_statement(ledger, column, index), &ledger->schedule->groups.items[line->group],
                              column->rank);
}

static inline bool is_unfinished(const Statement *statement) {
    return statement->progress >= PROGRESS_STARTED;
}

// The index of the column's operation with this number, or NONE.
int column_find(const Ledger *ledger, const LedgerLine *line, const LedgerColumn *column, int64_t number);

// The first numbers, or NONE, at which the members' operations differ, and at which only their stacks do.
typedef struct {
    int64_t mismatch, call_sites;
} Divergence;

Divergence line_divergence(const Ledger *ledger, const LedgerLine *line);

#endif
