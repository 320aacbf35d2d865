// The hang view that dumps show, lined up as the diagnosis lines them up.
#include "analysis/dumps/standing.h"
#include "analysis/standstill/diagnosis.h"
#include "cli/pictures/hang_view.h"

typedef struct {
    int line, member;
} Seating;

typedef VEC(Seating) Seatings;

static ShownCallState state_of(const Statement *statement) {
    return statement->progress == PROGRESS_DONE ? CALL_DONE : is_unfinished(statement) ? CALL_UNFINISHED : CALL_ISSUED;
}

// Fills in the calls of one column, at their places in the rank's program.
static void place_calls(const Standing *standing, Seating seating, ShownCall *by_statement) {
    const Ledger *ledger = &standing->ledger;
    const LedgerLine *line = &ledger->lines.items[seating.line];
    const LedgerColumn *column = &line->columns[seating.member];
    for (size_t i = 0; i < column->statements.count; i++) {
        int64_t number = column_number(ledger, line, column, i);
        by_statement[column->statements.items[i]] =
            (ShownCall){.operation = column_operation(ledger, line, column, i),
                        .number = line->approximate ? 0 : number,
                        .group = &ledger->schedule->groups.items[line->group],
                        .state = state_of(column_statement(ledger, column, i)),
                        .differs = number == standing->divergences[seating.line].mismatch};
    }
}

static const char *ending_of(const Standing *standing, int rank) {
    const Recorded *recorded = &standing->ledger.schedule->recorded[rank];
    return !recorded->path                  ? "left no dump"
           : recorded->blank                ? "its dump has no entries"
           : standing->ranks[rank].outdated ? "its dump ends here, and is older than the others"
                                            : "its dump ends here";
}

static void add_rank(HangView *hang_view, const Standing *standing, int rank, const Seatings *seatings) {
    int count = standing->ledger.programs[rank].count;
    const RankStanding *own = &standing->ranks[rank];
    int obstacle = own->obstacles.count ? own->obstacles.items[0].order : count;
    ShownCall *by_statement = memory_zeroed(count, sizeof(ShownCall));
    vec_each (seating, seatings) {
        place_calls(standing, *seating, by_statement);
    }
    ShownCalls calls = {0};
    size_t at = SIZE_MAX;
    for (int i = 0; i < count; i++) {
        if (by_statement[i].group) {
            at = by_statement[i].differs || i >= obstacle ? MIN(at, calls.count) : at;
            vec_push(&calls, by_statement[i]);
        }
    }
    hang_view_add_rank(hang_view, rank, &calls, MIN(at, calls.count), ending_of(standing, rank));
    vec_free(&calls);
    free(by_statement);
}

// Gloo retires an operation that fails, so those who came to one that others never did can count as done.
static void add_blockage(HangView *hang_view, const Gathering *gathering) {
    const Group *group = &hang_view->scene->schedule->groups.items[gathering->group];
    bool differs = gathering_difference(gathering) != NO_DIFFERENCE;
    Blockage *blockage = hang_view_add_blockage(hang_view, group->name);
    blockage->differs = differs;
    for (const Attendee *attendee = gathering->attendees; attendee < gathering->attendees + gathering->size;
         attendee++) {
        bool has_come =
            attendee->presence == PRESENCE_WAITING ||
            (attendee->has_operation && (differs || (group->on_host && attendee->presence == PRESENCE_DONE)));
        if (has_come) {
            Phrase action = attendee->has_operation ? describe_operation(&attendee->operation, group)
                                                    : phrase("an operation whose entry is lost");
            hang_view_add_side(hang_view, attendee->rank, action.text, attendee->operation.site);
        } else if (attendee->presence != PRESENCE_DONE) {
            bool is_sure =
                !attendee->presumed && attendee->presence != PRESENCE_UNKNOWN && attendee->presence != PRESENCE_QUEUED;
            vec_push(is_sure ? &blockage->absent : &blockage->doubtful, attendee->rank);
        }
    }
}

void hang_view_of_dumps(HangView *hang_view) {
    const Schedule *schedule = hang_view->scene->schedule;
    Standing standing;
    standing_init(&standing, schedule);
    Seatings *by_rank = memory_zeroed(schedule->world, sizeof(Seatings));
    for (int index = 0; index < (int)standing.ledger.lines.count; index++) {
        const LedgerLine *line = &standing.ledger.lines.items[index];
        for (int member = 0; member < line->size; member++) {
            vec_push(&by_rank[line->columns[member].rank], (Seating){index, member});
        }
    }
    for (int rank = 0; rank < schedule->world; rank++) {
        add_rank(hang_view, &standing, rank, &by_rank[rank]);
        vec_free(&by_rank[rank]);
    }
    vec_each (gathering, &standing.standstill.gatherings) {
        add_blockage(hang_view, gathering);
    }
    free(by_rank);
    standing_free(&standing);
}
