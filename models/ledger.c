#include "models/ledger.h"

#include <assert.h>

static void add_line(Ledger *ledger, MeetingKind kind, int group, const int *ranks, int size) {
    LedgerLine line = {
        .kind = kind, .group = group, .size = size, .columns = memory_zeroed(size, sizeof(LedgerColumn))};
    for (int i = 0; i < size; i++) {
        line.columns[i] = (LedgerColumn){.rank = ranks[i], .issued = NONE, .completed = NONE};
    }
    vec_push(&ledger->lines, line);
}

// The groups' own lines come first, each at its group's index.
static void enter_program(Ledger *ledger, int rank, Map *message_lines) {
    const Schedule *schedule = ledger->schedule;
    const Program *program = &ledger->programs[rank];
    assert(!program->count || ledger->lines.items);
    for (int i = 0; i < program->count; i++) {
        const Statement *statement = &program->statements[i];
        Membership own = schedule_membership(schedule, statement->family, rank);
        if (!is_message(statement->operation.kind)) {
            vec_push(&ledger->lines.items[own.group].columns[own.member].statements, i);
            continue;
        }
        int peer = recorded_operation(statement, &schedule->groups.items[own.group], rank).peer;
        if (peer == NONE) {
            ledger->unplaced += is_unfinished(statement);
            continue;
        }
        bool receives = statement->operation.kind == OP_RECV;
        int ends[] = {receives ? peer : rank, receives ? rank : peer};
        uint64_t key = (uint64_t)own.group << 40 | (uint64_t)ends[0] << 20 | (uint64_t)ends[1];
        size_t index = schedule->groups.count + map_number(message_lines, key);
        if (index == ledger->lines.count) {
            add_line(ledger, MEET_MESSAGE, own.group, ends, 2);
        }
        vec_push(&ledger->lines.items[index].columns[receives].statements, i);
    }
}

static void number_column(const Ledger *ledger, const LedgerLine *line, LedgerColumn *column) {
    const Recorded *recorded = &ledger->schedule->recorded[column->rank];
    size_t count = column->statements.count;
    size_t finished = 0;
    while (line->approximate && finished < count && !is_unfinished(column_statement(ledger, column, finished))) {
        finished++;
    }
    column->offset = line->approximate ? APPROXIMATE_ORIGIN - (int64_t)finished : 1;
    if (!recorded->path) {
        return;
    }
    if (!line->by_sequence) {
        column->issued = column->offset + (int64_t)count - 1;
        return;
    }
    column->issued = recorded->has_lost_entries ? NONE : 0;
    vec_each (counters, &recorded->counters) {
        if (counters->group == line->group) {
            column->issued = MAX(column->issued, counters->issued);
            column->completed = counters->completed;
        }
    }
}

static void number_line(const Ledger *ledger, LedgerLine *line) {
    const Schedule *schedule = ledger->schedule;
    line->by_sequence = line->kind == MEET_COLLECTIVE && !schedule->groups.items[line->group].unnumbered;
    for (int i = 0; !line->by_sequence && i < line->size; i++) {
        line->approximate |= schedule->recorded[line->columns[i].rank].has_lost_entries;
    }
    for (int i = 0; i < line->size; i++) {
        number_column(ledger, line, &line->columns[i]);
    }
}

void ledger_init(Ledger *ledger, const Schedule *schedule) {
    *ledger = (Ledger){.schedule = schedule, .programs = memory_zeroed(schedule->world, sizeof(Program))};
    Map message_lines = {0};
    vec_each (group, &schedule->groups) {
        add_line(ledger, MEET_COLLECTIVE, (int)ledger->lines.count, group->members, group->size);
        ledger->has_host_groups |= group->on_host;
    }
    for (size_t i = 0; i < schedule->threads.count; i++) {
        int rank = schedule->threads.items[i].rank;
        ledger->programs[rank] = schedule->programs.items[i];
        ledger->has_entries |= ledger->programs[rank].count > 0;
        ledger->shows_starts |= schedule->recorded[rank].shows_starts;
        enter_program(ledger, rank, &message_lines);
    }
    vec_each (line, &ledger->lines) {
        number_line(ledger, line);
    }
    map_free(&message_lines);
}

void ledger_free(Ledger *ledger) {
    vec_each (line, &ledger->lines) {
        for (int i = 0; i < line->size; i++) {
            vec_free(&line->columns[i].statements);
        }
        free(line->columns);
    }
    vec_free(&ledger->lines);
    free(ledger->programs);
}

int column_find(const Ledger *ledger, const LedgerLine *line, const LedgerColumn *column, int64_t number) {
    size_t low = 0;
    for (size_t high = column->statements.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (column_number(ledger, line, column, middle) < number) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low < column->statements.count && column_number(ledger, line, column, low) == number ? (int)low : NONE;
}

// Ranks that share a program and use the same part of it cannot differ, unless each names itself the root.
static bool repeats_neighbour(const Ledger *ledger, const LedgerLine *line, int member) {
    const LedgerColumn *column = &line->columns[member];
    const LedgerColumn *neighbour = column - 1;
    return member > 1 && line->by_sequence && column->statements.count && neighbour->statements.count &&
           column_statement(ledger, column, 0) == column_statement(ledger, neighbour, 0) &&
           ledger->programs[column->rank].statements == ledger->programs[neighbour[-1].rank].statements;
}

static void note_first(int64_t *first, int64_t number) {
    *first = *first == NONE ? number : MIN(*first, number);
}

Divergence line_divergence(const Ledger *ledger, const LedgerLine *line) {
    Divergence first = {NONE, NONE};
    VEC(Operation) models = {0};
    Map model_of_number = {0};
    for (int member = 0; member < line->size; member++) {
        const LedgerColumn *column = &line->columns[member];
        size_t count = repeats_neighbour(ledger, line, member) ? 0 : column->statements.count;
        for (size_t i = 0; i < count; i++) {
            int64_t number = column_number(ledger, line, column, i);
            if (line->approximate && number != APPROXIMATE_ORIGIN) {
                continue;
            }
            Operation operation = column_operation(ledger, line, column, i);
            size_t index = map_number(&model_of_number, (uint64_t)number);
            if (index >= models.count) {
                vec_push(&models, operation);
                continue;
            }
            assert(models.items);
            Operation *model = &models.items[index];
            if (operation_difference(model, &operation) != NO_DIFFERENCE) {
                note_first(&first.mismatch, number);
            } else if (model->site && operation.site && model->site != operation.site &&
                       line->kind == MEET_COLLECTIVE && needs_everyone(operation.kind)) {
                note_first(&first.call_sites, number);
            }
            operation_absorb(model, &operation);
        }
    }
    vec_free(&models);
    map_free(&model_of_number);
    return first;
}
