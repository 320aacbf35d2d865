// Where a statement stood in the user's program: at=, in=, through= and caller=, and the `site` that names such a
// place.
#include <string.h>

#include "traces/language/parser.h"

static bool take_declared_site(Parser *parser, const Site **site) {
    Token token;
    if (!take_name(parser, "a site's name", &token)) {
        return false;
    }
    const Name *name = name_find(parser, &parser->sites, token.text);
    if (!name) {
        Suggestion suggestion = suggestion_for(token.text);
        names_offer(&parser->sites, &suggestion);
        return fail_at(parser->error, &token.site, "no site '%s' is declared above%s", token.text,
                       suggestion.best ? suggestion_text(&suggestion).text : "; a place in quotes needs none");
    }
    *site = parser->site_values.items[name->index];
    return true;
}

static bool take_file_and_line(Parser *parser, Site *site) {
    const Site *declared = NULL;
    if (parser->token.kind == TOKEN_NAME) {
        bool sound = take_declared_site(parser, &declared);
        *site = sound ? *declared : *site;
        return sound;
    }
    const char *text = parser->token.text;
    const char *colon = parser->token.kind == TOKEN_STRING ? strrchr(text, ':') : NULL;
    int64_t line = 0;
    if (!colon || colon[1 + strspn(colon + 1, "0123456789")] ||
        !parse_decimal(colon + 1, strlen(colon + 1), 1, &line) || line > INT32_MAX) {
        return expected(parser, "a file and a line in quotes, such as \"train.py:12\"");
    }
    Interner *interner = &parser->schedule->interner;
    *site = (Site){
        .file = intern_bytes(interner, text, colon - text), .function = intern_string(interner, ""), .line = (int)line};
    return advance(parser);
}

static bool at_detail(const Parser *parser) {
    return looking_at(parser, "in") || looking_at(parser, "through") || looking_at(parser, "caller");
}

bool at_place_option(const Parser *parser) {
    return looking_at(parser, "at") || at_detail(parser);
}

// Equal places are one, as in a recording.
static bool finish_place(Parser *parser, Site site, const Site **kept) {
    bool sound = true;
    while (sound && at_detail(parser)) {
        bool caller = looking_at(parser, "caller");
        const char **text = looking_at(parser, "in") ? &site.function : &site.issuer;
        sound = advance(parser) && expect(parser, "=") &&
                (caller ? take_declared_site(parser, &site.caller) : take_string(parser, "a name in quotes", text));
    }
    *kept = intern_bytes(&parser->schedule->interner, &site, sizeof site);
    return sound;
}

bool parse_place(Parser *parser, const Site **site) {
    Site place = {0};
    if (looking_at(parser, "at")) {
        if (*site) {
            return fail_at(parser->error, &parser->token.site, "'at=' is given twice");
        }
        return advance(parser) && expect(parser, "=") && take_file_and_line(parser, &place) &&
               finish_place(parser, place, site);
    }
    if (at_detail(parser) && !*site) {
        return fail_at(parser->error, &parser->token.site, "'%s=' needs an 'at=' before it", parser->token.text);
    }
    return !*site || finish_place(parser, **site, site);
}

bool parse_site(Parser *parser, const Token *word) {
    (void)word;
    Token name;
    Site place = {0};
    const Site *site = NULL;
    if (!take_name(parser, "the site's name", &name)) {
        return false;
    }
    if (name_find(parser, &parser->sites, name.text)) {
        return fail_at(parser->error, &name.site, "there is already a site '%s'", name.text);
    }
    if (!expect(parser, "=") || !take_file_and_line(parser, &place) || !finish_place(parser, place, &site)) {
        return false;
    }
    name_mention(parser, &parser->sites, &name)->defined = true;
    vec_push(&parser->site_values, site);
    return true;
}

void move_to_places(Statements *program) {
    const Site *of_batch = NULL;
    const Statement *batch_end = NULL;
    vec_each (statement, program) {
        const Site *place = statement->formulas ? statement->formulas->place : NULL;
        if (statement->kind == STMT_BATCH) {
            of_batch = place;
            batch_end = &program->items[statement->jump];
        }
        of_batch = statement == batch_end ? NULL : of_batch;
        if (place || (of_batch && statement->kind == STMT_COMMUNICATE)) {
            statement->operation.site = place ? place : of_batch;
        }
    }
}
