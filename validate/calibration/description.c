// What is known of the cluster before anything is fitted: the user's word first, then that of the files.
#include <string.h>

#include "models/clusters/load.h"
#include "validate/calibration/steps.h"

static bool is_listed(const char *name, const char *list) {
    for (; *list; list += *list == ',') {
        size_t length = strcspn(list, ",");
        if (strlen(name) == length && strncmp(name, list, length) == 0) {
            return true;
        }
        list += length;
    }
    return false;
}

static const SizeSweep *sweep_of(const Measurements *measurements, const Sample *sample) {
    return &measurements->sweeps.items[sample->sweep];
}

static bool keep_system(Measurements *measurements, const char *systems, Error *error) {
    const char *first = NULL;
    size_t kept = 0;
    vec_each (sample, &measurements->samples) {
        const SizeSweep *sweep = sweep_of(measurements, sample);
        first = first ? first : sweep->system;
        if (!systems && sweep->system && strcmp(first, sweep->system) != 0) {
            return fail_at(error, &sweep->site,
                           "this row is of the system '%s', and earlier ones are of '%s'; choose with --system",
                           sweep->system, first);
        }
        if (!systems || !sweep->system || is_listed(sweep->system, systems)) {
            measurements->samples.items[kept++] = *sample;
        }
    }
    bool found = kept || !first;
    measurements->samples.count = kept;
    return found || fail(error, "--system", "no row is of the system '%s'; the first is of '%s'", systems, first);
}

static bool is_usable(const SizeSweep *sweep, const Sample *sample) {
    return sweep->placement.ranks > 1 && sample->bytes > 0;
}

static bool is_forced(const SizeSweep *sweep) {
    return sweep->hardware.stated & (KEY_BIT(KEY_NCCL_ALGO) | KEY_BIT(KEY_NCCL_PROTO));
}

// Runs under different NCCL_ALGO or NCCL_PROTO are not of one configuration. NCCL's own choice is preferred.
static void keep_usable(Measurements *measurements) {
    const SizeSweep *model = NULL;
    size_t kept = 0;
    vec_each (sample, &measurements->samples) {
        const SizeSweep *sweep = sweep_of(measurements, sample);
        model = is_usable(sweep, sample) && (!model || (is_forced(model) && !is_forced(sweep))) ? sweep : model;
    }
    vec_each (sample, &measurements->samples) {
        const SizeSweep *sweep = sweep_of(measurements, sample);
        if (!model || !is_usable(sweep, sample)) {
            measurements_warn(measurements, "%s: rows of one rank or of no bytes are left out", sweep->site.file);
        } else if (sweep->hardware.algorithms != model->hardware.algorithms ||
                   sweep->hardware.protocols != model->hardware.protocols) {
            measurements_warn(measurements,
                              "%s:%d: this run is left out, since its NCCL_ALGO or NCCL_PROTO differs from that of %s",
                              sweep->site.file, sweep->site.line, model->site.file);
        } else {
            measurements->samples.items[kept++] = *sample;
        }
    }
    measurements->samples.count = kept;
}

static void state_text(Cluster *cluster, ClusterKey key, Phrase value) {
    Error ignored;
    cluster_state(cluster, key, &(Assignment){.value = value.text, .value_site.file = ""}, &ignored);
}

static bool take_key(Measurements *measurements, ClusterKey key, Cluster *cluster, Error *error) {
    const SizeSweep *first = NULL;
    int seen = NONE;
    vec_each (sample, &measurements->samples) {
        const SizeSweep *sweep = sweep_of(measurements, sample);
        bool fresh = sample->sweep != seen && sweep->hardware.stated & KEY_BIT(key);
        seen = sample->sweep;
        if (fresh && !first) {
            first = sweep;
            cluster_copy_key(cluster, &sweep->hardware, key);
        } else if (fresh && !cluster_same_value(cluster, &sweep->hardware, key)) {
            Phrase here = cluster_value(&sweep->hardware, key);
            Phrase there = cluster_value(cluster, key);
            if (key == KEY_GPU) {
                return fail_at(error, &sweep->site, "this ran on %s, and %s:%d on %s; calibrate one cluster at a time",
                               here.text, first->site.file, first->site.line, there.text);
            }
            measurements_warn(measurements, "%s is given as both %s and %s; taking the first",
                              cluster_property(key)->name, there.text, here.text);
        }
    }
    return true;
}

static void warn_of_other_hardware(Measurements *measurements, ClusterKey key, const Cluster *cluster) {
    if (key == KEY_INTER && cluster->inter == NETWORK_ROCE) {
        return; // NCCL's messages call it IB.
    }
    vec_each (sample, &measurements->samples) {
        const SizeSweep *sweep = sweep_of(measurements, sample);
        if (sweep->hardware.stated & HARDWARE_KEYS & KEY_BIT(key) &&
            !cluster_same_value(cluster, &sweep->hardware, key)) {
            measurements_warn(measurements,
                              "%s:%d: this ran with %s=%s, and is taken for %s as --cluster or --set says",
                              sweep->site.file, sweep->site.line, cluster_property(key)->name,
                              cluster_value(&sweep->hardware, key).text, cluster_value(cluster, key).text);
            return;
        }
    }
}

static bool is_built_in(const Cluster *cluster) {
    bool found = false;
    for (int i = 0; cluster->name && i < built_in_cluster_count(); i++) {
        found |= strcmp(cluster->name, built_in_cluster(i).name) == 0;
    }
    return found;
}

static void take_node_size(Measurements *measurements, Cluster *cluster) {
    Placement fullest = {.ranks = 1, .nodes = 1};
    vec_each (sample, &measurements->samples) {
        Placement placement = sweep_of(measurements, sample)->placement;
        fullest = ranks_per_node(placement) > ranks_per_node(fullest) ? placement : fullest;
    }
    int used = ranks_per_node(fullest);
    bool stated = cluster->stated & KEY_BIT(KEY_GPUS_PER_NODE);
    if (stated && used > cluster->gpus_per_node) {
        measurements_warn(measurements, "gpus_per_node is %d, but a run has %d ranks on a node", cluster->gpus_per_node,
                          used);
    } else if (!stated) {
        assume_node_size(cluster, fullest);
    }
    bool maybe_more = !(cluster->stated & KEY_BIT(KEY_INTRA)) && used < gpu_model(cluster->gpu)->usual_count;
    if (!stated && (cluster->gpus_per_node > used || maybe_more)) {
        measurements_warn(measurements,
                          "no run used more than %d of a node's GPUs; assuming that it has %d (--set gpus_per_node)",
                          used, cluster->gpus_per_node);
    }
}

bool describe_cluster(const Cluster *given, const char *systems, Calibration *calibration, Error *error) {
    Measurements *measurements = &calibration->measurements;
    Cluster *cluster = &calibration->cluster;
    if (!keep_system(measurements, systems, error)) {
        return false;
    }
    keep_usable(measurements);
    if (!measurements->samples.count) {
        return fail(error, measurements->files.count == 1 ? measurements->files.items[0] : NULL,
                    "there is no measurement of two ranks or more to calibrate with");
    }
    // An earlier calibration lends its hardware, and not what was fitted for it.
    KeySet known =
        given->overridden | (given->stated & ~(given->corrections ? fittable_keys() & ~KEY_BIT(KEY_NIC_GBPS) : 0));
    *cluster = cluster_blank();
    for (int key = 0; key < CLUSTER_KEYS; key++) {
        if (known & KEY_BIT(key)) {
            cluster_copy_key(cluster, given, key);
            warn_of_other_hardware(measurements, key, cluster);
        } else if (!take_key(measurements, key, cluster, error)) {
            return false;
        }
    }
    if (measurements->launches.count && !(given->overridden & KEY_BIT(KEY_LAUNCH))) {
        double launch = quantile_of(measurements->launches.items, measurements->launches.count, 0.5);
        state_text(cluster, KEY_LAUNCH, phrase("%.0fns", launch));
    }
    if (measurements->slowdowns.count && !(given->overridden & KEY_BIT(KEY_OVERLAP_SLOWDOWN))) {
        double slowdown = quantile_of(measurements->slowdowns.items, measurements->slowdowns.count, 0.5);
        state_text(cluster, KEY_OVERLAP_SLOWDOWN, phrase("%g", slowdown));
    }
    take_node_size(measurements, cluster);
    // One with a NIC for each GPU does not state their number, and yet leaves nothing open.
    cluster->stated |= is_built_in(given) ? KEY_BIT(KEY_NICS_PER_NODE) : 0;
    return true;
}
