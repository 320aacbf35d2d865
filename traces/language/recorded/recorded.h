// Schedules that open with `recorded`: converted dumps and profiles.
//
// They are parsed like any other, with the words of syntax.c besides. lower.c then runs each rank through the
// branches and loops, and dumps.c or profiles.c makes of its statements what the recording's own reader would have.
#ifndef LOCKSTEP_TRACES_LANGUAGE_RECORDED_RECORDED_H
#define LOCKSTEP_TRACES_LANGUAGE_RECORDED_RECORDED_H

#include "traces/language/parser.h"
#include "traces/language/recorded/facts.h"
#include "traces/language/recorded/progress.h"

// Statements of all ranks, and of those that differ, which each take memory.
enum { LOWERED_LIMIT = 100 * 1000 * 1000, KEPT_LIMIT = 10 * 1000 * 1000 };

// The options that only a recording's statement has.
typedef struct Observed {
    const Expr *number, *order, *stall, *awaited, *host_time;
    int progress; // Or NONE.
    int activity; // Or NONE.
    bool stuck;
    bool awaits_nobody;
    bool peer_unknown;
    int given; // A bit for each.
} Observed;

// syntax.c
bool parse_recorded(Parser *parser, const Token *word);
// `*known` says whether the present word is the key of one.
bool parse_fact(Parser *parser, const Fact *facts, void *owner, bool *known);
bool parse_observation(Parser *parser, Statement *statement, Formulas *formulas, bool *known);
// Always false: says that `what` needs a recording of the other kind, or a plain schedule if `origins` is FROM_TEXT.
bool refuse_for_origin(Parser *parser, const Site *site, const char *what, int origins);

// measured.c
bool parse_measured(Parser *parser, const Token *word);
// Reads measured=NAME.
bool parse_series(Parser *parser, const Formulas *formulas);
// Or NONE.
int series_of(const Parser *parser, const Statement *statement);
// Always false: the statement's series does not suit it.
bool refuse_series(Parser *parser, const Statement *statement);
// lookups.c: in a written schedule, makes each measured time a formula of the rank and the rounds.
bool look_up_samples(Parser *parser);

// Deals out each series' samples in turn, and starts again when they run out.
typedef struct {
    Parser *parser;
    SeriesSum *sums;          // By series.
    Map declarations, places; // By series and rank.
    Pieces sample;
    int64_t dealt; // Pieces, so far.
} Sampler;

bool sampler_init(Sampler *sampler, Parser *parser);
void sampler_free(Sampler *sampler);
// Sets `sample`, scaled so that the series' means are the given times. It is empty if the rank has none.
bool next_sample(Sampler *sampler, const Statement *written, int rank, Time host, Time device);

// lower.c
bool lower_recording(Parser *parser);

typedef struct {
    Parser *parser;
    Schedule *schedule;
    Scope scope;
    const Statement *batch; // The one that is open, or NULL.
    int64_t kept;           // Statements in the programs that differ from each other.
    Map programs;
} Lowering;

// How one kind of recording takes a rank's statements, in the order in which they run.
typedef struct {
    void *state;
    bool (*add)(void *state, const Statement *written);
    bool (*end_rank)(void *state);
} Sink;

bool lower_ranks(Lowering *lowering, Sink sink);
bool lower_dumps(Lowering *lowering);
bool lower_profiles(Lowering *lowering);

// Each fails with the statement's place in the text.
bool lower_membership(const Lowering *lowering, const Statement *written, Membership *own);
bool lower_operation(const Lowering *lowering, const Statement *written, Statement *statement, Membership *own);
// The place in the rank's group of the rank that the formula names.
bool lower_member(const Lowering *lowering, const Expr *formula, int family, int *place);
bool add_program(Lowering *lowering, ThreadInfo thread, const Statements *statements);

#endif
