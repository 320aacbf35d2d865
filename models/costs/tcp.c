// Each step of an algorithm costs tcp_latency. A process moves at most tcp_gbps, and a node uses one NIC.
#include "models/costs/tcp.h"

#include <math.h>

// The kernel's buffers let a process go on while its last step is still on the wire.
static const double OVERLAP = 1;

Quote tcp_quote(const ClusterSlice *slice) {
    const Cluster *cluster = slice->cluster;
    Quote quote = {.plan = {.algorithm = ALGO_RING, .protocol = PROTO_TCP, .channels = 1}};
    double others = (double)(slice->ranks - 1) / slice->ranks;
    double steps = slice->ranks - 1;
    double each = others; // What the busiest process sends or receives.
    LinkTraffic traffic = ring_traffic(slice);
    if (is_chain(slice->kind) && op_info(slice->kind)->flow == FLOW_FROM_ROOT) {
        // A binomial tree, whose root sends the whole in each round.
        quote.plan.algorithm = ALGO_TREE;
        steps = each = ceil(log2(slice->ranks));
        traffic = (LinkTraffic){.node = ceil(log2(slice->nodes)), .uplink = ceil(log2(slice->switches))};
    } else if (is_direct(slice->kind)) {
        quote.plan.algorithm = ALGO_DIRECT;
        each = slice->kind == OP_SEND ? 1 : others;
        traffic = direct_traffic(slice);
    } else if (!is_routed(slice->kind, ROUTING_RING)) {
        // A reduce-scatter, and then the shares go to everyone or to the root.
        steps *= 2;
        each *= 2;
        traffic = (LinkTraffic){.node = slice->nodes > 1 ? each : 0, .uplink = each};
    }
    double transfers[BOTTLENECKS] = {
        [BOTTLENECK_LINK] = slice->bytes * each / (cluster->tcp_gbps / 8),
        [BOTTLENECK_NIC] = slice->bytes * traffic.node / (slice->nic_rate * cluster->nic_efficiency),
        [BOTTLENECK_FABRIC] = slice->bytes * traffic.uplink / (slice->uplink_rate * cluster->nic_efficiency)};
    settle_times(cluster->base_latency + steps * cluster->tcp_latency, transfers, OVERLAP, &quote);
    return quote;
}
