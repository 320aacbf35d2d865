// Nodes that are ready: the earliest first, then by graph and by place.
#ifndef LOCKSTEP_TRACES_CHAKRA_QUEUE_H
#define LOCKSTEP_TRACES_CHAKRA_QUEUE_H

#include "traces/chakra/workload.h"

typedef struct {
    Time time;
    int rank_graph, node;
} ReadyNode;

typedef VEC(ReadyNode) ReadyQueue;

void ready_push(ReadyQueue *queue, ReadyNode ready);
ReadyNode ready_pop(ReadyQueue *queue);

// Dependencies, turned round: node i is needed by `nodes` from first[i] up to first[i + 1].
typedef struct {
    int *first, *nodes;
    int *unmet; // How many needs each node has.
} Followers;

Followers followers_of(const GraphNode *nodes, int count, const int *needs, Arena *arena);

#endif
