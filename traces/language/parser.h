// The state of a parse, shared by the files of this folder.
//
// blocks.c hands each statement to the file that knows its first word. recorded/ has what only recordings say, and
// framework/ the models. Each stops at the first error.
#ifndef LOCKSTEP_TRACES_LANGUAGE_PARSER_H
#define LOCKSTEP_TRACES_LANGUAGE_PARSER_H

#include "models/schedule.h"
#include "traces/language/lexer.h"
#include "traces/language/recorded/series.h"

enum { NESTING_LIMIT = 64 };

#define SCHEDULE_SIZE_LIMIT (32 * MIB)

typedef struct {
    const char *text; // Interned.
    Site first_use;
    int index;
    bool defined; // Something gives it a meaning: an event is recorded, a handle set, a mark passed.
} Name;

typedef struct {
    VEC(Name) names;
    Map by_address;
} Names;

// The first and the last rank of each item.
typedef VEC(const Expr *) RankList;

typedef struct {
    int family;
    const char *shown_name; // From `name=`, or NULL.
    Site site;
    bool all;
    bool implicit;   // `world`, unless the text declares it.
    const Expr *key; // For `split`.
    RankList members;
    int backend; // Or NONE.

    Group facts; // The rest is for recordings.
    RankList outsiders;
    int ends; // Or NONE.
    int first_group, end_group;
} GroupDeclaration;

// `ranks` or `absent`.
typedef struct {
    RankList ranks;
    Site site;
    bool absent;
    const char *host;         // Or NULL.
    const RankEnding *ending; // Likewise.
    Recorded facts;
} RanksDeclaration;

typedef struct {
    int series;
    RankList ranks;
    Site site;
    Pieces pieces;
} MeasuredDeclaration;

typedef struct {
    Schedule *schedule;
    const Assignments *overrides;
    Error *error;
    Lexer lexer;
    Token token;   // The next one to be used.
    Site used_end; // Just past the last one that was, breaks aside.
    Words *words;  // Where to note them, or NULL.
    int nesting;
    bool statements_read;

    Statements program;
    Names streams, events, handles, marks, groups, parameters, buffers, locks, threads, stores, sites, series;
    VEC(const Expr *) parameter_values;
    VEC(const Site *) site_values;
    VEC(GroupDeclaration) declarations;
    VEC(RanksDeclaration) roster;
    VEC(MeasuredDeclaration) measured;
    Map series_by_formulas;
    NameVec loops; // The variable of each open loop, or NULL.
    int event_count;
    int world; // As far as it is known yet.
    bool world_declared;
    bool in_batch, in_step;
} Parser;

static inline bool in_recording(const Parser *parser) {
    return parser->schedule->origin != FROM_TEXT;
}

// tokens.c
bool advance(Parser *parser);
bool skip_breaks(Parser *parser);
void note_word(Parser *parser, const Token *token);
// Keywords and symbols; case is ignored.
bool looking_at(const Parser *parser, const char *text);
bool at_statement_end(const Parser *parser);
// Always false: "expected `what`, not" the present token.
bool expected(Parser *parser, const char *what);
bool expect(Parser *parser, const char *text);
bool take_name(Parser *parser, const char *what, Token *name);
bool take_string(Parser *parser, const char *what, const char **text);

// names.c
Name *name_find(Parser *parser, const Names *names, const char *text);
// Adds the name if it is new. The pointer is valid until the next addition.
Name *name_mention(Parser *parser, Names *names, const Token *token);
void names_offer(const Names *names, Suggestion *suggestion);
void names_free(Names *names);
// Hands them to the schedule.
void keep_all_names(Parser *parser);
void warn_of_all_undefined(Parser *parser);

// formulas.c. Each gives NULL on an error.
const Expr *parse_expression(Parser *parser);
// Stops at "..", which a loop and a group's list read themselves.
const Expr *parse_bound(Parser *parser);
// A literal, a name or an expression in parentheses, or two of them around "..".
const Expr *parse_argument(Parser *parser);
bool is_reserved(const char *name);

// statements.c and declarations.c. `*known` says whether the word starts one of theirs.
bool parse_action(Parser *parser, const Token *word, bool *known);
bool parse_declaration(Parser *parser, const Token *word, bool *known);
bool is_declaration(const char *word);
void offer_actions(const Parser *parser, Suggestion *suggestion);
void offer_declarations(Suggestion *suggestion);
Statement begin_statement(Parser *parser, StatementKind kind, const Token *word, Formulas **formulas);
// Applies --set, and makes the groups.
bool finish_declarations(Parser *parser);

// settings.c
bool parse_world(Parser *parser, const Token *word);
bool parse_parameter(Parser *parser, const Token *word);
bool parse_set(Parser *parser, const Token *word);
// The first goes before the text is read, and the second after.
bool override_world(Parser *parser);
bool apply_setting_overrides(Parser *parser);

// operands.c
bool at_unknown(const Parser *parser);
// Streams, events, marks, buffers, locks and threads may also be numbered.
bool take_mention(Parser *parser, Names *names, const char *what, bool defines, Name **name);
bool take_stream(Parser *parser, bool defines, int32_t *stream);
bool take_event(Parser *parser, bool is_handle, bool defines, int32_t *event);
bool take_group(Parser *parser, int32_t *family);
bool take_dtype(Parser *parser, uint8_t *dtype);
bool take_reduce_op(Parser *parser, uint8_t *reduce);
bool take_label(Parser *parser, const char **label);
bool take_uses(Parser *parser, bool writes, Formulas *formulas);
bool take_formula(Parser *parser, const char *what, const Expr **formula);

// groups.c
GroupDeclaration *declare_group(Parser *parser, const Token *name);
void declare_world_group(Parser *parser);
bool parse_group(Parser *parser, const Token *word);
bool make_groups(Parser *parser);

// rank_lists.c
bool parse_rank_list(Parser *parser, RankList *list);
// In the list's order. `site` is blamed if a rank is there twice.
bool list_ranks(Parser *parser, const RankList *list, const Site *site, IntVec *ranks);

// roster.c
bool parse_ranks(Parser *parser, const Token *word);
bool parse_note(Parser *parser, const Token *word);
bool parse_incomplete(Parser *parser, const Token *word);
bool apply_roster(Parser *parser);

// endings.c
bool parse_ended(Parser *parser, const Token *word);

// places.c
bool at_place_option(const Parser *parser);
// Reads at=, and the in=, through= and caller= after it. Leaves `*site` alone if none follows.
bool parse_place(Parser *parser, const Site **site);
bool parse_site(Parser *parser, const Token *word);
// From now on, a statement's site is its place.
void move_to_places(Statements *program);

// concurrency.c
bool parse_thread(Parser *parser, const Token *word);
bool parse_lock(Parser *parser, const Token *word);
bool parse_any_order(Parser *parser, const Token *word);
bool parse_do(Parser *parser, const Token *word);
// Reads what stands between `maybe` and its block.
bool parse_odds(Parser *parser, const Token *word, int at, Formulas *formulas);
bool assign_thread_slots(Parser *parser);

// blocks.c
bool parse_statement(Parser *parser);
typedef bool ItemParser(Parser *parser);
// Stops at '}' or at the end of the file.
bool parse_items(Parser *parser, ItemParser *parse_item);
// Braces, and between them whatever `parse_item` reads, any number of times.
bool parse_block_of(Parser *parser, ItemParser *parse_item);
// Adds the statement that ends the one at `opener`, and makes them name each other.
int close_block(Parser *parser, int opener, StatementKind kind);
bool refuse_in_batch(Parser *parser, const Token *word);

// parser.c: all that the other folders need.
bool parse_schedule(const char *file, const char *text, const Assignments *overrides, Schedule *schedule, Error *error);
bool parse_noting_words(const char *file, const char *text, const Assignments *overrides, Schedule *schedule,
                        Words *words, Error *error);

#endif
