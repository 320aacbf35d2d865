#include "traces/language/recorded/progress.h"

#include "models/ledger.h"

// The operations of one number on one line.
typedef struct {
    int line;
    int awaited; // Those that have not been reached.
    int64_t number;
    IntVec waiting; // Ranks.
} Slot;

typedef struct {
    int *slots; // By statement. NONE where nothing says what it meets, so that it can always finish.
    int at;     // Its first unfinished statement.
    int reached;
    Statements joined; // What it is taken to issue in its unknown rest.
} Runner;

typedef struct {
    Ledger ledger;
    const Pins *pins;
    bool learning; // The statements' progress is the truth, and the pins are made to fit.
    Runner *runners;
    VEC(Slot) slots;
    int64_t *limits; // By line: the highest number that all members have issued, with no mismatch.
    int64_t *mismatches;
    IntVec ready;
    Arena arena;
} Replay;

Pins pins_new(const Schedule *schedule, Arena *arena) {
    return (Pins){arena_new(arena, uint8_t *, schedule->world), arena_new(arena, bool, schedule->world),
                  arena_new(arena, bool, schedule->groups.count)};
}

int batch_end(const Program *program, int first) {
    const Statement *statements = program->statements;
    int end = first + 1;
    while (end < program->count && statements[first].jump && statements[end].jump > statements[end - 1].jump &&
           statements[end].family == statements[first].family) {
        end++;
    }
    return end;
}

static void set_limit(Replay *replay, int index) {
    const LedgerLine *line = &replay->ledger.lines.items[index];
    int64_t limit = replay->mismatches[index] == NONE ? INT64_MAX : replay->mismatches[index] - 1;
    for (int member = 0; member < line->size; member++) {
        int64_t issued = line->columns[member].issued;
        limit = issued == NONE ? limit : MIN(limit, issued);
    }
    replay->limits[index] = limit;
}

static void add_slots(Replay *replay, int index) {
    const LedgerLine *line = &replay->ledger.lines.items[index];
    size_t first = replay->slots.count;
    Map by_number = {0};
    replay->mismatches[index] = line_divergence(&replay->ledger, line).mismatch;
    set_limit(replay, index);
    for (const LedgerColumn *column = line->columns; !line->approximate && column < line->columns + line->size;
         column++) {
        for (size_t i = 0; i < column->statements.count; i++) {
            int64_t number = column_number(&replay->ledger, line, column, i);
            size_t slot = first + map_number(&by_number, (uint64_t)number);
            if (slot == replay->slots.count) {
                vec_push(&replay->slots, (Slot){.line = index, .number = number});
            }
            replay->slots.items[slot].awaited++;
            replay->runners[column->rank].slots[column->statements.items[i]] = (int)slot;
        }
    }
    map_free(&by_number);
}

static void replay_init(Replay *replay, const Schedule *schedule) {
    ledger_init(&replay->ledger, schedule);
    vec_reserve(&replay->slots, 1);
    replay->runners = arena_new(&replay->arena, Runner, schedule->world);
    replay->limits = arena_new(&replay->arena, int64_t, replay->ledger.lines.count);
    replay->mismatches = arena_new(&replay->arena, int64_t, replay->ledger.lines.count);
    for (int rank = 0; rank < schedule->world; rank++) {
        int count = replay->ledger.programs[rank].count;
        replay->runners[rank].slots = arena_new(&replay->arena, int, count);
        for (int i = 0; i < count; i++) {
            replay->runners[rank].slots[i] = NONE;
        }
        vec_push(&replay->ready, rank);
    }
    for (size_t line = 0; line < replay->ledger.lines.count; line++) {
        add_slots(replay, (int)line);
    }
}

static void replay_free(Replay *replay) {
    for (int rank = 0; rank < replay->ledger.schedule->world; rank++) {
        vec_free(&replay->runners[rank].joined);
    }
    vec_each (slot, &replay->slots) {
        vec_free(&slot->waiting);
    }
    vec_free(&replay->slots);
    vec_free(&replay->ready);
    ledger_free(&replay->ledger);
    arena_free(&replay->arena);
}

static Slot *slot_of(const Replay *replay, int rank, int at) {
    int slot = replay->runners[rank].slots[at];
    return slot == NONE ? NULL : &replay->slots.items[slot];
}

static bool is_complete(const Replay *replay, const Slot *slot) {
    return !slot || (!slot->awaited && slot->number <= replay->limits[slot->line]);
}

static void release(Replay *replay, Slot *slot) {
    ranks_add_all(&replay->ready, &slot->waiting);
    vec_free(&slot->waiting);
}

static void arrive(Replay *replay, int rank, Slot *slot) {
    slot->awaited--;
    if (is_complete(replay, slot)) {
        release(replay, slot);
    } else {
        vec_push(&slot->waiting, rank);
    }
}

static bool can_finish(const Replay *replay, int rank, int first, int end) {
    uint8_t *pins = replay->pins->of[rank];
    bool can = true;
    for (int i = first; i < end; i++) {
        can &= pins[i] == PIN_FINISHED || (pins[i] == PIN_NONE && is_complete(replay, slot_of(replay, rank, i)));
    }
    bool contradicted = false;
    for (int i = first; can && replay->learning && i < end; i++) {
        if (is_unfinished(&replay->ledger.programs[rank].statements[i])) {
            pins[i] = PIN_STUCK;
            contradicted = true;
        }
    }
    return can && !contradicted;
}

static void run_until_quiet(Replay *replay) {
    while (replay->ready.count) {
        int rank = vec_pop(&replay->ready);
        const Program *program = &replay->ledger.programs[rank];
        Runner *runner = &replay->runners[rank];
        while (runner->at < program->count) {
            int end = batch_end(program, runner->at);
            for (; runner->reached < end; runner->reached++) {
                Slot *slot = slot_of(replay, rank, runner->reached);
                if (slot) {
                    arrive(replay, rank, slot);
                }
            }
            if (!can_finish(replay, rank, runner->at, end)) {
                break;
            }
            runner->at = end;
        }
    }
}

// Pins what ranks wait in although they finished it, up to and including this kind of operation.
static bool pin_what_finished(Replay *replay, bool (*chosen)(OpKind)) {
    for (int rank = 0; rank < replay->ledger.schedule->world; rank++) {
        uint8_t *pins = replay->pins->of[rank];
        for (int i = replay->runners[rank].at; i < replay->runners[rank].reached; i++) {
            const Statement *statement = &replay->ledger.programs[rank].statements[i];
            if (!pins[i] && !is_unfinished(statement) && (!chosen || chosen(statement->operation.kind)) &&
                !is_complete(replay, slot_of(replay, rank, i))) {
                pins[i] = PIN_FINISHED;
                vec_push(&replay->ready, rank);
            }
        }
    }
    return replay->ready.count > 0;
}

static bool may_finish_early(OpKind kind) {
    return !needs_everyone(kind);
}

static int group_of(const Ledger *ledger, int rank, const Statement *statement) {
    return schedule_membership(ledger->schedule, statement->family, rank).group;
}

static void pin_unusual_ends(const Ledger *ledger, Pins *pins, Arena *arena) {
    const Schedule *schedule = ledger->schedule;
    int64_t *lead = memory_zeroed(schedule->groups.count, sizeof *lead);
    for (int rank = 0; rank < schedule->world; rank++) {
        const Program *program = &ledger->programs[rank];
        for (const Statement *each = program->statements; program->count && each < program->statements + program->count;
             each++) {
            int group = group_of(ledger, rank, each);
            lead[group] += (each->progress == PROGRESS_RETIRED) - (each->progress == PROGRESS_DONE);
            pins->retires[group] = lead[group] > 0 || (!lead[group] && schedule->groups.items[group].on_host);
            pins->rest_unknown[rank] |= is_unfinished(each);
        }
    }
    free(lead);
    for (int rank = 0; rank < schedule->world; rank++) {
        const Program *program = &ledger->programs[rank];
        pins->of[rank] = arena_new(arena, uint8_t, program->count);
        for (int i = 0; i < program->count; i++) {
            const Statement *statement = &program->statements[i];
            bool usual = statement->progress == usual_end(pins, group_of(ledger, rank, statement));
            pins->of[rank][i] = usual || is_unfinished(statement) ? PIN_NONE : PIN_FINISHED;
        }
    }
}

Pins find_pins(const Schedule *schedule, Arena *arena) {
    Pins pins = pins_new(schedule, arena);
    Replay replay = {.pins = &pins, .learning = true};
    replay_init(&replay, schedule);
    pin_unusual_ends(&replay.ledger, &pins, arena);
    // Messages go first, since those who wait in a collective are usually waiting for them.
    do {
        run_until_quiet(&replay);
    } while (pin_what_finished(&replay, may_finish_early) || pin_what_finished(&replay, NULL));
    for (int rank = 0; rank < schedule->world; rank++) {
        const Program *program = &replay.ledger.programs[rank];
        for (int i = replay.runners[rank].at; i < program->count; i++) {
            pins.of[rank][i] = is_unfinished(&program->statements[i]) ? pins.of[rank][i] : PIN_FINISHED;
        }
    }
    replay_free(&replay);
    return pins;
}

static bool can_join(const Replay *replay, const LedgerColumn *column, int64_t number) {
    return column->issued == number - 1 && replay->pins->rest_unknown[column->rank] &&
           replay->runners[column->rank].at == replay->ledger.programs[column->rank].count;
}

static bool lacks(const LedgerColumn *column, int64_t number) {
    return column->issued != NONE && column->issued < number;
}

// Lets the members that lack the rank's operation join it, if each of them has come to its unknown rest.
static void join_operation(Replay *replay, int rank, int at) {
    Slot *slot = slot_of(replay, rank, at);
    if (!slot || slot->awaited || is_complete(replay, slot) || slot->number == replay->mismatches[slot->line]) {
        return;
    }
    LedgerLine *line = &replay->ledger.lines.items[slot->line];
    for (int member = 0; member < line->size; member++) {
        if (lacks(&line->columns[member], slot->number) && !can_join(replay, &line->columns[member], slot->number)) {
            return;
        }
    }
    Statement match = replay->ledger.programs[rank].statements[at];
    OpKind kind = match.operation.kind;
    if (is_message(kind) || match.operation.peer == PEER_IS_SELF) {
        match.operation.peer = schedule_membership(replay->ledger.schedule, match.family, rank).member;
    }
    match.operation.kind = is_message(kind) ? OP_SEND + OP_RECV - kind : kind;
    match.progress = usual_end(replay->pins, line->group);
    for (LedgerColumn *column = line->columns; column < line->columns + line->size; column++) {
        if (lacks(column, slot->number)) {
            column->issued++;
            vec_push(&replay->runners[column->rank].joined, match);
        }
    }
    set_limit(replay, slot->line);
    release(replay, slot);
}

static bool join_in_unknown_rests(Replay *replay) {
    for (int rank = 0; rank < replay->ledger.schedule->world; rank++) {
        for (int i = replay->runners[rank].at; i < replay->runners[rank].reached; i++) {
            join_operation(replay, rank, i);
        }
    }
    return replay->ready.count > 0;
}

static void add_joined(Schedule *schedule, int rank, const Statements *joined, Statements *statements) {
    Recorded *recorded = &schedule->recorded[rank];
    int64_t *issued_at = arena_new(&schedule->arena, int64_t, statements->count + joined->count);
    for (size_t i = 0; i < statements->count + joined->count; i++) {
        issued_at[i] = i < statements->count ? recorded->issued_at[i] : INT64_MAX;
    }
    recorded->issued_at = issued_at;
    vec_each (statement, joined) {
        vec_push(statements, *statement);
        vec_each (counters, &recorded->counters) {
            if (counters->group == schedule_membership(schedule, statement->family, rank).group) {
                counters->issued = MAX(counters->issued, statement->sequence);
            }
        }
    }
}

// Gives whether the rank now gets through something that it was recorded in.
static bool settle_rank(const Replay *replay, int rank, Statements *statements) {
    const Program *program = &replay->ledger.programs[rank];
    bool freed = false;
    for (int i = 0; i < program->count; i++) {
        Statement statement = program->statements[i];
        if (i < replay->runners[rank].at && is_unfinished(&statement)) {
            statement.progress = usual_end(replay->pins, group_of(&replay->ledger, rank, &statement));
            freed = true;
        } else if (i >= replay->runners[rank].at && !is_unfinished(&statement) && !replay->pins->of[rank][i]) {
            statement.progress = PROGRESS_ISSUED;
        }
        vec_push(statements, statement);
    }
    return freed;
}

void settle_progress(Schedule *schedule, const Pins *pins) {
    Replay replay = {.pins = pins};
    replay_init(&replay, schedule);
    do {
        run_until_quiet(&replay);
    } while (join_in_unknown_rests(&replay));

    Ranks freed = {0};
    Ranks joiners = {0};
    Statements statements = {0};
    for (size_t thread = 0; thread < schedule->threads.count; thread++) {
        int rank = schedule->threads.items[thread].rank;
        statements.count = 0;
        if (settle_rank(&replay, rank, &statements)) {
            vec_push(&freed, rank);
        }
        if (replay.runners[rank].joined.count) {
            add_joined(schedule, rank, &replay.runners[rank].joined, &statements);
            vec_push(&joiners, rank);
        }
        schedule->programs.items[thread] = schedule_share_program(schedule, &statements);
    }
    if (freed.count) {
        schedule_note(schedule,
                      "On %s, operations that were recorded as unfinished now meet their match, and are taken to "
                      "finish. 'stuck=yes' keeps one unfinished.",
                      ranks_phrase(&freed).text);
    }
    if (joiners.count) {
        schedule_note(schedule,
                      "The recording of %s ends early. Its unknown rest is taken to match what the others issue.",
                      ranks_phrase(&joiners).text);
    }
    vec_free(&statements);
    vec_free(&freed);
    vec_free(&joiners);
    replay_free(&replay);
}
