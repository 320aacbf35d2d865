// What `cost` prints for people.
#ifndef LOCKSTEP_CLI_TEXT_COST_H
#define LOCKSTEP_CLI_TEXT_COST_H

#include "cli/cost_question.h"
#include "cli/text/screen.h"

// One size with all the plans that NCCL weighs, or a row for each of several.
void print_costs(Screen *screen, const CostQuestion *question);
void print_built_in_clusters(Screen *screen);

#endif
