#include "validate/calibration/fit.h"

#include <gsl/gsl_errno.h>
#include <gsl/gsl_multifit_nlinear.h>
#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/memory.h"

// An error counts as its square up to about KNEE, and in proportion from there on, so an outlier pulls no harder than
// any other point. NOISE is more than a point's own scatter, since neighbouring sizes err together.
static const double KNEE = 0.05, NOISE = 0.1;
// No unknown goes further from its prior than this many spreads.
enum { REACH = 6 };
enum { ITERATION_LIMIT = 60 };

// The errors and then the priors, each as the root of twice its loss.
static void compute_residuals(const FitProblem *problem, double *residuals) {
    problem->evaluate(problem->context, residuals);
    for (size_t i = 0; i < problem->point_count; i++) {
        double error = residuals[i];
        double weight = problem->weights ? problem->weights[i] : 1;
        residuals[i] = error / NOISE * sqrt(2 * weight / (1 + hypot(1, error / KNEE)));
    }
    for (size_t i = 0; i < problem->unknown_count; i++) {
        const Unknown *unknown = &problem->unknowns[i];
        residuals[problem->point_count + i] = log(*unknown->value / unknown->prior) / unknown->spread;
    }
}

double fit_loss(const FitProblem *problem) {
    size_t count = problem->point_count + problem->unknown_count;
    double *residuals = memory_zeroed(count, sizeof(double));
    double loss = 0;
    compute_residuals(problem, residuals);
    for (size_t i = 0; i < count; i++) {
        loss += residuals[i] * residuals[i] / 2;
    }
    free(residuals);
    return loss;
}

static void place(const Unknown *unknown, double spreads) {
    *unknown->value = unknown->prior * exp(MAX(MIN(spreads, REACH), -REACH) * unknown->spread);
}

// Moves each unknown in turn to the best place on a coarse grid.
static void scan(const FitProblem *problem, bool backwards) {
    enum { STEPS = 16 };
    double least = fit_loss(problem);
    for (size_t i = 0; i < problem->unknown_count; i++) {
        const Unknown *unknown = &problem->unknowns[backwards ? problem->unknown_count - 1 - i : i];
        double best = *unknown->value;
        for (int step = -STEPS; step <= STEPS; step++) {
            place(unknown, (double)REACH * step / STEPS);
            double loss = fit_loss(problem);
            best = loss < least ? *unknown->value : best;
            least = MIN(loss, least);
        }
        *unknown->value = best;
    }
}

// GSL's variables are the distances from the priors, in spreads, plus an offset that keeps them from 0:
// its finite differences are relative.
enum { OFFSET = 2 * REACH };

static void place_all(const FitProblem *problem, const gsl_vector *variables) {
    for (size_t i = 0; i < problem->unknown_count; i++) {
        place(&problem->unknowns[i], gsl_vector_get(variables, i) - OFFSET);
    }
}

static int residuals_at(const gsl_vector *variables, void *context, gsl_vector *residuals) {
    const FitProblem *problem = context;
    double *values = memory_zeroed(residuals->size, sizeof(double));
    place_all(problem, variables);
    compute_residuals(problem, values);
    for (size_t i = 0; i < residuals->size; i++) {
        bool prior = i >= problem->point_count;
        gsl_vector_set(residuals, i, prior ? gsl_vector_get(variables, i - problem->point_count) - OFFSET : values[i]);
    }
    free(values);
    return GSL_SUCCESS;
}

void fit_solve(const FitProblem *problem) {
    size_t unknowns = problem->unknown_count;
    if (!unknowns) {
        return;
    }
    gsl_set_error_handler_off();
    gsl_multifit_nlinear_parameters parameters = gsl_multifit_nlinear_default_parameters();
    parameters.scale = gsl_multifit_nlinear_scale_levenberg;
    parameters.solver = gsl_multifit_nlinear_solver_cholesky;
    parameters.h_df = 1e-5;
    gsl_multifit_nlinear_fdf function = {
        .f = residuals_at, .n = problem->point_count + unknowns, .p = unknowns, .params = (void *)problem};
    gsl_multifit_nlinear_workspace *work =
        gsl_multifit_nlinear_alloc(gsl_multifit_nlinear_trust, &parameters, function.n, unknowns);
    gsl_vector *start = gsl_vector_alloc(unknowns);
    gsl_matrix *covariance = gsl_matrix_calloc(unknowns, unknowns);
    for (size_t i = 0; i < unknowns; i++) {
        const Unknown *unknown = &problem->unknowns[i];
        gsl_vector_set(start, i, log(*unknown->value / unknown->prior) / unknown->spread + OFFSET);
    }
    // Every step that it takes is an improvement, so the last is good however it ends.
    int reason = 0;
    gsl_multifit_nlinear_init(start, &function, work);
    gsl_multifit_nlinear_driver(ITERATION_LIMIT, 1e-4, 1e-6, 0, NULL, NULL, &reason, work);
    gsl_multifit_nlinear_covar(gsl_multifit_nlinear_jac(work), 0, covariance);
    place_all(problem, gsl_multifit_nlinear_position(work));
    for (size_t i = 0; i < unknowns; i++) {
        problem->unknowns[i].doubt = sqrt(gsl_matrix_get(covariance, i, i));
    }
    gsl_matrix_free(covariance);
    gsl_vector_free(start);
    gsl_multifit_nlinear_free(work);
}

void fit_explore(const FitProblem *problem) {
    enum { FROM_PRIORS, FORWARDS, BACKWARDS, STARTS };
    size_t count = problem->unknown_count;
    double *best = memory_zeroed(count + 1, sizeof(double));
    double least = INFINITY;
    for (int start = 0; start < STARTS; start++) {
        for (size_t i = 0; i < count; i++) {
            place(&problem->unknowns[i], 0);
        }
        if (start != FROM_PRIORS) {
            scan(problem, start == BACKWARDS);
        }
        fit_solve(problem);
        double loss = fit_loss(problem);
        for (size_t i = 0; i < count && (loss < least || start == FROM_PRIORS); i++) {
            best[i] = *problem->unknowns[i].value;
        }
        least = MIN(loss, least);
    }
    for (size_t i = 0; i < count; i++) {
        *problem->unknowns[i].value = best[i];
    }
    fit_solve(problem);
    free(best);
}

double quantile_of(double *values, size_t count, double share) {
    gsl_sort(values, 1, count);
    return gsl_stats_quantile_from_sorted_data(values, 1, count, share);
}

Accuracy accuracy_of(const Ratios *ratios) {
    if (!ratios->count) {
        return (Accuracy){0};
    }
    double *errors = memory_zeroed(ratios->count, sizeof(double));
    for (size_t i = 0; i < ratios->count; i++) {
        errors[i] = fabs(ratios->items[i] - 1);
    }
    Accuracy accuracy = {(int)ratios->count, quantile_of(errors, ratios->count, 0.5),
                         quantile_of(errors, ratios->count, 0.9)};
    free(errors);
    return accuracy;
}
