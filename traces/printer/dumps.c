// The lines of Flight Recorder dumps, with how far each rank got.
#include <string.h>

#include "models/ledger.h"
#include "traces/language/recorded/facts.h"
#include "traces/printer/printer.h"

int statement_group(const Printer *printer, const Statement *statement, int rank) {
    return schedule_membership(printer->schedule, statement->family, rank).group;
}

int end_operation(Printer *printer, const Operation *operation) {
    if (operation->site) {
        text_add(&printer->line, " at=%s", name_site(printer, operation->site));
    }
    return end_line(printer);
}

int batch_of(Printer *printer, int group, const char *options, IntVec *parts) {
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
} GroupTally;

typedef struct {
    Printer *printer;
    int rank;
    Map tally_of_group;
    VEC(GroupTally) tallies;
    IntVec items;
} RankWriter;

static GroupTally *tally_of(RankWriter *writer, int group) {
    size_t index = map_number(&writer->tally_of_group, (uint64_t)group);
    if (index == writer->tallies.count) {
        vec_push(&writer->tallies, (GroupTally){0});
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
    GroupTally *tally = tally_of(writer, group);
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
    int group = statement_group(printer, statement, rank);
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

typedef struct {
    const char *name;
    const Counters *counters;
} NamedCounters;

static int compare_names(const void *left, const void *right) {
    return strcmp(((const NamedCounters *)left)->name, ((const NamedCounters *)right)->name);
}

// They go by name, so that ranks fold. A counter is written only where it says more than the entries do, since an edit
// would leave it behind.
static void add_counters(RankWriter *writer) {
    const Recorded *recorded = &writer->printer->schedule->recorded[writer->rank];
    VEC(NamedCounters) sorted = {0};
    vec_each (counters, &recorded->counters) {
        vec_push(&sorted, (NamedCounters){writer->printer->group_names[counters->group], counters});
    }
    vec_sort(&sorted, compare_names);
    vec_each (named, &sorted) {
        const Counters *counters = named->counters;
        GroupTally tally = *tally_of(writer, counters->group);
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
    vec_free(&sorted);
}

static void fold_rank(Printer *printer, int rank, const Program *program) {
    RankWriter writer = {.printer = printer, .rank = rank};
    IntVec parts = {0};
    vec_reserve(&parts, 1);
    for (int at = 0; at < program->count;) {
        const Statement *first = &program->statements[at];
        for (int end = batch_end(program, at); at < end; at++) {
            int item = recorded_line(&writer, &program->statements[at], at);
            vec_push(&parts, item);
        }
        int item = first->jump ? batch_of(printer, statement_group(printer, first, rank), "", &parts) : vec_pop(&parts);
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
