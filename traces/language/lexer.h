// Splits a schedule's text into tokens.
#ifndef LOCKSTEP_TRACES_LANGUAGE_LEXER_H
#define LOCKSTEP_TRACES_LANGUAGE_LEXER_H

#include "models/expression.h"

typedef enum { TOKEN_END, TOKEN_BREAK, TOKEN_NAME, TOKEN_NUMBER, TOKEN_STRING, TOKEN_SYMBOL } TokenKind;

typedef struct {
    TokenKind kind;
    const char *text;        // A string's is without its quotes and escapes.
    const char *begin, *end; // In its line.
    Value value;
    Site site;
} Token;

// A token that a parse has used.
typedef struct {
    Token token;
    const Expr *formula; // The one that starts here, or NULL,
    int formula_end;     // and the word after it.
    int loop;            // For a loop's variable: its place among the open loops.
} Word;

typedef VEC(Word) Words;

typedef struct {
    Arena *arena;     // Takes the lines and the tokens' texts.
    const char *rest; // The lines after the present one, or NULL.
    const char *at;
    Site site;
    int brackets; // A line break inside them is only space.
} Lexer;

// With a `first_line` of 0, errors name no line: the text is from the command line.
Lexer lexer_for(const char *file, int first_line, const char *text, Arena *arena);
bool lexer_next(Lexer *lexer, Token *token, Error *error);
// Takes the next word as it stands, up to a space or one of `stops`: a version, say, is no number.
// It is empty before a formula in parentheses, or a text in quotes.
Token lexer_take_word(Lexer *lexer, const char *stops);

#endif
