#include "tests/unit/unit.h"

#include "traces/language/parser.h"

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
        cmocka_unit_test(expressions_follow_python),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
