// What a calibration leaves over: the measured time over the modelled one, wherever there was a measurement.
#ifndef LOCKSTEP_MODELS_COSTS_CORRECTIONS_H
#define LOCKSTEP_MODELS_COSTS_CORRECTIONS_H

#include "models/costs/cost.h"

enum { CURVE_LIMIT = 500, CORRECTION_LIMIT = 50000 };
#define GREATEST_CORRECTION 1e6

typedef struct {
    int64_t bytes;
    double factor;
} Correction;

// One operation on one placement, by ascending size. It has at least one point.
typedef struct {
    OpKind kind; // As costed_as() gives it.
    int ranks, nodes;
    const Correction *points;
    int count;
} Curve;

// They hold for the cluster's own library: NCCL, or TCP if it has no GPUs.
struct Corrections {
    const Curve *curves;
    int count;
};

// The factor between measured sizes is interpolated. Away from them and on other placements it fades to 1.
double correction_at(const Corrections *corrections, Placement placement, OpKind kind, int64_t bytes, Basis *basis);

#endif
