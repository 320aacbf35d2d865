#include "models/faults.h"

#include <strings.h>

enum { FAULT_LIMIT = 64 };

static bool take_word(const char **at, const char *word) {
    bool found = strncasecmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

static bool take_number(const char **at, int64_t least, int64_t most, int64_t *number) {
    size_t length = strspn(*at, "0123456789");
    *at += length;
    return length && parse_decimal(*at - length, length, 1, number) && least <= *number && *number <= most;
}

static bool take_kind(const char **at, Fault *fault) {
    static const char *const kinds[] = {[FAULT_KILL] = "kill:", [FAULT_DELAY] = "delay:", [FAULT_SKIP] = "skip:"};
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        if (take_word(at, kinds[kind])) {
            fault->kind = kind;
            return true;
        }
    }
    return false;
}

static bool take_ranks(const char **at, int world, Fault *fault) {
    int64_t first = 0;
    bool sound = take_number(at, 0, world - 1, &first);
    int64_t last = first;
    sound = sound && (!take_word(at, "-") || take_number(at, first, world - 1, &last));
    fault->first_rank = (int)first;
    fault->last_rank = (int)last;
    return sound;
}

static bool take_point(const char **at, Arena *arena, Fault *fault) {
    const char *colon = strrchr(*at, ':');
    if (colon) {
        fault->file = arena_string(arena, *at, colon - *at);
        *at = colon + 1;
    } else if (!take_word(at, "line")) {
        fault->point = take_word(at, "step") ? POINT_STEP : POINT_OPERATION;
        return (fault->point == POINT_STEP || take_word(at, "op")) && take_number(at, 1, INT32_MAX, &fault->count);
    }
    int64_t line = 0;
    bool sound = take_number(at, 1, INT32_MAX, &line);
    fault->point = POINT_OPERATION_ON_LINE;
    fault->line = (int)line;
    return sound && (!take_word(at, ".") || take_number(at, 1, INT32_MAX, &fault->count));
}

static bool is_anywhere(const Schedule *schedule, const Fault *fault) {
    const Statement *seen = NULL;
    vec_each (program, &schedule->programs) {
        for (int i = 0; program->statements != seen && i < program->count; i++) {
            if (fault_counts(fault, &program->statements[i])) {
                return true;
            }
        }
        seen = program->statements;
    }
    return false;
}

static bool read_fault(Schedule *schedule, const char *place, Fault *fault, Error *error) {
    const char *at = fault->text;
    if (!take_kind(&at, fault)) {
        return fail(error, place, "expected kill:RANK@POINT, skip:RANK@POINT or delay:RANK@POINT=TIME");
    }
    if (!take_ranks(&at, schedule->world, fault) || (*at && !strchr("@=", *at))) {
        return fail(error, place, "expected a rank from 0 to %d, or a range such as 0-7", schedule->world - 1);
    }
    if (take_word(&at, "@") && (!take_point(&at, &schedule->arena, fault) || (*at && *at != '='))) {
        return fail(error, place, "a point is op7, step2, line12 or train.py:12; line12.3 is the third time there");
    }
    if (fault->kind != FAULT_DELAY) {
        return !*at || fail(error, place, "only a delay takes a time");
    }
    return (take_word(&at, "=") && parse_quantity(at, UNIT_TIME, &fault->delay) && fault->delay >= 0 &&
            fault->delay < TIME_MAX) ||
           fail(error, place, "expected how long the delay is, as in delay:3@op7=30s");
}

bool schedule_add_fault(Schedule *schedule, const char *text, Error *error) {
    const char *place = arena_format(&schedule->arena, "--inject %s", text);
    Fault fault = {.text = text, .count = 1};
    if (schedule->fault_count == FAULT_LIMIT) {
        return fail(error, place, "the limit is %d faults; one can strike a range of ranks", FAULT_LIMIT);
    }
    if (!read_fault(schedule, place, &fault, error)) {
        return false;
    }
    if (fault.point == POINT_OPERATION_ON_LINE && fault.kind != FAULT_SKIP && !is_anywhere(schedule, &fault)) {
        fault.point = POINT_STATEMENT_ON_LINE;
    }
    if (!is_anywhere(schedule, &fault)) {
        static const char *const lacks[] = {[POINT_OPERATION] = "the input has no operations",
                                            [POINT_STEP] = "the input has no steps; give an operation, as in op7",
                                            [POINT_OPERATION_ON_LINE] = "no operation is issued on that line",
                                            [POINT_STATEMENT_ON_LINE] = "nothing is done on that line"};
        return fail(error, place, "%s", lacks[fault.point]);
    }
    Fault *faults = schedule->fault_count ? schedule->faults : arena_new(&schedule->arena, Fault, FAULT_LIMIT);
    faults[schedule->fault_count++] = fault;
    schedule->faults = faults;
    return true;
}

static bool is_on_line(const Fault *fault, const Site *site) {
    for (; site; site = site->caller) {
        if (site->line == fault->line && (!fault->file || ends_with(site->file, fault->file))) {
            return true;
        }
    }
    return false;
}

bool fault_counts(const Fault *fault, const Statement *statement) {
    switch (fault->point) {
    case POINT_OPERATION:
        return is_operation(statement);
    case POINT_STEP:
        return statement->kind == STMT_STEP;
    case POINT_OPERATION_ON_LINE:
        return is_operation(statement) && is_on_line(fault, statement->operation.site);
    default:
        return statement->kind < STMT_END_THREAD && is_on_line(fault, statement->operation.site);
    }
}

bool is_killed(const Schedule *schedule, int rank) {
    for (int i = 0; i < schedule->fault_count; i++) {
        if (schedule->faults[i].kind == FAULT_KILL && fault_strikes(&schedule->faults[i], rank)) {
            return true;
        }
    }
    return false;
}
