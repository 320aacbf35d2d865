// Taking tokens, which every part of the parser needs.

#include "traces/language/parser.h"

bool advance(Parser *parser) {
    if (parser->token.kind != TOKEN_BREAK && parser->token.kind != TOKEN_END) {
        parser->used_end = parser->token.site;
        parser->used_end.column += (int)(parser->token.end - parser->token.begin);
    }
    bool sound = lexer_next(&parser->lexer, &parser->token, parser->error);
    note_word(parser, &parser->token);
    return sound;
}

bool skip_breaks(Parser *parser) {
    while (parser->token.kind == TOKEN_BREAK) {
        if (!advance(parser)) {
            return false;
        }
    }
    return true;
}

void note_word(Parser *parser, const Token *token) {
    if (parser->words) {
        vec_push(parser->words, (Word){.token = *token, .loop = (int)parser->loops.count});
    }
}

bool looking_at(const Parser *parser, const char *text) {
    return parser->token.kind != TOKEN_STRING && same_word(parser->token.text, text);
}

bool at_statement_end(const Parser *parser) {
    return parser->token.kind == TOKEN_BREAK || parser->token.kind == TOKEN_END || looking_at(parser, "}");
}

bool expected(Parser *parser, const char *what) {
    const Token *token = &parser->token;
    if (token->kind != TOKEN_STRING && !token->text[0]) {
        return fail_at(parser->error, &token->site, "expected %s before the end of the %s", what,
                       token->kind == TOKEN_END && token->site.line ? "file" : "line");
    }
    return fail_at(parser->error, &token->site, "expected %s, not '%.60s'", what, token->text);
}

bool expect(Parser *parser, const char *text) {
    return looking_at(parser, text) ? advance(parser) : expected(parser, phrase("'%s'", text).text);
}

bool take_name(Parser *parser, const char *what, Token *name) {
    *name = parser->token;
    return name->kind == TOKEN_NAME ? advance(parser) : expected(parser, what);
}

bool take_string(Parser *parser, const char *what, const char **text) {
    if (parser->token.kind != TOKEN_STRING) {
        return expected(parser, what);
    }
    *text = intern_string(&parser->schedule->interner, parser->token.text);
    return advance(parser);
}
