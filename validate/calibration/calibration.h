// Fits a cluster to measurements: first its physical keys, then corrections for what they leave over.
#ifndef LOCKSTEP_VALIDATE_CALIBRATION_CALIBRATION_H
#define LOCKSTEP_VALIDATE_CALIBRATION_CALIBRATION_H

#include "validate/calibration/fit.h"
#include "validate/calibration/measurements.h"

// The median of the samples of one operation, placement and size. Times are in nanoseconds.
typedef struct {
    OpKind kind;
    Placement placement;
    int64_t bytes;
    double time;
    double modelled;  // By the fitted keys alone.
    double held_out;  // Predicted by a calibration that did not see it. 0 if there were too few points.
    double scaled_up; // Predicted from the runs with fewer ranks. 0 unless it has the most of three rank counts.
    size_t samples;
    int sweep, line; // Of the median sample.
    bool stray;      // So far off its neighbours that it is left out.
} Point;

// Ordered by operation, placement and size.
typedef VEC(Point) Points;

// How many points from this one on have its operation and placement.
size_t curve_length(const Points *points, size_t first);
bool spans_nodes(const Points *points);
// nccl-tests rounds a size down to a multiple of the ranks, and this rounds it back.
Phrase format_size_roughly(int64_t bytes);
// "all_reduce 2x8".
Phrase curve_name(const Point *point);

typedef enum { MODELLED, HELD_OUT, SCALED_UP } Prediction;

// Over the points that have such a prediction.
Accuracy points_accuracy(const Point *points, size_t count, Prediction prediction);

typedef struct {
    Site site;
    const char *message;
    NameVec suspects; // Hosts. The vector is in the arena.
} Outlier;

// Ready for use when zeroed.
typedef struct {
    Measurements measurements;
    Cluster described; // Before its keys were fitted.
    Cluster cluster;
    KeySet fitted;
    KeySet undetermined; // They keep their defaults.
    Points points;
    VEC(Outlier) outliers;
    Accuracy physical;     // Of the keys alone, on all the points.
    Accuracy unseen_sizes; // Of every other size, by a calibration on the rest.
    Accuracy next_scale;   // Of the most ranks, by a calibration on fewer. It needs three rank counts.
    NameVec warnings;      // The measurements own them.
} Calibration;

typedef struct {
    NameVec paths;
    Assignments known;   // Keys of the cluster that hold as given, and `cluster=` for a description of its hardware.
    const char *systems; // Which of a CSV's systems to take, between commas. NULL if there should be only one.
    Hints hints;
} CalibrationRequest;

// `calibration` is the caller's to free even on failure.
bool calibrate(const CalibrationRequest *request, Calibration *calibration, Error *error);
bool calibrate_files(const NameVec *paths, const Assignments *known, Calibration *calibration, Error *error);
// Whole or not at all.
bool calibration_write(const Calibration *calibration, const char *path, Error *error);
void calibration_free(Calibration *calibration);

// Measured against predicted times, as SVG.
void calibration_plot(const Calibration *calibration, Text *svg);

#endif
