// What `cost` prints.
#ifndef LOCKSTEP_CLI_COST_TEXT_H
#define LOCKSTEP_CLI_COST_TEXT_H

#include "cli/json_writer.h"
#include "cli/screen.h"
#include "models/costs/quote.h"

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

// An object of all its keys.
void put_cluster(yajl_gen json, const Cluster *cluster);

#endif
