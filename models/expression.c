#include "models/expression.h"

#include <math.h>

bool expr_mentions(const Expr *expr, ExprKind kind) {
    return expr && (expr->kind == kind || expr_mentions(expr->left, kind) ||
                    (expr->right != expr->left && expr_mentions(expr->right, kind)));
}

static Value whole_value(int64_t whole) {
    return (Value){.kind = VALUE_WHOLE, .whole = whole};
}

static double as_real(Value value) {
    return value.kind == VALUE_REAL ? value.real : (double)value.whole;
}

// A bare 0 is a time too.
static bool is_time(Value value) {
    return value.kind == VALUE_TIME || as_real(value) == 0;
}

static Value as_time(Value value) {
    return value.kind == VALUE_TIME ? value : (Value){.kind = VALUE_TIME};
}

static bool too_large(const Expr *expr, Error *error) {
    return fail_at(error, &expr->site, "the result is too large");
}

static bool compare(const Expr *expr, Value a, Value b, Value *result, Error *error) {
    if (a.spread || b.spread) {
        return fail_at(error, &expr->site, "a drawn time cannot be compared");
    }
    bool real = a.kind == VALUE_REAL || b.kind == VALUE_REAL;
    int order = real ? ORDER(as_real(a), as_real(b)) : ORDER(a.whole, b.whole);
    const bool outcomes[] = {order == 0, order != 0, order == -1, order != 1, order == 1, order != -1};
    *result = whole_value(outcomes[expr->kind - EXPR_EQUAL]);
    return true;
}

static bool whole_arithmetic(const Expr *expr, int64_t a, int64_t b, int64_t *result, Error *error) {
    bool overflow = false;
    if (expr->kind == EXPR_ADD) {
        overflow = __builtin_add_overflow(a, b, result);
    } else if (expr->kind == EXPR_SUBTRACT) {
        overflow = __builtin_sub_overflow(a, b, result);
    } else if (expr->kind == EXPR_MULTIPLY) {
        overflow = __builtin_mul_overflow(a, b, result);
    } else if (b == 0) {
        return fail_at(error, &expr->site, "division by zero");
    } else {
        // As in Python, the quotient rounds down and the remainder has the divisor's sign.
        bool adjust = a % b != 0 && (a < 0) != (b < 0);
        *result = expr->kind == EXPR_DIVIDE ? a / b - adjust : a % b + (adjust ? b : 0);
    }
    return overflow || *result == INT64_MIN ? too_large(expr, error) : true;
}

static bool real_arithmetic(const Expr *expr, double a, double b, Value *result, Error *error) {
    *result = (Value){.kind = VALUE_REAL};
    if (expr->kind == EXPR_ADD) {
        result->real = a + b;
    } else if (expr->kind == EXPR_SUBTRACT) {
        result->real = a - b;
    } else if (expr->kind == EXPR_MULTIPLY) {
        result->real = a * b;
    } else if (b == 0) {
        return fail_at(error, &expr->site, "division by zero");
    } else {
        result->real = expr->kind == EXPR_DIVIDE ? a / b : a - b * floor(a / b);
    }
    return fabs(result->real) < (double)TIME_MAX ? true : too_large(expr, error);
}

static bool scale_time(const Expr *expr, Value time, double factor, Value *result, Error *error) {
    Value shortest;
    Value spread;
    if (!real_arithmetic(expr, (double)time.whole, factor, &shortest, error) ||
        !real_arithmetic(expr, (double)time.spread, factor, &spread, error)) {
        return false;
    }
    *result = (Value){.kind = VALUE_TIME,
                      .whole = llround(shortest.real + MIN(spread.real, 0)),
                      .spread = llround(fabs(spread.real))};
    return true;
}

static bool time_arithmetic(const Expr *expr, Value a, Value b, Value *result, Error *error) {
    bool both = a.kind == VALUE_TIME && b.kind == VALUE_TIME;
    if (expr->kind == EXPR_MULTIPLY) {
        return both ? fail_at(error, &expr->site, "two times cannot be multiplied")
                    : scale_time(expr, a.kind == VALUE_TIME ? a : b, as_real(a.kind == VALUE_TIME ? b : a), result,
                                 error);
    }
    if (expr->kind == EXPR_DIVIDE && b.kind != VALUE_TIME) {
        return scale_time(expr, a, as_real(b), result, error);
    }
    if (!is_time(a) || !is_time(b)) {
        return fail_at(error, &expr->site, "one side is a time and the other is not; give it a unit, as in 5ms");
    }
    a = as_time(a);
    b = as_time(b);
    if (expr->kind < EXPR_ADD) {
        return compare(expr, a, b, result, error);
    }
    bool only_moved = expr->kind == EXPR_ADD ? !(a.spread && b.spread) : expr->kind == EXPR_SUBTRACT && !b.spread;
    if ((a.spread || b.spread) && !only_moved) {
        return fail_at(error, &expr->site, "a drawn time can only be scaled, or moved by a fixed time");
    }
    if (expr->kind == EXPR_DIVIDE) {
        return real_arithmetic(expr, (double)a.whole, (double)b.whole, result, error);
    }
    if (expr->kind == EXPR_RANGE) {
        *result = (Value){.kind = VALUE_TIME, .whole = a.whole, .spread = b.whole - a.whole};
        return result->spread >= 0 ? true : fail_at(error, &expr->site, "this range of times ends before it starts");
    }
    *result = (Value){.kind = VALUE_TIME, .spread = a.spread + b.spread};
    return whole_arithmetic(expr, a.whole, b.whole, &result->whole, error) &&
           (llabs(result->whole) < TIME_MAX || too_large(expr, error));
}

static bool combine(const Expr *expr, Value a, Value b, Value *result, Error *error) {
    if (a.kind == VALUE_TIME || b.kind == VALUE_TIME) {
        return time_arithmetic(expr, a, b, result, error);
    }
    if (expr->kind == EXPR_RANGE) {
        return fail_at(error, &expr->site, "only a time can be drawn from a range, as in 2ms..8ms");
    }
    if (expr->kind < EXPR_ADD) {
        return compare(expr, a, b, result, error);
    }
    if (a.kind == VALUE_REAL || b.kind == VALUE_REAL) {
        return real_arithmetic(expr, as_real(a), as_real(b), result, error);
    }
    *result = whole_value(0);
    return whole_arithmetic(expr, a.whole, b.whole, &result->whole, error);
}

static bool is_true(Value value) {
    return as_real(value) != 0 || value.spread;
}

static Value negated(Value value) {
    if (value.kind == VALUE_REAL) {
        value.real = -value.real;
    } else {
        value.whole = -value.whole - value.spread;
    }
    return value;
}

bool expr_value(const Expr *expr, const Scope *scope, Value *value, Error *error) {
    switch (expr->kind) {
    case EXPR_CONSTANT:
        *value = expr->value;
        return true;
    case EXPR_RANK:
        *value = whole_value(scope->rank);
        return true;
    case EXPR_WORLD:
        *value = whole_value(scope->world);
        return scope->world ? true : fail_at(error, &expr->site, "'world' is needed here before it is declared");
    case EXPR_STORED:
        *value = whole_value(scope->stored ? scope->stored[expr->loop] : 0);
        return true;
    case EXPR_VARIABLE:
        *value = whole_value(scope->loops[expr->loop].value);
        return true;
    default:
        break;
    }
    Value left;
    Value right;
    if (!expr_value(expr->left, scope, &left, error)) {
        return false;
    }
    if (expr->kind == EXPR_NEGATE || expr->kind == EXPR_NOT) {
        *value = expr->kind == EXPR_NOT ? whole_value(!is_true(left)) : negated(left);
        return true;
    }
    if (expr->kind == EXPR_LOOKUP) {
        *value = whole_value(expr->table[MAX(MIN(left.whole, expr->value.whole - 1), 0)]);
        return true;
    }
    bool logical = expr->kind == EXPR_AND || expr->kind == EXPR_OR;
    if (logical && is_true(left) == (expr->kind == EXPR_OR)) {
        *value = whole_value(is_true(left));
        return true;
    }
    if (!expr_value(expr->right, scope, &right, error)) {
        return false;
    }
    *value = whole_value(is_true(right));
    return logical || combine(expr, left, right, value, error);
}

bool expr_truth(const Expr *expr, const Scope *scope, bool *truth, Error *error) {
    Value value;
    if (!expr_value(expr, scope, &value, error)) {
        return false;
    }
    *truth = is_true(value);
    return true;
}

bool expr_whole(const Expr *expr, const Scope *scope, int64_t *whole, Error *error) {
    Value value;
    if (!expr_value(expr, scope, &value, error)) {
        return false;
    }
    if (value.kind == VALUE_TIME) {
        return fail_at(error, &expr->site, "expected a whole number, not a time");
    }
    if (value.kind == VALUE_REAL && value.real != floor(value.real)) {
        return fail_at(error, &expr->site, "expected a whole number, not %g", value.real);
    }
    *whole = value.kind == VALUE_REAL ? (int64_t)value.real : value.whole;
    return true;
}

bool expr_size(const Expr *expr, const Scope *scope, int64_t *bytes, Error *error) {
    Value value;
    if (!expr_value(expr, scope, &value, error)) {
        return false;
    }
    if (value.kind == VALUE_TIME) {
        return fail_at(error, &expr->site, "expected a size such as 25MiB, not a time");
    }
    *bytes = value.kind == VALUE_REAL ? llround(value.real) : value.whole;
    return *bytes >= 0 ? true : fail_at(error, &expr->site, "this size is negative on rank %d", scope->rank);
}

bool expr_time(const Expr *expr, const Scope *scope, Value *time, Error *error) {
    if (!expr_value(expr, scope, time, error)) {
        return false;
    }
    if (!is_time(*time)) {
        return fail_at(error, &expr->site, "expected a time, with one of the units ns us ms s min");
    }
    *time = as_time(*time);
    return time->whole >= 0 ? true : fail_at(error, &expr->site, "this time is negative on rank %d", scope->rank);
}
