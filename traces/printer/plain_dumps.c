// The lines of Flight Recorder dumps as a written schedule: what was issued, without how far it got.
#include "models/ledger.h"
#include "traces/printer/printer.h"

// What the members' entries of one number say together.
typedef struct {
    Operation operation;
    int entries;
    int group;
} Consensus;

// A statement's part in the plain form.
typedef struct {
    int consensus_plus_one; // 0 if it is left out.
    bool async;
} PlainPart;

typedef struct {
    Printer *printer;
    Ledger ledger;
    VEC(Consensus) consensus;
    PlainPart **roles; // By rank and statement.
    IntVec *rests;     // By rank: each consensus that it is taken to join after its last entry.
} PlainWriter;

// Whether the column's rank issued the operation, or may have, though it need not have an entry for it.
static int64_t issued_up_to(const PlainWriter *writer, const LedgerColumn *column) {
    const Recorded *recorded = &writer->printer->schedule->recorded[column->rank];
    if (!recorded->path) {
        return NONE;
    }
    return column->issued == NONE ? INT64_MAX : column->issued;
}

static int count_at_least(const Int64Vec *sorted, int64_t number) {
    size_t low = 0;
    for (size_t high = sorted->count; low < high;) {
        size_t middle = (low + high) / 2;
        low = sorted->items[middle] < number ? middle + 1 : low;
        high = sorted->items[middle] < number ? high : middle;
    }
    return (int)(sorted->count - low);
}

// A rank that was stuck never came to the collectives that others wait in, which does not show that it lacks them.
static void extend_rests(PlainWriter *writer, const LedgerLine *line, size_t first, const Map *by_number) {
    for (const LedgerColumn *column = line->columns; column < line->columns + line->size; column++) {
        bool goes_on = writer->printer->pins.rest_unknown[column->rank] && column->issued != NONE;
        for (int64_t number = column->issued + 1; goes_on && map_get(by_number, (uint64_t)number) != NONE; number++) {
            vec_push(&writer->rests[column->rank], (int)first + map_get(by_number, (uint64_t)number));
        }
    }
}

static void gather_consensus(PlainWriter *writer, const LedgerLine *line, bool matches, Int64Vec *issued) {
    size_t first = writer->consensus.count;
    Map by_number = {0};
    for (const LedgerColumn *column = line->columns; column < line->columns + line->size; column++) {
        vec_push(issued, issued_up_to(writer, column));
        for (size_t i = 0; i < column->statements.count; i++) {
            size_t index = first + map_number(&by_number, (uint64_t)column_number(&writer->ledger, line, column, i));
            if (index == writer->consensus.count) {
                vec_push(&writer->consensus, (Consensus){.operation.kind = OP_OTHER,
                                                         .operation.peer = NONE,
                                                         .operation.bytes = SIZE_UNKNOWN,
                                                         .group = line->group});
            }
            Operation operation = column_operation(&writer->ledger, line, column, i);
            operation_absorb(&writer->consensus.items[index].operation, &operation);
            writer->consensus.items[index].operation.site = operation.site;
            writer->consensus.items[index].entries++;
            writer->roles[column->rank][column->statements.items[i]].consensus_plus_one = (int)index + 1;
        }
    }
    if (matches && line->kind != MEET_MESSAGE && !line->approximate) {
        extend_rests(writer, line, first, &by_number);
    }
    map_free(&by_number);
    vec_sort(issued, compare_int64s);
}

// An operation is kept only if no member has lost its entry, so that the rest still line up.
static void assign_roles(PlainWriter *writer, const LedgerLine *line) {
    Int64Vec issued = {0};
    int64_t mismatch = line_divergence(&writer->ledger, line).mismatch;
    gather_consensus(writer, line, mismatch == NONE, &issued);
    bool lacks_an_end = line->kind == MEET_MESSAGE && issued.count && issued.items[0] == NONE;
    for (const LedgerColumn *column = line->columns; column < line->columns + line->size; column++) {
        for (size_t i = 0; i < column->statements.count; i++) {
            int at = column->statements.items[i];
            int64_t number = column_number(&writer->ledger, line, column, i);
            PlainPart *role = &writer->roles[column->rank][at];
            if (lacks_an_end ||
                writer->consensus.items[role->consensus_plus_one - 1].entries < count_at_least(&issued, number)) {
                role->consensus_plus_one = 0;
            }
            // Dumps do not say which calls were asynchronous, but those that finished out of turn were.
            bool out_of_turn = writer->printer->pins.of[column->rank][at] == PIN_FINISHED || line->approximate;
            role->async = out_of_turn && !is_unfinished(column_statement(&writer->ledger, column, i)) &&
                          (mismatch == NONE || number < mismatch);
        }
    }
    vec_free(&issued);
}

static int plain_line(PlainWriter *writer, const Statement *statement, PlainPart role, int rank) {
    Printer *printer = writer->printer;
    int group = statement_group(printer, statement, rank);
    Operation operation = recorded_operation(statement, &printer->schedule->groups.items[group], rank);
    Operation others = writer->consensus.items[role.consensus_plus_one - 1].operation;
    others.site = operation.site;
    if (operation.kind == OP_OTHER || operation.kind == others.kind) {
        operation_absorb(&operation, &others);
    }
    operation = plain_operation(printer, operation, group);
    add_operation(printer, &operation, group, rank);
    if (!statement->jump) {
        add_group_option(printer, group);
        text_add(&printer->line, "%s", role.async ? " async=work" : "");
    }
    return end_operation(printer, &operation);
}

static void add_rest(PlainWriter *writer, int rank, IntVec *items) {
    Printer *printer = writer->printer;
    vec_each (index, &writer->rests[rank]) {
        const Consensus *consensus = &writer->consensus.items[*index];
        Operation operation = plain_operation(printer, consensus->operation, consensus->group);
        add_operation(printer, &operation, consensus->group, rank);
        add_group_option(printer, consensus->group);
        vec_push(items, end_operation(printer, &operation));
    }
    vec_free(&writer->rests[rank]);
}

static void fold_plain_rank(PlainWriter *writer, int rank) {
    Printer *printer = writer->printer;
    const Program *program = &writer->ledger.programs[rank];
    IntVec items = {0};
    IntVec parts = {0};
    for (int at = 0; at < program->count;) {
        const Statement *first = &program->statements[at];
        bool async = false;
        for (int end = batch_end(program, at); at < end; at++) {
            PlainPart role = writer->roles[rank][at];
            if (role.consensus_plus_one) {
                vec_push(&parts, plain_line(writer, &program->statements[at], role, rank));
                async |= role.async && printer->pins.of[rank][at];
            }
        }
        if (parts.count) {
            int group = statement_group(printer, first, rank);
            int item = first->jump ? batch_of(printer, group, async ? " async=work" : "", &parts) : vec_pop(&parts);
            vec_push(&items, item);
        }
    }
    add_rest(writer, rank, &items);
    folder_add_rank(&printer->folder, rank, &items);
    vec_free(&items);
    vec_free(&parts);
}

void fold_plain_dumps(Printer *printer) {
    const Schedule *schedule = printer->schedule;
    PlainWriter writer = {.printer = printer,
                          .roles = arena_new(&printer->arena, PlainPart *, schedule->world),
                          .rests = arena_new(&printer->arena, IntVec, schedule->world)};
    ledger_init(&writer.ledger, schedule);
    vec_reserve(&writer.consensus, 1);
    for (int rank = 0; rank < schedule->world; rank++) {
        writer.roles[rank] = arena_new(&printer->arena, PlainPart, writer.ledger.programs[rank].count);
    }
    vec_each (line, &writer.ledger.lines) {
        assign_roles(&writer, line);
    }
    vec_each (thread, &schedule->threads) {
        fold_plain_rank(&writer, thread->rank);
    }
    vec_free(&writer.consensus);
    ledger_free(&writer.ledger);
}
