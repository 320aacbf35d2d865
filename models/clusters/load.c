#include "models/clusters/load.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/source.h"
#include "models/clusters/file.h"
#include "models/clusters/topology.h"

#define CLUSTER_SIZE_LIMIT (4 * MIB)

typedef struct {
    const char *name, *gpu, *intra;
    int gpus_per_node;
    Network inter;
    int nics_per_node;
    double nic_gbps;
} BuiltIn;

static const BuiltIn BUILT_IN[] = {
    {"v100", "V100", "nvlink2-direct", 8, NETWORK_INFINIBAND, 4, 100},
    {"v100-ethernet", "V100", "nvlink2-direct", 8, NETWORK_TCP, 1, 25},
    {"a100", "A100", "nvlink3-switch", 8, NETWORK_INFINIBAND, 8, 200},
    {"a100-roce", "A100", "nvlink3-switch", 8, NETWORK_ROCE, 8, 200},
    {"a100-efa", "A100", "nvlink3-switch", 8, NETWORK_EFA, 4, 100},
    {"a100-ethernet", "A100", "nvlink3-switch", 8, NETWORK_TCP, 1, 100},
    {"a100-slingshot", "A100", "nvlink3-direct", 4, NETWORK_SLINGSHOT, 4, 200},
    {"h100", "H100", "nvlink4-switch", 8, NETWORK_INFINIBAND, 8, 400},
    {"h100-roce", "H100", "nvlink4-switch", 8, NETWORK_ROCE, 8, 400},
    {"h100-efa", "H100", "nvlink4-switch", 8, NETWORK_EFA, 32, 100},
    {"h100-tcpxo", "H100", "nvlink4-switch", 8, NETWORK_TCPXO, 8, 200},
    {"h100-ethernet", "H100", "nvlink4-switch", 8, NETWORK_TCP, 1, 100},
    {"h200", "H200", "nvlink4-switch", 8, NETWORK_INFINIBAND, 8, 400},
    {"h200-roce", "H200", "nvlink4-switch", 8, NETWORK_ROCE, 8, 400},
    {"h200-efa", "H200", "nvlink4-switch", 8, NETWORK_EFA, 16, 200},
    {"gh200-slingshot", "GH200", "nvlink4-direct", 4, NETWORK_SLINGSHOT, 4, 200},
    {"b200", "B200", "nvlink5-switch", 8, NETWORK_INFINIBAND, 8, 400},
    {"b200-roce", "B200", "nvlink5-switch", 8, NETWORK_ROCE, 8, 400},
    {"b200-efa", "B200", "nvlink5-switch", 8, NETWORK_EFA, 8, 400},
    {"gb200-nvl72", "GB200", "nvlink5-switch", 72, NETWORK_INFINIBAND, 72, 400},
    {"pcie4", "L40S", "pcie4", 8, NETWORK_INFINIBAND, 1, 200},
    {"pcie4-ethernet", "L40S", "pcie4", 8, NETWORK_TCP, 1, 25},
    {"pcie5", "H100-PCIe", "pcie5", 8, NETWORK_INFINIBAND, 2, 400},
    {"pcie5-roce", "H100-PCIe", "pcie5", 8, NETWORK_ROCE, 2, 400},
    {"cpu", "cpu", "pcie4", 1, NETWORK_TCP, 1, 10},
};

int built_in_cluster_count(void) {
    return COUNT_OF(BUILT_IN);
}

Cluster built_in_cluster(int index) {
    const BuiltIn *row = &BUILT_IN[index];
    Cluster cluster = {.name = row->name,
                       .gpu = gpu_named(row->gpu),
                       .intra = link_named(row->intra),
                       .gpus_per_node = row->gpus_per_node,
                       .inter = (int)row->inter,
                       .nics_per_node = row->nics_per_node,
                       .nic_gbps = row->nic_gbps,
                       .stated = KEY_BIT(KEY_GPU) | KEY_BIT(KEY_INTRA) | KEY_BIT(KEY_GPUS_PER_NODE) |
                                 KEY_BIT(KEY_INTER) | KEY_BIT(KEY_NIC_GBPS)};
    // A NIC for each GPU stays so if the node's size is changed.
    cluster.stated |= row->nics_per_node == row->gpus_per_node ? 0 : KEY_BIT(KEY_NICS_PER_NODE);
    cluster_complete(&cluster);
    return cluster;
}

static bool read_text(const char *text, Arena *arena, Cluster *cluster, Error *error) {
    if (is_topology_xml(text)) {
        return topology_read_xml(text, cluster, error);
    }
    return is_topology_matrix(text) ? topology_read_matrix(text, cluster, error)
                                    : cluster_parse(text, arena, cluster, error);
}

static bool read_file(const char *path, Arena *arena, Cluster *cluster, Error *error) {
    Text text = {0};
    Source *source = source_open(path, error);
    *cluster = cluster_blank();
    cluster->name = arena_string(arena, path, strlen(path));
    bool sound = source && source_read_text(source, CLUSTER_SIZE_LIMIT, &text, error) &&
                 read_text(text.items, arena, cluster, error);
    source_close(source);
    vec_free(&text);
    return sound;
}

bool cluster_load(const char *name, const Site *site, Arena *arena, Cluster *cluster, Error *error) {
    Suggestion suggestion = suggestion_for(name);
    for (size_t i = 0; i < COUNT_OF(BUILT_IN); i++) {
        if (strcasecmp(name, BUILT_IN[i].name) == 0) {
            *cluster = built_in_cluster((int)i);
            return true;
        }
        suggestion_offer(&suggestion, BUILT_IN[i].name);
    }
    if (strpbrk(name, "/.") || access(name, F_OK) == 0) {
        return read_file(name, arena, cluster, error);
    }
    return fail_at(error, site, "'%s' is neither a file nor a built-in cluster%s", name,
                   suggestion.best ? suggestion_text(&suggestion).text : "; 'lockstep cost --clusters' lists them");
}
