// Writes the statements that a call stands for.
//
// The first error sticks, and what is written after it is thrown away, so only long loops need to look at `failed`.
#ifndef LOCKSTEP_MODELS_FRAMEWORK_BUILDER_H
#define LOCKSTEP_MODELS_FRAMEWORK_BUILDER_H

#include "models/framework/framework.h"

typedef struct {
    Schedule *schedule;
    Framework *framework;
    Error *error;
    bool failed;
    Arena scratch;

    const Statements *parsed;
    Statements program;
    IntVec open; // The blocks that have yet to be closed.
    int loops;   // How many of the loops' slots are in use.

    const Statement *statement; // The STMT_CALL that is being expanded,
    const ModelCall *call;      // its call,
    const Model *model;         // and that one's model, or NULL.
    struct ModelPlan *plans;    // One for each model.
    int nesting;                // Of calls in hooks.

    Map streams, events, stores, buffers; // By interned name.
    VEC(const Site *) sites;
    Map by_purpose;
    const struct GroupFacts **groups; // By family, once they have been asked for.
    int *twins;                       // By family: the Gloo family that DETAIL adds, or 0 until it is needed.
} Builder;

#define build_fail(builder, ...)                                                                                       \
    ((builder)->failed ? (void)0 : ((builder)->failed = true, error_set_at((builder)->error, __VA_ARGS__)))
#define build_text(builder, ...) intern_format(&(builder)->schedule->interner, __VA_ARGS__)

// formulas.c
const Expr *whole(Builder *builder, int64_t value);
const Expr *own_rank(Builder *builder);
const Expr *stored(Builder *builder, int store);
const Expr *combined(Builder *builder, const Expr *left, ExprKind kind, const Expr *right);
const Expr *store_is(Builder *builder, int store, int64_t value);
const Expr *looked_up(Builder *builder, const int64_t *table, size_t length, const Expr *index);
// Takes a value for each rank. It is a constant if they are all equal.
const Expr *by_rank(Builder *builder, const int64_t *values);

// Formulas about a rank's own group of a family. For a rank that is in none, they say what suits the others.
typedef struct GroupFacts {
    const Expr *is_member, *size, *place;
    const Expr *first, *last, *previous, *next; // Global ranks. The last two wrap around.
    bool on_host;
} GroupFacts;

const GroupFacts *group_facts(Builder *builder, int family);
// Fails unless the family's groups are of one size. It is 1 for NONE.
int group_size(Builder *builder, int family);

// names.c. A name is interned, and is added to the schedule when it is first asked for.
int stream_named(Builder *builder, const char *name);
int event_named(Builder *builder, const char *name);
int handle_named(Builder *builder, const char *name);
int store_named(Builder *builder, const char *name);
int buffer_named(Builder *builder, const char *name);

// builder.c
// The call's site, with the part of PyTorch that acts there.
const Site *site_for(Builder *builder, Purpose purpose, const Layer *layer);
void note_site_role(Builder *builder, const Site *site, Purpose purpose, const Layer *layer);

// The pointers are valid until the next statement is written.
Statement *build_copy(Builder *builder, Statement statement);
Statement *build_statement(Builder *builder, StatementKind kind, const Site *site, Formulas **formulas);

void build_compute(Builder *builder, const Expr *time, int stream, const char *label);
// For STMT_RECORD, STMT_WAIT_EVENT, STMT_WAIT_STREAM, STMT_WAIT and STMT_SYNC_EVENT.
void build_ordering(Builder *builder, StatementKind kind, int name, int stream);
// The host reads a result, as with .item().
void build_sync(Builder *builder, int stream);
void build_store(Builder *builder, int store, const Expr *value);
void build_let(Builder *builder, int store, int64_t value);
void build_add(Builder *builder, int store, int64_t change);

void build_if(Builder *builder, const Expr *condition);
void build_else(Builder *builder);
void build_repeat(Builder *builder, const Expr *count);
// Opens any other kind of block.
Statement *build_open(Builder *builder, StatementKind kind, const Site *site, Formulas **formulas);
void build_end(Builder *builder);

// From here on, the rank has this trouble.
void build_trouble(Builder *builder, Trouble trouble);
void build_raise(Builder *builder);

// transfers.c
// A collective or a message. What is left zero is float32, a sum, on the main stream, and not asynchronous.
typedef struct {
    OpKind kind;
    const Expr *bytes;
    int dtype;
    int reduce;
    const Expr *peer;
    int family;
    int stream;
    const char *handle;
    const char *label;
    Purpose purpose;
    const Layer *layer;
    const BufferFormula *use;
} Transfer;

int reduce_op_named(const char *name);
void build_transfer(Builder *builder, Transfer transfer);
// The first message gives the batch its group, stream and handle.
void build_batch(Builder *builder, const Transfer *messages, int count);

// debug.c
// Under TORCH_DISTRIBUTED_DEBUG=DETAIL, what comes before a collective.
void build_debug_check(Builder *builder, const Statement *collective);

// expand.c
// The user's own statements, with the layer's stream in place of the main one.
void build_hook(Builder *builder, const Layer *layer, Purpose purpose);

#endif
