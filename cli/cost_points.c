#include "cli/cost_points.h"

#include <string.h>

#include "cli/json/cost.h"
#include "validate/calibration/points.h"

static const char PREDICTED[] = "predicted_us";

static void settle_cluster(SizeSweep *sweep, const Settings *settings, Measurements *measurements) {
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

static Cost cost_at(const Measurements *measurements, const Sample *sample) {
    const SizeSweep *sweep = &measurements->sweeps.items[sample->sweep];
    return cost_of(&sweep->hardware, sweep->placement, sweep->kind, sample->bytes);
}

static Time time_of(Cost cost) {
    return time_add(cost.latency, cost.transfer);
}

// In place of the column of an earlier prediction, if there is one.
static void add_row(const Table *table, size_t row, const char *prediction, Text *csv) {
    int earlier = column_named(table, PREDICTED);
    int bytes = column_named(table, "bytes");
    for (int column = 0; column < (int)table->columns; column++) {
        const char *cell = table_cell(table, row, (size_t)column)->text;
        // Between commas, a decimal comma would be taken for another mark.
        bool foreign =
            table->separator != ',' && !cell[strspn(cell, "0123456789.,")] && (strchr(cell, ',') || column == bytes);
        Phrase number = table_number(table, cell, column == bytes);
        text_add(csv, "%s", column ? "," : "");
        text_add_cell(csv, column == earlier ? prediction : foreign ? number.text : cell);
    }
    text_add(csv, "%s%s\n", earlier == NONE ? "," : "", earlier == NONE ? prediction : "");
}

static void add_rows(const Table *table, const Measurements *measurements, Text *csv) {
    add_row(table, 0, PREDICTED, csv);
    for (size_t i = 0; i < measurements->samples.count; i++) {
        Time time = time_of(cost_at(measurements, &measurements->samples.items[i]));
        add_row(table, i + 1, phrase("%.3f", (double)time / MICROSECOND).text, csv);
    }
}

static void print_points_json(const Measurements *measurements, Accuracy accuracy) {
    yajl_gen json = json_begin(stdout);
    yajl_gen_array_open(key(json, "points"));
    vec_each (sample, &measurements->samples) {
        const SizeSweep *sweep = &measurements->sweeps.items[sample->sweep];
        Cost cost = cost_at(measurements, sample);
        yajl_gen_map_open(json);
        yajl_gen_integer(key(json, "line"), sample->line);
        put_operation(json, sweep->kind, sweep->placement, sample->bytes);
        put_time(key(json, "time_us"), sample->time >= 1 ? time_scale(1, sample->time) : NONE);
        put_time(key(json, PREDICTED), time_of(cost));
        put_string(key(json, "basis"), basis_name(cost.basis));
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
    put_accuracy(key(json, "error"), accuracy);
    put_strings(key(json, "warnings"), &measurements->warnings, NULL);
    json_end(json, stdout);
}

// Warns of predictions that rest on less than a measurement, and gives the error on the rows that have a time.
static Accuracy judge_rows(Measurements *measurements) {
    size_t bases[BASIS_UNCALIBRATED + 1] = {0};
    Ratios ratios = {0};
    vec_each (sample, &measurements->samples) {
        Cost cost = cost_at(measurements, sample);
        bases[cost.basis]++;
        if (sample->time >= 1) {
            vec_push(&ratios, (double)time_of(cost) / sample->time);
        }
    }
    for (int basis = BASIS_EXTRAPOLATED; basis <= BASIS_UNCALIBRATED; basis++) {
        if (bases[basis]) {
            measurements_warn(measurements, "%zu of the %zu predictions are %s", bases[basis],
                              measurements->samples.count, basis_name(basis));
        }
    }
    Accuracy accuracy = accuracy_of(&ratios);
    vec_free(&ratios);
    return accuracy;
}

static bool read_table(const char *path, Table *table, Error *error) {
    Text text = {0};
    bool sound = measurements_text(path, &path, &text, error);
    const char *headings = sound ? points_headings(text.items) : NULL;
    sound = sound && table_parse(path, text.items, headings ? headings : table_start(text.items), table, error);
    vec_free(&text);
    return sound;
}

bool predict_points(const char *path, const Settings *settings, Screen *messages, Text *csv, Error *error) {
    const Cluster *cluster = &settings->cluster;
    bool sized = cluster->name || cluster->overridden & KEY_BIT(KEY_GPUS_PER_NODE);
    Measurements measurements = {0};
    Accuracy accuracy = {0};
    Table table = {0};
    bool sound = read_table(path, &table, error) &&
                 read_points(&table, sized ? cluster->gpus_per_node : 0,
                             cluster->name ? POINTS_PLACEMENT : POINTS_ASKED, &measurements, error);
    if (sound) {
        vec_each (sweep, &measurements.sweeps) {
            settle_cluster(sweep, settings, &measurements);
        }
        accuracy = judge_rows(&measurements);
        csv ? add_rows(&table, &measurements, csv) : print_points_json(&measurements, accuracy);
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
    return sound;
}
