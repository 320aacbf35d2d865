#include "tests/unit/unit.h"

#include "models/cost.h"
#include "traces/language/parser.h"

TEST(an_all_reduce_moves_its_size_nearly_twice) {
    Cluster cluster = cluster_default();
    Placement node = {.ranks = 8, .nodes = 1};
    // 2 * 7/8 * 3 GB at 300 GB/s.
    assert_int_equal(cost_of(&cluster, node, OP_ALL_REDUCE, 3000000000).transfer, 17500 * MICROSECOND);
    assert_int_equal(cost_of(&cluster, node, OP_ALL_GATHER, 3000000000).transfer, 8750 * MICROSECOND);
    assert_int_equal(cost_of(&cluster, node, OP_ALL_REDUCE, 4).latency, 15 * MICROSECOND);
}

TEST(a_group_uses_only_its_own_ranks_nics) {
    Cluster cluster = cluster_default();
    Placement spread = placement_of(&cluster, (int[]){0, 8}, 2, false);
    Placement full = {.ranks = 16, .nodes = 2};
    assert_int_equal(spread.nodes, 2);
    assert_int_equal(cost_of(&cluster, spread, OP_BROADCAST, 1000000000).transfer, 40 * MILLISECOND);
    assert_int_equal(cost_of(&cluster, full, OP_BROADCAST, 1000000000).transfer, 5 * MILLISECOND);
}

// The value that a schedule gives the world, less 100 so that it can be negative.
static int value_of(const char *expression) {
    Schedule schedule;
    Error error;
    schedule_init(&schedule);
    assert_true(
        parse_schedule("test", phrase("world (100 + (%s))", expression).text, &(Assignments){0}, &schedule, &error));
    int value = schedule.world - 100;
    schedule_free(&schedule);
    return value;
}

TEST(expressions_follow_python) {
    assert_true(value_of("-7 / 2") == -4);
    assert_true(value_of("-7 % 3") == 2);
    assert_true(value_of("7 % -3") == -2);
    assert_true(value_of("2 + 3 * 4") == 14);
    assert_true(value_of("3 > 2 > 1") == 1);
    assert_true(value_of("not 1 == 2") == 1);
    assert_true(value_of("1 or 1 / 0") == 1);
    assert_true(value_of("1.5KiB / 256") == 6);
    assert_true(value_of("5ms / 2ms * 2") == 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_all_reduce_moves_its_size_nearly_twice),
        cmocka_unit_test(a_group_uses_only_its_own_ranks_nics),
        cmocka_unit_test(expressions_follow_python),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
