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
// States another kind of link within a node than the usual one, if that fits clearly better, and says whether it did.
bool fit_wiring(const Points *points, Cluster *cluster);

// These need the points' modelled times. The second needs the samples in the points' order too.
void mark_strays(Points *points);
void find_outliers(Calibration *calibration);

// The keys, and then the corrections, which go into the arena. Gives the keys that it fitted.
KeySet fit_cluster(Points *points, Cluster *cluster, Arena *arena);
// Gives the points their `held_out` and `scaled_up`.
void cross_validate(Points *points, const Cluster *described);

#endif
