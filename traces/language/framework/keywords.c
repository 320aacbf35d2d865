
#include "traces/language/framework/framework.h"

enum { COUNT_LIMIT = 1000 * 1000 * 1000, KEYWORD_LIMIT = 48 };

// The sizes of all of a model's layers can then be added up.
#define SIZE_LIMIT (16 * 1024 * GIB)

static bool is_constant(Parser *parser, const Expr *expr) {
    return expr && (!expr->varies || fail_at(parser->error, &expr->site,
                                             "this must be a constant; where ranks or rounds differ, write the whole "
                                             "model or call in each branch of an 'if'"));
}

bool constant_whole(Parser *parser, const Expr *expr, int64_t *value) {
    return is_constant(parser, expr) && expr_whole(expr, &(Scope){.world = parser->world}, value, parser->error);
}

static bool take_switch(Parser *parser, const Keyword *keyword, bool *on) {
    const Expr *expr = parse_argument(parser);
    const Scope scope = {.world = parser->world};
    Value value;
    if (!is_constant(parser, expr) || !expr_truth(expr, &scope, on, parser->error) ||
        !expr_value(expr, &scope, &value, parser->error)) {
        return false;
    }
    return !keyword->not_a_count || value.kind == VALUE_REAL || value.whole <= 1 ||
           fail_at(parser->error, &expr->site, "%s= takes yes or no; %s", keyword->name, keyword->not_a_count);
}

static bool take_count(Parser *parser, const Keyword *keyword, int *count) {
    const Expr *expr = parse_argument(parser);
    int64_t value = 0;
    if (!constant_whole(parser, expr, &value)) {
        return false;
    }
    *count = (int)value;
    return (value >= keyword->least && value <= COUNT_LIMIT) ||
           fail_at(parser->error, &expr->site, "%s= takes a whole number from %d to %d, not %lld", keyword->name,
                   keyword->least, COUNT_LIMIT, (long long)value);
}

static bool take_size(Parser *parser, int64_t unit, int64_t *bytes) {
    const Expr *expr = parse_argument(parser);
    const Scope scope = {.world = parser->world};
    Value value;
    if (!is_constant(parser, expr) || !expr_size(expr, &scope, bytes, parser->error) ||
        !expr_value(expr, &scope, &value, parser->error)) {
        return false;
    }
    double exact = (value.kind == VALUE_REAL ? value.real : (double)value.whole) * (double)unit;
    if (exact > (double)SIZE_LIMIT) {
        return fail_at(parser->error, &expr->site, "this is more than %s, which is the limit%s",
                       format_size(SIZE_LIMIT).text, unit == 1 ? "" : "; this option counts in MiB, and takes no unit");
    }
    *bytes = unit == 1 ? *bytes : (int64_t)exact;
    return true;
}

static bool is_switch(const Keyword *keyword) {
    const char *first = keyword->choices ? keyword->choices[0] : NULL;
    return keyword->type == ARGUMENT_SWITCH || (first && strcmp(first, "no") == 0);
}

// The present token is the '='. A choice such as 1f1b is no token, so the word is taken as it stands.
static bool take_choice(Parser *parser, const Keyword *keyword, int *choice) {
    Lexer before = parser->lexer;
    Token word = lexer_take_word(&parser->lexer, "");
    Text known = {0};
    for (*choice = 0; keyword->choices[*choice]; ++*choice) {
        if (same_word(word.text, keyword->choices[*choice])) {
            vec_free(&known);
            note_word(parser, &word);
            parser->token = word;
            return advance(parser);
        }
        const char *separator = keyword->choices[*choice + 1] ? ", " : " or ";
        text_add(&known, "%s%s", *choice ? separator : "", keyword->choices[*choice]);
    }
    parser->lexer = before;
    bool yes = false;
    bool sound = is_switch(keyword) && advance(parser) && take_switch(parser, keyword, &yes);
    if (!sound) {
        error_set_at(parser->error, &word.site, "%s= takes %s, not '%.60s'", keyword->name, known.items, word.text);
    }
    *choice = yes;
    vec_free(&known);
    return sound;
}

static bool take_wrapper(Parser *parser, const Keyword *keyword, const Wrapper **wrapper) {
    NameVec names = {0};
    for (size_t i = 0; wrapper_at(i); i++) {
        vec_push(&names, wrapper_at(i)->name);
    }
    vec_push(&names, NULL);
    int choice = 0;
    bool sound = take_choice(parser, &(Keyword){keyword->name, ARGUMENT_CHOICE, .choices = names.items}, &choice);
    *wrapper = wrapper_at(choice);
    vec_free(&names);
    return sound;
}

static bool take_layer(Parser *parser, const Model *model, IntVec *layers) {
    Token name;
    if (!take_name(parser, "a layer's name", &name)) {
        return false;
    }
    Suggestion suggestion = suggestion_for(name.text);
    vec_each (layer, &model->layers) {
        if (strcmp(layer->name, name.text) == 0) {
            vec_push(layers, (int)(layer - model->layers.items));
            return true;
        }
        suggestion_offer(&suggestion, layer->name);
    }
    return fail_at(parser->error, &name.site, "no layer '%s' of '%s' is declared above%s", name.text, model->name,
                   suggestion_text(&suggestion).text);
}

static bool take_layers(Parser *parser, const Model *model, IntVec *layers) {
    bool sound = take_layer(parser, model, layers);
    while (sound && looking_at(parser, ",")) {
        sound = advance(parser) && take_layer(parser, model, layers);
    }
    return sound;
}

static bool take_value(Parser *parser, const Keyword *keyword, const Model *model, void *place) {
    uint8_t dtype = DTYPE_UNKNOWN;
    bool sound = true;
    switch (keyword->type) {
    case ARGUMENT_SWITCH:
        return take_switch(parser, keyword, place);
    case ARGUMENT_COUNT:
        return take_count(parser, keyword, place);
    case ARGUMENT_SIZE:
    case ARGUMENT_MIB:
        return take_size(parser, keyword->type == ARGUMENT_MIB ? MIB : 1, place);
    case ARGUMENT_FORMULA:
        return (*(const Expr **)place = parse_argument(parser)) != NULL;
    case ARGUMENT_GROUP:
        return take_group(parser, place);
    case ARGUMENT_STREAM:
        return take_stream(parser, true, place);
    case ARGUMENT_DTYPE:
        sound = take_dtype(parser, &dtype);
        *(int *)place = dtype;
        return sound;
    default:
        return take_layers(parser, model, place);
    }
}

static bool take_keyword(Parser *parser, const Keyword *keyword, Keywords keywords) {
    void *place = (char *)keywords.target + keyword->offset;
    if (!advance(parser)) {
        return false;
    }
    if (!looking_at(parser, "=")) {
        if (!is_switch(keyword)) {
            return expected(parser, "'='");
        }
        if (keyword->type == ARGUMENT_CHOICE) {
            *(int *)place = true;
        } else {
            *(bool *)place = true;
        }
        return true;
    }
    if (keyword->type == ARGUMENT_WRAPPER) {
        return take_wrapper(parser, keyword, place);
    }
    return keyword->type == ARGUMENT_CHOICE ? take_choice(parser, keyword, place)
                                            : advance(parser) && take_value(parser, keyword, keywords.model, place);
}

static bool refuse_keyword(Parser *parser, const Token *word, const Keyword *keywords) {
    Suggestion suggestion = suggestion_for(parser->token.text);
    Text known = {0};
    for (const Keyword *keyword = keywords; keyword->name; keyword++) {
        suggestion_offer(&suggestion, keyword->name);
        text_add(&known, "%s%s", known.count ? ", " : "; it takes ", keyword->name);
    }
    error_set_at(parser->error, &parser->token.site, "'%s' has no option '%.60s'%s", word->text, parser->token.text,
                 suggestion.best ? suggestion_text(&suggestion).text : text_string(&known));
    vec_free(&known);
    return false;
}

bool parse_keywords(Parser *parser, const Token *word, Keywords keywords) {
    Site given[KEYWORD_LIMIT] = {0};
    while (parser->token.kind == TOKEN_NAME) {
        int index = 0;
        while (keywords.keywords[index].name && !looking_at(parser, keywords.keywords[index].name)) {
            index++;
        }
        const Keyword *keyword = &keywords.keywords[index];
        if (!keyword->name) {
            bool is_place = keywords.formulas && at_place_option(parser);
            if (!(is_place ? parse_place(parser, &keywords.formulas->place)
                           : refuse_keyword(parser, word, keywords.keywords))) {
                return false;
            }
            continue;
        }
        for (const Keyword *other = keywords.keywords; other->name; other++) {
            if (given[other - keywords.keywords].line && other->offset == keyword->offset) {
                return fail_at(parser->error, &parser->token.site, "'%s' is given twice", other->name);
            }
        }
        given[index] = parser->token.site;
        if (!take_keyword(parser, keyword, keywords)) {
            return false;
        }
    }
    // wrap= may come last.
    for (const Keyword *keyword = keywords.keywords; keyword->name; keyword++) {
        const Site *site = &given[keyword - keywords.keywords];
        if (site->line && keyword->of_wrapper && !wrapper_takes(keywords.model->wrapper, keyword->name)) {
            return fail_at(parser->error, site, "'%s' needs %s", keyword->name, wrappers_taking(keyword->name).text);
        }
    }
    return true;
}
