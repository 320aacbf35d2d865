// Measured times of operations, from whichever kind of file.
#ifndef LOCKSTEP_VALIDATE_CALIBRATION_MEASUREMENTS_H
#define LOCKSTEP_VALIDATE_CALIBRATION_MEASUREMENTS_H

#include "models/costs/cost.h"

// One run of one operation, over any number of sizes.
typedef struct {
    Site site;
    const char *system; // What a CSV calls the cluster, or NULL.
    OpKind kind;
    Placement placement;
    Cluster hardware; // Its stated keys are what the file says. gpus_per_node is never one of them.
    const char **hosts;
    int host_count;
} SizeSweep;

typedef struct {
    int sweep;
    int line;
    int64_t bytes;
    double time; // In nanoseconds. 0 if it was not measured.
} Sample;

// What the user says of runs whose files do not. Zeroed, it says nothing.
typedef struct {
    const char *collective;
    int nodes;
    int gpus_per_node;
} Hints;

// Ready for use when zeroed.
typedef struct {
    VEC(SizeSweep) sweeps;
    VEC(Sample) samples;
    VEC(double) launches, slowdowns; // Which a sweep of the harness measures besides.
    NameVec files;
    NameVec warnings;
    Arena arena;
} Measurements;

// The paths are files, folders or "-".
bool measurements_read(const NameVec *paths, const Hints *hints, Measurements *measurements, Error *error);
void measurements_free(Measurements *measurements);
// Says nothing twice.
void measurements_warn(Measurements *measurements, const char *format, ...) __attribute__((format(printf, 2, 3)));

// The whole of a file of measurements, as UTF-8. `name` is what to call it in messages.
bool measurements_text(const char *path, const char **name, Text *text, Error *error);

// States gpus_per_node, given a run on this placement. Its nodes may well hold more GPUs than it used.
void assume_node_size(Cluster *cluster, Placement placement);

#endif
