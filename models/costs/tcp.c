// Each step of an algorithm costs tcp_latency. A process moves at most tcp_gbps, and a node uses one NIC.
#include "models/costs/tcp.h"

#include <math.h>

// The kernel's buffers let a process go on while its last step is still on the wire.
static const double OVERLAP = 1;

Quote tcp_quote(const Span *span) {
    const Cluster *cluster = span->cluster;
    Quote quote = {.plan = {.algorithm = ALGO_RING, .protocol = PROTO_TCP, .channels = 1}};
    double others = (double)(span->ranks - 1) / span->ranks;
    double steps = span->ranks - 1;
    double each = others; // What the busiest process sends or receives.
    Traffic traffic = ring_traffic(span);
    if (is_chain(span->kind) && op_info(span->kind)->flow == FLOW_FROM_ROOT) {
        // A binomial tree, whose root sends the whole in each round.
        quote.plan.algorithm = ALGO_TREE;
        steps = each = ceil(log2(span->ranks));
        traffic = (Traffic){.node = ceil(log2(span->nodes)), .uplink = ceil(log2(span->switches))};
    } else if (is_direct(span->kind)) {
        quote.plan.algorithm = ALGO_DIRECT;
        each = span->kind == OP_SEND ? 1 : others;
        traffic = direct_traffic(span);
    } else if (!is_routed(span->kind, ROUTING_RING)) {
        // A reduce-scatter, and then the shares go to everyone or to the root.
        steps *= 2;
        each *= 2;
        traffic = (Traffic){.node = span->nodes > 1 ? each : 0, .uplink = each};
    }
    double transfers[BOTTLENECKS] = {
        [BOTTLENECK_LINK] = span->bytes * each / (cluster->tcp_gbps / 8),
        [BOTTLENECK_NIC] = span->bytes * traffic.node / (span->nic_rate * cluster->nic_efficiency),
        [BOTTLENECK_FABRIC] = span->bytes * traffic.uplink / (span->uplink_rate * cluster->nic_efficiency)};
    settle_times(cluster->base_latency + steps * cluster->tcp_latency, transfers, OVERLAP, &quote);
    return quote;
}
