// What leaves the order of things open: threads, locks and choices.
#include "traces/language/parser.h"

// Of a thread that is started again before it has been joined. A further start waits for the oldest.
enum { THREAD_COPIES = 8 };

static bool parse_named_block(Parser *parser, const Token *word, StatementKind kind, Names *names) {
    Formulas *formulas = NULL;
    Name *name = NULL;
    Statement statement = begin_statement(parser, kind, word, &formulas);
    if (!refuse_in_batch(parser, word) || !take_mention(parser, names, "a name", true, &name)) {
        return false;
    }
    statement.name = name->index;
    int opener = (int)vec_push(&parser->program, statement);
    if (!parse_block_of(parser, parse_statement)) {
        return false;
    }
    close_block(parser, opener, kind == STMT_THREAD ? STMT_END_THREAD : STMT_UNLOCK);
    return true;
}

bool parse_thread(Parser *parser, const Token *word) {
    return parse_named_block(parser, word, STMT_THREAD, &parser->threads);
}

bool parse_lock(Parser *parser, const Token *word) {
    if (!parse_named_block(parser, word, STMT_LOCK, &parser->locks)) {
        return false;
    }
    return parser->locks.names.count <= LOCK_LIMIT
               ? true
               : fail_at(parser->error, &word->site, "there are more than %d locks, which is the limit", LOCK_LIMIT);
}

bool parse_odds(Parser *parser, const Token *word, int at, Formulas *formulas) {
    if (!refuse_in_batch(parser, word)) {
        return false;
    }
    if (looking_at(parser, "{") || looking_at(parser, "same")) {
        return expected(parser, "a probability such as 0.1");
    }
    formulas->choice = (int)vec_push(&parser->schedule->choices, at);
    formulas->amount = parse_expression(parser);
    formulas->same = formulas->amount && looking_at(parser, "same");
    if (formulas->same && expr_mentions(formulas->amount, EXPR_RANK)) {
        return fail_at(parser->error, &formulas->amount->site,
                       "all ranks draw alike here, so the probability cannot depend on the rank");
    }
    return formulas->amount && (!formulas->same || advance(parser));
}

static bool parse_ordered_item(Parser *parser) {
    Formulas *formulas = NULL;
    int opener = (int)vec_push(&parser->program, begin_statement(parser, STMT_DO, &parser->token, &formulas));
    if (!parse_statement(parser)) {
        return false;
    }
    formulas->end_line = parser->used_end.line;
    formulas->end_column = parser->used_end.column;
    close_block(parser, opener, STMT_END_DO);
    return true;
}

bool parse_any_order(Parser *parser, const Token *word) {
    Formulas *formulas = NULL;
    Statement statement = begin_statement(parser, STMT_ANY_ORDER, word, &formulas);
    statement.name = (int)vec_push(&parser->loops, NULL);
    parser->schedule->loop_depth = MAX(parser->schedule->loop_depth, statement.name + 1);
    int opener = (int)vec_push(&parser->program, statement);
    formulas->choice = (int)vec_push(&parser->schedule->choices, opener);
    if (!refuse_in_batch(parser, word) || !parse_block_of(parser, parse_ordered_item)) {
        return false;
    }
    parser->loops.count--;
    int end = close_block(parser, opener, STMT_END);
    int items = 0;
    Statement *statements = parser->program.items;
    for (int at = opener + 1; at < end; at = statements[at].jump + 1, items++) {
        statements[statements[at].jump].jump = opener;
    }
    return items <= ANY_ORDER_LIMIT
               ? true
               : fail_at(parser->error, &word->site, "this holds more than %d statements, which is the limit",
                         ANY_ORDER_LIMIT);
}

bool parse_do(Parser *parser, const Token *word) {
    (void)word;
    return parse_block_of(parser, parse_statement);
}

static bool opens_block(StatementKind kind) {
    return kind == STMT_THREAD || kind == STMT_IF || kind == STMT_MAYBE || kind == STMT_ELSE || kind == STMT_LOOP;
}

// Whether every round of the loop joins the thread.
static bool joins(const Statement *statements, int loop, int name) {
    for (int at = loop + 1; at < statements[loop].jump;) {
        if (statements[at].kind == STMT_JOIN && statements[at].name == name) {
            return true;
        }
        at = opens_block(statements[at].kind) ? statements[at].jump : at + 1;
    }
    return false;
}

// The innermost loop or thread around it decides.
static bool can_overlap_itself(const Statement *statements, int thread) {
    for (int at = thread - 1; at >= 0; at--) {
        const Statement *outer = &statements[at];
        if (outer->kind == STMT_THREAD && outer->jump > thread) {
            return can_overlap_itself(statements, at);
        }
        if (outer->kind == STMT_LOOP && outer->jump > thread && !joins(statements, at, statements[thread].name)) {
            return true;
        }
    }
    return false;
}

bool assign_thread_slots(Parser *parser) {
    Schedule *schedule = parser->schedule;
    vec_each (statement, &parser->program) {
        if (statement->kind != STMT_THREAD) {
            continue;
        }
        if (!schedule->slots.count) {
            vec_push(&schedule->slots, (ThreadSlot){NONE, NONE});
        }
        int at = (int)(statement - parser->program.items);
        for (int copies = can_overlap_itself(parser->program.items, at) ? THREAD_COPIES : 1; copies; copies--) {
            vec_push(&schedule->slots, (ThreadSlot){statement->name, at});
        }
        if (schedule->slots.count > THREAD_LIMIT) {
            return fail_at(parser->error, statement->operation.site,
                           "a rank has more than %d threads, which is the limit; one that a loop starts and does not "
                           "join counts as %d",
                           THREAD_LIMIT, THREAD_COPIES);
        }
    }
    return true;
}
