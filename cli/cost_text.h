// What `cost` prints.
#ifndef LOCKSTEP_CLI_COST_TEXT_H
#define LOCKSTEP_CLI_COST_TEXT_H

#include "cli/json_writer.h"
#include "cli/screen.h"
#include "models/costs/quote.h"
#include "validate/calibration/fit.h"

typedef struct {
    const Cluster *cluster;
    Placement placement; // Of two ranks or more.
    OpKind kind;
    Int64Vec sizes;
} CostQuestion;

// One size with all the plans that NCCL weighs, or a row for each of several.
void print_costs(Screen *screen, const CostQuestion *question);
void print_costs_json(FILE *file, const CostQuestion *question);
void print_built_in_clusters(Screen *screen);
void print_built_in_clusters_json(FILE *file);
void print_cluster_json(FILE *file, const Cluster *cluster);

void print_line(Screen *screen, Style style, Phrase line);
// As four members, named as the columns of a CSV file.
void put_operation(yajl_gen json, OpKind kind, Placement placement, int64_t bytes);
// Null if it has no points.
void put_accuracy(yajl_gen json, Accuracy accuracy);
// An object of all its keys.
void put_cluster(yajl_gen json, const Cluster *cluster);

#endif
