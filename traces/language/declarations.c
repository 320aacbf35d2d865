// The declarations, and what --set does to them.
#include <string.h>
#include <strings.h>

#include "traces/language/framework/framework.h"
#include "traces/language/recorded/recorded.h"

static const Assignment *override_of(const Parser *parser, const char *key) {
    const Assignment *found = NULL;
    vec_each (override, parser->overrides) {
        found = strcmp(override->key, key) == 0 ? override : found;
    }
    return found;
}

static bool constant_text(Parser *parser, const Expr *expr, const char **text) {
    Arena *arena = &parser->schedule->arena;
    Value value;
    if (!expr) {
        return false;
    }
    if (expr->varies) {
        return fail_at(parser->error, &expr->site, "this cannot depend on the rank");
    }
    if (!expr_value(expr, &(Scope){.world = parser->world}, &value, parser->error)) {
        return false;
    }
    if (value.spread) {
        return fail_at(parser->error, &expr->site, "this cannot be a drawn time");
    }
    *text = value.kind == VALUE_REAL
                ? arena_format(arena, "%.15g", value.real)
                : arena_format(arena, "%lld%s", (long long)value.whole, value.kind == VALUE_TIME ? "ns" : "");
    return true;
}

static bool declare_world(Parser *parser, const Assignment *assignment) {
    Settings *settings = &parser->schedule->settings;
    int asked = settings->world;
    if (parser->world_declared) {
        return fail_at(parser->error, &assignment->key_site, "the world's size is declared twice");
    }
    parser->world_declared = true;
    if (!settings_assign(settings, assignment, FROM_TEXT, parser->error)) {
        return false;
    }
    parser->world = parser->world ? parser->world : settings->world;
    settings->world = parser->schedule->origin == FROM_TEXT ? settings->world : asked;
    return true;
}

static bool assign(Parser *parser, const Assignment *assignment) {
    Schedule *schedule = parser->schedule;
    return strcasecmp(assignment->key, "world") == 0 && schedule->origin == FROM_TEXT
               ? declare_world(parser, assignment)
               : settings_assign(&schedule->settings, assignment, schedule->origin, parser->error);
}

static bool parse_world(Parser *parser, const Token *word) {
    if (looking_at(parser, "=") && !advance(parser)) {
        return false;
    }
    Assignment assignment = {.key = "world", .key_site = word->site, .value_site = parser->token.site};
    return constant_text(parser, parse_expression(parser), &assignment.value) && declare_world(parser, &assignment);
}

static const Expr *parse_override(Parser *parser, const Assignment *override) {
    Lexer lexer = parser->lexer;
    Token token = parser->token;
    Words *words = parser->words;
    parser->words = NULL;
    parser->lexer = lexer_for(override->value_site.file, 0, override->value, &parser->schedule->arena);
    const Expr *expr = advance(parser) ? parse_expression(parser) : NULL;
    if (expr && parser->token.kind != TOKEN_END) {
        expected(parser, "one value");
        expr = NULL;
    }
    parser->lexer = lexer;
    parser->token = token;
    parser->words = words;
    return expr;
}

static bool parse_parameter(Parser *parser, const Token *word) {
    (void)word;
    Token name;
    if (!take_name(parser, "the parameter's name", &name)) {
        return false;
    }
    if (is_reserved(name.text) || name_find(parser, &parser->parameters, name.text)) {
        return fail_at(parser->error, &name.site, "the name '%s' is already in use", name.text);
    }
    const Expr *value = expect(parser, "=") ? parse_expression(parser) : NULL;
    const Assignment *override = override_of(parser, name.text);
    if (value && override) {
        value = parse_override(parser, override);
    }
    if (!value) {
        return false;
    }
    name_mention(parser, &parser->parameters, &name)->defined = true;
    vec_push(&parser->parameter_values, value);
    return true;
}

// What follows the present token, '=' or '@': a word as it stands, or the value of a parameter or a formula.
static bool take_setting_text(Parser *parser, const char *stops, bool is_version, const char **text, Site *site) {
    Lexer before = parser->lexer;
    Token word = lexer_take_word(&parser->lexer, stops);
    const Name *parameter = name_find(parser, &parser->parameters, word.text);
    if (is_version && parameter) {
        // As numbers, 2.10 and 2.1 are the same, so a version is taken as it was written.
        const Site *written = &parser->parameter_values.items[parameter->index]->site;
        const char *digits = written->source + written->column - 1;
        word.text = arena_string(&parser->schedule->arena, digits, strcspn(digits, " \t;#"));
    }
    *site = word.site;
    *text = word.text;
    if (*word.text ? is_version || !parameter : is_version && *word.begin != '"') {
        note_word(parser, &word);
        return advance(parser);
    }
    parser->lexer = before;
    return advance(parser) &&
           (parser->token.kind == TOKEN_STRING ? take_string(parser, "a value", text)
                                               : constant_text(parser, parse_argument(parser), text));
}

static bool parse_set(Parser *parser, const Token *word) {
    (void)word;
    do {
        Token key;
        if (!take_name(parser, "KEY=VALUE", &key)) {
            return false;
        }
        Assignment assignment = {.key = key.text, .key_site = key.site};
        if (looking_at(parser, "@")) {
            const char *ranks = NULL;
            if (!take_setting_text(parser, "=", false, &ranks, &assignment.value_site)) {
                return false;
            }
            assignment.key = arena_format(&parser->schedule->arena, "%s@%s", key.text, ranks);
        }
        if (!looking_at(parser, "=")) {
            return expected(parser, "'='");
        }
        if (!take_setting_text(parser, "", strcasecmp(key.text, "torch") == 0, &assignment.value,
                               &assignment.value_site) ||
            !assign(parser, &assignment)) {
            return false;
        }
    } while (!at_statement_end(parser));
    return true;
}

static bool parse_expect(Parser *parser, const Token *word) {
    Token before;
    Token after;
    if (!take_name(parser, "a mark's name", &before) || !expect(parser, "before") ||
        !take_name(parser, "a mark's name", &after)) {
        return false;
    }
    Expectation expectation = {.site = arena_copy(&parser->schedule->arena, &word->site, sizeof(Site))};
    expectation.before = name_mention(parser, &parser->marks, &before)->index;
    expectation.after = name_mention(parser, &parser->marks, &after)->index;
    if (expectation.before == expectation.after) {
        return fail_at(parser->error, &after.site, "a mark cannot come before itself");
    }
    vec_push(&parser->schedule->expectations, expectation);
    return true;
}

static const struct {
    const char *word;
    bool (*parse)(Parser *parser, const Token *word);
} DECLARATIONS[] = {
    {"world", parse_world},
    {"param", parse_parameter},
    {"set", parse_set},
    {"group", parse_group},
    {"mesh", parse_mesh},
    {"expect", parse_expect},
    {"site", parse_site},
    {"ranks", parse_ranks},
    {"absent", parse_ranks},
    {"note", parse_note},
    {"incomplete", parse_incomplete},
    {"recorded", parse_recorded},
    {"measured", parse_measured},
    {"ended", parse_ended},
};

bool is_declaration(const char *word) {
    for (size_t i = 0; i < COUNT_OF(DECLARATIONS); i++) {
        if (strcasecmp(word, DECLARATIONS[i].word) == 0) {
            return true;
        }
    }
    return false;
}

void offer_declarations(Suggestion *suggestion) {
    for (size_t i = 0; i < COUNT_OF(DECLARATIONS); i++) {
        suggestion_offer(suggestion, DECLARATIONS[i].word);
    }
}

bool parse_declaration(Parser *parser, const Token *word, bool *known) {
    for (size_t i = 0; i < COUNT_OF(DECLARATIONS); i++) {
        if (strcasecmp(word->text, DECLARATIONS[i].word) == 0) {
            *known = true;
            return parser->nesting ? fail_at(parser->error, &word->site, "'%s' cannot stand inside a block", word->text)
                                   : DECLARATIONS[i].parse(parser, word);
        }
    }
    return true;
}

static bool apply_setting_overrides(Parser *parser) {
    bool knows_origin = parser->schedule->settings.recorded_on.name;
    vec_each (override, parser->overrides) {
        // --cluster says where a recording came from only if nothing else does.
        bool guessed = strcmp(override->key, "recorded_on") == 0 && strcmp(override->key_site.file, "--cluster") == 0;
        if ((guessed && knows_origin) || name_find(parser, &parser->parameters, override->key)) {
            continue;
        }
        if (!setting_exists(override->key) && !strchr(override->key, '@')) {
            Suggestion suggestion = suggestion_for(override->key);
            names_offer(&parser->parameters, &suggestion);
            settings_offer_names(&suggestion);
            return fail_at(parser->error, &override->key_site, "there is no setting or parameter '%s'%s", override->key,
                           suggestion_text(&suggestion).text);
        }
        if (!settings_assign(&parser->schedule->settings, override, parser->schedule->origin, parser->error)) {
            return false;
        }
    }
    return true;
}

// More ranks than were dumped are absent ones. A profile is made larger or smaller once it has been read.
static bool choose_world(Parser *parser) {
    Schedule *schedule = parser->schedule;
    int asked = schedule->settings.world;
    Site start = {.file = parser->token.site.file, .line = 1, .column = 1};
    if (!parser->world) {
        return fail_at(parser->error, &start,
                       "a schedule needs a line such as 'world 4', which gives the number of ranks");
    }
    if (schedule->origin == FROM_DUMPS && asked && asked < parser->world) {
        return fail(parser->error, start.file, "the dumps show at least %d ranks, so world cannot be set to %d",
                    parser->world, asked);
    }
    schedule->world = schedule->origin == FROM_DUMPS ? MAX(parser->world, asked) : parser->world;
    schedule->world_is_stated |= schedule->origin == FROM_DUMPS && asked;
    return true;
}

bool finish_declarations(Parser *parser) {
    return apply_setting_overrides(parser) && choose_world(parser) && apply_roster(parser) && make_groups(parser);
}
