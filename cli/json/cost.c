#include "cli/json/cost.h"

#include <string.h>

#include "models/clusters/load.h"

static void put_quote(yajl_gen json, const CostQuestion *question, int64_t bytes, Quote quote) {
    put_string(key(json, "algorithm"), algorithm_name(quote.plan.algorithm));
    put_string(key(json, "protocol"), protocol_name(quote.plan.protocol));
    yajl_gen_integer(key(json, "channels"), quote.plan.channels);
    put_time(key(json, "time_us"), time_add(time_scale(1, quote.latency), time_scale(1, quote.transfer)));
    put_time(key(json, "latency_us"), time_scale(1, quote.latency));
    put_time(key(json, "transfer_us"), time_scale(1, quote.transfer));
    put_real(key(json, "algbw_gb_per_s"), algorithm_bandwidth(bytes, quote));
    put_real(key(json, "busbw_gb_per_s"), bus_bandwidth(question, bytes, quote));
    put_string(key(json, "bottleneck"), bottleneck_name(question, quote));
    put_string(key(json, "basis"), basis_name(quote.basis));
}

static void put_size(yajl_gen json, const CostQuestion *question, int64_t bytes) {
    CostPlans plans = plans_of(question->cluster, question->placement, question->kind, bytes);
    yajl_gen_integer(key(json, "bytes"), bytes);
    put_quote(json, question, bytes, quote_of(question->cluster, question->placement, question->kind, bytes));
    yajl_gen_array_open(key(json, "candidates"));
    for (const CostPlan *plan = plans.items; plan < plans.items + plans.count; plan++) {
        yajl_gen_map_open(json);
        put_quote(json, question, bytes,
                  quote_with(question->cluster, question->placement, question->kind, bytes, *plan));
        put_time(key(json, "nccl_estimate_us"), plan->score > 0 ? time_scale(1, plan->score) : NONE);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

void put_operation(yajl_gen json, OpKind kind, Placement placement, int64_t bytes) {
    put_string(key(json, "collective"), collective_name(kind));
    yajl_gen_integer(key(json, "nodes"), placement.nodes);
    yajl_gen_integer(key(json, "ranks"), placement.ranks);
    yajl_gen_integer(key(json, "bytes"), bytes);
}

void put_accuracy(yajl_gen json, Accuracy accuracy) {
    if (!accuracy.count) {
        yajl_gen_null(json);
        return;
    }
    yajl_gen_map_open(json);
    yajl_gen_integer(key(json, "points"), accuracy.count);
    put_real(key(json, "median_pct"), 100 * accuracy.median);
    put_real(key(json, "p90_pct"), 100 * accuracy.p90);
    yajl_gen_map_close(json);
}

void put_cluster(yajl_gen json, const Cluster *cluster) {
    yajl_gen_map_open(json);
    put_string(key(json, "name"), cluster->name);
    for (int index = 0; index < CLUSTER_KEYS; index++) {
        const Property *property = cluster_property(index);
        Phrase value = cluster_value(cluster, index);
        if (property->type == TYPE_COUNT || property->type == TYPE_RATE || property->type == TYPE_RATIO) {
            yajl_gen_number(key(json, property->name), value.text, strlen(value.text));
        } else {
            put_string(key(json, property->name), value.text);
        }
    }
    yajl_gen_map_close(json);
}

void print_costs_json(FILE *file, const CostQuestion *question) {
    yajl_gen json = json_begin(file);
    put_string(key(json, "collective"), op_info(question->kind)->name);
    yajl_gen_integer(key(json, "ranks"), question->placement.ranks);
    yajl_gen_integer(key(json, "nodes"), question->placement.nodes);
    if (question->sizes.count == 1) {
        put_size(json, question, question->sizes.items[0]);
    } else {
        yajl_gen_array_open(key(json, "sizes"));
        vec_each (bytes, &question->sizes) {
            yajl_gen_map_open(json);
            put_size(json, question, *bytes);
            yajl_gen_map_close(json);
        }
        yajl_gen_array_close(json);
    }
    put_cluster(key(json, "cluster"), question->cluster);
    json_end(json, file);
}

void print_built_in_clusters_json(FILE *file) {
    yajl_gen json = json_begin(file);
    yajl_gen_array_open(key(json, "clusters"));
    for (int i = 0; i < built_in_cluster_count(); i++) {
        Cluster cluster = built_in_cluster(i);
        put_cluster(json, &cluster);
    }
    yajl_gen_array_close(json);
    json_end(json, file);
}

void print_cluster_json(FILE *file, const Cluster *cluster) {
    yajl_gen json = json_begin(file);
    put_cluster(key(json, "cluster"), cluster);
    json_end(json, file);
}
