#include "models/clusters/sense.h"

// A fitted one can be somewhat over 1.
static const double GREATEST_EFFICIENCY = 2;

bool cluster_key_makes_sense(const Cluster *cluster, ClusterKey key, const Assignment *assignment, Error *error) {
    if ((key == KEY_NIC_EFFICIENCY && cluster->nic_efficiency > GREATEST_EFFICIENCY) ||
        (key == KEY_NVLINK_EFFICIENCY && cluster->nvlink_efficiency > GREATEST_EFFICIENCY)) {
        return fail_at(error, &assignment->value_site, "%s takes a share of the line rate, such as 0.9, not '%s'",
                       cluster_property(key)->name, assignment->value);
    }
    return key != KEY_OVERLAP_SLOWDOWN || cluster->overlap_slowdown >= 1 ||
           fail_at(error, &assignment->value_site,
                   "overlap_slowdown takes a factor from 1 up, such as 1.2 for 20%% longer, not '%s'",
                   assignment->value);
}
