// Follows an operation's bytes through three levels: a GPU's link, its NIC, and its leaf switch's uplinks.
// A ring leaves each node and each switch once. In an exchange, every rank sends to every other.
#include "models/costs/loads.h"

typedef enum { RESOURCE_LINK, RESOURCE_SOCKETS, RESOURCE_NIC, RESOURCE_UPLINK } Resource;
typedef enum { OUTWARD, INWARD } Direction;

typedef struct {
    const Cluster *cluster;
    const int *ranks;
    int count;
    bool on_host, exchange, message;
    Loads *loads;
} Route;

// A resource is known by the first of the ranks that share it.
static int first_sharer(const Route *route, Resource resource, int rank) {
    int64_t per_node = route->cluster->gpus_per_node;
    int64_t local = rank % per_node;
    if (resource == RESOURCE_NIC) {
        int64_t nics = route->on_host ? 1 : MIN(route->cluster->nics_per_node, per_node);
        return (int)(rank - local + (local * nics / per_node * per_node + nics - 1) / nics);
    }
    return resource == RESOURCE_UPLINK ? (int)(rank - rank % (per_node * route->cluster->nodes_per_switch)) : rank;
}

static double capacity(const Route *route, Resource resource) {
    const Cluster *cluster = route->cluster;
    double nic = cluster->nic_gbps * cluster->nic_efficiency;
    switch (resource) {
    case RESOURCE_LINK:
        return cluster->nvlink_gbps * cluster->nvlink_efficiency;
    case RESOURCE_SOCKETS:
        return cluster->tcp_gbps;
    case RESOURCE_NIC:
        return route->on_host ? nic : nic * MAX(1, (double)cluster->nics_per_node / cluster->gpus_per_node);
    default:
        return nic * cluster->nics_per_node * cluster->nodes_per_switch / cluster->oversubscription;
    }
}

static void carry(const Route *route, Map *places, Resource resource, int member, double traffic) {
    int number = first_sharer(route, resource, route->ranks[member]) * RESOURCES_PER_RANK + 2 * (int)resource;
    for (int direction = OUTWARD; traffic > 0 && direction <= INWARD; direction++) {
        if (route->message && direction != member) {
            continue;
        }
        int place = map_get(places, (uint64_t)number + direction);
        if (place == NONE) {
            place = (int)vec_push(route->loads, (Load){.resource = number + direction});
            map_put(places, (uint64_t)number + direction, place);
        }
        route->loads->items[place].share += traffic / capacity(route, resource);
    }
}

// How many members there are in each member's block of `size` ranks.
static int *count_neighbours(const Route *route, int64_t size) {
    Map blocks = {0};
    int *in_block = memory_zeroed((size_t)route->count, sizeof(int));
    int *neighbours = memory_zeroed((size_t)route->count, sizeof(int));
    for (int i = 0; i < route->count; i++) {
        in_block[map_number(&blocks, (uint64_t)(route->ranks[i] / size))]++;
    }
    for (int i = 0; i < route->count; i++) {
        neighbours[i] = in_block[map_get(&blocks, (uint64_t)(route->ranks[i] / size))];
    }
    free(in_block);
    map_free(&blocks);
    return neighbours;
}

// A member's part of what leaves a block that holds `inside` members.
static double leaving(const Route *route, int inside) {
    if (inside == route->count) {
        return 0;
    }
    return route->exchange ? (double)(route->count - inside) / (route->count - 1) : 1.0 / inside;
}

static void follow(const Route *route) {
    const Cluster *cluster = route->cluster;
    int *in_node = count_neighbours(route, cluster->gpus_per_node);
    int *in_switch = count_neighbours(route, (int64_t)cluster->gpus_per_node * cluster->nodes_per_switch);
    Map places = {0};
    for (int i = 0; i < route->count; i++) {
        double outside = leaving(route, in_node[i]);
        carry(route, &places, route->on_host ? RESOURCE_SOCKETS : RESOURCE_LINK, i, route->on_host ? 1 : 1 - outside);
        carry(route, &places, RESOURCE_NIC, i, outside);
        carry(route, &places, RESOURCE_UPLINK, i, cluster->oversubscription > 1 ? leaving(route, in_switch[i]) : 0);
    }
    map_free(&places);
    free(in_node);
    free(in_switch);
}

void loads_of(const Cluster *cluster, const int *ranks, int count, bool on_host, OpKind kind, Loads *loads) {
    size_t first = loads->count;
    if (count < 2 || ranks[0] == ranks[1]) {
        return;
    }
    bool exchange = is_routed(kind, ROUTING_MESH) || is_routed(kind, ROUTING_STAR);
    follow(&(Route){cluster, ranks, count, on_host, exchange, is_message(kind), loads});
    double bottleneck = 0;
    for (size_t i = first; i < loads->count; i++) {
        bottleneck = MAX(bottleneck, loads->items[i].share);
    }
    for (size_t i = first; i < loads->count; i++) {
        loads->items[i].share /= bottleneck;
    }
}
