// What in a formula tells ranks apart.
#ifndef LOCKSTEP_MODELS_SYMMETRY_H
#define LOCKSTEP_MODELS_SYMMETRY_H

#include "base/vec.h"
#include "models/expression.h"

typedef VEC(const Expr *) Expressions;

bool mentions_more_than_rank(const Expr *expr);
// The largest parts that depend on the rank and on nothing else: in `rank == 3 and i == 17`, the first comparison.
void add_rank_parts(Expressions *parts, const Expr *expr);

#endif
