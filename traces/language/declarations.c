// What can stand only at the top level.

#include "traces/language/framework/framework.h"
#include "traces/language/recorded/recorded.h"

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
        if (same_word(word, DECLARATIONS[i].word)) {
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
        if (same_word(word->text, DECLARATIONS[i].word)) {
            *known = true;
            return parser->nesting ? fail_at(parser->error, &word->site, "'%s' cannot stand inside a block", word->text)
                                   : DECLARATIONS[i].parse(parser, word);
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
