
#include "models/clusters/file.h"
#include "models/costs/corrections.h"

enum { COMMENT_COLUMN = 32, POINTS_A_LINE = 6 };

static const char *const MEANINGS[CLUSTER_KEYS] = {
    [KEY_GPU] = "the model, or cpu",
    [KEY_GPUS_PER_NODE] = "ranks fill the nodes in order",
    [KEY_INTRA] = "the link within a node",
    [KEY_NVLINK_GBPS] = "of one GPU, in Gbit/s each way",
    [KEY_INTER] = "the network",
    [KEY_NICS_PER_NODE] = "those that carry the job's traffic",
    [KEY_NIC_GBPS] = "of one NIC",
    [KEY_OVERSUBSCRIPTION] = "a leaf switch's downlinks over its uplinks",
    [KEY_NODES_PER_SWITCH] = "under one leaf switch",
    [KEY_BASE_LATENCY] = "of any operation",
    [KEY_NVLINK_LATENCY] = "of a hop within a node",
    [KEY_NIC_LATENCY] = "of a hop between nodes",
    [KEY_NVLINK_EFFICIENCY] = "the share of nvlink_gbps that large sizes reach",
    [KEY_NIC_EFFICIENCY] = "the share of nic_gbps that large sizes reach",
    [KEY_NVLINK_RAMP] = "how far middling sizes fall short within a node",
    [KEY_NIC_RAMP] = "how far middling sizes fall short between nodes",
    [KEY_TCP_LATENCY] = "of one step of Gloo's",
    [KEY_TCP_GBPS] = "the most that a process moves over TCP",
    [KEY_LAUNCH] = "host time to issue a kernel",
    [KEY_OVERLAP_SLOWDOWN] = "of compute, while communication runs",
    [KEY_NCCL_VERSION] = "which decides whether there are NVLS and PAT",
    [KEY_NCCL_ALGO] = "as NCCL_ALGO",
    [KEY_NCCL_PROTO] = "as NCCL_PROTO",
    [KEY_NCCL_MAX_NCHANNELS] = "as NCCL_MAX_NCHANNELS",
};

static const char *const SECTIONS[CLUSTER_KEYS] = {
    [KEY_GPU] = "hardware", [KEY_BASE_LATENCY] = "performance", [KEY_NCCL_VERSION] = "nccl"};

static bool needs_gpus(int key) {
    return key == KEY_INTRA || key == KEY_NIC_LATENCY || key == KEY_NIC_RAMP ||
           starts_with(cluster_property(key)->name, "nvlink") || key >= KEY_NCCL_VERSION;
}

// A default stands as a comment, so that it follows the hardware if that is edited.
static void print_key(const Cluster *cluster, int key, bool fitted, Text *text) {
    bool given = (cluster->stated | cluster->overridden) & KEY_BIT(key);
    if (given || cluster->gpu != GPU_NONE || !needs_gpus(key)) {
        Phrase entry =
            phrase("%s%s = %s", given ? "" : "# ", cluster_property(key)->name, cluster_value(cluster, key).text);
        text_add(text, "%s", SECTIONS[key] ? phrase("\n[%s]\n", SECTIONS[key]).text : "");
        text_add(text, "%-*s # %s%s\n", COMMENT_COLUMN - 1, entry.text,
                 fitted  ? "fitted: "
                 : given ? ""
                         : "default: ",
                 MEANINGS[key]);
    }
}

Phrase curve_label(OpKind kind, Placement placement) {
    if (placement.ranks % placement.nodes) {
        return phrase("%s %d/%d", collective_name(kind), placement.ranks, placement.nodes);
    }
    return phrase("%s %dx%d", collective_name(kind), placement.nodes, placement.ranks / placement.nodes);
}

static void print_curve(const Curve *curve, Text *text) {
    Phrase label = curve_label(curve->kind, (Placement){.ranks = curve->ranks, .nodes = curve->nodes});
    for (int i = 0; i < curve->count; i++) {
        const Correction *point = &curve->points[i];
        if (i % POINTS_A_LINE == 0) {
            text_add(text, "%s%s =", i ? "\n" : "", label.text);
        }
        text_add(text, " %s:%.4g", without_spaces(format_size(point->bytes)).text, point->factor);
    }
    text_add(text, "\n");
}

void cluster_print(const Cluster *cluster, KeySet fitted, Text *text) {
    text_add(text, "version = %d\n", CLUSTER_FILE_VERSION);
    for (int key = 0; key < CLUSTER_KEYS; key++) {
        print_key(cluster, key, fitted & KEY_BIT(key), text);
    }
    if (cluster->corrections) {
        text_add(text,
                 "\n[corrections]\n# OPERATION NODESxRANKS = SIZE:FACTOR ..., the measured time over the model's\n");
        for (int i = 0; i < cluster->corrections->count; i++) {
            print_curve(&cluster->corrections->curves[i], text);
        }
    }
}
