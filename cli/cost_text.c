#include "cli/cost_text.h"

#include <string.h>

#include "models/clusters/load.h"
#include "models/costs/limits.h"

void print_line(Screen *screen, Style style, Phrase line) {
    screen_put(screen, style, line.text);
    screen_end_line(screen);
}

static Phrase rounded_time(double time) {
    return format_time(time_scale(1, time));
}

static const char *bottleneck_name(const CostQuestion *question, Quote quote) {
    if (quote.bottleneck == BOTTLENECK_NIC && quote.plan.protocol != PROTO_TCP &&
        sockets_limit_nic(question->cluster)) {
        return "sockets";
    }
    if (quote.bottleneck != BOTTLENECK_LINK) {
        return quote.bottleneck == BOTTLENECK_NIC ? "NICs" : "fabric";
    }
    if (quote.plan.protocol == PROTO_TCP) {
        return "sockets";
    }
    return link_kind(question->cluster->intra)->wiring == WIRING_PCIE ? "PCIe" : "NVLink";
}

static double algorithm_bandwidth(int64_t bytes, Quote quote) {
    return (double)bytes / MAX(quote_time(quote), 1);
}

static double bus_bandwidth(const CostQuestion *question, int64_t bytes, Quote quote) {
    return algorithm_bandwidth(bytes, quote) * bus_factor(question->kind, question->placement.ranks);
}

static void print_headings(Screen *screen, const char *first, const char *last) {
    print_line(screen, STYLE_DIM,
               phrase("%s %-16s %8s %10s %10s %10s %13s  %s", first, "algorithm", "channels", "latency", "transfer",
                      "time", "busbw", last));
}

static void print_quote(Screen *screen, const CostQuestion *question, int64_t bytes, Quote quote, const char *first,
                        const char *last) {
    Phrase plan = phrase("%s %s", algorithm_name(quote.plan.algorithm), protocol_name(quote.plan.protocol));
    print_line(screen, STYLE_PLAIN,
               phrase("%s %-16s %8d %10s %10s %10s %8.4g GB/s  %s", first, plan.text, quote.plan.channels,
                      rounded_time(quote.latency).text, rounded_time(quote.transfer).text,
                      rounded_time(quote_time(quote)).text, bus_bandwidth(question, bytes, quote), last));
}

static Basis print_plans(Screen *screen, const CostQuestion *question, int64_t bytes) {
    CostPlans plans = plans_of(question->cluster, question->placement, question->kind, bytes);
    Quote chosen = quote_of(question->cluster, question->placement, question->kind, bytes);
    print_line(screen, STYLE_BOLD,
               phrase("%s for %s, limited by %s", rounded_time(quote_time(chosen)).text, format_size(bytes).text,
                      chosen.latency > chosen.transfer ? "latency" : bottleneck_name(question, chosen)));
    screen_end_line(screen);
    print_headings(screen, " ", plans.count > 1 ? "NCCL expects" : "");
    for (int i = 0; i < plans.count; i++) {
        Quote quote = quote_with(question->cluster, question->placement, question->kind, bytes, plans.items[i]);
        print_quote(screen, question, bytes, quote, i ? " " : ">",
                    plans.count > 1 ? phrase("%12s", rounded_time(quote.plan.score).text).text : "");
    }
    return chosen.basis;
}

static Basis print_sizes(Screen *screen, const CostQuestion *question) {
    Basis basis = BASIS_CALIBRATED;
    screen_end_line(screen);
    print_headings(screen, phrase("%10s ", "size").text, "limit");
    vec_each (bytes, &question->sizes) {
        Quote quote = quote_of(question->cluster, question->placement, question->kind, *bytes);
        Phrase limit = phrase("%s%s", quote.latency > quote.transfer ? "latency" : bottleneck_name(question, quote),
                              quote.basis == BASIS_EXTRAPOLATED ? " *" : "");
        print_quote(screen, question, *bytes, quote, phrase("%10s ", format_size(*bytes).text).text, limit.text);
        basis = MAX(basis, quote.basis);
    }
    return basis;
}

static void print_heading(Screen *screen, const CostQuestion *question) {
    const Cluster *cluster = question->cluster;
    Placement placement = question->placement;
    Text text = {0};
    text_add(&text, "%s on %d ranks in %d node%s of %s (%s)", op_info(question->kind)->name, placement.ranks,
             placement.nodes, placement.nodes > 1 ? "s" : "", cluster->name ? cluster->name : "the default cluster",
             cluster_summary(cluster).text);
    screen_wrap(screen, STYLE_PLAIN, 0, text.items);
    vec_free(&text);
}

void print_costs(Screen *screen, const CostQuestion *question) {
    bool several = question->sizes.count > 1;
    print_heading(screen, question);
    Basis basis = several ? print_sizes(screen, question) : print_plans(screen, question, question->sizes.items[0]);
    screen_end_line(screen);
    if (basis == BASIS_CALIBRATED) {
        screen_wrap(screen, STYLE_DIM, 0, "Calibrated: this operation was measured on such ranks and sizes.");
    } else if (basis == BASIS_EXTRAPOLATED) {
        screen_wrap(screen, STYLE_WARNING, 0,
                    phrase("%sExtrapolated: %s.", several ? "* " : "",
                           question->cluster->altered
                               ? "a setting has changed the cluster since it was measured"
                               : "the cluster was not measured with this operation, placement or size")
                        .text);
    } else {
        screen_wrap(screen, STYLE_WARNING, 0,
                    "Uncalibrated: this rests on the hardware's description alone; see 'lockstep calibrate'.");
    }
}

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

void print_built_in_clusters(Screen *screen) {
    for (int i = 0; i < built_in_cluster_count(); i++) {
        Cluster cluster = built_in_cluster(i);
        print_line(screen, STYLE_PLAIN, phrase("%-16s %s", cluster.name, cluster_summary(&cluster).text));
    }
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
