// Cluster files.
#ifndef LOCKSTEP_MODELS_CLUSTERS_FILE_H
#define LOCKSTEP_MODELS_CLUSTERS_FILE_H

#include "models/costs/cost.h"

// Corrections are relative to the model, so a change to the model or to its constants needs a new version.
enum { CLUSTER_FILE_VERSION = 1 };

// Adds to a blank cluster, whose name is the file's.
bool cluster_parse(const char *text, Arena *arena, Cluster *cluster, Error *error);
// Appends the file. `fitted` only changes the comments.
void cluster_print(const Cluster *cluster, KeySet fitted, Text *text);

// "all_reduce 2x8", for 2 nodes with 8 ranks each; or "all_reduce 12/2" where 12 ranks do not divide so evenly.
Phrase curve_label(OpKind kind, Placement placement);

#endif
