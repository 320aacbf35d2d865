// The GPUs, links and networks that are known by name.
#ifndef LOCKSTEP_MODELS_CLUSTERS_HARDWARE_H
#define LOCKSTEP_MODELS_CLUSTERS_HARDWARE_H

#include <stdbool.h>

typedef enum { GENERATION_VOLTA, GENERATION_AMPERE, GENERATION_HOPPER, GENERATION_BLACKWELL, GENERATIONS } Generation;

typedef enum {
    WIRING_SWITCH, // Any two GPUs can use all their links.
    WIRING_DIRECT, // Each GPU's links are divided among the others.
    WIRING_PCIE,
    WIRINGS
} Wiring;

typedef struct {
    const char *name;
    const char *usual_link;
    Generation generation;
    int usual_count;        // In one node.
    double bandwidth_share; // Of its generation's NVLink, which export models have cut.
} GpuModel;

typedef struct {
    const char *name;
    Wiring wiring;
    Generation generation;
    double gbps; // Of one GPU, in each direction.
} LinkKind;

typedef enum {
    NETWORK_INFINIBAND,
    NETWORK_ROCE,
    NETWORK_SLINGSHOT,
    NETWORK_EFA,
    NETWORK_TCPXO,
    NETWORK_TCP,
    NETWORKS
} Network;

enum { GPU_UNKNOWN, GPU_NONE };

const GpuModel *gpu_model(int gpu);
const LinkKind *link_kind(int link);

// Each is NULL past the last.
const char *gpu_name(int gpu);
const char *link_name(int link);
const char *network_name(int network);

// Each takes the names that tools print, such as "NVIDIA H100 80GB HBM3", and gives NONE for one that is not known.
int gpu_named(const char *name);
int link_named(const char *name);
int network_named(const char *name);

#endif
