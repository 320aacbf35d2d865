// Cluster files.
#ifndef LOCKSTEP_MODELS_CLUSTERS_FILE_H
#define LOCKSTEP_MODELS_CLUSTERS_FILE_H

#include "models/clusters/cluster.h"

// Adds to a blank cluster, whose name is the file's.
bool cluster_parse(const char *text, Arena *arena, Cluster *cluster, Error *error);

#endif
