// Values that a key can hold, but that a person would give only by mistaking its unit.
#ifndef LOCKSTEP_MODELS_CLUSTERS_SENSE_H
#define LOCKSTEP_MODELS_CLUSTERS_SENSE_H

#include "models/clusters/cluster.h"

// `cluster` has just taken the assignment. A calibration may come to any value, and is not held to this.
bool cluster_key_makes_sense(const Cluster *cluster, ClusterKey key, const Assignment *assignment, Error *error);

#endif
