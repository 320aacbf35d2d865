// What `cost` prints for scripts.
#ifndef LOCKSTEP_CLI_JSON_COST_H
#define LOCKSTEP_CLI_JSON_COST_H

#include "cli/cost_question.h"
#include "cli/json/writer.h"
#include "validate/calibration/fit.h"

void print_costs_json(FILE *file, const CostQuestion *question);
void print_built_in_clusters_json(FILE *file);
void print_cluster_json(FILE *file, const Cluster *cluster);

// As four members, named as the columns of a CSV file.
void put_operation(yajl_gen json, OpKind kind, Placement placement, int64_t bytes);
// Null if it has no points.
void put_accuracy(yajl_gen json, Accuracy accuracy);
// An object of all its keys.
void put_cluster(yajl_gen json, const Cluster *cluster);

#endif
