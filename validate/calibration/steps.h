// The steps of a calibration, in their order.
#ifndef LOCKSTEP_VALIDATE_CALIBRATION_STEPS_H
#define LOCKSTEP_VALIDATE_CALIBRATION_STEPS_H

#include "validate/calibration/calibration.h"

// Drops the samples that are not of the one cluster, and states what is known of it. `given` holds the user's word.
bool describe_cluster(const Cluster *given, const char *systems, Calibration *calibration, Error *error);

// Fits the keys that the cluster does not state and the points determine, and returns them. It does not state them.
KeySet fit_keys(const Points *points, Cluster *cluster);
KeySet fittable_keys(void);
// Those that matter to this kind of cluster, and that it does not state.
KeySet open_keys(const Cluster *cluster);
// States the kind of link within a node that fits best.
void fit_wiring(const Points *points, Cluster *cluster);

// These need the points' modelled times. The second needs the samples in the points' order too.
void mark_strays(Points *points);
void find_outliers(Calibration *calibration);

#endif
