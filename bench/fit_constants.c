// Fits models/costs/constants.c to measurements of many clusters, and judges the uncalibrated model honestly:
// each cluster is predicted by constants that were fitted without it.
//
//     make constants POINTS=measurements.csv
//
// The source goes to standard output, and the errors to standard error.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/parallel.h"
#include "models/costs/constants.h"
#include "models/costs/quote.h"
#include "validate/calibration/fit.h"
#include "validate/calibration/measurements.h"

enum { UNKNOWNS = sizeof(Constants) / sizeof(double) };

// The latencies of NCCL's tuning model, the protocols' shares of payload, and round guesses.
static const Constants PRIORS = {
    .methods = {[METHOD_RING_LL] = {300, 1, 400, 300, 0.45, 0.4, 0.3, 0.3, 0.3},
                [METHOD_RING_LL128] = {7400, 3.2, 400, 1500, 0.85, 0.93, 0.3, 0.3, 0.3},
                [METHOD_RING_SIMPLE] = {2000, 5.7, 400, 9000, 1, 1, 0.5, 0.5, 0.3},
                [METHOD_TREE_LL] = {300, 1, 100, 2500, 0.25, 0.25, 0.5, 0.5, 0.3},
                [METHOD_TREE_LL128] = {7400, 2.1, 100, 6000, 0.7, 0.85, 1, 1, 0.3},
                [METHOD_TREE_SIMPLE] = {2000, 6.7, 100, 9000, 0.85, 0.9, 1, 1, 0.3},
                [METHOD_CHAIN_LL] = {300, 1, 100, 300, 0.45, 0.4, 0.3, 0.3, 0.3},
                [METHOD_CHAIN_LL128] = {7400, 3.2, 400, 1500, 0.85, 0.93, 0.5, 0.5, 0.3},
                [METHOD_CHAIN_SIMPLE] = {2000, 5.7, 400, 9000, 1, 1, 0.5, 0.5, 0.3},
                [METHOD_DIRECT_LL] = {300, 1, 400, 300, 0.1, 0.4, 0.5, 0.5, 0.3},
                [METHOD_DIRECT_SIMPLE] = {2000, 5.7, 400, 5000, 1, 1, 0.5, 0.5, 0.3},
                [METHOD_NVLS] = {2000, 15, 400, 9000, 0.85, 1, 0.5, 0.5, 0.3},
                [METHOD_NVLS_TREE] = {2000, 15, 400, 16000, 0.85, 1, 1, 1, 0.3},
                [METHOD_PAT] = {2000, 2, 400, 3000, 1, 0.75, 0.5, 0.5, 0.3}},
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
    .link_peer = 0.3,
    .nic_peer = 0.3,
    .message_rate = 25,
};

// In the same order. A rate is better known than a time.
static double spread_of(size_t index) {
    static const double method[] = {0.7, 0.4, 0.7, 0.5, 0.2, 0.2, 0.7, 0.7, 0.7};
    static const double medium[] = {0.3, 0.07, 0.3};
    size_t offset = index * sizeof(double);
    if (offset < offsetof(Constants, base_latency)) {
        return method[index % COUNT_OF(method)];
    }
    if (offset >= offsetof(Constants, nvlink) && offset < offsetof(Constants, pcie_crowding)) {
        return medium[(offset - offsetof(Constants, nvlink)) / sizeof(double) % COUNT_OF(medium)];
    }
    return 0.4;
}

typedef struct {
    const Measurements *measurements;
    NameVec systems;
    int *system_of;   // Each sweep.
    double *held_out; // Each sample's log(predicted / measured), by constants that never saw its system.
    Constants fitted; // To all of them.
} Corpus;

typedef struct {
    const Corpus *corpus;
    Constants constants;
    Cluster *clusters; // Of each sweep.
} Attempt;

static void evaluate(void *context, double *errors) {
    Attempt *attempt = context;
    const Measurements *measurements = attempt->corpus->measurements;
    for (size_t i = 0; i < measurements->sweeps.count; i++) {
        const Sweep *sweep = &measurements->sweeps.items[i];
        attempt->clusters[i] = sweep->hardware;
        attempt->clusters[i].constants = &attempt->constants;
        assume_node_size(&attempt->clusters[i], sweep->placement);
    }
    vec_each (sample, &measurements->samples) {
        const Sweep *sweep = &measurements->sweeps.items[sample->sweep];
        Quote quote = quote_of(&attempt->clusters[sample->sweep], sweep->placement, sweep->kind, sample->bytes);
        *errors++ = log(quote_time(quote) / sample->time);
    }
}

static int system_of_sample(const Corpus *corpus, size_t index) {
    return corpus->system_of[corpus->measurements->samples.items[index].sweep];
}

// A system's points err together, so it counts only as the root of their number.
static double *weights_without(const Corpus *corpus, int left_out, Arena *arena) {
    size_t count = corpus->measurements->samples.count;
    double *weights = arena_new(arena, double, count);
    int *sizes = arena_new(arena, int, corpus->systems.count);
    for (size_t i = 0; i < count; i++) {
        sizes[system_of_sample(corpus, i)]++;
    }
    for (size_t i = 0; i < count; i++) {
        int system = system_of_sample(corpus, i);
        weights[i] = system == left_out ? 0 : 2 / sqrt(sizes[system]);
    }
    return weights;
}

// An index past the last system leaves none out.
static bool fit_without(void *context, size_t left_out, Arena *scratch, Error *error) {
    Corpus *corpus = context;
    size_t count = corpus->measurements->samples.count;
    Attempt attempt = {corpus, PRIORS, arena_new(scratch, Cluster, corpus->measurements->sweeps.count)};
    Unknown unknowns[UNKNOWNS];
    for (size_t i = 0; i < UNKNOWNS; i++) {
        double *value = (double *)&attempt.constants + i;
        unknowns[i] = (Unknown){.value = value, .prior = *value, .spread = spread_of(i)};
    }
    fit_solve(
        &(FitProblem){unknowns, UNKNOWNS, count, weights_without(corpus, (int)left_out, scratch), &attempt, evaluate});
    double *errors = arena_new(scratch, double, count);
    evaluate(&attempt, errors);
    for (size_t i = 0; i < count; i++) {
        if (system_of_sample(corpus, i) == (int)left_out) {
            corpus->held_out[i] = errors[i];
        }
    }
    if (left_out == corpus->systems.count) {
        corpus->fitted = attempt.constants;
    }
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
    printf("// Written by `make constants`; see bench/fit_constants.c.\n#include \"models/costs/constants.h\"\n\n"
           "const Constants CONSTANTS = {\n");
    PRINT(methods, Method);
    PRINT(base_latency, double);
    PRINT(nvlink, Medium);
    PRINT(pcie, Medium);
    PRINT(networks, Medium);
    PRINT(pcie_crowding, double);
    PRINT(pair_ramp, double);
    PRINT(link_peer, double);
    PRINT(nic_peer, double);
    PRINT(message_rate, double);
    printf("};\n");
}

// NONE for all the systems.
static void print_error(const Corpus *corpus, int system) {
    Ratios ratios = {0};
    for (size_t i = 0; i < corpus->measurements->samples.count; i++) {
        if (system == NONE || system_of_sample(corpus, i) == system) {
            vec_push(&ratios, exp(corpus->held_out[i]));
        }
    }
    Accuracy accuracy = accuracy_of(&ratios);
    fprintf(stderr, "%-20s %6d %7.1f%% %7.1f%%\n", system == NONE ? "all" : corpus->systems.items[system],
            accuracy.count, 100 * accuracy.median, 100 * accuracy.p90);
    vec_free(&ratios);
}

static void number_systems(Corpus *corpus, Arena *arena) {
    const Measurements *measurements = corpus->measurements;
    Map numbers = {0};
    corpus->system_of = arena_new(arena, int, measurements->sweeps.count);
    for (size_t i = 0; i < measurements->sweeps.count; i++) {
        const Sweep *sweep = &measurements->sweeps.items[i];
        const char *name = sweep->system ? sweep->system : sweep->site.file;
        corpus->system_of[i] = map_number(&numbers, hash_bytes(name, strlen(name)));
        if (numbers.count > corpus->systems.count) {
            vec_push(&corpus->systems, name);
        }
    }
    map_free(&numbers);
}

int main(int count, char **arguments) {
    NameVec paths = {(const char **)arguments + 1, (size_t)count - 1, 0};
    Measurements measurements = {0};
    Corpus corpus = {.measurements = &measurements};
    Error error = {.message = "give the files of measurements"};
    bool sound = measurements_read(&paths, &(Hints){0}, &measurements, &error) && measurements.samples.count;
    if (sound) {
        number_systems(&corpus, &measurements.arena);
        corpus.held_out = arena_new(&measurements.arena, double, measurements.samples.count);
        parallel_for(corpus.systems.count + 1, fit_without, &corpus, &error);
        print_source(&corpus.fitted);
        fprintf(stderr, "%-20s %6s %8s %8s\n", "left out", "points", "median", "p90");
        for (int system = 0; system < (int)corpus.systems.count; system++) {
            print_error(&corpus, system);
        }
        print_error(&corpus, NONE);
    } else {
        fprintf(stderr, "%s: %s\n", error.place, error.message);
    }
    vec_free(&corpus.systems);
    measurements_free(&measurements);
    return !sound;
}
