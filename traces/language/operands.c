// What a statement can take as its argument, or as the value of an option.
#include <string.h>

#include "traces/language/parser.h"

// A recording can leave a size, a dtype or a peer open.
bool at_unknown(const Parser *parser) {
    return in_recording(parser) && looking_at(parser, "unknown");
}

bool take_mention(Parser *parser, Names *names, const char *what, bool defines, Name **name) {
    if (parser->token.kind != TOKEN_NAME && parser->token.kind != TOKEN_NUMBER) {
        expected(parser, what);
        return false;
    }
    *name = name_mention(parser, names, &parser->token);
    (*name)->defined |= defines;
    return advance(parser);
}

bool take_stream(Parser *parser, bool defines, int32_t *stream) {
    Name *name = NULL;
    if (!take_mention(parser, &parser->streams, "a stream's name", defines, &name)) {
        return false;
    }
    *stream = name->index;
    return true;
}

// Events and handles are numbered together, since the engine knows only events.
bool take_event(Parser *parser, bool is_handle, bool defines, int32_t *event) {
    Names *names = is_handle ? &parser->handles : &parser->events;
    size_t known = names->names.count;
    Name *name = NULL;
    if (!take_mention(parser, names, is_handle ? "a handle's name" : "an event's name", defines, &name)) {
        return false;
    }
    if (names->names.count > known) {
        name->index = parser->event_count;
        parser->event_count += is_handle ? HANDLE_EVENTS : 1;
    }
    *event = name->index;
    return true;
}

bool take_group(Parser *parser, int32_t *family) {
    Token token;
    if (!take_name(parser, "a group's name", &token)) {
        return false;
    }
    const Name *name = name_find(parser, &parser->groups, token.text);
    if (!name) {
        Suggestion suggestion = suggestion_for(token.text);
        names_offer(&parser->groups, &suggestion);
        return fail_at(parser->error, &token.site, "no group '%s' is declared above%s", token.text,
                       suggestion_text(&suggestion).text);
    }
    *family = name->index;
    return true;
}

bool take_dtype(Parser *parser, uint8_t *dtype) {
    Token token;
    bool unknown = at_unknown(parser);
    if (!take_name(parser, "a dtype such as float32", &token)) {
        return false;
    }
    *dtype = dtype_named(token.text);
    if (*dtype != DTYPE_UNKNOWN || unknown) {
        return true;
    }
    Suggestion suggestion = suggestion_for(token.text);
    for (int known = DTYPE_FLOAT32; dtype_info(known); known++) {
        suggestion_offer(&suggestion, dtype_info(known)->name);
    }
    return fail_at(parser->error, &token.site, "there is no dtype '%s'%s", token.text,
                   suggestion_text(&suggestion).text);
}

bool take_reduce_op(Parser *parser, uint8_t *reduce) {
    Token token;
    if (!take_name(parser, "a reduce op such as sum", &token)) {
        return false;
    }
    const char *name = same_word(token.text, "prod") ? "product" : token.text;
    Suggestion suggestion = suggestion_for(name);
    for (*reduce = 0; reduce_op_name(*reduce); ++*reduce) {
        if (same_word(name, reduce_op_name(*reduce))) {
            return true;
        }
        suggestion_offer(&suggestion, reduce_op_name(*reduce));
    }
    return fail_at(parser->error, &token.site, "there is no reduce op '%s'%s", name, suggestion_text(&suggestion).text);
}

bool take_label(Parser *parser, const char **label) {
    if (parser->token.kind != TOKEN_STRING && parser->token.kind != TOKEN_NAME && parser->token.kind != TOKEN_NUMBER) {
        return expected(parser, "a label in quotes");
    }
    *label = intern_string(&parser->schedule->interner, parser->token.text);
    return advance(parser);
}

// NAME or NAME[FIRST:END].
static bool take_use(Parser *parser, BufferFormula *use) {
    Name *name = NULL;
    if (!take_mention(parser, &parser->buffers, "a buffer's name", true, &name)) {
        return false;
    }
    use->buffer = name->index;
    if (!looking_at(parser, "[")) {
        return true;
    }
    use->first = advance(parser) ? parse_bound(parser) : NULL;
    use->end = use->first && expect(parser, ":") ? parse_bound(parser) : NULL;
    return use->end && expect(parser, "]");
}

bool take_uses(Parser *parser, bool writes, Formulas *formulas) {
    VEC(BufferFormula) uses = {0};
    for (int i = 0; i < formulas->use_count; i++) {
        vec_push(&uses, formulas->uses[i]);
    }
    bool sound = true;
    for (bool more = true; sound && more;) {
        vec_push(&uses, (BufferFormula){.writes = writes});
        sound = take_use(parser, &vec_last(&uses));
        more = sound && looking_at(parser, ",");
        sound = sound && (!more || advance(parser));
    }
    formulas->uses = arena_copy(&parser->schedule->arena, uses.items, uses.count * sizeof(BufferFormula));
    formulas->use_count = (int)uses.count;
    vec_free(&uses);
    return sound;
}

// An option where the argument should be would otherwise be reported as an unknown name.
bool take_formula(Parser *parser, const char *what, const Expr **formula) {
    const Token *token = &parser->token;
    if (at_statement_end(parser) || (token->kind == TOKEN_NAME && token->end[strspn(token->end, " \t")] == '=')) {
        return expected(parser, what);
    }
    *formula = parse_argument(parser);
    return *formula != NULL;
}
