#include "tests/unit/unit.h"

#include <math.h>

#include "models/clusters/file.h"
#include "models/clusters/load.h"
#include "models/costs/corrections.h"
#include "models/costs/quote.h"
#include "validate/calibration/fit.h"
#include "validate/calibration/table.h"

#define assert_near(value, expected, share) assert_true(fabs((double)(value) / (double)(expected)-1) <= (share))

static const Placement NODE = {.ranks = 8, .nodes = 1};

static Cluster named(const char *name) {
    Cluster cluster;
    Error error;
    assert_true(cluster_load(name, &(Site){.file = "test"}, NULL, &cluster, &error));
    return cluster;
}

static Cluster with(Cluster cluster, ClusterKey key, const char *value) {
    Error error;
    assert_true(cluster_override(&cluster, key, &(Assignment){.value = value, .value_site.file = "test"}, &error));
    return cluster;
}

static double time_on(Cluster cluster, Placement placement, OpKind kind, int64_t bytes) {
    return quote_time(quote_of(&cluster, placement, kind, bytes));
}

// NCCL 2.28's tuning model gives these for one node of 8 H100.
TEST(the_choice_and_its_estimate_are_nccls) {
    static const struct {
        int64_t bytes;
        Algorithm algorithm;
        Protocol protocol;
        double microseconds;
    } expected[] = {{4, ALGO_RING, PROTO_LL, 15},
                    {MIB, ALGO_RING, PROTO_LL, 28},
                    {2 * MIB, ALGO_NVLS, PROTO_SIMPLE, 32.7},
                    {25 * MIB, ALGO_NVLS, PROTO_SIMPLE, 121.4},
                    {GIB, ALGO_NVLS, PROTO_SIMPLE, 3972.6}};
    Cluster cluster = named("h100");
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        CostPlan plan = plans_of(&cluster, NODE, OP_ALL_REDUCE, expected[i].bytes).items[0];
        assert_int_equal(plan.algorithm, expected[i].algorithm);
        assert_int_equal(plan.protocol, expected[i].protocol);
        assert_near(plan.score, expected[i].microseconds * MICROSECOND, 0.002);
    }
    cluster = with(cluster, KEY_NCCL_ALGO, "Ring");
    CostPlan ring = plans_of(&cluster, NODE, OP_ALL_REDUCE, 25 * MIB).items[0];
    assert_int_equal(ring.protocol, PROTO_LL128);
    assert_int_equal(ring.channels, 24);
    assert_near(ring.score, 179.1 * MICROSECOND, 0.002);
}

TEST(a_huge_ring_runs_at_the_rate_of_its_links) {
    const int64_t bytes = 1000 * GIB;
    Cluster cluster = with(named("a100"), KEY_NVLINK_EFFICIENCY, "1");
    assert_near(time_on(cluster, NODE, OP_ALL_REDUCE, bytes), (double)bytes * 2 * 7 / 8 / 300, 0.01);
}

TEST(a_group_uses_only_its_own_ranks_nics) {
    Cluster cluster = named("a100");
    Placement spread = placement_of(&cluster, (int[]){0, 8}, 2, false);
    Placement full = {.ranks = 16, .nodes = 2};
    assert_int_equal(spread.nodes, 2);
    assert_near(time_on(cluster, spread, OP_BROADCAST, 1000 * GIB),
                8 * time_on(cluster, full, OP_BROADCAST, 1000 * GIB), 0.02);
}

static void assert_grows(const Cluster *cluster, Placement placement, OpKind kind) {
    Cluster faster = with(*cluster, KEY_NIC_GBPS, "3200");
    for (int64_t bytes = 1; bytes < 64 * GIB; bytes *= 64) {
        Quote quote = quote_of(cluster, placement, kind, bytes);
        assert_true(quote.latency >= 0 && quote.transfer > 0 && quote.plan.channels >= 1);
        assert_true(quote_time(quote_with(cluster, placement, kind, 2 * bytes, quote.plan)) >= quote_time(quote));
        assert_true(quote_time(quote_with(&faster, placement, kind, bytes, quote.plan)) <= quote_time(quote));
    }
}

TEST(under_one_plan_more_bytes_and_slower_nics_never_save_time) {
    for (int i = 0; i < built_in_cluster_count(); i++) {
        Cluster cluster = built_in_cluster(i);
        for (int kind = 0; kind < OP_KIND_COUNT; kind++) {
            for (int nodes = 1; nodes <= 1000; nodes *= 10) {
                assert_grows(&cluster, (Placement){.ranks = MAX(nodes * cluster.gpus_per_node, 2), .nodes = nodes},
                             kind);
            }
        }
    }
}

TEST(corrections_are_interpolated_and_fade_away_from_the_data) {
    const Correction points[] = {{MIB, 2}, {4 * MIB, 8}};
    const Corrections corrections = {&(Curve){OP_ALL_REDUCE, 16, 2, points, COUNT_OF(points)}, 1};
    const Placement measured = {.ranks = 16, .nodes = 2};
    Basis basis;
    assert_near(correction_at(&corrections, measured, OP_ALL_REDUCE, 2 * MIB, &basis), 4, 1e-9);
    assert_int_equal(basis, BASIS_CALIBRATED);
    assert_near(correction_at(&corrections, measured, OP_ALL_REDUCE, 32 * MIB, &basis), sqrt(8), 1e-9);
    assert_int_equal(basis, BASIS_EXTRAPOLATED);
    assert_near(correction_at(&corrections, measured, OP_ALL_REDUCE, 100000 * GIB, &basis), 1, 0.01);
    double near = correction_at(&corrections, (Placement){.ranks = 32, .nodes = 4}, OP_ALL_REDUCE, 2 * MIB, &basis);
    double far = correction_at(&corrections, (Placement){.ranks = 4096, .nodes = 512}, OP_ALL_REDUCE, 2 * MIB, &basis);
    assert_true(4 > near && near > far && far > 1);
}

TEST(a_printed_cluster_reads_back_the_same) {
    for (int i = 0; i < built_in_cluster_count(); i++) {
        Cluster cluster = with(built_in_cluster(i), KEY_NCCL_PROTO, "^LL128");
        Cluster read = cluster_blank();
        Arena arena = {0};
        Text text = {0};
        Error error;
        read.name = "test";
        cluster_print(&cluster, 0, &text);
        assert_true(cluster_parse(text.items, &arena, &read, &error));
        assert_true(cluster_costs_alike(&cluster, &read));
        vec_free(&text);
        arena_free(&arena);
    }
}

typedef struct {
    double latency, slope, idle;
} Line;

enum { LINE_POINTS = 20 };

// The truth is 5 + 0.25 x, and two of the points are ten times too slow.
static void line_errors(void *context, double *errors) {
    const Line *line = context;
    for (int i = 0; i < LINE_POINTS; i++) {
        double x = exp2(i / 2.0);
        errors[i] = log((line->latency + line->slope * x) / ((5 + 0.25 * x) * (i == 2 || i == 17 ? 10 : 1)));
    }
}

TEST(a_fit_shrugs_off_outliers_and_knows_what_it_cannot_tell) {
    Line line = {1, 1, 3};
    Unknown unknowns[] = {{&line.latency, 1, 2, 0}, {&line.slope, 1, 2, 0}, {&line.idle, 3, 2, 0}};
    fit_explore(&(FitProblem){unknowns, COUNT_OF(unknowns), LINE_POINTS, NULL, &line, line_errors});
    assert_near(line.latency, 5, 0.02);
    assert_near(line.slope, 0.25, 0.02);
    assert_near(line.idle, 3, 1e-6);
    assert_true(unknowns[0].doubt < 0.1 && unknowns[2].doubt > 0.99);
}

TEST(marks_in_numbers_are_told_apart) {
    static const struct {
        char separator;
        bool whole;
        const char *cell, *number;
    } cases[] = {
        {',', false, "1,234.5", "1234.5"}, {',', false, "1,234", "1234"},       {',', false, "1.234", "1.234"},
        {';', false, "1.234,5", "1234.5"}, {';', false, "1,234", "1.234"},      {';', false, "0,125", "0.125"},
        {';', true, "2.048", "2048"},      {';', true, "4096.000", "4096.000"}, {',', true, "8.388.608", "8388608"},
        {';', true, "2\u00a0048", "2048"}, {',', true, "4 MiB", "4 MiB"},       {';', true, "1.250 MiB", "1.250 MiB"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Phrase number = table_number(&(Table){.separator = cases[i].separator}, cases[i].cell, cases[i].whole);
        assert_string_equal(number.text, cases[i].number);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_choice_and_its_estimate_are_nccls),
        cmocka_unit_test(a_huge_ring_runs_at_the_rate_of_its_links),
        cmocka_unit_test(a_group_uses_only_its_own_ranks_nics),
        cmocka_unit_test(under_one_plan_more_bytes_and_slower_nics_never_save_time),
        cmocka_unit_test(corrections_are_interpolated_and_fade_away_from_the_data),
        cmocka_unit_test(a_printed_cluster_reads_back_the_same),
        cmocka_unit_test(a_fit_shrugs_off_outliers_and_knows_what_it_cannot_tell),
        cmocka_unit_test(marks_in_numbers_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
