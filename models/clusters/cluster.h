// The machines that a job runs on. A few keys name the hardware, and the others default to what is usual for it.
#ifndef LOCKSTEP_MODELS_CLUSTERS_CLUSTER_H
#define LOCKSTEP_MODELS_CLUSTERS_CLUSTER_H

#include "base/suggest.h"
#include "models/clusters/hardware.h"
#include "models/property.h"

typedef enum {
    KEY_GPU,
    KEY_GPUS_PER_NODE,
    KEY_INTRA,
    KEY_NVLINK_GBPS,
    KEY_INTER,
    KEY_NICS_PER_NODE,
    KEY_NIC_GBPS,
    KEY_OVERSUBSCRIPTION,
    KEY_NODES_PER_SWITCH,
    KEY_BASE_LATENCY,
    KEY_NVLINK_LATENCY,
    KEY_NIC_LATENCY,
    KEY_NVLINK_EFFICIENCY,
    KEY_NIC_EFFICIENCY,
    KEY_NVLINK_RAMP,
    KEY_NIC_RAMP,
    KEY_TCP_LATENCY,
    KEY_TCP_GBPS,
    KEY_LAUNCH,
    KEY_OVERLAP_SLOWDOWN,
    KEY_NCCL_VERSION,
    KEY_NCCL_ALGO,
    KEY_NCCL_PROTO,
    KEY_NCCL_MAX_NCHANNELS,
    CLUSTER_KEYS
} ClusterKey;

typedef uint64_t KeySet;
#define KEY_BIT(key) ((KeySet)1 << (key))

// Those that a description should give.
#define HARDWARE_KEYS                                                                                                  \
    (KEY_BIT(KEY_GPU) | KEY_BIT(KEY_GPUS_PER_NODE) | KEY_BIT(KEY_INTRA) | KEY_BIT(KEY_INTER) |                         \
     KEY_BIT(KEY_NICS_PER_NODE) | KEY_BIT(KEY_NIC_GBPS))

// Those after the count are not among NCCL's choices.
typedef enum { ALGO_RING, ALGO_TREE, ALGO_NVLS, ALGO_NVLS_TREE, ALGO_PAT, ALGOS, ALGO_DIRECT } Algorithm;
typedef enum { PROTO_LL, PROTO_LL128, PROTO_SIMPLE, PROTOS, PROTO_TCP } Protocol;

enum { MOST_CHANNELS = 64 };

// NULL at the count.
const char *algorithm_name(int algorithm);
const char *protocol_name(int protocol);

typedef struct Constants Constants;
typedef struct Corrections Corrections;

// Ranks fill the nodes in order. Rates are in Gbit/s in each direction, and latencies in nanoseconds.
typedef struct {
    const char *name; // A built-in one's name or a file's path. NULL if the user has named none.
    int gpu, intra, inter;
    int gpus_per_node, nics_per_node;
    double nvlink_gbps; // Of one GPU within its node, on PCIe too.
    double nic_gbps;    // Of one NIC.
    double oversubscription;
    int nodes_per_switch;

    double base_latency, nvlink_latency, nic_latency;
    double nvlink_efficiency, nic_efficiency;
    double nvlink_ramp, nic_ramp;
    double tcp_latency, tcp_gbps;
    Time launch;
    double overlap_slowdown;

    int nccl_version;          // 0 for the newest.
    int algorithms, protocols; // A bit for each that NCCL may use.
    int max_channels;

    KeySet stated;                  // By the cluster's description.
    KeySet overridden;              // By settings, which outlast a change of cluster.
    KeySet assumed;                 // A file left them open, so the user should be told.
    bool altered;                   // A setting has made it differ from the one that was measured.
    const Corrections *corrections; // NULL unless it is calibrated.
    const Constants *constants;
} Cluster;

// The cluster of a job that names none.
Cluster cluster_default(void);
// With no key stated.
Cluster cluster_blank(void);

const Property *cluster_property(ClusterKey key);
// Ignores case. NONE if there is none.
int cluster_key_named(const char *name);
void cluster_offer_keys(Suggestion *suggestion);
Phrase cluster_value(const Cluster *cluster, ClusterKey key);

// "gpu=H100, nic_gbps=400".
void text_add_keys(Text *text, const Cluster *cluster, KeySet keys);
// "8 H100 on nvlink4-switch, 8 x 400 Gbit/s infiniband".
Phrase cluster_summary(const Cluster *cluster);
bool cluster_same_value(const Cluster *a, const Cluster *b, ClusterKey key);

// As a line of a cluster file does.
bool cluster_state(Cluster *cluster, ClusterKey key, const Assignment *assignment, Error *error);
// States the other's value.
void cluster_copy_key(Cluster *cluster, const Cluster *from, ClusterKey key);
// To the digits that a file holds.
void cluster_round_key(Cluster *cluster, ClusterKey key);
// As a setting does.
bool cluster_override(Cluster *cluster, ClusterKey key, const Assignment *assignment, Error *error);
// Becomes `other`, and keeps the keys that settings have given.
void cluster_replace(Cluster *cluster, const Cluster *other);
// Whether every operation costs the same on both.
bool cluster_costs_alike(const Cluster *a, const Cluster *b);

Generation cluster_generation(const Cluster *cluster);
// Gives the keys that nobody has given their usual values.
void cluster_complete(Cluster *cluster);

#endif
