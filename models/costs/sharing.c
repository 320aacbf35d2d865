#include "models/costs/sharing.h"

#include "models/costs/collectives.h"
#include "models/costs/loads.h"

double route_of(const Cluster *cluster, const int *ranks, int count, bool on_host, OpKind kind, Loads *loads) {
    loads_of(cluster, ranks, count, on_host, kind, loads);
    Cost cost = cost_of(cluster, placement_of(cluster, ranks, count, on_host), kind, GIB);
    return bus_factor(kind, count) * (double)GIB / (double)MAX(cost.transfer, 1);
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
