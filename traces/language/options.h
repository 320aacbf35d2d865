// The options of statements. statements.c says which of them each takes, and options.c reads them.
#ifndef LOCKSTEP_TRACES_LANGUAGE_OPTIONS_H
#define LOCKSTEP_TRACES_LANGUAGE_OPTIONS_H

#include "traces/language/parser.h"

typedef enum {
    OPTION_STREAM,
    OPTION_GROUP,
    OPTION_ASYNC,
    OPTION_DTYPE,
    OPTION_OP,
    OPTION_LABEL,
    OPTION_TIME,
    OPTION_ROOT,
    OPTION_TO,
    OPTION_FROM,
    OPTION_READS,
    OPTION_WRITES,
    OPTION_BUF,
    OPTION_COUNT
} Option;

#define HAS(option) (1 << OPTION_##option)
#define PLACING (HAS(STREAM) | HAS(GROUP) | HAS(ASYNC))
#define USES (HAS(READS) | HAS(WRITES))

// A set, made with HAS().
int allowed_options(const Statement *statement);
// The option that names the root or the peer, or OPTION_COUNT.
Option peer_option(const Statement *statement);
// Reads KEY=VALUE pairs into a statement whose kind is set.
bool parse_options(Parser *parser, const Token *word, Statement *statement, Formulas *formulas);

#endif
