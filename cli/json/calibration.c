#include "cli/json/calibration.h"

#include "cli/json/cost.h"

static void put_key_names(yajl_gen json, KeySet keys) {
    yajl_gen_array_open(json);
    for (int index = 0; index < CLUSTER_KEYS; index++) {
        if (keys & KEY_BIT(index)) {
            put_string(json, cluster_property(index)->name);
        }
    }
    yajl_gen_array_close(json);
}

static void put_point(yajl_gen json, const Point *point) {
    yajl_gen_map_open(json);
    put_operation(json, point->kind, point->placement, point->bytes);
    put_time(key(json, "time_us"), time_scale(1, point->time));
    put_time(key(json, "modelled_us"), time_scale(1, point->modelled));
    put_time(key(json, "held_out_us"), point->held_out > 0 ? time_scale(1, point->held_out) : NONE);
    yajl_gen_map_close(json);
}

static void put_outlier(yajl_gen json, const Outlier *outlier) {
    yajl_gen_map_open(json);
    put_string(key(json, "file"), outlier->site.file);
    yajl_gen_integer(key(json, "line"), outlier->site.line);
    put_string(key(json, "message"), outlier->message);
    put_strings(key(json, "hosts"), &outlier->suspects, NULL);
    yajl_gen_map_close(json);
}

void print_calibration_json(FILE *file, const Calibration *calibration) {
    yajl_gen json = json_begin(file);
    put_cluster(key(json, "cluster"), &calibration->cluster);
    put_key_names(key(json, "fitted"), calibration->fitted);
    put_key_names(key(json, "undetermined"), calibration->undetermined);
    put_accuracy(key(json, "unseen_sizes"), calibration->unseen_sizes);
    put_accuracy(key(json, "next_scale"), calibration->next_scale);
    put_accuracy(key(json, "without_corrections"), calibration->physical);
    yajl_gen_array_open(key(json, "outliers"));
    vec_each (outlier, &calibration->outliers) {
        put_outlier(json, outlier);
    }
    yajl_gen_array_close(json);
    put_strings(key(json, "warnings"), &calibration->warnings, NULL);
    yajl_gen_array_open(key(json, "points"));
    vec_each (point, &calibration->points) {
        put_point(json, point);
    }
    yajl_gen_array_close(json);
    json_end(json, file);
}
