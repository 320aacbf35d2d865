// Makes a rank's entries from its statements. Collectives are numbered by counting, so they follow an edit.
#include "traces/language/recorded/recorded.h"

// Operations with an `order=` come this far apart, and each other one right after the one before it.
#define ORDER_SPACING ((int64_t)1 << 32)

typedef struct {
    Lowering *lowering;
    Pins pins;
    Arena arena;
    Statements statements;
    Int64Vec issued_at;
    VEC(uint8_t) own_pins;
    Map counters_of_group;
    int batch_start;
} DumpMaker;

static Counters *counters_of(DumpMaker *maker, int group) {
    Recorded *recorded = &maker->lowering->schedule->recorded[maker->lowering->scope.rank];
    size_t index = map_number(&maker->counters_of_group, (uint64_t)group);
    if (index == recorded->counters.count) {
        vec_push(&recorded->counters, (Counters){group, NONE, NONE});
    }
    return &recorded->counters.items[index];
}

static bool lower_count(const Lowering *lowering, const Expr *formula, int64_t most, int64_t *count) {
    Error *error = lowering->parser->error;
    return expr_whole(formula, &lowering->scope, count, error) &&
           ((*count >= 0 && *count <= most) ||
            fail_at(error, &formula->site, "on rank %d this is %lld, but must be from 0 to %lld", lowering->scope.rank,
                    (long long)*count, (long long)most));
}

static bool add_count(DumpMaker *maker, const Statement *written) {
    Membership own;
    int64_t count = 0;
    if (!lower_membership(maker->lowering, written, &own)) {
        return false;
    }
    Counters *counters = counters_of(maker, own.group);
    int64_t issued = MAX(counters->issued, 0);
    if (!lower_count(maker->lowering, written->formulas->amount, TIME_MAX - (written->kind == STMT_LOST ? issued : 0),
                     &count)) {
        return false;
    }
    if (written->kind == STMT_LOST) {
        counters->issued = issued + count;
    } else {
        counters->completed = count;
    }
    return true;
}

static bool number_entry(DumpMaker *maker, const Observed *observed, int group, Statement *statement) {
    Counters *counters = counters_of(maker, group);
    counters->issued = MAX(counters->issued, 0);
    if (is_message(statement->operation.kind)) {
        return true;
    }
    statement->sequence = counters->issued + 1;
    if (observed->number && !lower_count(maker->lowering, observed->number, TIME_MAX, &statement->sequence)) {
        return false;
    }
    if (observed->number && statement->sequence < counters->issued) {
        return fail_at(maker->lowering->parser->error, &observed->number->site,
                       "rank %d has already come to number %lld in this group", maker->lowering->scope.rank,
                       (long long)counters->issued);
    }
    counters->issued = statement->sequence;
    return true;
}

static bool add_entry(DumpMaker *maker, const Statement *written) {
    const Lowering *lowering = maker->lowering;
    const Observed *observed = written->formulas->observed;
    Statement statement;
    Membership own;
    int64_t order = 0;
    if (!lower_operation(lowering, written, &statement, &own) ||
        !number_entry(maker, observed, own.group, &statement) ||
        (observed->order && !lower_count(lowering, observed->order, INT32_MAX / 4, &order))) {
        return false;
    }
    // Lines of this file would read as different call sites.
    statement.operation.site = statement.operation.site->function ? statement.operation.site : NULL;
    statement.jump = lowering->batch ? (int)maker->statements.count - maker->batch_start + 1 : 0;
    statement.progress = observed->stuck ? PROGRESS_ISSUED : usual_end(&maker->pins, own.group);
    statement.progress = observed->progress == NONE ? statement.progress : observed->progress;
    Pin pin = observed->progress != NONE && statement.progress <= PROGRESS_RETIRED ? PIN_FINISHED : PIN_NONE;
    if (observed->stuck && pin) {
        return fail_at(lowering->parser->error, written->formulas->written, "an operation that is %s cannot be stuck",
                       progress_name(statement.progress));
    }
    int64_t time = maker->issued_at.count ? vec_last(&maker->issued_at) + 1 : 1;
    vec_push(&maker->issued_at, order ? order * ORDER_SPACING : time);
    vec_push(&maker->own_pins, observed->stuck ? PIN_STUCK : pin);
    vec_push(&maker->statements, statement);
    return true;
}

static bool add(void *state, const Statement *written) {
    DumpMaker *maker = state;
    int rank = maker->lowering->scope.rank;
    if (!written->formulas) {
        return true; // It only ends a block.
    }
    if (maker->pins.rest_unknown[rank] && written->kind != STMT_UNKNOWN_REST) {
        return fail_at(maker->lowering->parser->error, written->formulas->written,
                       "rank %d comes to this after its 'unknown_rest'; put this before that, or delete that", rank);
    }
    switch (written->kind) {
    case STMT_COMMUNICATE:
        return add_entry(maker, written);
    case STMT_LOST:
    case STMT_COMPLETED:
        return add_count(maker, written);
    case STMT_BATCH:
        maker->batch_start = (int)maker->statements.count;
        return true;
    default:
        maker->pins.rest_unknown[rank] |= written->kind == STMT_UNKNOWN_REST;
        return true;
    }
}

static bool end_rank(void *state) {
    DumpMaker *maker = state;
    Schedule *schedule = maker->lowering->schedule;
    int rank = maker->lowering->scope.rank;
    schedule->recorded[rank].issued_at =
        intern_bytes(&schedule->interner, maker->issued_at.items, maker->issued_at.count * sizeof(int64_t));
    maker->pins.of[rank] = arena_copy(&maker->arena, maker->own_pins.items, maker->own_pins.count);
    bool sound = add_program(maker->lowering, (ThreadInfo){.rank = rank}, &maker->statements);
    maker->statements.count = maker->issued_at.count = maker->own_pins.count = 0;
    map_free(&maker->counters_of_group);
    return sound;
}

bool lower_dumps(Lowering *lowering) {
    Schedule *schedule = lowering->schedule;
    DumpMaker maker = {.lowering = lowering};
    maker.pins = pins_new(schedule, &maker.arena);
    vec_each (declaration, &lowering->parser->declarations) {
        for (int group = declaration->first_group; group < declaration->end_group; group++) {
            maker.pins.retires[group] = declaration->ends == NONE ? schedule->groups.items[group].on_host
                                                                  : declaration->ends == PROGRESS_RETIRED;
        }
    }
    bool sound = lower_ranks(lowering, (Sink){&maker, add, end_rank});
    if (sound) {
        settle_progress(schedule, &maker.pins);
    }
    arena_free(&maker.arena);
    vec_free(&maker.statements);
    vec_free(&maker.issued_at);
    vec_free(&maker.own_pins);
    map_free(&maker.counters_of_group);
    return sound;
}
