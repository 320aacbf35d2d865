#include <math.h>

#include "base/output_file.h"
#include "models/clusters/file.h"
#include "models/costs/corrections.h"
#include "models/settings.h"
#include "validate/calibration/steps.h"

// Sizes closer than this count as one.
enum { STEPS_PER_OCTAVE = 8 };

static int compare_curves(OpKind kind, Placement placement, OpKind other_kind, Placement other) {
    int order = ORDER(kind, other_kind);
    order = order ? order : ORDER(placement.nodes, other.nodes);
    return order ? order : ORDER(placement.ranks, other.ranks);
}

size_t curve_length(const Points *points, size_t first) {
    const Point *head = &points->items[first];
    size_t length = 1;
    while (first + length < points->count &&
           !compare_curves(head->kind, head->placement, head[length].kind, head[length].placement)) {
        length++;
    }
    return length;
}

bool spans_nodes(const Points *points) {
    bool spans = false;
    vec_each (point, points) {
        spans |= point->placement.nodes > 1;
    }
    return spans;
}

Phrase format_size_roughly(int64_t bytes) {
    int64_t unit = bytes >= GIB - MIB ? GIB : bytes >= MIB - KIB ? MIB : KIB;
    const char *name = unit == GIB ? "GiB" : unit == MIB ? "MiB" : "KiB";
    return bytes < KIB ? format_size(bytes) : phrase("%.4g %s", (double)bytes / (double)unit, name);
}

Phrase curve_name(const Point *point) {
    return curve_label(point->kind, point->placement);
}

// 0 for samples of one point.
static int compare_places(const Sample *a, const Sample *b, const SizeSweep *sweeps) {
    const SizeSweep *left = &sweeps[a->sweep];
    const SizeSweep *right = &sweeps[b->sweep];
    int order = compare_curves(left->kind, left->placement, right->kind, right->placement);
    return order ? order
                 : ORDER(lround(STEPS_PER_OCTAVE * log2((double)a->bytes)),
                         lround(STEPS_PER_OCTAVE * log2((double)b->bytes)));
}

static int compare_samples(const void *left, const void *right, void *sweeps) {
    const Sample *a = left;
    const Sample *b = right;
    int order = compare_places(a, b, sweeps);
    order = order ? order : ORDER(a->time, b->time);
    order = order ? order : ORDER(a->sweep, b->sweep);
    return order ? order : ORDER(a->line, b->line);
}

// Of two repeats the faster is taken, since faults only slow a run down.
static bool gather_points(Calibration *calibration, Error *error) {
    Measurements *measurements = &calibration->measurements;
    Sample *samples = measurements->samples.items;
    size_t count = measurements->samples.count;
    qsort_r(samples, count, sizeof(Sample), compare_samples, measurements->sweeps.items);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !compare_places(&samples[first], &samples[end], measurements->sweeps.items)) {
            end++;
        }
        const Sample *median = &samples[(first + end - 1) / 2];
        const SizeSweep *sweep = &measurements->sweeps.items[median->sweep];
        vec_push(&calibration->points, (Point){sweep->kind, sweep->placement, median->bytes, median->time,
                                               .samples = end - first, .sweep = median->sweep, .line = median->line});
    }
    size_t curves = 0;
    for (size_t first = 0; first < calibration->points.count; first += curve_length(&calibration->points, first)) {
        curves++;
    }
    return (curves <= CURVE_LIMIT && calibration->points.count <= CORRECTION_LIMIT) ||
           fail(error, NULL, "there are %zu points on %zu operations and placements; the limits are %d and %d",
                calibration->points.count, curves, CORRECTION_LIMIT, CURVE_LIMIT);
}

static void warn_of_defaults(Calibration *calibration, KeySet keys, const char *reason) {
    Text text = {0};
    text_add_keys(&text, &calibration->cluster, keys);
    if (keys) {
        measurements_warn(&calibration->measurements, "%s; assuming %s", reason, text.items);
    }
    vec_free(&text);
}

static void warn_of_efficiency(Calibration *calibration, ClusterKey key, double efficiency, const char *check) {
    if (calibration->fitted & KEY_BIT(key) && (efficiency < 0.5 || efficiency > 1.05)) {
        measurements_warn(&calibration->measurements, "%s comes out at %.2f, which is unusually %s; check %s",
                          cluster_property(key)->name, efficiency, efficiency > 1 ? "high" : "low", check);
    }
}

// Corrections make any times fit, so the cross-validated error does not show this.
static void warn_of_misfit(Calibration *calibration) {
    const double far = 4;
    size_t misfits = 0;
    vec_each (point, &calibration->points) {
        misfits += point->time > far * point->modelled || point->modelled > far * point->time;
    }
    if (4 * misfits >= calibration->points.count) {
        measurements_warn(
            &calibration->measurements,
            "%zu of the %zu times are over %g times off what this hardware would give; check it, and that "
            "they are in microseconds. Until then, trust no other size, placement or setting",
            misfits, calibration->points.count, far);
    }
}

// Somebody who sets the true line rate on such a cluster would be shown a gain that is not there.
static void warn_of_fitted_rate(Calibration *calibration) {
    const Cluster *cluster = &calibration->cluster;
    if (calibration->fitted & KEY_BIT(KEY_NIC_GBPS)) {
        measurements_warn(
            &calibration->measurements,
            "nic_gbps=%s is the rate that these runs imply with nics_per_node=%d, and may not be the line "
            "rate; set both before asking about other NICs",
            cluster_value(cluster, KEY_NIC_GBPS).text, cluster->nics_per_node);
    }
}

static void warn_of_gaps(Calibration *calibration) {
    const Cluster *cluster = &calibration->cluster;
    KeySet network = KEY_BIT(KEY_INTER) | KEY_BIT(KEY_NICS_PER_NODE);
    KeySet described = cluster->gpu == GPU_NONE ? 0 : KEY_BIT(KEY_GPU) | KEY_BIT(KEY_INTRA) | network;
    warn_of_defaults(calibration, described & ~cluster->stated,
                     "the hardware is not fully described (see --set and --cluster)");
    warn_of_defaults(calibration, calibration->undetermined,
                     spans_nodes(&calibration->points) ? "the measurements do not determine every key"
                                                       : "no run spans nodes, so not every key is determined");
    warn_of_efficiency(calibration, KEY_NVLINK_EFFICIENCY, cluster->nvlink_efficiency,
                       "intra, and that the GPUs have peer access");
    warn_of_efficiency(calibration, KEY_NIC_EFFICIENCY, cluster->nic_efficiency,
                       "nics_per_node and nic_gbps, and that the runs used every NIC");
}

static bool read_known(const Assignments *known, Settings *settings, Error *error) {
    vec_each (assignment, known) {
        if (!settings_assign_cluster(settings, assignment, error)) {
            return false;
        }
    }
    return true;
}

static void fit_and_judge(Calibration *calibration) {
    Cluster *cluster = &calibration->cluster;
    Points *points = &calibration->points;
    bool shares_nodes = false;
    vec_each (point, points) {
        shares_nodes |= point->placement.ranks > point->placement.nodes;
    }
    if (shares_nodes && cluster->gpu != GPU_NONE && !(cluster->stated & KEY_BIT(KEY_INTRA)) &&
        fit_wiring(points, cluster)) {
        calibration->fitted = KEY_BIT(KEY_INTRA);
    }
    calibration->described = *cluster;
    calibration->fitted |= fit_cluster(points, cluster, &calibration->measurements.arena);
    calibration->undetermined = open_keys(&calibration->described) & ~calibration->fitted;
    cross_validate(points, &calibration->described);
    calibration->physical = points_accuracy(points->items, points->count, MODELLED);
    calibration->unseen_sizes = points_accuracy(points->items, points->count, HELD_OUT);
    calibration->next_scale = points_accuracy(points->items, points->count, SCALED_UP);
    find_outliers(calibration);
    warn_of_gaps(calibration);
    warn_of_fitted_rate(calibration);
    warn_of_misfit(calibration);
}

bool calibrate(const CalibrationRequest *request, Calibration *calibration, Error *error) {
    Settings settings = settings_default();
    Hints hints = request->hints;
    settings.cluster = cluster_blank();
    bool sound = read_known(&request->known, &settings, error);
    const Cluster *given = &settings.cluster;
    hints.gpus_per_node = (given->stated | given->overridden) & KEY_BIT(KEY_GPUS_PER_NODE) ? given->gpus_per_node : 0;
    sound = sound && measurements_read(&request->paths, &hints, &calibration->measurements, error) &&
            describe_cluster(given, request->systems, calibration, error) && gather_points(calibration, error);
    if (sound) {
        fit_and_judge(calibration);
    }
    calibration->warnings = calibration->measurements.warnings;
    settings_free(&settings);
    return sound;
}

bool calibrate_files(const NameVec *paths, const Assignments *known, Calibration *calibration, Error *error) {
    return calibrate(&(CalibrationRequest){.paths = *paths, .known = *known}, calibration, error);
}

static void add_accuracy(Text *text, const char *name, Accuracy accuracy) {
    if (accuracy.count) {
        text_add(text, "# Error on %s: %.1f%% at the median, %.1f%% at the 90th percentile.\n", name,
                 100 * accuracy.median, 100 * accuracy.p90);
    }
}

bool calibration_write(const Calibration *calibration, const char *path, Error *error) {
    Text text = {0};
    text_add(&text, "# Fitted by `lockstep calibrate` to %zu measured points.\n", calibration->points.count);
    add_accuracy(&text, "unseen sizes", calibration->unseen_sizes);
    add_accuracy(&text, "the next scale up", calibration->next_scale);
    cluster_print(&calibration->cluster, calibration->fitted, &text);
    bool sound = output_file_write(path, &text, error);
    vec_free(&text);
    return sound;
}

void calibration_free(Calibration *calibration) {
    measurements_free(&calibration->measurements);
    vec_free(&calibration->points);
    vec_free(&calibration->outliers);
}
