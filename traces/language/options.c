// The KEY=VALUE pairs after a statement.
#include "traces/language/options.h"

#include "traces/language/recorded/recorded.h"

static const char *const OPTION_NAMES[OPTION_COUNT] = {"stream", "group", "async", "dtype", "op",     "label", "time",
                                                       "root",   "to",    "from",  "reads", "writes", "buf"};

Option peer_option(const Statement *statement) {
    OpKind kind = statement->operation.kind;
    if (statement->kind != STMT_COMMUNICATE || needs_everyone(kind) || kind == OP_OTHER) {
        return OPTION_COUNT;
    }
    if (is_message(kind)) {
        return kind == OP_SEND ? OPTION_TO : OPTION_FROM;
    }
    return OPTION_ROOT;
}

static bool take_option_value(Parser *parser, Option option, Statement *statement, Formulas *formulas) {
    switch (option) {
    case OPTION_READS:
    case OPTION_WRITES:
        return take_uses(parser, option == OPTION_WRITES, formulas);
    case OPTION_BUF:
        return take_uses(parser, statement->operation.kind != OP_SEND, formulas);
    case OPTION_STREAM:
        return take_stream(parser, statement->kind != STMT_SYNC && statement->kind != STMT_RECORD, &statement->stream);
    case OPTION_GROUP:
        return take_group(parser, &statement->family);
    case OPTION_ASYNC:
        return take_event(parser, true, true, &statement->name);
    case OPTION_DTYPE:
        return take_dtype(parser, &statement->operation.dtype);
    case OPTION_OP:
        return take_reduce_op(parser, &statement->operation.reduce);
    case OPTION_LABEL:
        return take_label(parser, &statement->operation.label);
    case OPTION_TIME:
        formulas->time = parse_argument(parser);
        return formulas->time != NULL;
    default:
        if (at_unknown(parser)) {
            formulas->observed->peer_unknown = true;
            return advance(parser);
        }
        formulas->peer = parse_argument(parser);
        return formulas->peer != NULL;
    }
}

static bool refuse_option(Parser *parser, const Token *word, const Statement *statement) {
    const Token *key = &parser->token;
    Suggestion suggestion = suggestion_for(key->text);
    Text known = {0};
    for (int option = 0; option < OPTION_COUNT; option++) {
        if (allowed_options(statement) & 1 << option) {
            suggestion_offer(&suggestion, OPTION_NAMES[option]);
            text_add(&known, "%s %s=", known.count ? "" : "; it takes", OPTION_NAMES[option]);
        }
    }
    error_set_at(parser->error, &key->site, "'%s' has no option '%s'%s", word->text, key->text,
                 suggestion.best ? suggestion_text(&suggestion).text : text_string(&known));
    vec_free(&known);
    return false;
}

// One that is not in this file's table, or that the statement does not take.
static bool parse_other_option(Parser *parser, const Token *word, Statement *statement, Formulas *formulas) {
    bool known = false;
    if (at_place_option(parser)) {
        return parse_place(parser, &formulas->place);
    }
    return parse_observation(parser, statement, formulas, &known) && (known || refuse_option(parser, word, statement));
}

bool parse_options(Parser *parser, const Token *word, Statement *statement, Formulas *formulas) {
    int given = 0;
    while (parser->token.kind == TOKEN_NAME) {
        Site site = parser->token.site;
        int option = 0;
        while (option < OPTION_COUNT && !looking_at(parser, OPTION_NAMES[option])) {
            option++;
        }
        if (option == OPTION_COUNT || !(allowed_options(statement) & 1 << option)) {
            if (!parse_other_option(parser, word, statement, formulas)) {
                return false;
            }
            continue;
        }
        if (given & 1 << option) {
            return fail_at(parser->error, &site, "'%s=' is given twice", OPTION_NAMES[option]);
        }
        if (parser->in_batch && (PLACING & 1 << option)) {
            return fail_at(parser->error, &site, "'%s=' goes on the batch, not on its parts", OPTION_NAMES[option]);
        }
        given |= 1 << option;
        if (!advance(parser) || !expect(parser, "=") || !take_option_value(parser, option, statement, formulas)) {
            return false;
        }
    }
    Option needed = peer_option(statement);
    bool excused = formulas->observed && (needed == OPTION_ROOT || formulas->observed->peer_unknown);
    if (needed != OPTION_COUNT && !formulas->peer && !excused) {
        return expected(parser, phrase("%s=RANK", OPTION_NAMES[needed]).text);
    }
    return true;
}
