#include "tests/unit/unit.h"

#include "sim/races/races.h"
#include "sim/search/searched_ranks.h"

enum { MAIN, SIDE };
enum { READS, WRITES };

static Tick tick_on(int stream, int64_t count) {
    return (Tick){clock_name(CLOCK_OF_STREAM, stream, NONE), count};
}

TEST(a_join_takes_the_later_tick_of_each_timeline) {
    Clock clock = {0};
    clock_join(&clock, &(Clock){(Tick[]){tick_on(1, 5), tick_on(3, 1)}, 2, 2});
    clock_join(&clock, &(Clock){(Tick[]){tick_on(0, 2), tick_on(1, 4), tick_on(3, 7)}, 3, 3});
    const Tick joined[] = {tick_on(0, 2), tick_on(1, 5), tick_on(3, 7)};
    assert_int_equal(clock.count, COUNT_OF(joined));
    assert_memory_equal(clock.items, joined, sizeof joined);
    assert_true(clock_has_seen(&clock, tick_on(1, 5)));
    assert_false(clock_has_seen(&clock, tick_on(1, 6)));
    assert_false(clock_has_seen(&clock, tick_on(2, 1)));
    vec_free(&clock);
}

static Bytes packed_clock(int64_t seen, Clock live) {
    Clocks clocks = {0};
    Bytes bytes = {0};
    Tick tick = tick_on(MAIN, seen);
    clock_join(&clock_named(&clocks, clock_name(CLOCK_OF_EVENT, 0, NONE))->clock, &(Clock){&tick, 1, 1});
    clocks_pack(&clocks, &live, &bytes);
    clocks_free(&clocks);
    return bytes;
}

static bool are_equal(const Bytes *a, const Bytes *b) {
    return a->count == b->count && memcmp(a->items, b->items, a->count) == 0;
}

TEST(clocks_that_have_seen_the_same_live_ticks_pack_alike) {
    Clock live = {(Tick[]){tick_on(MAIN, 10), tick_on(MAIN, 20)}, 2, 2};
    Bytes early = packed_clock(10, live);
    Bytes later = packed_clock(19, live);
    Bytes past_both = packed_clock(20, live);
    assert_true(are_equal(&early, &later));
    assert_false(are_equal(&early, &past_both));
    vec_free(&early);
    vec_free(&later);
    vec_free(&past_both);
}

typedef struct {
    Races races;
    RaceList found;
} Watch;

static void see(Watch *watch, int thread, Primitive primitive) {
    races_see(&watch->races, thread, 0, &primitive, &watch->found);
}

static void launch(Watch *watch, int thread, int stream, bool writes, int64_t first, int64_t end) {
    BufferUse use = {.first = first, .end = end, .writes = writes};
    see(watch, thread, (Primitive){.kind = PRIM_WORK, .stream = stream, .uses = &use, .use_count = 1});
}

static size_t finish(Watch *watch) {
    size_t count = watch->found.count;
    races_free(&watch->races);
    vec_free(&watch->found);
    return count;
}

TEST(two_streams_race_only_on_a_write_to_a_shared_range) {
    const struct {
        bool first_writes, second_writes;
        int64_t second_start;
        size_t races;
    } cases[] = {{WRITES, READS, 3, 1}, {READS, WRITES, 3, 1}, {READS, READS, 3, 0}, {WRITES, WRITES, 4, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Watch watch = {0};
        launch(&watch, 0, MAIN, cases[i].first_writes, 0, 4);
        launch(&watch, 0, SIDE, cases[i].second_writes, cases[i].second_start, 8);
        assert_int_equal(finish(&watch), cases[i].races);
    }
}

TEST(an_event_orders_only_what_was_issued_before_its_record) {
    for (int records_first = 0; records_first <= 1; records_first++) {
        Watch watch = {0};
        see(&watch, 0, (Primitive){.kind = PRIM_RECORD, .stream = MAIN, .event = !records_first});
        launch(&watch, 0, MAIN, WRITES, 0, 4);
        see(&watch, 0, (Primitive){.kind = PRIM_RECORD, .stream = MAIN, .event = records_first});
        see(&watch, 0, (Primitive){.kind = PRIM_STREAM_WAIT, .stream = SIDE, .event = 0});
        launch(&watch, 0, SIDE, READS, 0, 4);
        assert_int_equal(finish(&watch), records_first);
    }
}

TEST(a_sync_orders_another_threads_work_only_through_a_lock) {
    for (int locks = 0; locks <= 1; locks++) {
        Watch watch = {0};
        see(&watch, 0, (Primitive){.kind = PRIM_START, .event = 1});
        launch(&watch, 0, MAIN, WRITES, 0, 4);
        see(&watch, 0, (Primitive){.kind = PRIM_SYNC_DEVICE});
        see(&watch, 0, (Primitive){.kind = PRIM_UNLOCK, .event = 1});
        see(&watch, 1, (Primitive){.kind = PRIM_LOCK, .event = locks});
        launch(&watch, 1, SIDE, READS, 0, 4);
        assert_int_equal(finish(&watch), !locks);
    }
}

TEST(a_free_races_with_another_stream_unless_that_is_recorded) {
    static const Site site;
    for (int recorded = MAIN; recorded <= SIDE; recorded++) {
        Watch watch = {0};
        see(&watch, 0, (Primitive){.kind = PRIM_ALLOC, .stream = MAIN});
        launch(&watch, 0, SIDE, READS, 0, 4);
        see(&watch, 0, (Primitive){.kind = PRIM_RECORD_STREAM, .stream = recorded});
        see(&watch, 0, (Primitive){.kind = PRIM_FREE, .site = &site});
        assert_int_equal(watch.found.count, recorded != SIDE);
        launch(&watch, 0, MAIN, READS, 0, 4);
        assert_int_equal(vec_last(&watch.found).kind, RACE_USED_FREED);
        finish(&watch);
    }
}

static uint64_t draw(uint64_t *seed, uint64_t below) {
    return hash_mix(++*seed) % below;
}

static void step_at_random(Watch *watch, uint64_t seed) {
    static const PrimitiveKind orderings[] = {PRIM_RECORD,      PRIM_STREAM_WAIT, PRIM_STREAM_JOIN,
                                              PRIM_SYNC_STREAM, PRIM_LOCK,        PRIM_UNLOCK};
    int thread = (int)draw(&seed, 2);
    int stream = (int)draw(&seed, 3);
    int first = (int)draw(&seed, 4);
    if (draw(&seed, 3)) {
        PrimitiveKind kind = orderings[draw(&seed, COUNT_OF(orderings))];
        see(watch, thread, (Primitive){.kind = kind, .stream = stream, .event = first % 2, .other_stream = first % 3});
    } else {
        launch(watch, thread, stream, draw(&seed, 2), first, first + 2);
    }
}

TEST(packing_between_steps_changes_no_race) {
    size_t races = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        Watch plain = {0};
        Watch packed = {0};
        Bytes bytes = {0};
        see(&plain, 0, (Primitive){.kind = PRIM_START, .event = 1});
        see(&packed, 0, (Primitive){.kind = PRIM_START, .event = 1});
        for (uint64_t step = 0; step < 40; step++) {
            step_at_random(&plain, hash_mix(seed) + 100 * step);
            step_at_random(&packed, hash_mix(seed) + 100 * step);
            assert_int_equal(plain.found.count, packed.found.count);
            bytes.count = 0;
            races_pack(&packed.races, &bytes);
            races_unpack(&packed.races, &(const char *){bytes.items});
        }
        races += finish(&plain);
        finish(&packed);
        vec_free(&bytes);
    }
    assert_true(races > 200);
}

TEST(a_cast_of_few_has_its_lead_and_two_of_each_kind) {
    const int kin[] = {0, 1, 0, 1, 0, 1, 0, 7};
    const int few[] = {0, 1, 2, 3, 5, 7};
    SearchedRanks cast = cast_of(CAST_OF_FEW, COUNT_OF(kin), kin, 5);
    assert_int_equal(cast.ranks.count, COUNT_OF(few));
    assert_memory_equal(cast.ranks.items, few, sizeof few);
    assert_int_equal(cast_place(&cast, 7), 5);
    assert_int_equal(cast_place(&cast, 4), NONE);
    vec_free(&cast.ranks);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_join_takes_the_later_tick_of_each_timeline),
        cmocka_unit_test(clocks_that_have_seen_the_same_live_ticks_pack_alike),
        cmocka_unit_test(two_streams_race_only_on_a_write_to_a_shared_range),
        cmocka_unit_test(an_event_orders_only_what_was_issued_before_its_record),
        cmocka_unit_test(a_sync_orders_another_threads_work_only_through_a_lock),
        cmocka_unit_test(a_free_races_with_another_stream_unless_that_is_recorded),
        cmocka_unit_test(packing_between_steps_changes_no_race),
        cmocka_unit_test(a_cast_of_few_has_its_lead_and_two_of_each_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
