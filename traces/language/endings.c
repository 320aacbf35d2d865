// `ended [3] raised "ValueError: ..." after=2s at="train.py:9"`: how ranks' processes ended in a recorded run.
#include "traces/language/parser.h"

static bool take_kind(Parser *parser, EndingKind *kind) {
    Text known = {0};
    for (*kind = 0; *kind < ENDING_KIND_COUNT && !looking_at(parser, ending_name(*kind)); ++*kind) {
        text_add(&known, "%s%s", *kind ? ", " : "one of ", ending_name(*kind));
    }
    bool sound = *kind < ENDING_KIND_COUNT ? advance(parser) : expected(parser, known.items);
    vec_free(&known);
    return sound;
}

static bool take_spell(Parser *parser, Time *after) {
    const Expr *formula = advance(parser) && expect(parser, "=") ? parse_argument(parser) : NULL;
    Value value;
    if (!formula || !expr_value(formula, &(Scope){.world = parser->world}, &value, parser->error)) {
        return false;
    }
    *after = value.whole;
    return (!formula->varies && value.kind == VALUE_TIME && !value.spread && value.whole >= 0) ||
           fail_at(parser->error, &formula->site, "this should be one fixed time, such as 2s");
}

bool parse_ended(Parser *parser, const Token *word) {
    if (parser->schedule->origin != FROM_TEXT) {
        return fail_at(parser->error, &word->site, "dumps and profiles do not say how their ranks ended");
    }
    RankEnding *ending = arena_new(&parser->schedule->arena, RankEnding, 1);
    vec_push(&parser->roster, (RanksDeclaration){.site = word->site, .ending = ending});
    return parse_rank_list(parser, &vec_last(&parser->roster).ranks) && take_kind(parser, &ending->kind) &&
           (parser->token.kind != TOKEN_STRING || take_string(parser, "a text in quotes", &ending->detail)) &&
           (!looking_at(parser, "after") || take_spell(parser, &ending->after)) && parse_place(parser, &ending->site);
}
