// Fits models/costs/constants.c to measurements of many clusters, and judges the uncalibrated model honestly:
// each cluster is predicted by constants that were fitted without it.
//
//     make constants POINTS=measurements.csv
//
// Clusters differ in their latencies and efficiencies, and that must not bend what they have in common. So three fits
// take turns: each cluster's own keys; with those in place, the shapes of NCCL's curves; and the keys' defaults.
// The source goes to standard output, and the errors to standard error.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/parallel.h"
#include "models/costs/constants.h"
#include "models/costs/nccl.h"
#include "validate/calibration/steps.h"

enum { UNKNOWNS = sizeof(Constants) / sizeof(double), ROUNDS = 4 };

// The latencies of NCCL's tuning model, the protocols' shares of payload, and round guesses.
static const Constants PRIORS = {
    .methods = {[METHOD_RING_LL] = {300, 1, 400, 300, 0.45, 0.4, 0.3, 0.3, 0.3, 100, 200},
                [METHOD_RING_LL128] = {7400, 3.2, 400, 1500, 0.85, 0.93, 0.3, 0.3, 0.3, 15, 30},
                [METHOD_RING_SIMPLE] = {2000, 5.7, 400, 9000, 1, 1, 0.5, 0.5, 0.3, 15, 30},
                [METHOD_TREE_LL] = {300, 1, 100, 2500, 0.25, 0.25, 0.5, 0.5, 0.3, 100, 200},
                [METHOD_TREE_LL128] = {7400, 2.1, 100, 6000, 0.7, 0.85, 1, 1, 0.3, 15, 30},
                [METHOD_TREE_SIMPLE] = {2000, 6.7, 100, 9000, 0.85, 0.9, 1, 1, 0.3, 15, 30},
                [METHOD_CHAIN_LL] = {300, 1, 100, 300, 0.45, 0.4, 0.3, 0.3, 0.3, 100, 200},
                [METHOD_CHAIN_LL128] = {7400, 3.2, 400, 1500, 0.85, 0.93, 0.5, 0.5, 0.3, 15, 30},
                [METHOD_CHAIN_SIMPLE] = {2000, 5.7, 400, 9000, 1, 1, 0.5, 0.5, 0.3, 15, 30},
                [METHOD_DIRECT_LL] = {300, 1, 400, 300, 0.1, 0.4, 0.5, 0.5, 0.3, 100, 200},
                [METHOD_DIRECT_SIMPLE] = {2000, 5.7, 400, 5000, 1, 1, 0.5, 0.5, 0.3, 15, 30},
                [METHOD_NVLS] = {2000, 15, 400, 9000, 0.85, 1, 0.5, 0.5, 0.3, 15, 30},
                [METHOD_NVLS_TREE] = {2000, 15, 400, 16000, 0.85, 1, 1, 1, 0.3, 15, 30},
                [METHOD_PAT] = {2000, 2, 400, 3000, 1, 0.75, 0.5, 0.5, 0.3, 15, 30}},
    .base_latency = {6300, 6300, 6300, 6300},
    .nvlink = {{600, 0.8, 1}, {600, 0.8, 1}, {600, 0.8, 1}, {600, 0.8, 1}},
    .pcie = {1000, 0.7, 1},
    .networks = {[NETWORK_INFINIBAND] = {2500, 0.95, 1},
                 [NETWORK_ROCE] = {3500, 0.95, 1},
                 [NETWORK_SLINGSHOT] = {3500, 0.95, 1},
                 [NETWORK_EFA] = {15000, 0.9, 1},
                 [NETWORK_TCPXO] = {15000, 0.9, 1},
                 [NETWORK_TCP] = {25000, 0.96, 1}},
    .pcie_crowding = 0.3,
    .pair_ramp = 1,
    .pair_rate = 1,
    .own_share = 0.1,
    .link_peer = 0.3,
    .nic_peer = 0.3,
    .message_rate = 25,
};

// Constants that are fitted together. The first blocks are the methods, which share no points.
typedef enum { BLOCK_DEFAULTS = METHODS, BLOCK_SHARED } Block;

static Block block_of(size_t index) {
    size_t offset = index * sizeof(double);
    if (offset < offsetof(Constants, base_latency)) {
        return offset / sizeof(Method);
    }
    return offset < offsetof(Constants, pcie_crowding) ? BLOCK_DEFAULTS : BLOCK_SHARED;
}

// Of the prior's logarithm. A rate is better known than a time, and generations of GPUs differ less than networks do.
static double spread_of(size_t index) {
    static const double method[] = {0.7, 0.4, 0.7, 0.5, 0.2, 0.06, 0.7, 0.7, 0.7, 1, 1};
    static const double link[] = {0.15, 0.08, 0.25};
    static const double network[] = {0.4, 0.1, 0.4};
    size_t offset = index * sizeof(double);
    // A cluster's efficiencies are by definition those of a ring with Simple.
    if (offset == offsetof(Constants, methods[METHOD_RING_SIMPLE].link_rate) ||
        offset == offsetof(Constants, methods[METHOD_RING_SIMPLE].nic_rate)) {
        return 1e-4;
    }
    if (block_of(index) != BLOCK_DEFAULTS) {
        return block_of(index) == BLOCK_SHARED ? 0.4 : method[index % COUNT_OF(method)];
    }
    if (offset < offsetof(Constants, nvlink)) {
        return link[0];
    }
    size_t member = (offset - offsetof(Constants, nvlink)) / sizeof(double) % COUNT_OF(link);
    return offset < offsetof(Constants, networks) ? link[member] : network[member];
}

typedef struct {
    NameVec names;
    Calibration *systems;
    Points *judged;   // Each system's points, as predicted with constants that never saw them.
    Constants fitted; // To all of them.
} Corpus;

// No constant changes a slice or NCCL's choice.
typedef struct {
    ClusterSlice slice;
    CostPlan plan;
    double time;
} FitCase;

typedef struct {
    const Corpus *corpus;
    size_t left_out;
    Constants constants;
    Cluster *clusters; // Of each system.
    VEC(FitCase) cases;
} Attempt;

static void evaluate(void *context, double *errors) {
    Attempt *attempt = context;
    for (size_t i = 0; i < attempt->corpus->names.count; i++) {
        cluster_complete(&attempt->clusters[i]);
    }
    vec_each (one, &attempt->cases) {
        *errors++ = log(quote_time(nccl_quote(&one->slice, one->plan)) / one->time);
    }
}

static Cluster described_with(const Calibration *system, const Constants *constants) {
    Cluster cluster = system->described;
    cluster.constants = constants;
    cluster_complete(&cluster);
    return cluster;
}

static void prepare_clusters(Attempt *attempt, bool with_own_keys) {
    for (size_t i = 0; i < attempt->corpus->names.count; i++) {
        const Calibration *system = &attempt->corpus->systems[i];
        Cluster *cluster = &attempt->clusters[i];
        *cluster = described_with(system, &attempt->constants);
        KeySet fitted = with_own_keys && i != attempt->left_out ? fit_keys(&system->points, cluster) : 0;
        cluster->stated |= fitted;
    }
}

// A system's points err together. For the defaults they count as a few, and otherwise as the root of their number.
static void fit_block(Attempt *attempt, Block block) {
    VEC(double) weights = {0};
    attempt->cases.count = 0;
    for (size_t i = 0; i < attempt->corpus->names.count; i++) {
        const Points *points = &attempt->corpus->systems[i].points;
        const Cluster *cluster = &attempt->clusters[i];
        double weight = block == BLOCK_DEFAULTS ? 4 / (double)points->count : 8 / sqrt((double)points->count);
        vec_each (point, points) {
            CostPlan plan = plans_of(cluster, point->placement, point->kind, point->bytes).items[0];
            ClusterSlice slice = slice_of(cluster, point->placement, point->kind, point->bytes);
            if (i != attempt->left_out && plan.protocol != PROTO_TCP &&
                (block >= BLOCK_DEFAULTS || (Block)method_of(&slice, plan) == block)) {
                vec_push(&attempt->cases, (FitCase){slice, plan, point->time});
                vec_push(&weights, weight);
            }
        }
    }
    Unknown unknowns[UNKNOWNS];
    FitProblem problem = {unknowns, 0, weights.count, weights.items, attempt, evaluate};
    for (size_t i = 0; i < UNKNOWNS; i++) {
        if (block_of(i) == block) {
            unknowns[problem.unknown_count++] =
                (Unknown){(double *)&attempt->constants + i, ((const double *)&PRIORS)[i], spread_of(i), 0};
        }
    }
    fit_solve(&problem);
    vec_free(&weights);
}

static void judge(const Calibration *system, const Constants *constants, Points *judged) {
    Cluster cluster = described_with(system, constants);
    cross_validate(judged, &cluster);
    vec_each (point, judged) {
        point->modelled = quote_time(quote_of(&cluster, point->placement, point->kind, point->bytes));
    }
}

// An index past the last system leaves none out.
static bool fit_without(void *context, size_t left_out, Arena *scratch, Error *error) {
    Corpus *corpus = context;
    Attempt attempt = {corpus, left_out, PRIORS, arena_new(scratch, Cluster, corpus->names.count), {0}};
    for (int round = 0; round < ROUNDS; round++) {
        prepare_clusters(&attempt, true);
        for (Block block = 0; block < BLOCK_DEFAULTS; block++) {
            fit_block(&attempt, block);
        }
        fit_block(&attempt, BLOCK_SHARED);
        prepare_clusters(&attempt, false);
        fit_block(&attempt, BLOCK_DEFAULTS);
    }
    if (left_out < corpus->names.count) {
        judge(&corpus->systems[left_out], &attempt.constants, &corpus->judged[left_out]);
    } else {
        corpus->fitted = attempt.constants;
    }
    vec_free(&attempt.cases);
    (void)error;
    return true;
}

static void print_rows(const char *name, const void *rows, size_t size, size_t row_size) {
    const double *values = rows;
    size_t width = row_size / sizeof(double);
    bool nested = width > 1 && row_size < size;
    printf("    .%s = %s", name, size > sizeof(double) ? "{" : "");
    for (size_t i = 0; i < size / sizeof(double); i++) {
        printf("%s%s%.*f%s", i ? ", " : "", nested && i % width == 0 ? "{" : "", values[i] < 100 ? 3 : 0, values[i],
               nested && i % width == width - 1 ? "}" : "");
    }
    printf("%s,\n", size > sizeof(double) ? "}" : "");
}

#define PRINT(member, Row) print_rows(#member, &constants->member, sizeof constants->member, sizeof(Row))

static void print_source(const Constants *constants) {
    printf("// Written by `make constants`; see validate/calibration/fit_constants.c.\n#include "
           "\"models/costs/constants.h\"\n\n"
           "const Constants CONSTANTS = {\n");
    PRINT(methods, Method);
    PRINT(base_latency, double);
    PRINT(nvlink, Medium);
    PRINT(pcie, Medium);
    PRINT(networks, Medium);
    PRINT(pcie_crowding, double);
    PRINT(pair_ramp, double);
    PRINT(pair_rate, double);
    PRINT(own_share, double);
    PRINT(link_peer, double);
    PRINT(nic_peer, double);
    PRINT(message_rate, double);
    printf("};\n");
}

static void print_errors(const char *name, const Points *points) {
    fprintf(stderr, "%-20s %6zu", name, points->count);
    for (int prediction = MODELLED; prediction <= SCALED_UP; prediction++) {
        Accuracy accuracy = points_accuracy(points->items, points->count, prediction);
        fprintf(stderr, " %14s",
                accuracy.count ? phrase("%.1f/%.0f%%", 100 * accuracy.median, 100 * accuracy.p90).text : "-");
    }
    fprintf(stderr, "\n");
}

static void print_judgement(const Corpus *corpus) {
    Points all = {0};
    fprintf(stderr, "%-20s %6s %14s %14s %14s\n", "median/p90 of", "points", "uncalibrated", "unseen sizes",
            "next scale");
    for (size_t i = 0; i < corpus->names.count; i++) {
        print_errors(corpus->names.items[i], &corpus->judged[i]);
        vec_each (point, &corpus->judged[i]) {
            vec_push(&all, *point);
        }
    }
    print_errors("all", &all);
    vec_free(&all);
}

static bool read_corpus(const NameVec *paths, Measurements *measurements, Corpus *corpus, Error *error) {
    Map numbers = {0};
    bool sound = measurements_read(paths, &(Hints){0}, measurements, error);
    vec_each (sweep, &measurements->sweeps) {
        if (sweep->system &&
            (size_t)map_number(&numbers, hash_bytes(sweep->system, strlen(sweep->system))) == corpus->names.count) {
            vec_push(&corpus->names, sweep->system);
        }
    }
    map_free(&numbers);
    corpus->systems = arena_new(&measurements->arena, Calibration, corpus->names.count);
    corpus->judged = arena_new(&measurements->arena, Points, corpus->names.count);
    for (size_t i = 0; sound && i < corpus->names.count; i++) {
        CalibrationRequest request = {.paths = *paths, .systems = corpus->names.items[i]};
        sound = calibrate(&request, &corpus->systems[i], error);
        vec_each (point, &corpus->systems[i].points) {
            vec_push(&corpus->judged[i], *point);
        }
    }
    return sound && (corpus->names.count > 1 || fail(error, "POINTS", "give a CSV file with several systems"));
}

int main(int count, char **arguments) {
    NameVec paths = {(const char **)arguments + 1, (size_t)count - 1, 0};
    Measurements measurements = {0};
    Corpus corpus = {0};
    Error error;
    bool sound = read_corpus(&paths, &measurements, &corpus, &error);
    if (sound && parallel_for(corpus.names.count + 1, fit_without, &corpus, &error)) {
        print_source(&corpus.fitted);
        print_judgement(&corpus);
    } else {
        fprintf(stderr, "%s: %s\n", error.place, error.message);
    }
    for (size_t i = 0; i < corpus.names.count; i++) {
        calibration_free(&corpus.systems[i]);
        vec_free(&corpus.judged[i]);
    }
    vec_free(&corpus.names);
    measurements_free(&measurements);
    return !sound;
}
