// Robust least squares in logarithms, with a prior for each unknown, by GSL's Levenberg-Marquardt.
#ifndef LOCKSTEP_VALIDATE_CALIBRATION_FIT_H
#define LOCKSTEP_VALIDATE_CALIBRATION_FIT_H

#include "base/vec.h"

// A positive number.
typedef struct {
    double *value; // Where the fit starts, and ends.
    double prior;
    double spread; // Of the prior's logarithm.
    double doubt;  // Afterwards: the part of `spread` that the data leaves, from 0 to 1.
} Unknown;

typedef struct {
    Unknown *unknowns;
    size_t unknown_count, point_count;
    const double *weights; // Of the points. NULL for 1.
    void *context;
    // Gives each point's log(predicted / measured) for the unknowns' present values.
    void (*evaluate)(void *context, double *errors);
} FitProblem;

// What the fit minimises, at the unknowns' present values.
double fit_loss(const FitProblem *problem);
// Finds the nearest minimum.
void fit_solve(const FitProblem *problem);
// Searches more widely, from the priors. Where a time is the greater of two, the lesser gives no slope to follow.
void fit_explore(const FitProblem *problem);

// Predictions over measurements.
typedef VEC(double) Ratios;

// Of |predicted - measured| / measured.
typedef struct {
    int count;
    double median, p90;
} Accuracy;

Accuracy accuracy_of(const Ratios *ratios);
// Sorts the values, of which there is at least one. `share` is from 0 to 1.
double quantile_of(double *values, size_t count, double share);

#endif
