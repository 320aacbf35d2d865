// Runs each rank of a recording through the branches and loops of its text.
#include <string.h>

#include "models/execution/execution.h"
#include "traces/language/recorded/recorded.h"

static const Site *written_site(const Statement *statement) {
    return statement->formulas ? statement->formulas->written : statement->operation.site;
}

// The recordings in which a statement of this kind can stand.
static int origins_of(StatementKind kind) {
    switch (kind) {
    case STMT_COMMUNICATE:
    case STMT_EXIT:
    case STMT_IF:
    case STMT_ELSE:
    case STMT_LOOP:
    case STMT_END_LOOP:
    case STMT_END:
    case STMT_STEP:
    case STMT_END_STEP:
        return FROM_DUMPS | FROM_PROFILES;
    case STMT_BATCH:
    case STMT_LOST:
    case STMT_COMPLETED:
    case STMT_UNKNOWN_REST:
        return FROM_DUMPS;
    case STMT_COMPUTE:
    case STMT_CPU:
    case STMT_RECORD:
    case STMT_WAIT_EVENT:
    case STMT_WAIT_STREAM:
    case STMT_SYNC:
    case STMT_SYNC_EVENT:
    case STMT_SIGNAL:
    case STMT_AWAIT:
    case STMT_THREAD:
    case STMT_END_THREAD:
    case STMT_GRADIENT_READY:
    case STMT_GRADIENT_NEEDED:
        return FROM_PROFILES;
    default:
        return 0;
    }
}

// What a statement has that the recording has no use for, or NULL.
static const char *foreign_option(const Statement *statement, Origin origin) {
    const Formulas *formulas = statement->formulas;
    bool communicates = statement->kind == STMT_COMMUNICATE || statement->kind == STMT_BATCH;
    if (formulas && formulas->use_count) {
        return "buffers";
    }
    if (communicates && statement->name != NONE) {
        return "'async='";
    }
    return origin == FROM_DUMPS && formulas && (formulas->time || statement->stream > 0) ? "times or streams" : NULL;
}

static bool holds_only_its_own(Parser *parser) {
    Origin origin = parser->schedule->origin;
    vec_each (statement, &parser->program) {
        const Site *site = written_site(statement);
        const char *option = foreign_option(statement, origin);
        if (!(origins_of(statement->kind) & origin)) {
            const char *word = site->source + site->column - 1;
            return refuse_for_origin(parser, site, phrase("'%.*s'", (int)strcspn(word, " \t;{}#"), word).text,
                                     FROM_TEXT);
        }
        if (option) {
            return refuse_for_origin(parser, site, option, FROM_TEXT);
        }
    }
    const Expectation *expectation = parser->schedule->expectations.items;
    return !expectation || refuse_for_origin(parser, expectation->site, "'expect'", FROM_TEXT);
}

bool lower_membership(const Lowering *lowering, const Statement *written, Membership *own) {
    int family = lowering->batch ? lowering->batch->family : written->family;
    *own = schedule_membership(lowering->schedule, family, lowering->scope.rank);
    return own->group != NONE || fail_at(lowering->parser->error, written_site(written),
                                         "rank %d is not in group '%s'; put this under an 'if' that only members take",
                                         lowering->scope.rank, lowering->schedule->families.items[family].name);
}

bool lower_member(const Lowering *lowering, const Expr *formula, int family, int *place) {
    int rank = 0;
    return schedule_peer(lowering->schedule, formula, &lowering->scope, family, &rank, place, lowering->parser->error);
}

bool lower_operation(const Lowering *lowering, const Statement *written, Statement *statement, Membership *own) {
    const Formulas *formulas = written->formulas;
    Operation *operation = &statement->operation;
    *statement = statement_of(STMT_COMMUNICATE, NULL);
    statement->family = lowering->batch ? lowering->batch->family : written->family;
    *operation = written->operation;
    operation->bytes = SIZE_UNKNOWN;
    operation->by_elements = true;
    if (!lower_membership(lowering, written, own) ||
        (formulas->amount &&
         !expr_size(formulas->amount, &lowering->scope, &operation->bytes, lowering->parser->error)) ||
        (formulas->peer && !lower_member(lowering, formulas->peer, statement->family, &operation->peer))) {
        return false;
    }
    if (operation->peer == own->member && !is_message(operation->kind)) {
        operation->peer = PEER_IS_SELF;
    }
    return true;
}

bool add_program(Lowering *lowering, ThreadInfo thread, const Statements *statements) {
    Program program = schedule_share_program(lowering->schedule, statements);
    size_t known = lowering->programs.count;
    lowering->kept +=
        (size_t)map_number(&lowering->programs, (uintptr_t)program.statements) == known ? program.count : 0;
    vec_push(&lowering->schedule->threads, thread);
    vec_push(&lowering->schedule->programs, program);
    return lowering->kept <= KEPT_LIMIT ||
           fail(lowering->parser->error, lowering->parser->token.site.file,
                "its ranks have more than %d different statements, which is the limit for a recording", KEPT_LIMIT);
}

typedef struct {
    Lowering *lowering;
    Sink sink;
    Loop *loops;
    int64_t steps;
    bool exited;
} Walk;

static bool walk_block(Walk *walk, int from, int to);

static bool walk_loop(Walk *walk, int at) {
    const Statement *statement = &walk->lowering->parser->program.items[at];
    Loop *loop = &walk->loops[statement->name];
    bool sound = loop_bounds(statement, &walk->lowering->scope, loop, walk->lowering->parser->error);
    for (; sound && !walk->exited && loop->value <= loop->last; loop->value++) {
        sound = walk_block(walk, at + 1, statement->jump + 1);
    }
    return sound;
}

static bool walk_block(Walk *walk, int from, int to) {
    Lowering *lowering = walk->lowering;
    Error *error = lowering->parser->error;
    bool sound = true;
    for (int at = from; sound && at < to && !walk->exited; at++) {
        const Statement *statement = &lowering->parser->program.items[at];
        bool skips = statement->kind == STMT_ELSE || statement->kind == STMT_LOOP;
        if (++walk->steps > 3 * (int64_t)LOWERED_LIMIT) {
            return fail_at(error, written_site(statement),
                           "the ranks execute more than %d statements, which is the limit for a recording",
                           LOWERED_LIMIT);
        }
        if (statement->kind == STMT_IF) {
            sound = expr_truth(statement->formulas->amount, &lowering->scope, &skips, error);
            skips = !skips;
        } else if (statement->kind == STMT_LOOP) {
            sound = walk_loop(walk, at);
        } else if (statement->kind == STMT_BATCH || statement->kind == STMT_THREAD) {
            lowering->batch = statement->kind == STMT_BATCH ? statement : NULL;
            sound = walk->sink.add(walk->sink.state, statement) && walk_block(walk, at + 1, statement->jump);
            lowering->batch = NULL;
            walk->exited = false;
            at = statement->jump - 1;
        } else if (statement->kind == STMT_EXIT) {
            walk->exited = true;
        } else if (!skips && statement->kind != STMT_END && statement->kind != STMT_END_LOOP) {
            sound = walk->sink.add(walk->sink.state, statement);
        }
        at = skips ? statement->jump : at;
    }
    return sound;
}

bool lower_ranks(Lowering *lowering, Sink sink) {
    Schedule *schedule = lowering->schedule;
    Walk walk = {.lowering = lowering, .sink = sink, .loops = memory_zeroed(schedule->loop_depth, sizeof(Loop))};
    bool sound = true;
    for (int rank = 0; sound && rank < schedule->world; rank++) {
        lowering->scope = (Scope){.rank = rank, .world = lowering->parser->world, .loops = walk.loops};
        walk.exited = false;
        if (schedule->recorded[rank].path) {
            sound = walk_block(&walk, 0, (int)lowering->parser->program.count) && sink.end_rank(sink.state);
        }
    }
    free(walk.loops);
    return sound;
}

static bool is_within_limits(Parser *parser) {
    Schedule written = *parser->schedule;
    Program program = {parser->program.items, (int)parser->program.count};
    written.world = parser->world;
    written.programs.items = &program;
    double statements = estimate_statements(&written);
    if (statements > MIN(LOWERED_LIMIT, (double)KEPT_LIMIT * written.world)) {
        return fail(parser->error, parser->token.site.file,
                    "its ranks would execute about %.2g statements, and the limit for a recording is %d, or %d a rank; "
                    "use fewer iterations",
                    statements, LOWERED_LIMIT, KEPT_LIMIT);
    }
    return true;
}

bool lower_recording(Parser *parser) {
    Schedule *schedule = parser->schedule;
    Lowering lowering = {.parser = parser, .schedule = schedule};
    bool sound = holds_only_its_own(parser) && is_within_limits(parser) &&
                 (schedule->origin == FROM_DUMPS ? lower_dumps(&lowering) : lower_profiles(&lowering));
    map_free(&lowering.programs);
    return sound;
}
