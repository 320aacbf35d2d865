#include "models/clusters/topology.h"

#include "base/map.h"

static void state(Cluster *cluster, ClusterKey key, int *member, int value) {
    if (value != NONE) {
        *member = value;
        cluster->stated |= KEY_BIT(key);
        cluster_complete(cluster);
    }
}

static void describe_links(const NodeTopology *node, Cluster *cluster) {
    // The rate is that of one link.
    static const struct {
        int version;
        double gbps;
    } nvlinks[GENERATIONS] = {{2, 200}, {3, 200}, {4, 200}, {5, 400}};
    Generation generation = cluster_generation(cluster);
    // Bridges join pairs, and a ring over more GPUs still has to cross PCIe.
    if (!node->nvlinks || (node->nvlink_peers == 1 && node->gpus > 2)) {
        int pcie = node->pcie != NONE ? node->pcie : 3 + (int)MIN(generation, GENERATION_HOPPER);
        state(cluster, KEY_INTRA, &cluster->intra, link_named(phrase("pcie%d", pcie).text));
        return;
    }
    Phrase name = phrase("nvlink%d-%s", nvlinks[generation].version, node->nvlink_peers ? "direct" : "switch");
    state(cluster, KEY_INTRA, &cluster->intra, link_named(name.text));
    if (cluster->nvlink_gbps != node->nvlinks * nvlinks[generation].gbps) {
        cluster->nvlink_gbps = node->nvlinks * nvlinks[generation].gbps;
        cluster->stated |= KEY_BIT(KEY_NVLINK_GBPS);
    }
}

void topology_describe(const NodeTopology *node, Cluster *cluster) {
    state(cluster, KEY_GPU, &cluster->gpu, node->gpu);
    state(cluster, KEY_GPUS_PER_NODE, &cluster->gpus_per_node, node->gpus);
    state(cluster, KEY_INTER, &cluster->inter, node->inter);
    state(cluster, KEY_NICS_PER_NODE, &cluster->nics_per_node, node->nics ? node->nics : NONE);
    if (node->links_known) {
        describe_links(node, cluster);
    }
    if (node->nic_gbps > 0) {
        cluster->nic_gbps = node->nic_gbps;
        cluster->stated |= KEY_BIT(KEY_NIC_GBPS);
    }
    cluster->assumed = (HARDWARE_KEYS & ~cluster->stated) | node->guessed;
}
