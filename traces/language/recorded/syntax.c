// `recorded`, and the options of a recording's declarations and statements.

#include "traces/language/recorded/recorded.h"

static const char *recording_name(Origin origin) {
    return origin == FROM_DUMPS ? "dumps" : "profiles";
}

bool refuse_for_origin(Parser *parser, const Site *site, const char *what, int origins) {
    Origin origin = parser->schedule->origin;
    if (origin != FROM_TEXT) {
        return fail_at(parser->error, site, "recorded %s cannot hold %s%s", recording_name(origin), what,
                       origins & FROM_TEXT ? "; 'lockstep convert --plain' gives a schedule that can" : "");
    }
    return fail_at(parser->error, site, "%s needs a file that opens with 'recorded %s'", what,
                   recording_name(origins & FROM_DUMPS ? FROM_DUMPS : FROM_PROFILES));
}

static bool take_key(Parser *parser, int origins) {
    if (!(origins & parser->schedule->origin)) {
        return refuse_for_origin(parser, &parser->token.site, phrase("'%s='", parser->token.text).text, origins);
    }
    return advance(parser) && expect(parser, "=");
}

static bool take_constant(Parser *parser, bool is_time, int64_t most, int64_t *number) {
    const Expr *formula = parse_argument(parser);
    Scope scope = {.world = parser->world};
    Value time = {0};
    if (!formula) {
        return false;
    }
    if (formula->varies) {
        return fail_at(parser->error, &formula->site, "this cannot depend on the rank");
    }
    if (is_time ? !expr_time(formula, &scope, &time, parser->error)
                : !expr_whole(formula, &scope, number, parser->error)) {
        return false;
    }
    *number = is_time ? time.whole : *number;
    if (time.spread) {
        return fail_at(parser->error, &formula->site, "this cannot be a drawn time");
    }
    return (*number >= 0 && *number <= most) ||
           fail_at(parser->error, &formula->site, "this must be from 0 to %lld", (long long)most);
}

static bool take_switch(Parser *parser, bool *value) {
    *value = looking_at(parser, "yes");
    return *value || looking_at(parser, "no") ? advance(parser) : expected(parser, "yes or no");
}

static bool take_fact(Parser *parser, FactType type, void *field) {
    int64_t number = 0;
    bool sound = true;
    switch (type) {
    case FACT_SWITCH:
    case FACT_PRESUMED:
        return take_switch(parser, field);
    case FACT_COUNT:
        sound = take_constant(parser, false, WORLD_LIMIT, &number);
        *(int *)field = (int)number;
        return sound;
    case FACT_TIME:
        return take_constant(parser, true, TIME_MAX, field);
    case FACT_TIMES:
        for (bool more = true; sound && more; sound = sound && (!more || advance(parser))) {
            sound = take_constant(parser, true, TIME_MAX, &number);
            vec_push((Int64Vec *)field, number);
            more = looking_at(parser, ",");
        }
    }
    return sound;
}

bool parse_fact(Parser *parser, const Fact *facts, void *owner, bool *known) {
    const Fact *fact = facts;
    while (fact->key && !looking_at(parser, fact->key)) {
        fact++;
    }
    *known = fact->key;
    return !*known || (take_key(parser, fact->origin) && take_fact(parser, fact->type, (char *)owner + fact->offset));
}

bool parse_recorded(Parser *parser, const Token *word) {
    Schedule *schedule = parser->schedule;
    if (parser->statements_read) {
        return fail_at(parser->error, &word->site, "'recorded' must be the first statement");
    }
    if (!looking_at(parser, "dumps") && !looking_at(parser, "profiles")) {
        return expected(parser, "dumps or profiles");
    }
    schedule->origin = looking_at(parser, "dumps") ? FROM_DUMPS : FROM_PROFILES;
    schedule->world_is_stated = true;
    // The formulas are about the job that was recorded, whatever --set world makes of it.
    parser->world = schedule->settings.world = 0;
    bool sound = advance(parser);
    for (bool known = true; sound && known;) {
        if (!looking_at(parser, "version")) {
            sound = parse_fact(parser, JOB_FACTS, schedule, &known);
            continue;
        }
        Site site = parser->token.site;
        int64_t version = 0;
        sound = take_key(parser, schedule->origin) && take_constant(parser, false, INT32_MAX, &version) &&
                (version <= RECORDING_VERSION ||
                 fail_at(parser->error, &site, "a newer lockstep wrote this; this one reads version %d",
                         RECORDING_VERSION));
    }
    return sound;
}

static bool take_choice(Parser *parser, const char *(*name_of)(int), const char *what, int *choice) {
    for (*choice = 0; name_of(*choice); ++*choice) {
        if (looking_at(parser, name_of(*choice))) {
            return advance(parser);
        }
    }
    return expected(parser, what);
}

static bool take_formula_into(Parser *parser, const Expr **formula) {
    *formula = parse_argument(parser);
    return *formula != NULL;
}

typedef enum {
    KEY_STATE,
    KEY_STUCK,
    KEY_NUMBER,
    KEY_ORDER,
    KEY_SIZE,
    KEY_STALL,
    KEY_AWAITS,
    KEY_COUNTS,
    KEY_MEASURED,
    KEY_HOST,
    KEY_COUNT
} ObservationKey;

enum { ON_COMMUNICATION = 1, ON_BARRIER = 2, ON_DEVICE = 4, ON_HOST = 8, ON_GRADIENT = 16 };
#define ON_WORK (ON_COMMUNICATION | ON_DEVICE | ON_HOST)

static const struct {
    const char *word;
    int origins;
    int statements;
} KEYS[KEY_COUNT] = {
    [KEY_STATE] = {"state", FROM_DUMPS, ON_COMMUNICATION},
    [KEY_STUCK] = {"stuck", FROM_DUMPS, ON_COMMUNICATION},
    [KEY_NUMBER] = {"number", FROM_DUMPS, ON_COMMUNICATION},
    [KEY_ORDER] = {"order", FROM_DUMPS, ON_COMMUNICATION},
    [KEY_SIZE] = {"size", FROM_DUMPS | FROM_PROFILES, ON_BARRIER},
    [KEY_STALL] = {"stall", FROM_PROFILES, ON_WORK},
    [KEY_AWAITS] = {"awaits", FROM_PROFILES, ON_COMMUNICATION},
    [KEY_COUNTS] = {"counts", FROM_PROFILES, ON_WORK},
    [KEY_MEASURED] = {"measured", FROM_TEXT | FROM_PROFILES, ON_WORK | ON_GRADIENT},
    [KEY_HOST] = {"host", FROM_PROFILES, ON_DEVICE},
};

static int sorts_of(const Statement *statement) {
    switch (statement->kind) {
    case STMT_COMMUNICATE:
        return ON_COMMUNICATION | (statement->operation.kind == OP_BARRIER ? ON_BARRIER : 0);
    case STMT_COMPUTE:
        return ON_DEVICE;
    case STMT_CPU:
        return ON_HOST;
    default:
        return statement->kind == STMT_GRADIENT_READY ? ON_GRADIENT : 0;
    }
}

static bool take_observation(Parser *parser, ObservationKey key, Statement *statement, Formulas *formulas) {
    Observed *observed = formulas->observed;
    switch (key) {
    case KEY_STATE:
        return take_choice(parser, progress_name, "issued, started, done or retired", &observed->progress);
    case KEY_STUCK:
        return take_switch(parser, &observed->stuck);
    case KEY_NUMBER:
        return take_formula_into(parser, &observed->number);
    case KEY_ORDER:
        return take_formula_into(parser, &observed->order);
    case KEY_SIZE:
        statement->operation.dtype = statement->operation.dtype ? statement->operation.dtype : DTYPE_FLOAT32;
        return take_formula_into(parser, &formulas->amount);
    case KEY_STALL:
        return take_formula_into(parser, &observed->stall);
    case KEY_HOST:
        return take_formula_into(parser, &observed->host_time);
    case KEY_AWAITS:
        observed->awaits_nobody = looking_at(parser, "nobody");
        return observed->awaits_nobody || looking_at(parser, "all") ? advance(parser)
                                                                    : take_formula_into(parser, &observed->awaited);
    default:
        return take_choice(parser, activity_name, "compute, copy, comm, cpu_compute, cpu_comm or nothing",
                           &observed->activity);
    }
}

bool parse_observation(Parser *parser, Statement *statement, Formulas *formulas, bool *known) {
    ObservationKey key = 0;
    while (key < KEY_COUNT && !looking_at(parser, KEYS[key].word)) {
        key++;
    }
    *known = key < KEY_COUNT && (KEYS[key].statements & sorts_of(statement));
    if (!*known) {
        return true;
    }
    if (key == KEY_MEASURED && (KEYS[key].origins & parser->schedule->origin)) {
        return parse_series(parser, formulas);
    }
    Token token = parser->token;
    if (!take_key(parser, KEYS[key].origins)) {
        return false;
    }
    if (formulas->observed->given & 1 << key) {
        return fail_at(parser->error, &token.site, "'%s=' is given twice", token.text);
    }
    formulas->observed->given |= 1 << key;
    return take_observation(parser, key, statement, formulas);
}
