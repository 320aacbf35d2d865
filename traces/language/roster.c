// What is declared of single ranks, with `ranks` and `absent`, and of the whole input, with `note`.

#include "traces/language/recorded/recorded.h"

bool parse_ranks(Parser *parser, const Token *word) {
    bool absent = same_word(word->text, "absent");
    if (absent && parser->schedule->origin == FROM_TEXT) {
        return refuse_for_origin(parser, &word->site, "'absent'", FROM_DUMPS);
    }
    vec_push(&parser->roster, (RanksDeclaration){.site = word->site, .absent = absent});
    RanksDeclaration *declaration = &vec_last(&parser->roster);
    bool sound = parse_rank_list(parser, &declaration->ranks);
    while (sound && !absent && !at_statement_end(parser)) {
        bool known = false;
        if (looking_at(parser, "host")) {
            sound = advance(parser) && expect(parser, "=") &&
                    take_string(parser, "a machine's name in quotes", &declaration->host);
        } else {
            sound = parse_fact(parser, RANK_FACTS, &declaration->facts, &known) &&
                    (known || expected(parser, "host=, or a recorded fact"));
        }
    }
    return sound;
}

bool parse_note(Parser *parser, const Token *word) {
    (void)word;
    const char *note = NULL;
    if (!take_string(parser, "a text in quotes", &note)) {
        return false;
    }
    vec_push(&parser->schedule->notes, note);
    return true;
}

bool parse_incomplete(Parser *parser, const Token *word) {
    (void)word;
    parser->schedule->has_doubts = true;
    return true;
}

static void apply_to_rank(Schedule *schedule, const RanksDeclaration *declaration, int rank) {
    if (declaration->host) {
        schedule->hosts =
            schedule->hosts ? schedule->hosts : arena_new(&schedule->arena, const char *, schedule->world);
        schedule->hosts[rank] = declaration->host;
    }
    if (declaration->ending) {
        schedule->endings =
            schedule->endings ? schedule->endings : arena_new(&schedule->arena, RankEnding, schedule->world);
        schedule->endings[rank] = *declaration->ending;
    }
    if (schedule->recorded) {
        copy_facts(RANK_FACTS, &schedule->recorded[rank], &declaration->facts);
        schedule->recorded[rank].path = declaration->absent ? NULL : schedule->recorded[rank].path;
    }
}

bool apply_roster(Parser *parser) {
    Schedule *schedule = parser->schedule;
    if (schedule->origin != FROM_TEXT) {
        schedule->recorded = arena_new(&schedule->arena, Recorded, schedule->world);
        for (int rank = 0; rank < parser->world; rank++) {
            schedule->recorded[rank].path = schedule->source.path;
        }
    }
    bool sound = true;
    vec_each (declaration, &parser->roster) {
        IntVec ranks = {0};
        sound = sound && list_ranks(parser, &declaration->ranks, &declaration->site, &ranks);
        vec_each (rank, &ranks) {
            apply_to_rank(schedule, declaration, *rank);
        }
        vec_free(&ranks);
    }
    Ranks missing = schedule_missing_ranks(schedule);
    bool nobody = missing.count == (size_t)schedule->world;
    vec_free(&missing);
    return sound && (!nobody || fail(parser->error, schedule->source.path, "every rank is absent"));
}
