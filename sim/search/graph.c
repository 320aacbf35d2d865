#include "sim/search/graph.h"

IntVec graph_path(const StateGraph *graph, int edge) {
    IntVec path = {0};
    for (; edge > 0; edge = graph->vertices.items[graph->edges.items[edge].from].reached_by) {
        vec_push(&path, graph->edges.items[edge].option);
    }
    for (size_t i = 0; i < path.count / 2; i++) {
        int option = path.items[i];
        path.items[i] = path.items[path.count - 1 - i];
        path.items[path.count - 1 - i] = option;
    }
    return path;
}

typedef struct {
    double least, most;
    bool known;
    bool void_of_runs;
} OddsBounds;

static OddsBounds odds_behind(const StateEdge *edge, const OddsBounds *of_vertices) {
    if (edge->to >= 0) {
        return of_vertices[edge->to];
    }
    return (OddsBounds){.least = edge->to == LEADS_TO_FAILURE,
                        .most = edge->to != LEADS_TO_SUCCESS,
                        .known = true,
                        .void_of_runs = edge->to == LEADS_NOWHERE};
}

// A branch of chance that leads nowhere is covered under another order of threads, with an outcome not known here.
static OddsBounds odds_of(const StateEdge *first, const StateEdge *end, const OddsBounds *of_vertices) {
    OddsBounds odds = {.least = first->chance == 0, .known = true, .void_of_runs = true};
    for (const StateEdge *edge = first; edge < end; edge++) {
        OddsBounds behind = odds_behind(edge, of_vertices);
        odds.void_of_runs &= behind.void_of_runs;
        if (edge->chance > 0) {
            odds.least += edge->chance * behind.least;
            odds.most += edge->chance * behind.most;
        } else if (!behind.void_of_runs) {
            odds.least = MIN(odds.least, behind.least);
            odds.most = MAX(odds.most, behind.most);
        }
    }
    return odds.void_of_runs ? (OddsBounds){.most = 1, .known = true, .void_of_runs = true} : odds;
}

void graph_odds(const StateGraph *graph, double *least, double *most) {
    OddsBounds *odds = memory_zeroed(graph->vertices.count, sizeof *odds);
    IntVec stack = {0};
    if (graph->vertices.count) {
        vec_push(&stack, 0);
    }
    while (stack.count) {
        size_t vertex = vec_last(&stack);
        size_t waiting = stack.count;
        const StateEdge *first = &graph->edges.items[graph->vertices.items[vertex].first_edge];
        const StateEdge *end = graph->edges.items + (vertex + 1 < graph->vertices.count
                                                         ? (size_t)graph->vertices.items[vertex + 1].first_edge
                                                         : graph->edges.count);
        for (const StateEdge *edge = first; edge < end; edge++) {
            if (!odds_behind(edge, odds).known) {
                vec_push(&stack, edge->to);
            }
        }
        if (stack.count == waiting) {
            odds[vertex] = odds_of(first, end, odds);
            stack.count--;
        }
    }
    OddsBounds start = odds_behind(graph->edges.items, odds);
    *least = start.least;
    *most = start.most;
    vec_free(&stack);
    free(odds);
}

size_t graph_bytes(const StateGraph *graph) {
    return graph->vertices.capacity * sizeof(Vertex) + graph->edges.capacity * sizeof(StateEdge) +
           graph->by_hash.capacity * 2 * sizeof(uint64_t);
}

void graph_free(StateGraph *graph) {
    vec_free(&graph->vertices);
    vec_free(&graph->edges);
    map_free(&graph->by_hash);
}
