// The lines of Flight Recorder dumps, as a recording and as a plain schedule.
#include "models/ledger.h"
#include "traces/language/recorded/facts.h"
#include "traces/printer/printer.h"

static int group_of(const Printer *printer, const Statement *statement, int rank) {
    return schedule_membership(printer->schedule, statement->family, rank).group;
}

static int end_operation(Printer *printer, const Operation *operation) {
    if (operation->site) {
        text_add(&printer->line, " at=%s", name_site(printer, operation->site));
    }
    return end_line(printer);
}

// Empties `parts`.
static int batch_of(Printer *printer, int group, const char *options, IntVec *parts) {
    text_add(&printer->line, "batch");
    add_group_option(printer, group);
    text_add(&printer->line, "%s", options);
    int item = folder_block(&printer->folder, printer->line.items, parts);
    printer->line.count = parts->count = 0;
    return item;
}

// What a rank's entries have shown of one of its groups so far.
typedef struct {
    int64_t number;
    int64_t gathered; // The latest operation that it completed and that needs everybody.
    bool has_entries, has_collectives, starts_finished;
} Tally;

typedef struct {
    Printer *printer;
    int rank;
    Map tally_of_group;
    VEC(Tally) tallies;
    IntVec items;
} RankWriter;

static Tally *tally_of(RankWriter *writer, int group) {
    size_t index = map_number(&writer->tally_of_group, (uint64_t)group);
    if (index == writer->tallies.count) {
        vec_push(&writer->tallies, (Tally){0});
    }
    return &writer->tallies.items[index];
}

static void add_count(RankWriter *writer, const char *word, int64_t count, int group) {
    text_add(&writer->printer->line, "%s %lld", word, (long long)count);
    add_group_option(writer->printer, group);
    int item = end_line(writer->printer);
    vec_push(&writer->items, item);
}

// Gives whether the statement's number has to be spelt out.
static bool count_entry(RankWriter *writer, const Statement *statement, int group) {
    Tally *tally = tally_of(writer, group);
    tally->has_entries = true;
    if (is_message(statement->operation.kind)) {
        return false;
    }
    if (statement->sequence > tally->number + 1) {
        add_count(writer, "lost", statement->sequence - tally->number - 1, group);
    }
    bool goes_back = statement->sequence <= tally->number;
    tally->number = statement->sequence;
    tally->starts_finished |= !tally->has_collectives && !is_unfinished(statement);
    tally->has_collectives = true;
    if (needs_everyone(statement->operation.kind) && !is_unfinished(statement)) {
        tally->gathered = statement->progress == PROGRESS_DONE ? statement->sequence : 0;
    }
    return goes_back;
}

static int recorded_line(RankWriter *writer, const Statement *statement, int at) {
    Printer *printer = writer->printer;
    int rank = writer->rank;
    int group = group_of(printer, statement, rank);
    bool numbered = count_entry(writer, statement, group);
    Operation operation = recorded_operation(statement, &printer->schedule->groups.items[group], rank);
    add_operation(printer, &operation, group, rank);
    if (!statement->jump) {
        add_group_option(printer, group);
    }
    if (numbered) {
        text_add(&printer->line, " number=%lld", (long long)statement->sequence);
    }
    Pin pin = printer->pins.of[rank][at];
    if (pin || is_unfinished(statement)) {
        text_add(&printer->line, " state=%s%s", progress_name(statement->progress),
                 pin == PIN_STUCK ? " stuck=yes" : "");
    }
    int order = map_get(printer->orders, key_of_pair(rank, at));
    if (order != NONE) {
        text_add(&printer->line, " order=%d", order);
    }
    return end_operation(printer, &operation);
}

// A counter is written only where it says more than the entries do, since an edit would leave it behind.
static void add_counters(RankWriter *writer) {
    const Recorded *recorded = &writer->printer->schedule->recorded[writer->rank];
    vec_each (counters, &recorded->counters) {
        Tally tally = *tally_of(writer, counters->group);
        if (counters->issued > tally.number ||
            (!counters->issued && !tally.has_entries && recorded->has_lost_entries)) {
            add_count(writer, "lost", counters->issued - tally.number, counters->group);
        }
        bool behind = counters->completed < counters->issued && !tally.starts_finished;
        bool ahead = counters->completed - CONNECTION_SLOTS > tally.gathered;
        if (counters->completed != NONE && (behind || ahead)) {
            add_count(writer, "completed", counters->completed, counters->group);
        }
    }
}

static void fold_rank(Printer *printer, int rank, const Program *program) {
    RankWriter writer = {.printer = printer, .rank = rank};
    IntVec parts = {0};
    for (int at = 0; at < program->count;) {
        const Statement *first = &program->statements[at];
        for (int end = batch_end(program, at); at < end; at++) {
            int item = recorded_line(&writer, &program->statements[at], at);
            vec_push(&parts, item);
        }
        int item = first->jump ? batch_of(printer, group_of(printer, first, rank), "", &parts) : vec_pop(&parts);
        vec_push(&writer.items, item);
    }
    add_counters(&writer);
    if (printer->pins.rest_unknown[rank]) {
        vec_push(&writer.items, folder_line(&printer->folder, "unknown_rest"));
    }
    folder_add_rank(&printer->folder, rank, &writer.items);
    vec_free(&parts);
    vec_free(&writer.items);
    vec_free(&writer.tallies);
    map_free(&writer.tally_of_group);
}

void fold_dumps(Printer *printer) {
    const Schedule *schedule = printer->schedule;
    for (size_t thread = 0; thread < schedule->threads.count; thread++) {
        fold_rank(printer, schedule->threads.items[thread].rank, &schedule->programs.items[thread]);
    }
}

// What the members' entries of one number say together.
typedef struct {
    Operation operation;
    int entries;
} Consensus;

// A statement's part in the plain form.
typedef struct {
    int consensus_plus_one; // 0 if it is left out.
    bool async;
} Role;

typedef struct {
    Printer *printer;
    Ledger ledger;
    VEC(Consensus) consensus;
    Role **roles; // By rank and statement.
} PlainWriter;

// Whether the column's rank issued the operation, or may have, though it need not have an entry for it.
static int64_t issued_up_to(const PlainWriter *writer, const Column *column) {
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

static void gather_consensus(PlainWriter *writer, const Line *line, Int64Vec *issued) {
    size_t first = writer->consensus.count;
    Map by_number = {0};
    for (const Column *column = line->columns; column < line->columns + line->size; column++) {
        vec_push(issued, issued_up_to(writer, column));
        for (size_t i = 0; i < column->statements.count; i++) {
            size_t index = first + map_number(&by_number, (uint64_t)column_number(&writer->ledger, line, column, i));
            if (index == writer->consensus.count) {
                vec_push(
                    &writer->consensus,
                    (Consensus){.operation.kind = OP_OTHER, .operation.peer = NONE, .operation.bytes = SIZE_UNKNOWN});
            }
            Operation operation = column_operation(&writer->ledger, line, column, i);
            operation_absorb(&writer->consensus.items[index].operation, &operation);
            writer->consensus.items[index].entries++;
            writer->roles[column->rank][column->statements.items[i]].consensus_plus_one = (int)index + 1;
        }
    }
    map_free(&by_number);
    vec_sort(issued, compare_int64s);
}

// An operation is kept only if no member has lost its entry, so that the rest still line up.
static void assign_roles(PlainWriter *writer, const Line *line) {
    Int64Vec issued = {0};
    gather_consensus(writer, line, &issued);
    bool lacks_an_end = line->kind == MEET_MESSAGE && issued.items[0] == NONE;
    int64_t mismatch = line_divergence(&writer->ledger, line).mismatch;
    for (const Column *column = line->columns; column < line->columns + line->size; column++) {
        for (size_t i = 0; i < column->statements.count; i++) {
            int at = column->statements.items[i];
            int64_t number = column_number(&writer->ledger, line, column, i);
            Role *role = &writer->roles[column->rank][at];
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

static int plain_line(PlainWriter *writer, const Statement *statement, Role role, int rank) {
    Printer *printer = writer->printer;
    int group = group_of(printer, statement, rank);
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

static void fold_plain_rank(PlainWriter *writer, int rank) {
    Printer *printer = writer->printer;
    const Program *program = &writer->ledger.programs[rank];
    IntVec items = {0};
    IntVec parts = {0};
    for (int at = 0; at < program->count;) {
        const Statement *first = &program->statements[at];
        bool async = false;
        for (int end = batch_end(program, at); at < end; at++) {
            Role role = writer->roles[rank][at];
            if (role.consensus_plus_one) {
                vec_push(&parts, plain_line(writer, &program->statements[at], role, rank));
                async |= role.async && printer->pins.of[rank][at];
            }
        }
        if (parts.count) {
            int group = group_of(printer, first, rank);
            int item = first->jump ? batch_of(printer, group, async ? " async=work" : "", &parts) : vec_pop(&parts);
            vec_push(&items, item);
        }
    }
    folder_add_rank(&printer->folder, rank, &items);
    vec_free(&items);
    vec_free(&parts);
}

void fold_plain_dumps(Printer *printer) {
    const Schedule *schedule = printer->schedule;
    PlainWriter writer = {.printer = printer, .roles = arena_new(&printer->arena, Role *, schedule->world)};
    ledger_init(&writer.ledger, schedule);
    vec_reserve(&writer.consensus, 1);
    for (int rank = 0; rank < schedule->world; rank++) {
        writer.roles[rank] = arena_new(&printer->arena, Role, writer.ledger.programs[rank].count);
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
