// Settles drawn times, `maybe` and `any_order`: by the draws, by a witness, or by asking the search.
#include <math.h>

#include "models/execution/cursor.h"

bool goes_slow(const Draws *draws, int rank, bool on_host) {
    bool odd = draws->has_odd && (rank & draws->odd_mask) == draws->odd_bits && (on_host || !draws->odd_on_host_only);
    return draws->slow != odd;
}

// A hash of the place, so that no draw depends on the order in which ranks run.
static double uniform(uint64_t drawer_key, uint64_t pass) {
    return (double)(hash_mix(drawer_key + pass) >> 11) * 0x1p-53;
}

uint64_t key_of_drawer(const Draws *draws, uint64_t drawer) {
    return hash_mix(hash_mix(draws->seed + 1) + drawer);
}

Time draw_time(const Draws *draws, Cursor *cursor, const DrawnTime *drawn) {
    int rank = cursor->scope.rank;
    double fraction = draws->extremes ? goes_slow(draws, rank, drawn->scale == SCALE_CPU)
                                      : uniform(cursor->draw_key, ++cursor->draws);
    return time_scale(time_add(drawn->shortest, time_scale(drawn->spread, fraction)), cursor->scales[drawn->scale]);
}

static bool maybe_question(const Cursor *cursor, const Formulas *formulas, Question *question, Error *error) {
    Value value;
    if (!expr_value(formulas->amount, &cursor->scope, &value, error)) {
        return false;
    }
    double chance = value.kind == VALUE_REAL ? value.real : (double)value.whole;
    if (value.kind == VALUE_TIME || chance < 0 || chance > 1) {
        return fail_at(error, &formulas->amount->site, "expected a probability from 0 to 1");
    }
    question->chance = chance;
    question->usual = chance > 0.5;
    question->options = (chance < 1 ? 1 : 0) | (chance > 0 ? 2 : 0);
    question->choice = formulas->same ? formulas->choice : NONE;
    return true;
}

// With nothing left, the only option is the one past the last.
static void order_question(const Cursor *cursor, const Outlook *outlook, Question *question) {
    const Statement *statements = cursor->program.statements;
    const Statement *statement = &statements[cursor->place.at];
    uint64_t picked = (uint64_t)cursor->loops[statement->name].value;
    question->usual = __builtin_ctzll(~picked);
    question->options = (uint64_t)1 << question->usual;
    for (int item = 0, at = cursor->place.at + 1; at < statement->jump; item++, at = statements[at].jump + 1) {
        bool matters = !outlook || outlook->matters[at];
        if (item == question->usual && !matters) {
            return; // Wherever it goes, the others' orders stay equally likely.
        }
        question->options |= (uint64_t)(matters && !(picked >> item & 1)) << item;
    }
}

static bool ask(const Cursor *cursor, const Outlook *outlook, Question *question, Error *error) {
    const Statement *statement = &cursor->program.statements[cursor->place.at];
    *question = (Question){.lock = NONE, .choice = NONE, .statement = cursor->place.at};
    if (statement->kind == STMT_MAYBE) {
        return maybe_question(cursor, statement->formulas, question, error);
    }
    order_question(cursor, outlook, question);
    return true;
}

bool choice_question(const Execution *execution, const Cursor *cursor, Question *question, Error *error) {
    return ask(cursor, execution->conditions.outlook, question, error);
}

// How much longer the block of the `maybe` takes than its `else`, each on the slowest of those ranks from `first` to
// `last` that are meant to be `slow`, or not.
static double extra_time(const Execution *execution, const Cursor *cursor, int first, int last, bool slow) {
    const Statement *statements = cursor->program.statements;
    int middle = statements[cursor->place.at].jump;
    int end = statements[middle].kind == STMT_ELSE ? statements[middle].jump : middle;
    int depth = execution->schedule->loop_depth;
    double taken = 0;
    double otherwise = 0;
    Scope scope = cursor->scope;
    for (scope.rank = first; scope.rank <= last; scope.rank++) {
        if (goes_slow(&execution->conditions.draws, scope.rank, true) == slow) {
            taken = fmax(taken, estimate_time(cursor->program, &scope, depth, cursor->place.at + 1, middle));
            otherwise = fmax(otherwise, estimate_time(cursor->program, &scope, depth, middle + 1, end));
        }
    }
    return taken - otherwise;
}

// The branch that puts the slow ranks furthest behind the others, and if neither does, the one that most ranks want.
static bool widens_the_gap(const Execution *execution, const Cursor *cursor) {
    int last = execution->schedule->world - 1;
    double on_slow = extra_time(execution, cursor, 0, last, true);
    double on_quick = extra_time(execution, cursor, 0, last, false);
    return on_slow != on_quick ? on_slow > on_quick : (on_slow > 0) == execution->conditions.draws.slow;
}

bool shared_extremes_are_guessed(const Schedule *schedule) {
    bool shares = false;
    vec_each (at, &schedule->choices) {
        shares |= schedule->programs.items[0].statements[*at].formulas->same;
    }
    return shares && (schedule->stores.count || schedule->loop_depth);
}

// Where all ranks draw alike, the first to come settles it.
static int extreme_branch(Execution *execution, const Cursor *cursor, Pick pick) {
    const Draws *draws = &execution->conditions.draws;
    int rank = cursor->scope.rank;
    if (pick.thread != NONE) {
        bool slow = goes_slow(draws, rank, true);
        return (extra_time(execution, cursor, rank, rank, slow) > 0) == slow;
    }
    Bytes *settled = &execution->shared_options[pick.choice];
    if ((size_t)pick.pass > settled->count) {
        vec_push(settled, (char)(widens_the_gap(execution, cursor) != draws->flips_shared));
    }
    return settled->items[pick.pass - 1] != 0;
}

static double rarer_chance(const Question *question) {
    return MIN(question->chance, 1 - question->chance);
}

static double boosted_chance(const Draws *draws, const AskedChoice *choice) {
    double rare = rarer_chance(&choice->question);
    return draws->boosts ? MAX(rare, draws->boosts[choice->pick.choice]) : rare;
}

int draw_option(const Draws *draws, const AskedChoice *choice) {
    const Question *question = &choice->question;
    Pick pick = choice->pick;
    double drawn =
        uniform(key_of_drawer(draws, hash_mix(key_of_pair(pick.thread, pick.choice)) + 1), (uint64_t)pick.pass);
    if (question->chance > 0) {
        return drawn < boosted_chance(draws, choice) ? !question->usual : question->usual;
    }
    uint64_t options = question->options;
    for (int skipped = (int)(drawn * __builtin_popcountll(options)); skipped; skipped--) {
        options &= options - 1;
    }
    return __builtin_ctzll(options);
}

void weigh_option(Execution *execution, const AskedChoice *choice, int option) {
    const Question *question = &choice->question;
    Pick pick = choice->pick;
    if (question->chance > 0 && (pick.thread != NONE || pick.pass > execution->shared_passes[pick.choice])) {
        double rare = rarer_chance(question);
        double boosted = boosted_chance(&execution->conditions.draws, choice);
        execution->shared_passes[pick.choice] = pick.pass;
        execution->draws_made[pick.choice]++;
        execution->weight *= option != question->usual ? rare / boosted : (1 - rare) / (1 - boosted);
    }
}

static int settle_by_draws(Execution *execution, const Cursor *cursor, const AskedChoice *choice) {
    if (execution->conditions.draws.extremes) {
        return choice->question.chance > 0 ? extreme_branch(execution, cursor, choice->pick) : choice->question.usual;
    }
    int option = draw_option(&execution->conditions.draws, choice);
    weigh_option(execution, choice, option);
    return option;
}

static bool has_several(uint64_t options) {
    return options & (options - 1);
}

bool cursor_choose(Execution *execution, Cursor *cursor, int *option, Error *error) {
    const Conditions *conditions = &execution->conditions;
    const Formulas *formulas = cursor->program.statements[cursor->place.at].formulas;
    const Outlook *outlook = conditions->outlook;
    Question question;
    Question narrowed;
    if (!ask(cursor, NULL, &question, error) || (outlook && !ask(cursor, outlook, &narrowed, error))) {
        return false;
    }
    *option = question.usual;
    if (!has_several(question.options)) {
        return true;
    }
    if (outlook && outlook->waits_most && outlook->waiting_branch[cursor->place.at] != NONE) {
        *option = outlook->waiting_branch[cursor->place.at];
    } else if (outlook && outlook->matters[cursor->place.at] && has_several(narrowed.options)) {
        *option = cursor->place.answer - 1;
        cursor->place.answer = 0;
        if (*option == NONE) {
            return true;
        }
    }
    Pick pick = {.thread = formulas->same ? NONE : (int)(cursor - execution->cursors), .choice = formulas->choice};
    pick.pass = ++(formulas->same ? main_cursor(cursor) : cursor)->choice_passes[pick.choice];
    if (execution->chances) {
        vec_push(&execution->chances->choices, (AskedChoice){question, pick});
    }
    if (conditions->witness) {
        int forced = witness_option(conditions->witness, pick.thread, pick.choice, pick.pass);
        *option = forced != NONE && (question.options >> forced & 1) ? forced : question.usual;
    } else if (!outlook) {
        *option = settle_by_draws(execution, cursor, &(AskedChoice){question, pick});
    }
    if (conditions->record && *option != question.usual) {
        pick.option = *option;
        witness_add_pick(conditions->record, pick);
    }
    return true;
}
