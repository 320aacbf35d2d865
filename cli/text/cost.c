#include "cli/text/cost.h"

#include "models/clusters/load.h"

static Phrase rounded_time(double time) {
    return format_time(time_scale(1, time));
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

void print_built_in_clusters(Screen *screen) {
    for (int i = 0; i < built_in_cluster_count(); i++) {
        Cluster cluster = built_in_cluster(i);
        print_line(screen, STYLE_PLAIN, phrase("%-16s %s", cluster.name, cluster_summary(&cluster).text));
    }
}
