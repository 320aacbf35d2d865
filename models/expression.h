// The expressions of a schedule, and their values.
#ifndef LOCKSTEP_MODELS_EXPRESSION_H
#define LOCKSTEP_MODELS_EXPRESSION_H

#include "base/error.h"
#include "base/units.h"

typedef enum { VALUE_WHOLE, VALUE_REAL, VALUE_TIME } ValueKind;

// A size is a whole number of bytes.
typedef struct {
    ValueKind kind;
    union {
        int64_t whole; // A time's shortest, in nanoseconds.
        double real;
    };
    Time spread; // A drawn time's longest, less its shortest.
} Value;

typedef enum {
    EXPR_CONSTANT,
    EXPR_RANK,
    EXPR_WORLD,
    EXPR_VARIABLE, // Of a loop.
    EXPR_STORED,   // By `let`.
    EXPR_NEGATE,
    EXPR_NOT,
    EXPR_AND,
    EXPR_OR,
    EXPR_EQUAL,
    EXPR_UNEQUAL,
    EXPR_LESS,
    EXPR_LESS_OR_EQUAL,
    EXPR_GREATER,
    EXPR_GREATER_OR_EQUAL,
    EXPR_ADD,
    EXPR_SUBTRACT,
    EXPR_MULTIPLY,
    EXPR_DIVIDE,
    EXPR_REMAINDER,
    EXPR_RANGE,
    EXPR_LOOKUP, // The `left`-th of `table`, whose length is the value. Only models make these.
} ExprKind;

typedef struct Expr {
    ExprKind kind;
    Value value;
    int loop;    // A variable's loop, counted from the outermost; or the number of what is stored.
    int size;    // Nodes that an evaluation may visit.
    bool varies; // With the rank, a loop or what is stored.
    const struct Expr *left, *right;
    const int64_t *table;
    Site site;
} Expr;

typedef struct {
    int64_t value, last;
} Loop;

typedef struct {
    int rank;
    int world; // 0 while it is not known.
    const Loop *loops;
    const int64_t *stored;
} Scope;

// Whether it has a part of this kind.
bool expr_mentions(const Expr *expr, ExprKind kind);

// Errors point at the part of the expression that is at fault.
bool expr_value(const Expr *expr, const Scope *scope, Value *value, Error *error);
bool expr_truth(const Expr *expr, const Scope *scope, bool *truth, Error *error);
bool expr_whole(const Expr *expr, const Scope *scope, int64_t *whole, Error *error);
bool expr_size(const Expr *expr, const Scope *scope, int64_t *bytes, Error *error);
bool expr_time(const Expr *expr, const Scope *scope, Value *time, Error *error);

#endif
