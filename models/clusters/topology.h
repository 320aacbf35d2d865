// Descriptions of one node that NVIDIA's tools give. Each adds to a blank cluster, whose name is the file's, and notes
// which keys it had to assume.
#ifndef LOCKSTEP_MODELS_CLUSTERS_TOPOLOGY_H
#define LOCKSTEP_MODELS_CLUSTERS_TOPOLOGY_H

#include "models/clusters/cluster.h"

// As NCCL_TOPO_DUMP_FILE writes it, and as clouds supply it for NCCL_TOPO_FILE.
bool is_topology_xml(const char *text);
bool topology_read_xml(const char *text, Cluster *cluster, Error *error);

// The matrix of `nvidia-smi topo -m`, and the names of `nvidia-smi -L` if they are there too.
bool is_topology_matrix(const char *text);
bool topology_read_matrix(const char *text, Cluster *cluster, Error *error);

// The rest is for the two readers. What is not known is 0, or NONE for `gpu`, `pcie` and `inter`.
typedef struct {
    int gpu, gpus;
    KeySet guessed;
    bool links_known;
    int nvlinks;      // Of one GPU.
    int nvlink_peers; // The GPUs that they lead to. 0 if they lead to switches.
    int pcie;         // The generation.
    int inter, nics;
    double nic_gbps;
} NodeTopology;

void topology_describe(const NodeTopology *node, Cluster *cluster);

#endif
