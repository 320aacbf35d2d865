// Finds the cluster that a user names.
#ifndef LOCKSTEP_MODELS_CLUSTERS_LOAD_H
#define LOCKSTEP_MODELS_CLUSTERS_LOAD_H

#include "models/clusters/cluster.h"

// `name` is that of a built-in cluster or of a file. `site` is where the user gave it. What the cluster points to
// goes into the arena.
bool cluster_load(const char *name, const Site *site, Arena *arena, Cluster *cluster, Error *error);

int built_in_cluster_count(void);
Cluster built_in_cluster(int index);

#endif
