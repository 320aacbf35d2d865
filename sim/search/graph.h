// The states that a search has met, as a graph from which it reads a path and a probability.
#ifndef LOCKSTEP_SIM_SEARCH_GRAPH_H
#define LOCKSTEP_SIM_SEARCH_GRAPH_H

#include "base/map.h"
#include "base/vec.h"

// Where an option leads, if not to a vertex.
enum { LEADS_UNEXPLORED = -1, LEADS_TO_FAILURE = -2, LEADS_TO_SUCCESS = -3, LEADS_NOWHERE = -4 };

typedef struct {
    int from, to;
    int option;
    double chance; // 0 if a scheduler decides, and not chance.
} StateEdge;

// Its edges end where the next vertex's start.
typedef struct {
    int first_edge;
    int reached_by; // The edge that found it.
} Vertex;

// Edge 0 leads to the first state. Ready for use when zeroed.
typedef struct {
    VEC(Vertex) vertices;
    VEC(StateEdge) edges;
    Map by_hash;
} StateGraph;

// The options from the start up to and including this edge's.
IntVec graph_path(const StateGraph *graph, int edge);
// The least and the most that a scheduler and what is unexplored can make the probability of failure.
void graph_odds(const StateGraph *graph, double *least, double *most);
size_t graph_bytes(const StateGraph *graph);
void graph_free(StateGraph *graph);

#endif
