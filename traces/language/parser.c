// A schedule as a whole: blocks and control flow.
#include "traces/language/parser.h"

#include <string.h>
#include <strings.h>

#include "models/execution.h"
#include "traces/language/framework/framework.h"
#include "traces/language/recorded/recorded.h"

// Each rank has a slot for each stream, event and handle.
enum { NAME_SLOT_LIMIT = 64 * 1000 * 1000 };

bool skip_breaks(Parser *parser) {
    while (parser->token.kind == TOKEN_BREAK) {
        if (!advance(parser)) {
            return false;
        }
    }
    return true;
}

// Stops at '}' or at the end of the file.
static bool parse_items(Parser *parser, ItemParser *parse_item) {
    while (skip_breaks(parser)) {
        if (at_statement_end(parser)) {
            return true;
        }
        if (!parse_item(parser)) {
            break;
        }
    }
    return false;
}

bool parse_block_of(Parser *parser, ItemParser *parse_item) {
    Token end_of_line = parser->token;
    if (!skip_breaks(parser)) {
        return false;
    }
    Site opening = parser->token.site;
    if (!looking_at(parser, "{")) {
        parser->token = end_of_line;
        return expected(parser, "'{'");
    }
    if (++parser->nesting > NESTING_LIMIT) {
        return fail_at(parser->error, &opening, "blocks are nested more than %d deep, which is the limit",
                       NESTING_LIMIT);
    }
    if (!advance(parser) || !parse_items(parser, parse_item)) {
        return false;
    }
    parser->nesting--;
    return parser->token.kind == TOKEN_END ? fail_at(parser->error, &opening, "this '{' is never closed")
                                           : advance(parser);
}

static bool parse_block(Parser *parser) {
    return parse_block_of(parser, parse_statement);
}

bool refuse_in_batch(Parser *parser, const Token *word) {
    return parser->in_batch ? fail_at(parser->error, &word->site,
                                      "'%s' cannot be inside a batch; put it around the batch", word->text)
                            : true;
}

int close_block(Parser *parser, int opener, StatementKind kind) {
    Statement closer = statement_of(kind, parser->program.items[opener].operation.site);
    closer.jump = opener;
    closer.name = parser->program.items[opener].name;
    int at = (int)vec_push(&parser->program, closer);
    parser->program.items[opener].jump = at;
    return at;
}

// Reads one `if` or `maybe` of a chain, and gives the statement that is still open after it.
static bool parse_branch(Parser *parser, const Token *word, int *open, bool *has_else) {
    Formulas *formulas = NULL;
    bool chance = strcasecmp(word->text, "maybe") == 0;
    *open = (int)vec_push(&parser->program, begin_statement(parser, chance ? STMT_MAYBE : STMT_IF, word, &formulas));
    bool sound =
        chance ? parse_odds(parser, word, *open, formulas) : (formulas->amount = parse_expression(parser)) != NULL;
    if (!sound || !parse_block(parser) || !skip_breaks(parser)) {
        return false;
    }
    *has_else = looking_at(parser, "else");
    if (*has_else) {
        *open = close_block(parser, *open, STMT_ELSE);
    }
    return !*has_else || advance(parser);
}

// A chain is read in a loop, since one with a branch for each rank can be long.
static bool parse_if(Parser *parser, const Token *first_word) {
    IntVec open = {0};
    Token word = *first_word;
    bool sound = true;
    for (bool chained = true; sound && chained;) {
        bool has_else = false;
        vec_push(&open, NONE);
        sound = parse_branch(parser, &word, &vec_last(&open), &has_else);
        word = parser->token;
        chained = has_else && (looking_at(parser, "if") || looking_at(parser, "maybe"));
        sound = sound && (!has_else || (chained ? advance(parser) : parse_block(parser)));
    }
    while (sound && open.count) {
        close_block(parser, vec_pop(&open), STMT_END);
    }
    vec_free(&open);
    return sound;
}

static bool parse_loop_body(Parser *parser, Statement loop, const char *variable) {
    loop.name = (int)vec_push(&parser->loops, variable);
    parser->schedule->loop_depth = MAX(parser->schedule->loop_depth, loop.name + 1);
    int opener = (int)vec_push(&parser->program, loop);
    if (!parse_block(parser)) {
        return false;
    }
    parser->loops.count--;
    close_block(parser, opener, STMT_END_LOOP);
    return true;
}

static bool parse_repeat(Parser *parser, const Token *word) {
    Formulas *formulas = NULL;
    Statement loop = begin_statement(parser, STMT_LOOP, word, &formulas);
    formulas->last = parse_bound(parser);
    return formulas->last && parse_loop_body(parser, loop, NULL);
}

static bool parse_for(Parser *parser, const Token *word) {
    Formulas *formulas = NULL;
    Statement loop = begin_statement(parser, STMT_LOOP, word, &formulas);
    Token variable;
    if (!take_name(parser, "the loop variable's name", &variable) || !expect(parser, "in")) {
        return false;
    }
    if (is_reserved(variable.text)) {
        return fail_at(parser->error, &variable.site, "the name '%s' is already in use", variable.text);
    }
    formulas->amount = parse_bound(parser);
    formulas->last = formulas->amount && expect(parser, "..") ? parse_bound(parser) : NULL;
    return formulas->last && parse_loop_body(parser, loop, variable.text);
}

// A step or a batch, neither of which can be inside a batch or inside its own kind.
static bool parse_enclosure(Parser *parser, const Token *word, StatementKind kind, bool *inside) {
    if (parser->in_batch || *inside) {
        return fail_at(parser->error, &word->site, "a %s cannot be inside a %s", word->text,
                       parser->in_batch ? "batch" : "step");
    }
    Formulas *formulas = NULL;
    Statement statement = begin_statement(parser, kind, word, &formulas);
    if (!parse_options(parser, word, &statement, formulas)) {
        return false;
    }
    int opener = (int)vec_push(&parser->program, statement);
    *inside = true;
    if (!parse_block(parser)) {
        return false;
    }
    *inside = false;
    close_block(parser, opener, kind == STMT_STEP ? STMT_END_STEP : STMT_END);
    return true;
}

static bool parse_step(Parser *parser, const Token *word) {
    return parse_enclosure(parser, word, STMT_STEP, &parser->in_step);
}

static bool parse_batch(Parser *parser, const Token *word) {
    return parse_enclosure(parser, word, STMT_BATCH, &parser->in_batch);
}

static bool parse_let(Parser *parser, const Token *word) {
    Formulas *formulas = NULL;
    Statement statement = begin_statement(parser, STMT_LET, word, &formulas);
    Token name;
    if (!refuse_in_batch(parser, word) || !take_name(parser, "a name", &name) || !expect(parser, "=")) {
        return false;
    }
    if (is_reserved(name.text) || name_find(parser, &parser->parameters, name.text)) {
        return fail_at(parser->error, &name.site, "the name '%s' is already in use", name.text);
    }
    Name *store = name_mention(parser, &parser->stores, &name);
    store->defined = true;
    statement.name = store->index;
    formulas->amount = parse_expression(parser);
    vec_push(&parser->program, statement);
    return formulas->amount && (at_statement_end(parser) || expected(parser, "the end of the statement"));
}

static const struct {
    const char *word;
    bool (*parse)(Parser *parser, const Token *word);
} BLOCKS[] = {
    {"if", parse_if},       {"repeat", parse_repeat}, {"for", parse_for},   {"step", parse_step},
    {"batch", parse_batch}, {"maybe", parse_if},      {"do", parse_do},     {"any_order", parse_any_order},
    {"let", parse_let},     {"thread", parse_thread}, {"lock", parse_lock},
};

static bool refuse_statement(Parser *parser, const Token *word) {
    if (strcasecmp(word->text, "else") == 0) {
        return fail_at(parser->error, &word->site, "this 'else' follows no 'if' or 'maybe'");
    }
    Suggestion suggestion = suggestion_for(word->text);
    offer_actions(parser, &suggestion);
    offer_declarations(&suggestion);
    offer_framework_statements(&suggestion);
    for (size_t i = 0; i < COUNT_OF(BLOCKS); i++) {
        suggestion_offer(&suggestion, BLOCKS[i].word);
    }
    return fail_at(parser->error, &word->site, "there is no statement '%.60s'%s", word->text,
                   suggestion_text(&suggestion).text);
}

static bool parse_by_word(Parser *parser) {
    Token word;
    bool known = false;
    if (!take_name(parser, "a statement", &word)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(BLOCKS); i++) {
        if (strcasecmp(word.text, BLOCKS[i].word) == 0) {
            return BLOCKS[i].parse(parser, &word);
        }
    }
    bool sound = parse_framework_statement(parser, &word, &known);
    if (known) {
        return sound;
    }
    if (!parse_declaration(parser, &word, &known) || (!known && !parse_action(parser, &word, &known))) {
        return false;
    }
    if (!known) {
        return refuse_statement(parser, &word);
    }
    return at_statement_end(parser) || expected(parser, "the end of the statement");
}

bool parse_statement(Parser *parser) {
    size_t first = parser->program.count;
    Site start = parser->token.site;
    if (!parse_by_word(parser)) {
        return false;
    }
    parser->statements_read = true;
    const Statement *statement = first < parser->program.count ? &parser->program.items[first] : NULL;
    if (statement && statement->operation.site->line == start.line &&
        statement->operation.site->column == start.column) {
        Formulas *formulas = (Formulas *)statement->formulas;
        formulas->end_line = parser->used_end.line;
        formulas->end_column = parser->used_end.column;
    }
    return true;
}

static void keep_names(const Names *names, NameVec *kept) {
    vec_each (name, &names->names) {
        vec_push(kept, name->text);
    }
}

static void keep_all_names(Parser *parser) {
    Schedule *schedule = parser->schedule;
    keep_names(&parser->marks, &schedule->marks);
    keep_names(&parser->streams, &schedule->streams);
    keep_names(&parser->buffers, &schedule->buffers);
    keep_names(&parser->locks, &schedule->locks);
    keep_names(&parser->threads, &schedule->thread_names);
    keep_names(&parser->stores, &schedule->stores);
    vec_reserve(&schedule->events, parser->event_count);
    schedule->events.count = parser->event_count;
    vec_each (event, &parser->events.names) {
        schedule->events.items[event->index] = event->text;
    }
    vec_each (handle, &parser->handles.names) {
        schedule->events.items[handle->index] = schedule->events.items[handle->index + 1] = handle->text;
    }
}

// Such names are legal, since all exist from their first mention, but they are usually misspelt.
static void warn_of_undefined(Parser *parser, const Names *names, const char *what) {
    enum { MOST_WARNINGS = 10 };
    vec_each (name, &names->names) {
        if (!name->defined && parser->schedule->warnings.count < MOST_WARNINGS) {
            Suggestion suggestion = suggestion_for(name->text);
            names_offer(names, &suggestion);
            schedule_warn(parser->schedule, "%s:%d:%d: nothing %s '%s', so this has no effect%s", name->first_use.file,
                          name->first_use.line, name->first_use.column, what, name->text,
                          suggestion_text(&suggestion).text);
        }
    }
}

static void warn_of_all_undefined(Parser *parser) {
    warn_of_undefined(parser, &parser->threads, "starts the thread");
    warn_of_undefined(parser, &parser->handles, "sets the handle");
    warn_of_undefined(parser, &parser->events, "records the event");
    warn_of_undefined(parser, &parser->streams, "runs on the stream");
    warn_of_undefined(parser, &parser->marks, "passes the mark");
    warn_of_undefined(parser, &parser->series, "gives the samples of");
}

static bool finish_program(Parser *parser, const char *file) {
    Schedule *schedule = parser->schedule;
    keep_all_names(parser);
    if (!framework_expand(schedule, &parser->program, parser->error) || !assign_thread_slots(parser)) {
        return false;
    }
    int streams = (int)schedule->streams.count;
    int events = (int)schedule->events.count;
    int threads = (int)MAX(schedule->slots.count, 1);
    int64_t slots = streams + events + threads * (int64_t)(8 + schedule->stores.count + schedule->choices.count);
    if (slots * schedule->world > NAME_SLOT_LIMIT) {
        return fail(
            parser->error, file,
            "its streams, events, handles, threads and choices, times its ranks, are more than %d, which is the limit",
            NAME_SLOT_LIMIT);
    }
    Program program = {arena_copy(&schedule->arena, parser->program.items, parser->program.count * sizeof(Statement)),
                       (int)parser->program.count};
    for (int thread = 0; thread < threads * schedule->world; thread++) {
        vec_push(&schedule->threads, (ThreadInfo){thread / threads, streams, events, thread % threads > 0});
        vec_push(&schedule->programs, program);
    }
    double statements = estimate_statements(schedule);
    if (statements > (double)STATEMENT_LIMIT) {
        return fail(parser->error, file,
                    "its ranks would execute about %.2g statements, and the limit is %lld; use fewer iterations",
                    statements, (long long)STATEMENT_LIMIT);
    }
    return true;
}

// Formulas use the world's size as they are read, so --set world comes first.
static bool override_world(Parser *parser) {
    vec_each (override, parser->overrides) {
        if (strcasecmp(override->key, "world") == 0) {
            if (!settings_assign(&parser->schedule->settings, override, FROM_TEXT, parser->error)) {
                return false;
            }
            parser->world = parser->schedule->settings.world;
        }
    }
    return true;
}

static void parser_free(Parser *parser) {
    Names *all[] = {&parser->streams, &parser->events,     &parser->handles, &parser->marks,
                    &parser->groups,  &parser->parameters, &parser->buffers, &parser->locks,
                    &parser->threads, &parser->stores,     &parser->sites,   &parser->series};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        names_free(all[i]);
    }
    vec_each (declaration, &parser->declarations) {
        vec_free(&declaration->members);
        vec_free(&declaration->outsiders);
    }
    vec_each (declaration, &parser->roster) {
        vec_free(&declaration->ranks);
        vec_free(&declaration->facts.measured.steps);
    }
    vec_each (declaration, &parser->measured) {
        vec_free(&declaration->ranks);
        vec_free(&declaration->pieces);
    }
    vec_free(&parser->measured);
    map_free(&parser->series_by_formulas);
    vec_free(&parser->roster);
    vec_free(&parser->site_values);
    vec_free(&parser->declarations);
    vec_free(&parser->parameter_values);
    vec_free(&parser->program);
    vec_free(&parser->loops);
}

bool parse_schedule(const char *file, const char *text, const Assignments *overrides, Schedule *schedule,
                    Error *error) {
    return parse_noting_words(file, text, overrides, schedule, NULL, error);
}

bool parse_noting_words(const char *file, const char *text, const Assignments *overrides, Schedule *schedule,
                        Words *words, Error *error) {
    Parser parser = {.schedule = schedule,
                     .words = words,
                     .overrides = overrides,
                     .error = error,
                     .lexer = lexer_for(file, 1, text, &schedule->arena)};
    schedule->origin = FROM_TEXT;
    schedule->source =
        (ScheduleSource){file, arena_string(&schedule->arena, text, strlen(text)), NULL, overrides->count};
    if (overrides->count) {
        schedule->source.overrides =
            arena_copy(&schedule->arena, overrides->items, overrides->count * sizeof(Assignment));
    }
    name_mention(&parser, &parser.streams, &(Token){.text = "main"})->defined = true;
    declare_world_group(&parser);
    bool sound = override_world(&parser) && advance(&parser) && parse_items(&parser, parse_statement);
    if (sound && parser.token.kind != TOKEN_END) {
        sound = fail_at(error, &parser.token.site, "this '}' closes nothing");
    }
    if (sound) {
        move_to_places(&parser.program);
        warn_of_all_undefined(&parser);
    }
    sound = sound && finish_declarations(&parser) &&
            (schedule->origin == FROM_TEXT ? look_up_samples(&parser) && finish_program(&parser, file)
                                           : lower_recording(&parser));
    parser_free(&parser);
    return sound;
}
