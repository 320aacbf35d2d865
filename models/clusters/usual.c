// The values of the keys that nobody gives.
#include "models/clusters/cluster.h"
#include "models/costs/constants.h"

#define DEFAULT(key, member, value) (cluster->member = given & KEY_BIT(key) ? cluster->member : (value))

Generation cluster_generation(const Cluster *cluster) {
    return cluster->gpu == GPU_UNKNOWN ? link_kind(cluster->intra)->generation : gpu_model(cluster->gpu)->generation;
}

static void complete_performance(Cluster *cluster, KeySet given) {
    const Constants *constants = cluster->constants = cluster->constants ? cluster->constants : &CONSTANTS;
    Generation generation = cluster_generation(cluster);
    bool pcie = link_kind(cluster->intra)->wiring == WIRING_PCIE;
    const Medium *link = pcie ? &constants->pcie : &constants->nvlink[generation];
    const Medium *network = &constants->networks[cluster->inter];
    double base = constants->base_latency[pcie ? GENERATION_HOPPER : generation];
    DEFAULT(KEY_BASE_LATENCY, base_latency, cluster->gpu == GPU_NONE ? 100 * MICROSECOND : base);
    DEFAULT(KEY_NVLINK_LATENCY, nvlink_latency, link->latency);
    DEFAULT(KEY_NVLINK_EFFICIENCY, nvlink_efficiency, link->efficiency);
    DEFAULT(KEY_NVLINK_RAMP, nvlink_ramp, link->ramp);
    DEFAULT(KEY_NIC_LATENCY, nic_latency, network->latency);
    DEFAULT(KEY_NIC_EFFICIENCY, nic_efficiency, network->efficiency);
    DEFAULT(KEY_NIC_RAMP, nic_ramp, network->ramp);
}

void cluster_complete(Cluster *cluster) {
    static const double usual_nic_gbps[GENERATIONS] = {100, 200, 400, 400};
    KeySet given = cluster->stated | cluster->overridden;
    const GpuModel *gpu = gpu_model(DEFAULT(KEY_GPU, gpu, GPU_UNKNOWN));
    const LinkKind *link = link_kind(DEFAULT(KEY_INTRA, intra, link_named(gpu->usual_link)));
    bool has_gpus = cluster->gpu != GPU_NONE;
    DEFAULT(KEY_GPUS_PER_NODE, gpus_per_node, gpu->usual_count);
    DEFAULT(KEY_NVLINK_GBPS, nvlink_gbps, link->gbps * (link->wiring == WIRING_PCIE ? 1 : gpu->bandwidth_share));
    DEFAULT(KEY_INTER, inter, has_gpus ? NETWORK_INFINIBAND : NETWORK_TCP);
    DEFAULT(KEY_NICS_PER_NODE, nics_per_node, link->wiring == WIRING_PCIE ? 1 : cluster->gpus_per_node);
    DEFAULT(KEY_NIC_GBPS, nic_gbps, has_gpus ? usual_nic_gbps[cluster_generation(cluster)] : 10);
    DEFAULT(KEY_OVERSUBSCRIPTION, oversubscription, 1);
    DEFAULT(KEY_NODES_PER_SWITCH, nodes_per_switch, 1);
    DEFAULT(KEY_TCP_LATENCY, tcp_latency, 50 * MICROSECOND);
    DEFAULT(KEY_TCP_GBPS, tcp_gbps, 25);
    DEFAULT(KEY_LAUNCH, launch, 5 * MICROSECOND);
    // The mean that Lee et al. measured (arXiv 2507.03114).
    DEFAULT(KEY_OVERLAP_SLOWDOWN, overlap_slowdown, has_gpus ? 1.19 : 1);
    DEFAULT(KEY_NCCL_VERSION, nccl_version, 0);
    DEFAULT(KEY_NCCL_ALGO, algorithms, (1 << ALGOS) - 1);
    DEFAULT(KEY_NCCL_PROTO, protocols, (1 << PROTOS) - 1);
    DEFAULT(KEY_NCCL_MAX_NCHANNELS, max_channels, MOST_CHANNELS);
    complete_performance(cluster, given);
}
