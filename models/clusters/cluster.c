#include "models/clusters/cluster.h"

#include <stddef.h>
#include <string.h>
#include <strings.h>

#include "base/map.h"

const char *algorithm_name(int algorithm) {
    return (const char *[]){"Ring", "Tree", "NVLS", "NVLSTree", "PAT", NULL, "Direct"}[algorithm];
}

const char *protocol_name(int protocol) {
    return (const char *[]){"LL", "LL128", "Simple", NULL, "TCP"}[protocol];
}

#define MEMBER(member) .offset = offsetof(Cluster, member)

static const Property PROPERTIES[CLUSTER_KEYS] = {
    [KEY_GPU] = {"gpu", TYPE_NAME, MEMBER(gpu), gpu_name, gpu_named},
    [KEY_GPUS_PER_NODE] = {"gpus_per_node", TYPE_COUNT, MEMBER(gpus_per_node)},
    [KEY_INTRA] = {"intra", TYPE_NAME, MEMBER(intra), link_name, link_named},
    [KEY_NVLINK_GBPS] = {"nvlink_gbps", TYPE_RATE, MEMBER(nvlink_gbps)},
    [KEY_INTER] = {"inter", TYPE_NAME, MEMBER(inter), network_name, network_named},
    [KEY_NICS_PER_NODE] = {"nics_per_node", TYPE_COUNT, MEMBER(nics_per_node)},
    [KEY_NIC_GBPS] = {"nic_gbps", TYPE_RATE, MEMBER(nic_gbps)},
    [KEY_OVERSUBSCRIPTION] = {"oversubscription", TYPE_RATIO, MEMBER(oversubscription)},
    [KEY_NODES_PER_SWITCH] = {"nodes_per_switch", TYPE_COUNT, MEMBER(nodes_per_switch)},
    [KEY_BASE_LATENCY] = {"base_latency", TYPE_LATENCY, MEMBER(base_latency)},
    [KEY_NVLINK_LATENCY] = {"nvlink_latency", TYPE_LATENCY, MEMBER(nvlink_latency)},
    [KEY_NIC_LATENCY] = {"nic_latency", TYPE_LATENCY, MEMBER(nic_latency)},
    [KEY_NVLINK_EFFICIENCY] = {"nvlink_efficiency", TYPE_RATE, MEMBER(nvlink_efficiency)},
    [KEY_NIC_EFFICIENCY] = {"nic_efficiency", TYPE_RATE, MEMBER(nic_efficiency)},
    [KEY_NVLINK_RAMP] = {"nvlink_ramp", TYPE_RATE, MEMBER(nvlink_ramp)},
    [KEY_NIC_RAMP] = {"nic_ramp", TYPE_RATE, MEMBER(nic_ramp)},
    [KEY_TCP_LATENCY] = {"tcp_latency", TYPE_LATENCY, MEMBER(tcp_latency)},
    [KEY_TCP_GBPS] = {"tcp_gbps", TYPE_RATE, MEMBER(tcp_gbps)},
    [KEY_LAUNCH] = {"launch", TYPE_TIME, MEMBER(launch)},
    [KEY_OVERLAP_SLOWDOWN] = {"overlap_slowdown", TYPE_RATE, MEMBER(overlap_slowdown)},
    [KEY_NCCL_VERSION] = {"nccl_version", TYPE_VERSION, MEMBER(nccl_version)},
    [KEY_NCCL_ALGO] = {"nccl_algo", TYPE_SUBSET, MEMBER(algorithms), algorithm_name},
    [KEY_NCCL_PROTO] = {"nccl_proto", TYPE_SUBSET, MEMBER(protocols), protocol_name},
    [KEY_NCCL_MAX_NCHANNELS] = {"nccl_max_nchannels", TYPE_COUNT, MEMBER(max_channels)},
};

// What a description says of a link or a network does not hold for another kind.
#define LINK_KEYS                                                                                                      \
    (KEY_BIT(KEY_NVLINK_GBPS) | KEY_BIT(KEY_NVLINK_LATENCY) | KEY_BIT(KEY_NVLINK_EFFICIENCY) | KEY_BIT(KEY_NVLINK_RAMP))
static const KeySet DEPENDENTS[CLUSTER_KEYS] = {
    [KEY_GPU] = KEY_BIT(KEY_INTRA) | LINK_KEYS,
    [KEY_INTRA] = LINK_KEYS,
    [KEY_INTER] = KEY_BIT(KEY_NIC_LATENCY) | KEY_BIT(KEY_NIC_EFFICIENCY) | KEY_BIT(KEY_NIC_RAMP),
};

static bool affects_costs(int key) {
    return key != KEY_LAUNCH && key != KEY_OVERLAP_SLOWDOWN;
}

bool cluster_same_value(const Cluster *a, const Cluster *b, ClusterKey key) {
    size_t offset = PROPERTIES[key].offset;
    return memcmp((const char *)a + offset, (const char *)b + offset, property_size(&PROPERTIES[key])) == 0;
}

Cluster cluster_blank(void) {
    Cluster cluster = {0};
    cluster_complete(&cluster);
    return cluster;
}

Cluster cluster_default(void) {
    Cluster cluster = {.gpu = gpu_named("A100"),
                       .gpus_per_node = 8,
                       .overlap_slowdown = 1,
                       .stated = KEY_BIT(KEY_GPU) | KEY_BIT(KEY_GPUS_PER_NODE) | KEY_BIT(KEY_OVERLAP_SLOWDOWN)};
    cluster_complete(&cluster);
    return cluster;
}

const Property *cluster_property(ClusterKey key) {
    return &PROPERTIES[key];
}

int cluster_key_named(const char *name) {
    for (int key = 0; key < CLUSTER_KEYS; key++) {
        if (strcasecmp(name, PROPERTIES[key].name) == 0) {
            return key;
        }
    }
    return NONE;
}

void cluster_offer_keys(Suggestion *suggestion) {
    for (int key = 0; key < CLUSTER_KEYS; key++) {
        suggestion_offer(suggestion, PROPERTIES[key].name);
    }
}

Phrase cluster_value(const Cluster *cluster, ClusterKey key) {
    return property_text(&PROPERTIES[key], (const char *)cluster + PROPERTIES[key].offset);
}

void text_add_keys(Text *text, const Cluster *cluster, KeySet keys) {
    const char *joint = "";
    for (int key = 0; key < CLUSTER_KEYS; key++) {
        if (keys & KEY_BIT(key)) {
            text_add(text, "%s%s=%s", joint, PROPERTIES[key].name, cluster_value(cluster, key).text);
            joint = ", ";
        }
    }
}

Phrase cluster_summary(const Cluster *cluster) {
    Phrase inside = phrase("%d %s on %s", cluster->gpus_per_node, gpu_name(cluster->gpu), link_name(cluster->intra));
    return phrase("%s, %d x %g Gbit/s %s", cluster->gpu == GPU_NONE ? "no GPUs" : inside.text, cluster->nics_per_node,
                  cluster->nic_gbps, network_name(cluster->inter));
}

bool cluster_state(Cluster *cluster, ClusterKey key, const Assignment *assignment, Error *error) {
    if (!property_store(&PROPERTIES[key], assignment, (char *)cluster + PROPERTIES[key].offset, error)) {
        return false;
    }
    cluster->stated |= KEY_BIT(key);
    cluster_complete(cluster);
    return true;
}

static void copy_value(Cluster *cluster, const Cluster *from, int key) {
    size_t offset = PROPERTIES[key].offset;
    memcpy((char *)cluster + offset, (const char *)from + offset, property_size(&PROPERTIES[key]));
}

void cluster_copy_key(Cluster *cluster, const Cluster *from, ClusterKey key) {
    copy_value(cluster, from, key);
    cluster->stated |= KEY_BIT(key);
    cluster_complete(cluster);
}

void cluster_round_key(Cluster *cluster, ClusterKey key) {
    Error ignored;
    cluster_state(cluster, key, &(Assignment){.value = cluster_value(cluster, key).text, .value_site.file = ""},
                  &ignored);
}

// An H200 can stand in an H100's place, on the same board.
static bool fits_same_board(int gpu, int other) {
    const GpuModel *a = gpu_model(gpu);
    const GpuModel *b = gpu_model(other);
    return gpu == GPU_UNKNOWN ||
           (strcmp(a->usual_link, b->usual_link) == 0 && a->bandwidth_share == b->bandwidth_share);
}

static void take_override(Cluster *cluster, const Cluster *from, int key) {
    if (!cluster_same_value(cluster, from, key)) {
        cluster->stated &= key == KEY_GPU && fits_same_board(cluster->gpu, from->gpu) ? ~(KeySet)0 : ~DEPENDENTS[key];
        cluster->altered |= affects_costs(key);
        copy_value(cluster, from, key);
    }
    cluster->overridden |= KEY_BIT(key);
    cluster_complete(cluster);
}

bool cluster_override(Cluster *cluster, ClusterKey key, const Assignment *assignment, Error *error) {
    Cluster changed = *cluster;
    if (!cluster_state(&changed, key, assignment, error)) {
        return false;
    }
    take_override(cluster, &changed, key);
    return true;
}

void cluster_replace(Cluster *cluster, const Cluster *other) {
    Cluster old = *cluster;
    *cluster = *other;
    for (int key = 0; key < CLUSTER_KEYS; key++) {
        if (old.overridden & KEY_BIT(key)) {
            take_override(cluster, &old, key);
        }
    }
}

bool cluster_costs_alike(const Cluster *a, const Cluster *b) {
    bool alike = a->corrections == b->corrections;
    for (int key = 0; key < CLUSTER_KEYS; key++) {
        alike &= !affects_costs(key) || cluster_same_value(a, b, key);
    }
    return alike;
}
