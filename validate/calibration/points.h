// Our CSV: a row for each operation and size, with its placement, its hardware and perhaps its time.
#ifndef LOCKSTEP_VALIDATE_CALIBRATION_POINTS_H
#define LOCKSTEP_VALIDATE_CALIBRATION_POINTS_H

#include "validate/calibration/measurements.h"
#include "validate/calibration/table.h"

typedef enum {
    POINTS_TIMED,    // To calibrate with: rows without a time are left out.
    POINTS_ASKED,    // To be predicted: there is a sample for each row.
    POINTS_PLACEMENT // The same, on a cluster that is known: of the hardware, only `gpu` is read.
} PointsUse;

// The line of headings, or NULL if the text is not such a file.
const char *points_headings(const char *text);
// `gpus_per_node` places the rows that give only their ranks; 0 if it is not known.
bool read_points(const Table *table, int gpus_per_node, PointsUse use, Measurements *measurements, Error *error);

// Ignores case, and whether words are joined by blanks or underscores. NONE if there is none.
int column_named(const Table *table, const char *name);

#endif
