// The wait-for graph. Each gathering has a node of its own, followed by one for each attendee:
//
//   gathering -> each attendee that has not arrived
//   attendee  -> for each of its holds, what that operation needs: a whole gathering, or one attendee of it
#include "sim/standstill.h"

typedef struct {
    const Standstill *standstill;
    int *first_node; // Of each gathering.
    int *gathering_of;
    int node_count;
} WaitGraph;

void standstill_free(Standstill *standstill) {
    arena_free(&standstill->arena);
    vec_free(&standstill->gatherings);
    vec_free(&standstill->parked);
}

static WaitGraph graph_of(const Standstill *standstill, Arena *arena) {
    WaitGraph graph = {.standstill = standstill, .first_node = arena_new(arena, int, standstill->gatherings.count)};
    for (size_t i = 0; i < standstill->gatherings.count; i++) {
        graph.first_node[i] = graph.node_count;
        graph.node_count += 1 + standstill->gatherings.items[i].size;
    }
    graph.gathering_of = arena_new(arena, int, graph.node_count);
    for (size_t i = 0; i < standstill->gatherings.count; i++) {
        for (int offset = 0; offset <= standstill->gatherings.items[i].size; offset++) {
            graph.gathering_of[graph.first_node[i] + offset] = (int)i;
        }
    }
    return graph;
}

// The attendee is NONE for a gathering's own node.
static Hold place_of(const WaitGraph *graph, int node) {
    int gathering = graph->gathering_of[node];
    return (Hold){gathering, node - graph->first_node[gathering] - 1};
}

static const Attendee *attendee_at(const WaitGraph *graph, Hold place) {
    return &graph->standstill->gatherings.items[place.gathering].attendees[place.attendee];
}

static bool is_explained(const WaitGraph *graph, int node) {
    return graph->standstill->gatherings.items[graph->gathering_of[node]].explained;
}

static int edge_count(const WaitGraph *graph, int node) {
    Hold place = place_of(graph, node);
    return place.attendee == NONE ? graph->standstill->gatherings.items[place.gathering].size
                                  : attendee_at(graph, place)->hold_count;
}

static int edge_target(const WaitGraph *graph, int node, int edge) {
    Hold place = place_of(graph, node);
    if (place.attendee == NONE) {
        return node + 1 + edge; // Those who have arrived have no holds, and so lead nowhere.
    }
    Hold hold = attendee_at(graph, place)->holds[edge];
    return graph->first_node[hold.gathering] + 1 + attendee_at(graph, hold)->needs;
}

typedef struct {
    int node;
    int next_edge;
} Visit;

// Tarjan's algorithm, without recursion: a ring can be as long as the world is large.
typedef struct {
    const WaitGraph *graph;
    int *order; // From 1.
    int *lowest;
    int *component; // From 1, or 0 while the node is on the stack.
    int visited, components;
    IntVec stack;
    VEC(Visit) path;
    Circles circles;
} Search;

static void enter(Search *search, int node) {
    search->order[node] = search->lowest[node] = ++search->visited;
    vec_push(&search->stack, node);
    vec_push(&search->path, (Visit){node, 0});
}

static void collect_circle(Search *search, size_t from) {
    const WaitGraph *graph = search->graph;
    Circle circle = {0};
    for (size_t i = from; i < search->stack.count; i++) {
        int node = search->stack.items[i];
        Hold place = place_of(graph, node);
        for (int edge = 0; place.attendee != NONE && edge < edge_count(graph, node); edge++) {
            if (search->component[edge_target(graph, node, edge)] == search->components) {
                vec_push(&circle.edges, (WaitEdge){attendee_at(graph, place)->holds[edge], place});
                break;
            }
        }
    }
    if (circle.edges.count) {
        vec_push(&search->circles, circle);
    }
}

static void leave(Search *search) {
    int node = vec_pop(&search->path).node;
    if (search->path.count) {
        int *parent_lowest = &search->lowest[vec_last(&search->path).node];
        *parent_lowest = MIN(*parent_lowest, search->lowest[node]);
    }
    if (search->lowest[node] != search->order[node]) {
        return;
    }
    search->components++;
    size_t from = search->stack.count;
    do {
        search->component[search->stack.items[--from]] = search->components;
    } while (search->stack.items[from] != node);
    collect_circle(search, from);
    search->stack.count = from;
}

static void explore(Search *search, int root) {
    enter(search, root);
    while (search->path.count) {
        Visit *visit = &vec_last(&search->path);
        if (visit->next_edge == edge_count(search->graph, visit->node)) {
            leave(search);
            continue;
        }
        int target = edge_target(search->graph, visit->node, visit->next_edge++);
        if (is_explained(search->graph, target)) {
            continue;
        }
        if (!search->order[target]) {
            enter(search, target);
        } else if (!search->component[target]) {
            search->lowest[visit->node] = MIN(search->lowest[visit->node], search->order[target]);
        }
    }
}

Circles standstill_circles(const Standstill *standstill) {
    Arena arena = {0};
    WaitGraph graph = graph_of(standstill, &arena);
    Search search = {.graph = &graph,
                     .order = arena_new(&arena, int, graph.node_count),
                     .lowest = arena_new(&arena, int, graph.node_count),
                     .component = arena_new(&arena, int, graph.node_count)};
    for (int node = 0; node < graph.node_count; node++) {
        if (!search.order[node] && !is_explained(&graph, node)) {
            explore(&search, node);
        }
    }
    vec_free(&search.stack);
    vec_free(&search.path);
    arena_free(&arena);
    return search.circles;
}

void circles_free(Circles *circles) {
    vec_each (circle, circles) {
        vec_free(&circle->edges);
    }
    vec_free(circles);
}

bool *standstill_downstream(const Standstill *standstill) {
    size_t count = standstill->gatherings.count;
    bool *downstream = memory_zeroed(count, sizeof *downstream);
    IntVec *held_up = memory_zeroed(count, sizeof *held_up);
    IntVec found = {0};
    for (size_t i = 0; i < count; i++) {
        const Gathering *gathering = &standstill->gatherings.items[i];
        for (int seat = 0; seat < gathering->size; seat++) {
            const Attendee *attendee = &gathering->attendees[seat];
            for (int hold = 0; hold < attendee->hold_count; hold++) {
                vec_push(&held_up[attendee->holds[hold].gathering], (int)i);
            }
        }
        if (gathering->explained) {
            downstream[i] = true;
            vec_push(&found, (int)i);
        }
    }
    while (found.count) {
        const IntVec *next = &held_up[vec_pop(&found)];
        vec_each (gathering, next) {
            if (!downstream[*gathering]) {
                downstream[*gathering] = true;
                vec_push(&found, *gathering);
            }
        }
    }
    for (size_t i = 0; i < count; i++) {
        vec_free(&held_up[i]);
    }
    free(held_up);
    vec_free(&found);
    return downstream;
}
