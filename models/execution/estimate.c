// Sizes up a schedule before it runs, so that an endless one is refused at once.
#include <string.h>

#include "models/execution/execution.h"

typedef struct {
    const Statement *statements;
    Scope scope;
    Loop *loops;
    bool exited;
    bool timed;    // It adds up nanoseconds, not statements.
    Error ignored; // The run itself reports bad formulas.
} Estimator;

static double count_block(Estimator *survey, int from, int to);

static double count_loop(Estimator *survey, int at) {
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

static double weight_of(Estimator *survey, const Statement *statement) {
    Value time = {0};
    if (survey->timed && statement->formulas && statement->formulas->time) {
        expr_time(statement->formulas->time, &survey->scope, &time, &survey->ignored);
    }
    return 1 + (double)time.whole + (double)time.spread;
}

// The larger branch counts. Gives the statement that ends the last.
static int count_chance(Estimator *survey, int at, double *count) {
    int middle = survey->statements[at].jump;
    int end = survey->statements[middle].kind == STMT_ELSE ? survey->statements[middle].jump : middle;
    double taken = count_block(survey, at + 1, middle);
    bool exited = survey->exited;
    survey->exited = false;
    double other = count_block(survey, middle + 1, end);
    survey->exited &= exited;
    *count += MAX(taken, other);
    return end;
}

static double count_block(Estimator *survey, int from, int to) {
    double count = 0;
    for (int at = from; at < to && !survey->exited; at++) {
        const Statement *statement = &survey->statements[at];
        bool taken = true;
        count += weight_of(survey, statement);
        if (statement->kind == STMT_IF) {
            expr_truth(statement->formulas->amount, &survey->scope, &taken, &survey->ignored);
        } else if (statement->kind == STMT_LOOP) {
            count += count_loop(survey, at);
        } else if (statement->kind == STMT_MAYBE) {
            at = count_chance(survey, at, &count);
        } else if (statement->kind == STMT_THREAD) {
            count += count_block(survey, at + 1, statement->jump);
            survey->exited = taken = false;
        }
        survey->exited |= statement->kind == STMT_EXIT;
        if (!taken || statement->kind == STMT_ELSE || statement->kind == STMT_LOOP) {
            at = statement->jump;
        }
    }
    return count;
}

static double survey_from(Estimator survey, int loop_depth, int from, int to) {
    survey.loops = memory_zeroed(loop_depth, sizeof(Loop));
    survey.scope.loops = memcpy(survey.loops, survey.scope.loops, loop_depth * sizeof(Loop));
    double count = count_block(&survey, from, to);
    free(survey.loops);
    return count;
}

double estimate_time(Program program, const Scope *scope, int loop_depth, int from, int to) {
    return survey_from((Estimator){.statements = program.statements, .scope = *scope, .timed = true}, loop_depth, from,
                       to);
}

double estimate_loop(Program program, const Scope *scope, int loop_depth, int at) {
    return survey_from((Estimator){.statements = program.statements, .scope = *scope}, loop_depth, at, at + 1);
}

double estimate_statements(const Schedule *schedule) {
    const int samples[] = {0, schedule->world / 2, schedule->world - 1};
    const Program *program = &schedule->programs.items[0];
    Loop *loops = memory_zeroed(schedule->loop_depth, sizeof *loops);
    double least = 0;
    double most = 0;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        Estimator survey = {
            .statements = program->statements, .scope = {samples[i], schedule->world, loops, NULL}, .loops = loops};
        double count = count_block(&survey, 0, program->count);
        least = i ? MIN(least, count) : count;
        most = MAX(most, count);
    }
    free(loops);
    return most + least * (schedule->world - 1);
}
