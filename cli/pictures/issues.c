#include "cli/pictures/issues.h"

#include "models/ledger.h"

enum { MOST_SPANS = 1000 * 1000, FEWEST_OF_A_RANK = 16 };

// Anything before 1973 is a mere count, as in a converted dump.
static const int64_t EARLIEST_CLOCK = (int64_t)100 * 1000 * 1000 * SECOND;

static void add_column(Chronicle *chronicle, const Ledger *ledger, const LedgerLine *line, const LedgerColumn *column,
                       Map *meetings) {
    const Schedule *schedule = ledger->schedule;
    int first_kept = ledger->programs[column->rank].count - MAX(MOST_SPANS / schedule->world, FEWEST_OF_A_RANK);
    bool is_held = false;
    for (size_t i = 0; i < column->statements.count; i++) {
        int place = column->statements.items[i];
        const Statement *statement = column_statement(ledger, column, i);
        int64_t number = column_number(ledger, line, column, i);
        Time issued = schedule->recorded[column->rank].issued_at[place];
        bool is_open = is_unfinished(statement);
        if (issued >= EARLIEST_CLOCK && (place >= first_kept || (is_open && !is_held))) {
            Time start = is_open && is_held && statement->progress != PROGRESS_STARTED ? NONE : issued;
            vec_push(&chronicle->spans,
                     (Span){.operation = column_operation(ledger, line, column, i),
                            .issued = issued,
                            .start = start,
                            .released = start,
                            .end = is_open ? NONE : issued,
                            .meeting = 1 + map_number(meetings, hash_mix((uintptr_t)line) + (uint64_t)number),
                            .number = line->approximate ? 0 : number,
                            .serial = place,
                            .rank = column->rank,
                            .stream = NONE,
                            .group = line->group,
                            .awaited = NONE,
                            .kind = SPAN_OPERATION});
        }
        is_held |= is_open;
    }
}

static int compare_places(const void *left, const void *right) {
    const Span *a = left;
    const Span *b = right;
    return a->rank != b->rank ? ORDER(a->rank, b->rank) : ORDER(a->serial, b->serial);
}

static void count_from_first(Chronicle *chronicle) {
    Time origin = INT64_MAX;
    vec_each (span, &chronicle->spans) {
        origin = MIN(origin, span->issued);
    }
    vec_each (span, &chronicle->spans) {
        span->issued = MIN(span->issued - origin, TIME_MAX);
        span->start = span->released = span->start == NONE ? NONE : span->issued;
        span->end = span->end == NONE ? NONE : span->issued;
    }
}

Chronicle chronicle_of_issues(const Schedule *schedule) {
    Chronicle chronicle = {0};
    Map meetings = {0};
    Ledger ledger;
    ledger_init(&ledger, schedule);
    vec_each (line, &ledger.lines) {
        for (int member = 0; member < line->size; member++) {
            add_column(&chronicle, &ledger, line, &line->columns[member], &meetings);
        }
    }
    vec_sort(&chronicle.spans, compare_places);
    count_from_first(&chronicle);
    ledger_free(&ledger);
    map_free(&meetings);
    return chronicle;
}
