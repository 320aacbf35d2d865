#include "traces/chakra/queue.h"

static bool precedes(ReadyNode a, ReadyNode b) {
    return a.time != b.time ? a.time < b.time : key_of_pair(a.rank_graph, a.node) < key_of_pair(b.rank_graph, b.node);
}

void ready_push(ReadyQueue *queue, ReadyNode ready) {
    size_t at = vec_push(queue, ready);
    for (; at && precedes(ready, queue->items[(at - 1) / 2]); at = (at - 1) / 2) {
        queue->items[at] = queue->items[(at - 1) / 2];
    }
    queue->items[at] = ready;
}

ReadyNode ready_pop(ReadyQueue *queue) {
    ReadyNode first = queue->items[0];
    ReadyNode last = vec_pop(queue);
    size_t at = 0;
    for (size_t child = 1; child < queue->count; at = child, child = 2 * at + 1) {
        child += child + 1 < queue->count && precedes(queue->items[child + 1], queue->items[child]);
        if (!precedes(queue->items[child], last)) {
            break;
        }
        queue->items[at] = queue->items[child];
    }
    queue->items[at] = last;
    return first;
}

Followers followers_of(const GraphNode *nodes, int count, const int *needs, Arena *arena) {
    Followers followers = {.first = arena_new(arena, int, count + 1), .unmet = arena_new(arena, int, count)};
    for (int i = 0; i < count; i++) {
        followers.unmet[i] = nodes[i].need_count;
        for (int k = 0; k < nodes[i].need_count; k++) {
            followers.first[needs[nodes[i].first_need + k]]++;
        }
    }
    for (int i = 0; i < count; i++) {
        followers.first[i + 1] += followers.first[i];
    }
    followers.nodes = arena_new(arena, int, followers.first[count]);
    for (int i = 0; i < count; i++) {
        for (int k = 0; k < nodes[i].need_count; k++) {
            followers.nodes[--followers.first[needs[nodes[i].first_need + k]]] = i;
        }
    }
    return followers;
}
