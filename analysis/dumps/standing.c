#include "analysis/dumps/standing.h"

#include "models/date.h"

// Members that stand at more different places of one line than this are no hang, but dumps of a running job.
enum { MOST_GATHERINGS_OF_A_LINE = 32 };

static uint64_t place_key(int line, int64_t number) {
    return hash_mix((uint64_t)line) ^ (uint64_t)number;
}

Gathering *standing_gathering(const Standing *standing, int line, int64_t number) {
    int index = map_get(&standing->gathering_at, place_key(line, number));
    return index == NONE ? NULL : &standing->standstill.gatherings.items[index];
}

// How far the members of a line have got.
typedef struct {
    int64_t least_issued;
    int64_t completed; // The latest operation that needs everybody and that somebody completed,
    int64_t ended;     // or at least retired.
} LineProgress;

static LineProgress extent_of(const Standing *standing, const LedgerLine *line) {
    const Ledger *ledger = &standing->ledger;
    LineProgress extent = {.least_issued = INT64_MAX};
    for (int member = 0; member < line->size; member++) {
        const LedgerColumn *column = &line->columns[member];
        if (standing->ranks[column->rank].stale) {
            continue;
        }
        if (column->issued != NONE && !standing->ranks[column->rank].outdated) {
            extent.least_issued = MIN(extent.least_issued, column->issued);
        }
        for (size_t i = column->statements.count; !line->approximate && i-- > 0;) {
            const Statement *statement = column_statement(ledger, column, i);
            if (needs_everyone(statement->operation.kind) && !is_unfinished(statement)) {
                extent.ended = MAX(extent.ended, column_number(ledger, line, column, i));
                extent.completed =
                    MAX(extent.completed,
                        statement->progress == PROGRESS_DONE ? column_number(ledger, line, column, i) : 0);
                break;
            }
        }
        // A counter does not say what it counts, but no rank gets further ahead than NCCL's buffers allow.
        extent.completed = MAX(extent.completed, column->completed - CONNECTION_SLOTS);
    }
    return extent;
}

static void find_outdated(Standing *standing) {
    for (size_t index = 0; index < standing->ledger.lines.count; index++) {
        const LedgerLine *line = &standing->ledger.lines.items[index];
        int64_t completed = extent_of(standing, line).completed;
        // After a mismatch, what completes on one rank says nothing about another.
        for (int member = 0; member < line->size && standing->divergences[index].mismatch == NONE; member++) {
            const LedgerColumn *column = &line->columns[member];
            RankStanding *rank = &standing->ranks[column->rank];
            if (column->issued != NONE && column->issued < completed && !rank->outdated) {
                rank->outdated = true;
                standing->outdated_dumps++;
            }
        }
    }
}

// A run overwrites the dumps of the run before, but only those of the ranks that write one. The numbers cannot show
// which run came first. A clock may be wrong, so the clocks are asked only where the numbers already disagree.
static void find_stale(Standing *standing) {
    const Schedule *schedule = standing->ledger.schedule;
    const Program *programs = standing->ledger.programs;
    bool disagree = standing->outdated_dumps > 0;
    for (size_t i = 0; i < standing->ledger.lines.count; i++) {
        disagree |= standing->divergences[i].mismatch != NONE;
    }
    Time latest_start = 0;
    for (int rank = 0; disagree && rank < schedule->world; rank++) {
        if (programs[rank].count && !is_unfinished(programs[rank].statements)) {
            latest_start = MAX(latest_start, schedule->recorded[rank].issued_at[0]);
        }
    }
    int stale = 0;
    for (int rank = 0; date_of_time(latest_start) != NONE && rank < schedule->world; rank++) {
        Time last = programs[rank].count ? schedule->recorded[rank].issued_at[programs[rank].count - 1] : 0;
        standing->ranks[rank].stale = last > 0 && last < latest_start - DATE_HOUR * SECOND;
        stale += standing->ranks[rank].stale;
    }
    if (stale) {
        for (int rank = 0; rank < schedule->world; rank++) {
            standing->ranks[rank].outdated = standing->ranks[rank].stale;
        }
        standing->outdated_dumps = stale;
        find_outdated(standing);
    }
}

// The ring buffer may have lost the entry of the first unfinished operation, if the host ran far ahead.
static bool is_stuck_by_counters(const Ledger *ledger, const LedgerLine *line, const LedgerColumn *column) {
    if (column->completed == NONE || column->issued <= column->completed) {
        return false;
    }
    return !column->statements.count || (is_unfinished(column_statement(ledger, column, 0)) &&
                                         column_number(ledger, line, column, 0) > column->completed + 1);
}

static void find_obstacle(Standing *standing, int index, int member, LineProgress extent, Int64Vec *numbers) {
    const Ledger *ledger = &standing->ledger;
    const LedgerLine *line = &ledger->lines.items[index];
    const LedgerColumn *column = &line->columns[member];
    RankStanding *rank = &standing->ranks[column->rank];
    if (is_stuck_by_counters(ledger, line, column)) {
        vec_push(&rank->obstacles, (Obstacle){index, member, column->completed + 1, NONE, false});
        vec_push(numbers, column->completed + 1);
        rank->lagging |= column->completed < extent.ended;
        return;
    }
    for (size_t i = 0; i < column->statements.count; i++) {
        const Statement *statement = column_statement(ledger, column, i);
        if (statement->progress == PROGRESS_DONE) {
            continue;
        }
        int64_t number = column_number(ledger, line, column, i);
        bool failed = statement->progress == PROGRESS_RETIRED;
        if (!failed || (number > extent.least_issued && !line->approximate)) {
            // The parts of a batch hold each other up no more than they do one part.
            int order = column->statements.items[i] - MAX(statement->jump - 1, 0);
            vec_push(&rank->obstacles, (Obstacle){index, member, number, order, failed});
            vec_push(numbers, number);
            standing->has_failures |= failed;
            rank->lagging |= !failed && number <= extent.ended;
            return;
        }
    }
}

static int compare_obstacles(const void *left, const void *right) {
    const Obstacle *a = left;
    const Obstacle *b = right;
    return a->order != b->order ? ORDER(a->order, b->order) : ORDER(a->line, b->line);
}

// Streams are not recorded, so every earlier unfinished operation of the rank may be what holds this one up.
static void add_holds(Standing *standing, Attendee *attendee, int before) {
    const RankStanding *rank = &standing->ranks[attendee->rank];
    Hold *holds = arena_new(&standing->standstill.arena, Hold, rank->obstacles.count);
    attendee->holds = holds;
    vec_each (obstacle, &rank->obstacles) {
        int gathering = map_get(&standing->gathering_at, place_key(obstacle->line, obstacle->number));
        if (obstacle->order < before && gathering != NONE) {
            holds[attendee->hold_count++] = (Hold){gathering, obstacle->member};
        }
    }
}

static void place_absent(Standing *standing, Attendee *attendee) {
    const Schedule *schedule = standing->ledger.schedule;
    const Program *program = &standing->ledger.programs[attendee->rank];
    const RankStanding *rank = &standing->ranks[attendee->rank];
    attendee->presence = rank->obstacles.count ? PRESENCE_LATER : PRESENCE_NEVER;
    if (!schedule->recorded[attendee->rank].path || schedule->recorded[attendee->rank].blank || rank->outdated) {
        attendee->presence = PRESENCE_UNKNOWN;
    } else if (rank->obstacles.count) {
        add_holds(standing, attendee, INT32_MAX);
    } else if (program->count) {
        attendee->previous = &program->statements[program->count - 1].operation;
    }
}

static void place_member(Standing *standing, Gathering *gathering, const LedgerLine *line, int member, int64_t number) {
    const Ledger *ledger = &standing->ledger;
    const LedgerColumn *column = &line->columns[member];
    Attendee *attendee = &gathering->attendees[member];
    int index = column_find(ledger, line, column, number);
    *attendee = (Attendee){.rank = column->rank, .needs = NEEDS_ALL, .operation = {.kind = OP_OTHER, .peer = NONE}};
    if (index == NONE) {
        if (column->issued < number) {
            place_absent(standing, attendee);
        } else if (column->completed < number && is_stuck_by_counters(ledger, line, column)) {
            attendee->presence = PRESENCE_WAITING;
        }
        return;
    }
    const Statement *statement = column_statement(ledger, column, index);
    int position = column->statements.items[index];
    attendee->has_operation = true;
    attendee->operation = column_operation(ledger, line, column, index);
    attendee->batched = statement->jump > 0;
    attendee->unstarted = statement->progress == PROGRESS_ISSUED;
    gathering->since = MIN(gathering->since, ledger->schedule->recorded[column->rank].issued_at[position]);
    if (statement->progress == PROGRESS_ISSUED) {
        add_holds(standing, attendee, position - MAX(statement->jump - 1, 0));
    }
    if (is_unfinished(statement)) {
        attendee->presence = attendee->hold_count ? PRESENCE_QUEUED : PRESENCE_WAITING;
    }
}

static bool may_be_member(const Standing *standing, const Gathering *gathering, int rank) {
    const Recorded *recorded = &standing->ledger.schedule->recorded[rank];
    const Group *group = &standing->ledger.schedule->groups.items[gathering->group];
    if (bsearch(&rank, group->members, group->size, sizeof rank, compare_ints)) {
        return false;
    }
    // A member with a whole dump would show in any earlier operation of the group.
    return !recorded->path ||
           (!recorded->joined_no_subgroup && !ranks_contain(&recorded->foreign_groups, gathering->group) &&
            (gathering->number == 1 || (recorded->has_lost_entries && recorded->has_unseen_group)));
}

// Gloo's dumps show a group's members only by their entries. If all those have come and still wait, it has others.
static void presume_members(Standing *standing, Gathering *gathering) {
    const Schedule *schedule = standing->ledger.schedule;
    for (int i = 0; i < gathering->size; i++) {
        if (gathering->attendees[i].presence > PRESENCE_QUEUED) {
            return;
        }
    }
    bool some_have_a_place = false;
    for (int rank = 0; rank < schedule->world; rank++) {
        some_have_a_place |= schedule->recorded[rank].has_unseen_group && may_be_member(standing, gathering, rank);
    }
    VEC(Attendee) attendees = {0};
    for (int i = 0; i < gathering->size; i++) {
        vec_push(&attendees, gathering->attendees[i]);
    }
    for (int rank = 0; rank < schedule->world; rank++) {
        const Recorded *recorded = &schedule->recorded[rank];
        if (may_be_member(standing, gathering, rank) &&
            (!some_have_a_place || recorded->has_unseen_group || !recorded->path)) {
            vec_push(&attendees, (Attendee){.rank = rank, .needs = NEEDS_ALL, .presumed = true});
            place_absent(standing, &vec_last(&attendees));
        }
    }
    gathering->attendees = arena_copy(&standing->standstill.arena, attendees.items, attendees.count * sizeof(Attendee));
    gathering->size = (int)attendees.count;
    vec_free(&attendees);
}

static void open_gatherings(Standing *standing, int index, Int64Vec *gathering_numbers) {
    const LedgerLine *line = &standing->ledger.lines.items[index];
    LineProgress extent = extent_of(standing, line);
    Int64Vec numbers = {0};
    int64_t most_issued = 0;
    for (int member = 0; member < line->size; member++) {
        if (!standing->ranks[line->columns[member].rank].outdated) {
            find_obstacle(standing, index, member, extent, &numbers);
            most_issued = MAX(most_issued, line->columns[member].issued);
        }
    }
    for (int member = 0; member < line->size; member++) {
        const LedgerColumn *column = &line->columns[member];
        if (column->issued != NONE && column->issued < most_issued && !standing->ranks[column->rank].outdated) {
            vec_push(&numbers, column->issued + 1);
        }
    }
    vec_sort(&numbers, compare_int64s);
    int64_t mismatch = standing->divergences[index].mismatch;
    vec_push(&numbers, mismatch);
    int opened = 0;
    vec_each (number, &numbers) {
        if (*number == NONE || standing_gathering(standing, index, *number) ||
            (opened++ >= MOST_GATHERINGS_OF_A_LINE && *number != mismatch)) {
            continue;
        }
        map_put(&standing->gathering_at, place_key(index, *number), (int)standing->standstill.gatherings.count);
        vec_push(gathering_numbers, *number);
        vec_push(&standing->standstill.gatherings,
                 (Gathering){.kind = line->kind,
                             .sequence = index,
                             .group = line->group,
                             .number = line->approximate ? 0 : *number,
                             .since = INT64_MAX,
                             .attendees = arena_new(&standing->standstill.arena, Attendee, line->size),
                             .size = line->size});
    }
    vec_free(&numbers);
}

void standing_init(Standing *standing, const Schedule *schedule) {
    *standing = (Standing){.ranks = memory_zeroed(schedule->world, sizeof(RankStanding))};
    Ledger *ledger = &standing->ledger;
    ledger_init(ledger, schedule);
    standing->missing_dumps = schedule->world - (int)schedule->threads.count;
    for (int rank = 0; rank < schedule->world; rank++) {
        standing->blank_dumps += schedule->recorded[rank].blank;
    }
    standing->divergences = memory_zeroed(ledger->lines.count, sizeof(Divergence));
    for (size_t i = 0; i < ledger->lines.count; i++) {
        standing->divergences[i] = line_divergence(ledger, &ledger->lines.items[i]);
    }
    find_outdated(standing);
    find_stale(standing);

    Int64Vec numbers = {0};
    for (size_t i = 0; i < ledger->lines.count; i++) {
        open_gatherings(standing, (int)i, &numbers);
    }
    for (int rank = 0; rank < schedule->world; rank++) {
        vec_sort(&standing->ranks[rank].obstacles, compare_obstacles);
    }
    for (size_t i = 0; i < numbers.count; i++) {
        Gathering *gathering = &standing->standstill.gatherings.items[i];
        const LedgerLine *line = &ledger->lines.items[gathering->sequence];
        for (int member = 0; member < line->size; member++) {
            place_member(standing, gathering, line, member, numbers.items[i]);
        }
        if (schedule->groups.items[line->group].inferred &&
            numbers.items[i] != standing->divergences[gathering->sequence].mismatch) {
            presume_members(standing, gathering);
        }
    }
    vec_free(&numbers);
}

void standing_free(Standing *standing) {
    for (int rank = 0; rank < standing->ledger.schedule->world; rank++) {
        vec_free(&standing->ranks[rank].obstacles);
    }
    free(standing->ranks);
    free(standing->divergences);
    map_free(&standing->gathering_at);
    standstill_free(&standing->standstill);
    ledger_free(&standing->ledger);
}
