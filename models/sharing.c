#include "models/sharing.h"

#include "models/loads.h"

double route_of(const Cluster *cluster, const int *ranks, int count, bool on_host, OpKind kind, Loads *loads) {
    loads_of(cluster, ranks, count, on_host, kind, loads);
    Cost cost = cost_of(cluster, placement_of(cluster, ranks, count, on_host), kind, GIB);
    bool whole = is_message(kind) || kind == OP_BROADCAST || kind == OP_REDUCE;
    double traffic = whole ? 1 : (kind == OP_ALL_REDUCE ? 2.0 : 1.0) * (count - 1) / count;
    return traffic * (double)GIB / (double)MAX(cost.transfer, 1);
}

float recorded_intensity(const Cluster *cluster, CostMemo *memo, const Group *group, Placement placement,
                         const Operation *operation) {
    if (group->size < MAX(group->true_size, 2) || operation->kind == OP_OTHER || operation->kind == OP_BARRIER) {
        return 0;
    }
    // A recording does not tell Gloo's link, which may be far slower than the cluster's, so latency is left out.
    if (group->on_host || operation->bytes == SIZE_UNKNOWN) {
        return 1;
    }
    return intensity_of(cost_remembered(memo, cluster, placement, operation->kind, operation->bytes));
}
