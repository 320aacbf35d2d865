// Sizes up a schedule before it runs, so that an endless one is refused at once.
#include "models/execution.h"

typedef struct {
    const Statement *statements;
    Scope scope;
    Loop *loops;
    bool exited;
    Error ignored; // The run itself reports bad formulas.
} Survey;

static double count_block(Survey *survey, int from, int to);

static double count_loop(Survey *survey, int at) {
    const Statement *statement = &survey->statements[at];
    const Formulas *formulas = statement->formulas;
    Loop loop = {.value = 1};
    if ((formulas->amount && !expr_whole(formulas->amount, &survey->scope, &loop.value, &survey->ignored)) ||
        !expr_whole(formulas->last, &survey->scope, &loop.last, &survey->ignored) || loop.last < loop.value) {
        return 0;
    }
    double rounds = (double)loop.last - (double)loop.value + 1;
    // The middle round stands for all: the first and the last are often special.
    survey->loops[statement->name].value = loop.value / 2 + loop.last / 2;
    double body = count_block(survey, at + 1, statement->jump) + 1;
    return survey->exited ? body : rounds * body;
}

static double count_block(Survey *survey, int from, int to) {
    double count = 0;
    for (int at = from; at < to && !survey->exited; at++) {
        const Statement *statement = &survey->statements[at];
        bool taken = true;
        count++;
        if (statement->kind == STMT_IF) {
            expr_truth(statement->formulas->amount, &survey->scope, &taken, &survey->ignored);
        } else if (statement->kind == STMT_LOOP) {
            count += count_loop(survey, at);
        }
        survey->exited |= statement->kind == STMT_EXIT;
        if (!taken || statement->kind == STMT_ELSE || statement->kind == STMT_LOOP) {
            at = statement->jump;
        }
    }
    return count;
}

double estimate_statements(const Schedule *schedule) {
    const int samples[] = {0, schedule->world / 2, schedule->world - 1};
    const Program *program = &schedule->programs.items[0];
    Loop *loops = memory_zeroed(schedule->loop_depth, sizeof *loops);
    double least = 0;
    double most = 0;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        Survey survey = {
            .statements = program->statements, .scope = {samples[i], schedule->world, loops}, .loops = loops};
        double count = count_block(&survey, 0, program->count);
        least = i ? MIN(least, count) : count;
        most = MAX(most, count);
    }
    free(loops);
    return most + least * (schedule->world - 1);
}
