// world, param, set, group and expect, and what --set does to them.
#include <assert.h>
#include <string.h>
#include <strings.h>

#include "traces/language/parser.h"

// Each group's name has an entry for each rank.
enum { MEMBERSHIP_LIMIT = 64 * 1000 * 1000, GROUP_LIMIT = 2 * WORLD_LIMIT - 1 };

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

static bool assign(Parser *parser, const Assignment *assignment) {
    Settings *settings = &parser->schedule->settings;
    if (strcasecmp(assignment->key, "world") != 0) {
        return settings_assign(settings, assignment, FROM_TEXT, parser->error);
    }
    if (parser->world_declared) {
        return fail_at(parser->error, &assignment->key_site, "the world's size is declared twice");
    }
    parser->world_declared = true;
    if (!settings_assign(settings, assignment, FROM_TEXT, parser->error)) {
        return false;
    }
    parser->world = parser->world ? parser->world : settings->world;
    return true;
}

static bool parse_world(Parser *parser, const Token *word) {
    if (looking_at(parser, "=") && !advance(parser)) {
        return false;
    }
    Assignment assignment = {.key = "world", .key_site = word->site, .value_site = parser->token.site};
    return constant_text(parser, parse_expression(parser), &assignment.value) && assign(parser, &assignment);
}

static const Expr *parse_override(Parser *parser, const Assignment *override) {
    Lexer lexer = parser->lexer;
    Token token = parser->token;
    parser->lexer = lexer_for(override->value_site.file, 0, override->value, &parser->schedule->arena);
    const Expr *expr = advance(parser) ? parse_expression(parser) : NULL;
    if (expr && parser->token.kind != TOKEN_END) {
        expected(parser, "one value");
        expr = NULL;
    }
    parser->lexer = lexer;
    parser->token = token;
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
    *site = parser->token.site;
    site->column += 1 + (int)strspn(parser->token.end, " \t");
    *text = lexer_take_word(&parser->lexer, stops);
    const Name *parameter = name_find(parser, &parser->parameters, *text);
    if (is_version && parameter) {
        // As numbers, 2.10 and 2.1 are the same, so a version is taken as it was written.
        const Site *written = &parser->parameter_values.items[parameter->index]->site;
        const char *digits = written->source + written->column - 1;
        *text = arena_string(&parser->schedule->arena, digits, strcspn(digits, " \t;#"));
    }
    if (is_version || (**text && !parameter)) {
        return advance(parser);
    }
    parser->lexer = before;
    return advance(parser) && constant_text(parser, parse_argument(parser), text);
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

static bool parse_member_list(Parser *parser, GroupDeclaration *group) {
    do {
        if (!advance(parser)) {
            return false;
        }
        if (group->members.count && looking_at(parser, "]")) {
            break;
        }
        const Expr *first = parse_bound(parser);
        const Expr *last = first;
        if (first && looking_at(parser, "..")) {
            last = advance(parser) ? parse_bound(parser) : NULL;
        }
        if (!last) {
            return false;
        }
        if (first->varies || last->varies) {
            return fail_at(parser->error, &first->site, "a list of members cannot depend on the rank; use split (...)");
        }
        vec_push(&group->members, first);
        vec_push(&group->members, last);
    } while (looking_at(parser, ","));
    return looking_at(parser, "]") ? advance(parser) : expected(parser, "',' or ']'");
}

static bool parse_backend(Parser *parser, GroupDeclaration *group) {
    if (!expect(parser, "backend") || !expect(parser, "=")) {
        return false;
    }
    if (!looking_at(parser, "nccl") && !looking_at(parser, "gloo")) {
        return expected(parser, "nccl or gloo");
    }
    group->backend = looking_at(parser, "gloo") ? BACKEND_GLOO : BACKEND_NCCL;
    return advance(parser);
}

static GroupDeclaration *declare_group(Parser *parser, const Token *name) {
    Name *known = name_mention(parser, &parser->groups, name);
    known->defined = true;
    vec_push(&parser->declarations, (GroupDeclaration){.name = known->text, .site = name->site, .backend = NONE});
    return &vec_last(&parser->declarations);
}

void declare_world_group(Parser *parser) {
    declare_group(parser, &(Token){.text = "world", .site = parser->lexer.site})->all = true;
}

static bool parse_group(Parser *parser, const Token *word) {
    (void)word;
    Token name;
    if (!take_name(parser, "the group's name", &name) || !expect(parser, "=")) {
        return false;
    }
    if (name_find(parser, &parser->groups, name.text)) {
        return fail_at(parser->error, &name.site, "there is already a group '%s'", name.text);
    }
    GroupDeclaration *group = declare_group(parser, &name);
    bool sound = false;
    if (looking_at(parser, "all")) {
        group->all = true;
        sound = advance(parser);
    } else if (looking_at(parser, "split")) {
        group->key = advance(parser) ? parse_argument(parser) : NULL;
        sound = group->key != NULL;
    } else {
        sound = looking_at(parser, "[") ? parse_member_list(parser, group)
                                        : expected(parser, "[RANKS], all or split (...)");
    }
    return sound && (at_statement_end(parser) || parse_backend(parser, group));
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
    {"world", parse_world}, {"param", parse_parameter}, {"set", parse_set},
    {"group", parse_group}, {"expect", parse_expect},
};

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
    vec_each (override, parser->overrides) {
        if (name_find(parser, &parser->parameters, override->key)) {
            continue;
        }
        if (!setting_exists(override->key) && !strchr(override->key, '@')) {
            Suggestion suggestion = suggestion_for(override->key);
            names_offer(&parser->parameters, &suggestion);
            settings_offer_names(&suggestion);
            return fail_at(parser->error, &override->key_site, "there is no setting or parameter '%s'%s", override->key,
                           suggestion_text(&suggestion).text);
        }
        if (!settings_assign(&parser->schedule->settings, override, FROM_TEXT, parser->error)) {
            return false;
        }
    }
    return true;
}

static bool list_members(Parser *parser, const GroupDeclaration *declaration, Ranks *members) {
    const Scope scope = {.world = parser->schedule->world};
    for (int rank = 0; declaration->all && rank < scope.world; rank++) {
        vec_push(members, rank);
    }
    for (size_t i = 0; i < declaration->members.count; i += 2) {
        const Expr *const *ends = &declaration->members.items[i];
        int64_t first = 0;
        int64_t last = 0;
        if (!expr_whole(ends[0], &scope, &first, parser->error) || !expr_whole(ends[1], &scope, &last, parser->error)) {
            return false;
        }
        if (first < 0 || last >= scope.world) {
            return fail_at(parser->error, &ends[first >= 0]->site, "there is no rank %lld: the ranks are 0 to %d",
                           (long long)(first < 0 ? first : last), scope.world - 1);
        }
        if (last < first) {
            return fail_at(parser->error, &ends[0]->site, "this range of ranks ends before it starts");
        }
        for (int64_t rank = first; rank <= last && members->count <= (size_t)scope.world; rank++) {
            vec_push(members, (int)rank);
        }
    }
    size_t listed = members->count;
    ranks_tidy(members);
    return members->count == listed ? true
                                    : fail_at(parser->error, &declaration->site, "this group lists a rank twice");
}

typedef VEC(Ranks) Parts;

static bool split_members(Parser *parser, const Expr *key, Parts *parts) {
    Map by_value = {0};
    bool sound = true;
    for (Scope scope = {.world = parser->schedule->world}; sound && scope.rank < scope.world; scope.rank++) {
        int64_t value = 0;
        sound = expr_whole(key, &scope, &value, parser->error);
        size_t part = map_number(&by_value, (uint64_t)value);
        if (part >= parts->count) {
            vec_push(parts, (Ranks){0});
        }
        assert(parts->items);
        vec_push(&parts->items[part], scope.rank);
    }
    map_free(&by_value);
    return sound;
}

static bool make_family(Parser *parser, const GroupDeclaration *declaration) {
    Schedule *schedule = parser->schedule;
    if ((int64_t)schedule->families.count * schedule->world > MEMBERSHIP_LIMIT ||
        schedule->groups.count + schedule->world > GROUP_LIMIT) {
        return fail_at(parser->error, &declaration->site,
                       "there are too many groups: the limits are %d groups, and %d names times ranks", WORLD_LIMIT,
                       MEMBERSHIP_LIMIT);
    }
    Parts parts = {0};
    if (!declaration->key) {
        vec_push(&parts, (Ranks){0});
    }
    bool sound = declaration->key ? split_members(parser, declaration->key, &parts)
                                  : list_members(parser, declaration, parts.items);
    int backend = declaration->backend == NONE ? schedule->settings.backend : declaration->backend;
    int family = schedule_add_family(schedule, declaration->name);
    vec_each (members, &parts) {
        if (sound) {
            schedule_enrol(schedule, family,
                           schedule_add_group(schedule, declaration->name, members, backend == BACKEND_GLOO));
        }
        vec_free(members);
    }
    vec_free(&parts);
    return sound;
}

bool finish_declarations(Parser *parser) {
    Schedule *schedule = parser->schedule;
    if (!apply_setting_overrides(parser)) {
        return false;
    }
    schedule->world = schedule->settings.world;
    if (!schedule->world) {
        return fail_at(parser->error, &(Site){.file = parser->token.site.file, .line = 1, .column = 1},
                       "a schedule needs a line such as 'world 4', which gives the number of ranks");
    }
    vec_each (declaration, &parser->declarations) {
        if (!make_family(parser, declaration)) {
            return false;
        }
    }
    return true;
}
