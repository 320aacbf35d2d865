#include "models/costs/slice.h"

#include <math.h>

#include "models/costs/collectives.h"

// Without a switch, a GPU has a third of its links to each neighbour, and needs three to use them all.
static double link_share(const Cluster *cluster, Wiring wiring, double peers) {
    double neighbours = MAX(MIN(cluster->gpus_per_node - 1, 3), 1);
    return wiring == WIRING_DIRECT ? MIN(MAX(peers, 1) / neighbours, 1) : 1;
}

ClusterSlice slice_of(const Cluster *cluster, Placement placement, OpKind kind, int64_t bytes) {
    const LinkKind *link = link_kind(cluster->intra);
    int per_switch = cluster->nodes_per_switch;
    ClusterSlice slice = {.cluster = cluster,
                          .kind = costed_as(kind),
                          .bytes = (double)MAX(bytes, 0),
                          .ranks = placement.ranks,
                          .nodes = placement.nodes,
                          .switches =
                              placement.switches ? placement.switches : (placement.nodes + per_switch - 1) / per_switch,
                          .per_node = (double)placement.ranks / placement.nodes,
                          .generation = cluster_generation(cluster),
                          .wiring = link->wiring,
                          .nic_rate = cluster->nic_gbps / 8,
                          .uplink_rate = INFINITY};
    slice.link_rate =
        cluster->nvlink_gbps / 8 * link_share(cluster, link->wiring, slice.kind == OP_SEND ? 1 : slice.per_node - 1);
    slice.nics = MIN(ceil(slice.per_node * cluster->nics_per_node / cluster->gpus_per_node), cluster->nics_per_node);
    if (slice.switches > 1 && cluster->oversubscription > 1) {
        slice.uplink_rate = slice.nic_rate * cluster->nics_per_node * per_switch / cluster->oversubscription;
    }
    return slice;
}

LinkTraffic ring_traffic(const ClusterSlice *slice) {
    double each = bus_factor(slice->kind, slice->ranks);
    return (LinkTraffic){slice->per_node > 1 ? each : 0, slice->nodes > 1 ? each : 0, each};
}

LinkTraffic direct_traffic(const ClusterSlice *slice) {
    if (slice->kind == OP_SEND) {
        return (LinkTraffic){slice->nodes == 1, slice->nodes > 1, 1};
    }
    double per_switch = (double)slice->ranks / slice->switches;
    bool everyone = is_routed(slice->kind, ROUTING_MESH);
    return (LinkTraffic){.link = (slice->per_node - 1) / slice->ranks,
                         .node = (everyone ? slice->per_node : 1) * (1 - 1.0 / slice->nodes),
                         .uplink = (everyone ? per_switch : 1) * (1 - 1.0 / slice->switches)};
}

void settle_times(double latency, const double transfers[BOTTLENECKS], double overlap, Quote *quote) {
    quote->bottleneck = BOTTLENECK_LINK;
    for (int i = 0; i < BOTTLENECKS; i++) {
        quote->bottleneck = transfers[i] > transfers[quote->bottleneck] ? (Bottleneck)i : quote->bottleneck;
    }
    quote->transfer = transfers[quote->bottleneck];
    double longer = MAX(latency, quote->transfer);
    double ratio = longer > 0 ? MIN(latency, quote->transfer) / longer : 0;
    quote->latency = longer * pow(1 + pow(ratio, 1 + overlap), 1 / (1 + overlap)) - quote->transfer;
}
