// The statements that decide what comes next: branches, loops, orders and `let`.
#include "models/execution/cursor.h"

// The estimate before the run sees only a few ranks and rounds, so it misses a loop that only others come to.
static bool check_length(const Execution *execution, const Cursor *cursor, Loop bounds, int at, Error *error) {
    enum { WORTH_A_LOOK = 100 };
    double statements = (double)bounds.last - (double)bounds.value + 1 < WORTH_A_LOOK || execution->conditions.outlook
                            ? 0
                            : estimate_loop(cursor->program, &cursor->scope, execution->schedule->loop_depth, at);
    return statements <= (double)STATEMENT_LIMIT ||
           fail_at(
               error, &cursor->program.statements[at].formulas->last->site,
               "rank %d would execute about %.2g statements in this loop, and the limit is %lld; use fewer iterations",
               cursor->scope.rank, statements, (long long)STATEMENT_LIMIT);
}

static bool enter_loop(const Execution *execution, Cursor *cursor, const Statement *statement, int *at, Error *error) {
    const Formulas *formulas = statement->formulas;
    Loop bounds = {.value = 1};
    if ((formulas->amount && !expr_whole(formulas->amount, &cursor->scope, &bounds.value, error)) ||
        !expr_whole(formulas->last, &cursor->scope, &bounds.last, error)) {
        return false;
    }
    if (!formulas->amount && bounds.last < 0) {
        return fail_at(error, &formulas->last->site, "this count is negative on rank %d", cursor->scope.rank);
    }
    if (!check_length(execution, cursor, bounds, *at, error)) {
        return false;
    }
    bool entered = bounds.value <= bounds.last;
    cursor->loops[statement->name] = entered ? bounds : (Loop){0};
    *at = 1 + (entered ? *at : statement->jump);
    return true;
}

// A loop that is over leaves nothing behind, so that the search finds equal places equal.
static void end_round(Cursor *cursor, const Statement *statement, int *at) {
    Loop *loop = &cursor->loops[statement->name];
    bool again = loop->value < loop->last;
    *loop = again ? (Loop){loop->value + 1, loop->last} : (Loop){0};
    *at = 1 + (again ? statement->jump : *at);
}

// The value of its slot has a bit for each statement that has been picked.
static bool pick_next(Execution *execution, Cursor *cursor, const Statement *statement, int *at, Error *error) {
    const Statement *statements = cursor->program.statements;
    int64_t *picked = &cursor->loops[statement->name].value;
    int option = NONE;
    if (!cursor_choose(execution, cursor, &option, error)) {
        return false;
    }
    if (option == NONE) {
        return true;
    }
    ++*at;
    for (int item = 0; item < option && *at < statement->jump; item++) {
        *at = statements[*at].jump + 1;
    }
    *picked = *at < statement->jump ? *picked | (int64_t)1 << option : 0;
    return true;
}

bool cursor_steer(Execution *execution, Cursor *cursor, int *at, Error *error) {
    const Statement *statement = &cursor->program.statements[*at];
    if (++execution->executed > STATEMENT_LIMIT && !execution->conditions.outlook) {
        return fail_at(error, statement->operation.site,
                       "the ranks execute more than %lld statements, which is the limit", (long long)STATEMENT_LIMIT);
    }
    bool taken = false;
    int option = NONE;
    switch (statement->kind) {
    case STMT_IF:
        if (!expr_truth(statement->formulas->amount, &cursor->scope, &taken, error)) {
            return false;
        }
        *at = 1 + (taken ? *at : statement->jump);
        break;
    case STMT_MAYBE:
        if (!cursor_choose(execution, cursor, &option, error)) {
            return false;
        }
        *at = option == NONE ? *at : 1 + (option ? *at : statement->jump);
        break;
    case STMT_ELSE:
        *at = 1 + statement->jump;
        break;
    case STMT_LOOP:
        return enter_loop(execution, cursor, statement, at, error);
    case STMT_END_LOOP:
        end_round(cursor, statement, at);
        break;
    case STMT_ANY_ORDER:
        return pick_next(execution, cursor, statement, at, error);
    case STMT_END_DO:
        *at = statement->jump;
        break;
    case STMT_LET:
        ++*at;
        return expr_whole(statement->formulas->amount, &cursor->scope, &cursor->stored[statement->name], error);
    case STMT_DO:
    case STMT_END:
        ++*at;
        break;
    default:
        break;
    }
    return true;
}
