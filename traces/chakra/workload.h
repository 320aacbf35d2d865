// Chakra traces, on their way from graphs to the text of a schedule:
//
//   graph.c   unpacks a rank's file, and sorts its nodes by their dependencies
//   groups.c  finds the members of the process groups
//   order.c   settles the order that the dependencies leave open
//   script.c  puts the nodes on streams, and writes their dependencies as waits
#ifndef LOCKSTEP_TRACES_CHAKRA_WORKLOAD_H
#define LOCKSTEP_TRACES_CHAKRA_WORKLOAD_H

#include <yajl/yajl_tree.h>

#include "models/schedule.h"

#define TRACE_SIZE_LIMIT GIB
// Over all the ranks that differ.
enum { NODE_LIMIT = 20 * 1000 * 1000 };

typedef enum { NODE_ON_HOST, NODE_COMPUTE, NODE_COPY, NODE_COLLECTIVE, NODE_MESSAGE } NodeKind;

// It has no padding, so that graphs can be interned.
typedef struct {
    uint64_t id;
    const char *name, *group; // Interned. The group of all ranks is NULL.
    Time duration;
    int64_t bytes, tag;
    int64_t stream; // Or NONE.
    int32_t peer;   // Or the root; or NONE.
    int32_t first_need, need_count;
    uint16_t kind, operation;
} GraphNode;

// Equal ranks have the same one. A node stands after all that it needs, and otherwise by its id.
typedef struct {
    const GraphNode *nodes;
    const int *needs;
    const char *stated_groups; // JSON, or NULL.
    int32_t count;
    bool names_streams; // Then the ids give the order of issue.
    bool has_messages;
    bool has_collectives;
    bool is_cut;
} ChakraGraph;

// Safe to call from several threads. NULL on failure.
const ChakraGraph *graph_read(const char *path, const Text *bytes, Interner *interner, Arena *scratch, Error *error);

// What one rank runs, or several that have the same graph and no messages.
typedef struct {
    const ChakraGraph *graph;
    Ranks ranks;
    IntVec order;
    int *channels; // For each message: which of the tags between its two ranks it has.
} RankGraph;

typedef struct {
    const char *name; // Interned, or NULL for all ranks.
    Ranks members;    // Those that have a trace.
    int true_size;
    int family; // Groups that share no member can share a name in the schedule. NONE if no node uses it.
    bool stated;
} TraceGroup;

typedef struct {
    Schedule *schedule;
    Interner *names;     // The graphs'.
    const char *pattern; // Stands for all the files.
    int world;
    VEC(const ChakraGraph *) graphs; // By rank; NULL where there is none.
    Ranks present;
    VEC(RankGraph) rank_graphs;
    VEC(TraceGroup) groups;
    Map group_by_name;
    int channel_count;
    NameVec doubts; // Why finding nothing does not mean that all is well.
} TraceJob;

#define job_doubt(job, ...) vec_push(&(job)->doubts, arena_format(&(job)->schedule->arena, __VA_ARGS__))

static inline bool has_trace(const TraceJob *job, int rank) {
    return rank >= 0 && (size_t)rank < job->graphs.count && job->graphs.items[rank];
}

// groups.c
// Takes {"1": [0, 1]}, or PyTorch's [{"pg_name": "1", "ranks": [0, 1]}].
bool state_groups(TraceJob *job, yajl_val tree, const char *path, Error *error);
// Once the ranks' graphs and the world are known.
bool settle_groups(TraceJob *job, Error *error);
const TraceGroup *group_named(const TraceJob *job, const char *name);

void order_rank_graphs(TraceJob *job);
void write_script(TraceJob *job, Text *text);

#endif
