#include "cli/cost_points.h"

#include "validate/calibration/fit.h"
#include "validate/calibration/points.h"

static const char PREDICTED[] = "predicted_us";

static void settle_cluster(Sweep *sweep, const Settings *settings, Measurements *measurements) {
    sweep->placement.on_host = sweep->hardware.gpu == GPU_NONE || settings->backend == BACKEND_GLOO;
    Cluster own = sweep->hardware;
    sweep->hardware = settings->cluster;
    if (settings->cluster.name) {
        return;
    }
    assume_node_size(&own, sweep->placement);
    cluster_replace(&sweep->hardware, &own);
    const Cluster *cluster = &sweep->hardware;
    KeySet network = KEY_BIT(KEY_INTER) | KEY_BIT(KEY_NICS_PER_NODE) | KEY_BIT(KEY_NIC_GBPS);
    KeySet needed = (sweep->placement.nodes > 1 ? network : 0) | KEY_BIT(KEY_GPU) | KEY_BIT(KEY_INTRA);
    KeySet missing =
        needed & ~cluster->stated & ~cluster->overridden & (sweep->placement.on_host ? KEY_BIT(KEY_NIC_GBPS) : needed);
    if (missing) {
        Text keys = {0};
        text_add_keys(&keys, cluster, missing);
        measurements_warn(measurements, "%s: some rows do not fully describe their hardware; assuming %s",
                          sweep->site.file, keys.items);
        vec_free(&keys);
    }
}

// In place of the column of an earlier prediction, if there is one.
static void add_row(const Table *table, size_t row, int earlier, const char *prediction, Text *csv) {
    for (size_t column = 0; column < table->columns; column++) {
        text_add(csv, "%s", column ? "," : "");
        text_add_cell(csv, (int)column == earlier ? prediction : table_cell(table, row, column)->text);
    }
    text_add(csv, "%s%s\n", earlier == NONE ? "," : "", earlier == NONE ? prediction : "");
}

static void predict_rows(const Table *table, Measurements *measurements, Text *csv, Accuracy *accuracy) {
    int earlier = column_named(table, PREDICTED);
    size_t bases[BASIS_UNCALIBRATED + 1] = {0};
    size_t count = measurements->samples.count;
    Ratios ratios = {0};
    add_row(table, 0, earlier, PREDICTED, csv);
    for (size_t i = 0; i < count; i++) {
        const Sample *sample = &measurements->samples.items[i];
        const Sweep *sweep = &measurements->sweeps.items[sample->sweep];
        Cost cost = cost_of(&sweep->hardware, sweep->placement, sweep->kind, sample->bytes);
        double time = (double)time_add(cost.latency, cost.transfer);
        add_row(table, i + 1, earlier, phrase("%.3f", time / MICROSECOND).text, csv);
        bases[cost.basis]++;
        if (sample->time >= 1) {
            vec_push(&ratios, time / sample->time);
        }
    }
    for (int basis = BASIS_EXTRAPOLATED; basis <= BASIS_UNCALIBRATED; basis++) {
        if (bases[basis]) {
            measurements_warn(measurements, "%zu of the %zu predictions are %s", bases[basis], count,
                              basis_name(basis));
        }
    }
    *accuracy = accuracy_of(&ratios);
    vec_free(&ratios);
}

bool predict_points(const char *path, const Settings *settings, Screen *messages, Text *csv, Error *error) {
    const Cluster *cluster = &settings->cluster;
    bool sized = cluster->name || cluster->overridden & KEY_BIT(KEY_GPUS_PER_NODE);
    Measurements measurements = {0};
    Accuracy accuracy = {0};
    Table table = {0};
    Text text = {0};
    bool sound = measurements_text(path, &path, &text, error) && table_parse(path, text.items, &table, error) &&
                 read_points(&table, sized ? cluster->gpus_per_node : 0,
                             cluster->name ? POINTS_PLACEMENT : POINTS_ASKED, &measurements, error);
    if (sound) {
        vec_each (sweep, &measurements.sweeps) {
            settle_cluster(sweep, settings, &measurements);
        }
        predict_rows(&table, &measurements, csv, &accuracy);
    }
    vec_each (warning, &measurements.warnings) {
        screen_warning(messages, *warning);
    }
    if (accuracy.count) {
        screen_wrap(messages, STYLE_DIM, 0,
                    phrase("error against time_us: %.1f%% at the median, %.1f%% at the 90th percentile",
                           100 * accuracy.median, 100 * accuracy.p90)
                        .text);
    }
    measurements_free(&measurements);
    table_free(&table);
    vec_free(&text);
    return sound;
}
