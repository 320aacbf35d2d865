// A stream needs an order, where a graph may have none. So the job is played once with rough times, and each node takes
// its place when it becomes ready. A receive is ready only after its send, so the order cannot itself cause a hang.
#include "traces/chakra/queue.h"

enum { ROUGH_BYTES_PER_NANOSECOND = 25 };

typedef struct {
    Followers followers;
    Time *ready_at;
    Time free_at[NODE_COPY + 1];
} Player;

// The messages of one tag from one rank to another.
typedef struct {
    Int64Vec arrivals;
    size_t received;
    ReadyNode waiting; // Its node is NONE if no receive waits.
    int number;        // Among the tags of its two ranks.
} TagChannel;

typedef struct {
    TraceJob *job;
    Player *players;
    ReadyQueue queue;
    ReadyQueue postponed; // Receives whose send may never come.
    VEC(TagChannel) channels;
    Map channel_by_key, tags_by_pair;
} Play;

static TagChannel *channel_of(Play *play, ReadyNode ready) {
    const RankGraph *rank_graph = &play->job->rank_graphs.items[ready.rank_graph];
    const GraphNode *node = &rank_graph->graph->nodes[ready.node];
    int rank = rank_graph->ranks.items[0];
    if (node->kind != NODE_MESSAGE || !has_trace(play->job, node->peer)) {
        return NULL;
    }
    uint64_t pair = node->operation == OP_SEND ? key_of_pair(rank, node->peer) : key_of_pair(node->peer, rank);
    size_t index = map_number(&play->channel_by_key, hash_mix(hash_mix(pair) + (uint64_t)node->tag));
    if (index == play->channels.count) {
        int number = map_get(&play->tags_by_pair, pair) + 1;
        map_put(&play->tags_by_pair, pair, number);
        vec_push(&play->channels, (TagChannel){.waiting.node = NONE, .number = number});
        play->job->channel_count = MAX(play->job->channel_count, number + 1);
    }
    return &play->channels.items[index];
}

static void enqueue(Play *play, ReadyNode ready) {
    ready.time = play->job->rank_graphs.items[ready.rank_graph].graph->names_streams ? 0 : ready.time;
    ready_push(&play->queue, ready);
}

static void make_ready(Play *play, ReadyNode ready) {
    TagChannel *channel = channel_of(play, ready);
    if (channel && play->job->rank_graphs.items[ready.rank_graph].graph->nodes[ready.node].operation == OP_RECV) {
        if (channel->received >= channel->arrivals.count) {
            channel->waiting = ready;
            ready_push(&play->postponed, ready);
            return;
        }
        ready.time = MAX(ready.time, channel->arrivals.items[channel->received]);
        channel->received++;
    }
    enqueue(play, ready);
}

static Time rough_end(Player *player, const GraphNode *node, Time ready) {
    if (node->kind <= NODE_COPY) {
        return player->free_at[node->kind] = time_add(MAX(ready, player->free_at[node->kind]), node->duration);
    }
    return time_add(ready, node->operation == OP_RECV ? 0 : MICROSECOND + node->bytes / ROUGH_BYTES_PER_NANOSECOND);
}

static void place(Play *play, ReadyNode ready) {
    RankGraph *rank_graph = &play->job->rank_graphs.items[ready.rank_graph];
    Player *player = &play->players[ready.rank_graph];
    const GraphNode *node = &rank_graph->graph->nodes[ready.node];
    Time end = rough_end(player, node, ready.time);
    TagChannel *channel = channel_of(play, ready);
    vec_push(&rank_graph->order, ready.node);
    if (channel) {
        rank_graph->channels[ready.node] = channel->number;
    }
    if (channel && node->operation == OP_SEND) {
        ReadyNode receive = channel->waiting;
        vec_push(&channel->arrivals, end);
        channel->waiting.node = NONE;
        if (receive.node != NONE) {
            make_ready(play, receive);
        }
    }
    for (int i = player->followers.first[ready.node]; i < player->followers.first[ready.node + 1]; i++) {
        int next = player->followers.nodes[i];
        player->ready_at[next] = MAX(player->ready_at[next], end);
        if (!--player->followers.unmet[next]) {
            make_ready(play, (ReadyNode){player->ready_at[next], ready.rank_graph, next});
        }
    }
}

// The job is stuck, which the simulation will explain.
static void give_up_on_a_send(Play *play) {
    ReadyNode receive = ready_pop(&play->postponed);
    TagChannel *channel = channel_of(play, receive);
    if (channel && channel->waiting.node == receive.node) {
        channel->waiting.node = NONE;
        channel->received++;
        enqueue(play, receive);
    }
}

void order_rank_graphs(TraceJob *job) {
    Arena arena = {0};
    Play play = {.job = job, .players = arena_new(&arena, Player, job->rank_graphs.count)};
    for (int index = 0; index < (int)job->rank_graphs.count; index++) {
        RankGraph *rank_graph = &job->rank_graphs.items[index];
        const ChakraGraph *graph = rank_graph->graph;
        play.players[index] = (Player){.followers = followers_of(graph->nodes, graph->count, graph->needs, &arena),
                                       .ready_at = arena_new(&arena, Time, graph->count)};
        rank_graph->channels = memory_zeroed(graph->count, sizeof(int));
        for (int node = 0; node < graph->count; node++) {
            if (!graph->nodes[node].need_count) {
                make_ready(&play, (ReadyNode){0, index, node});
            }
        }
    }
    while (play.queue.count || play.postponed.count) {
        if (play.queue.count) {
            place(&play, ready_pop(&play.queue));
        } else {
            give_up_on_a_send(&play);
        }
    }
    vec_each (channel, &play.channels) {
        vec_free(&channel->arrivals);
    }
    vec_free(&play.channels);
    vec_free(&play.queue);
    vec_free(&play.postponed);
    map_free(&play.channel_by_key);
    map_free(&play.tags_by_pair);
    arena_free(&arena);
}
