// `world`, `param` and `set`, and what --set does to them.
#include <string.h>

#include "traces/language/parser.h"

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
    return same_word(assignment->key, "world") && schedule->origin == FROM_TEXT
               ? declare_world(parser, assignment)
               : settings_assign(&schedule->settings, assignment, schedule->origin, parser->error);
}

bool parse_world(Parser *parser, const Token *word) {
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

bool parse_parameter(Parser *parser, const Token *word) {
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

bool parse_set(Parser *parser, const Token *word) {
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
        if (!take_setting_text(parser, "", same_word(key.text, "torch"), &assignment.value, &assignment.value_site) ||
            !assign(parser, &assignment)) {
            return false;
        }
    } while (!at_statement_end(parser));
    return true;
}

bool apply_setting_overrides(Parser *parser) {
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

// Formulas use the world's size as they are read, so --set world comes first.
bool override_world(Parser *parser) {
    vec_each (override, parser->overrides) {
        if (same_word(override->key, "world")) {
            if (!settings_assign(&parser->schedule->settings, override, FROM_TEXT, parser->error)) {
                return false;
            }
            parser->world = parser->schedule->settings.world;
        }
    }
    return true;
}
