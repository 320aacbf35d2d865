#include "tests/unit/unit.h"

#include <string.h>

#include "base/intern.h"
#include "base/parallel.h"
#include "base/ranks.h"
#include "base/suggest.h"
#include "base/units.h"

static int64_t nanoseconds(const char *microseconds) {
    int64_t result = 0;
    return parse_decimal(microseconds, strlen(microseconds), MICROSECOND, &result) ? result : INT64_MIN;
}

TEST(decimals_keep_all_their_digits) {
    assert_true(nanoseconds("1712195495519689.047") == 1712195495519689047);
    assert_true(nanoseconds("12119.0") == 12119000);
    assert_true(nanoseconds("-1.5e-2") == -15);
    assert_true(nanoseconds("0.0005") == 1);
    assert_true(nanoseconds("0.00049999999999999999999999999999999999999999") == 0);
}

TEST(what_is_no_decimal_or_too_large_is_refused) {
    const char *const texts[] = {
        "", ".", "-", "1.2.3", "1e", "1x", "1e16", "1e999999999999", "99999999999999999999999999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_true(nanoseconds(texts[i]) == INT64_MIN);
    }
}

TEST(quantities_need_a_unit_of_their_own_dimension) {
    int64_t value = 0;
    assert_true(parse_quantity("1.5 kib", UNIT_BYTES, &value) && value == 1536);
    assert_true(parse_quantity("2min", UNIT_TIME, &value) && value == 120 * SECOND);
    assert_false(parse_quantity("2MiB", UNIT_TIME, &value));
    assert_false(parse_quantity("60", UNIT_TIME, &value));
}

TEST(sizes_that_differ_never_read_alike) {
    assert_string_equal(format_size(25 * MIB).text, "25 MiB");
    assert_string_equal(format_size(25 * MIB + 1).text, "26214401 B");
    assert_string_equal(format_size(1536).text, "1.5 KiB");
}

static Phrase phrase_for(const int *items, size_t count) {
    Ranks ranks = {0};
    for (size_t i = 0; i < count; i++) {
        vec_push(&ranks, items[i]);
    }
    ranks_tidy(&ranks);
    Phrase result = ranks_phrase(&ranks);
    vec_free(&ranks);
    return result;
}

TEST(ranks_are_written_as_ranges) {
    assert_string_equal(phrase_for((int[]){3, 3}, 2).text, "rank 3");
    assert_string_equal(phrase_for((int[]){7, 2, 0, 1, 5, 8}, 6).text, "ranks 0-2, 5, 7-8");
    assert_string_equal(phrase_for((int[]){0, 8, 16, 24, 32, 40}, 6).text, "ranks 0, 8, ..., 40");
}

TEST(only_a_close_name_is_suggested) {
    Suggestion close = suggestion_for("borad_cast");
    Suggestion far = suggestion_for("x");
    const char *const names[] = {"barrier", "broadcast", "if"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        suggestion_offer(&close, names[i]);
        suggestion_offer(&far, names[i]);
    }
    assert_string_equal(close.best, "broadcast");
    assert_null(far.best);
}

TEST(controls_and_broken_utf8_are_escaped) {
    Text text = {0};
    text_add_printable(&text, "é\x1b\xc2\x9b\xed\xa0\x80\xe2\x82");
    assert_string_equal(text.items, "é\\x1b\\xc2\\x9b\\xed\\xa0\\x80\\xe2\\x82");
    vec_free(&text);
}

TEST(a_map_keeps_every_key_as_it_grows) {
    Map map = {0};
    for (int i = 0; i < 5000; i++) {
        assert_int_equal(map_number(&map, (uint64_t)i << 40), i);
    }
    for (int i = 0; i < 5000; i++) {
        assert_int_equal(map_get(&map, (uint64_t)i << 40), i);
    }
    assert_true(map_get(&map, 1) == NONE);
    map_free(&map);
}

TEST(equal_bytes_are_stored_once) {
    Interner interner;
    interner_init(&interner);
    assert_ptr_equal(intern_string(&interner, "rank 3"), intern_format(&interner, "rank %d", 3));
    assert_ptr_not_equal(intern_bytes(&interner, "a\0", 2), intern_bytes(&interner, "a", 1));
    interner_free(&interner);
}

static bool fail_from_ten(void *context, size_t index, Arena *scratch, Error *error) {
    (void)scratch;
    ((bool *)context)[index] = true;
    return index < 10 ? true : fail(error, NULL, "%zu", index);
}

TEST(parallel_jobs_report_the_lowest_failure) {
    bool ran[1000] = {false};
    Error error;
    assert_false(parallel_for(COUNT_OF(ran), fail_from_ten, ran, &error));
    assert_string_equal(error.message, "10");
    assert_null(memchr(ran, false, 10));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decimals_keep_all_their_digits),
        cmocka_unit_test(what_is_no_decimal_or_too_large_is_refused),
        cmocka_unit_test(quantities_need_a_unit_of_their_own_dimension),
        cmocka_unit_test(sizes_that_differ_never_read_alike),
        cmocka_unit_test(ranks_are_written_as_ranges),
        cmocka_unit_test(only_a_close_name_is_suggested),
        cmocka_unit_test(controls_and_broken_utf8_are_escaped),
        cmocka_unit_test(a_map_keeps_every_key_as_it_grows),
        cmocka_unit_test(equal_bytes_are_stored_once),
        cmocka_unit_test(parallel_jobs_report_the_lowest_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
