#include "tests/unit/unit.h"

#include "models/execution/execution.h"
#include "sim/engine/agenda.h"
#include "sim/engine/engine.h"
#include "traces/language/parser.h"

TEST(the_agenda_goes_by_time_and_then_by_arrival) {
    enum { COUNT = 2000 };
    static Time times[COUNT];
    Agenda agenda = {0};
    for (int i = 0; i < COUNT; i++) {
        times[i] = 1 + (Time)(hash_mix(i / 3) % 50);
        agenda_add(&agenda, times[i], &times[i]);
    }
    const Time *previous = NULL;
    int taken = 0;
    for (const Time *item; (item = agenda_take(&agenda)); previous = item, taken++) {
        assert_int_equal(agenda.now, *item);
        assert_true(!previous || *previous < *item || (*previous == *item && previous < item));
    }
    assert_int_equal(taken, COUNT);
    agenda_free(&agenda);
}

TEST(the_meter_takes_unions_and_not_sums) {
    const struct {
        Activity activity;
        int change;
    } changes[] = {{ACTIVITY_COPY, 1},     {ACTIVITY_COMPUTE, 1}, {ACTIVITY_COMM, 1},  {ACTIVITY_COMM, 1},
                   {ACTIVITY_COMPUTE, -1}, {ACTIVITY_COMM, -1},   {ACTIVITY_COMM, -1}, {ACTIVITY_COPY, -1}};
    Meter meter = {0};
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        meter_change(&meter, changes[i].activity, changes[i].change, 100 + (Time)i);
    }
    assert_int_equal(meter.figures.gpu_span, 7);
    assert_int_equal(meter.figures.compute, 3);
    assert_int_equal(meter.figures.comm, 4);
    assert_int_equal(meter.figures.overlapped, 2);
}

TEST(a_recorded_change_of_dtype_is_no_change_of_size) {
    Operation single = {.bytes = 32, .dtype = DTYPE_FLOAT32, .peer = NONE};
    Operation half = {.bytes = 16, .dtype = dtype_named("half"), .peer = NONE};
    assert_int_equal(operation_difference(&single, &half), DIFFERENT_SIZE);
    single.by_elements = half.by_elements = true;
    assert_int_equal(operation_difference(&single, &half), DIFFERENT_DTYPE);
    half.bytes = SIZE_UNKNOWN;
    half.dtype = DTYPE_UNKNOWN;
    assert_int_equal(operation_difference(&single, &half), NO_DIFFERENCE);
}

static void add_random_statement(Text *text, uint64_t bits) {
    const char *stream = bits >> 8 & 1 ? "main" : "side";
    const char *group = bits >> 9 & 1 ? "world" : "pair";
    const char *async = bits >> 10 & 1 ? " async=h" : "";
    switch (bits % 8) {
    case 0:
        text_add(text, "all_reduce 8MiB stream=%s group=%s%s\n", stream, group, async);
        break;
    case 1:
        text_add(text, "broadcast 1KiB root=1 stream=%s%s\n", stream, async);
        break;
    case 2:
        text_add(text, "wait h stream=%s\n", stream);
        break;
    case 3:
        text_add(text, "%s\n", bits >> 11 & 3 ? "wait_stream side" : "sync stream=side");
        break;
    default:
        text_add(text, "compute 10us..90us stream=%s\n", stream);
        break;
    }
}

static RunOutcome simulate(const Schedule *schedule, int window, Metrics *metrics) {
    Execution execution;
    Standstill standstill;
    Error error;
    execution_init(&execution, schedule, (Conditions){.resolution = MOST_LIKELY});
    RunOutcome outcome = engine_run(&execution.workload, (EngineOptions){.overlap_slowdown = 1.25, .window = window},
                                    metrics, &standstill, &error);
    standstill_free(&standstill);
    execution_free(&execution);
    return outcome;
}

TEST(a_run_that_pauses_hosts_gives_the_same_times_or_says_so) {
    int compared = 0;
    for (uint64_t seed = 0; seed < 300; seed++) {
        Text text = {0};
        Schedule schedule;
        Error error;
        text_add(&text, "world 4; group pair = split (rank / 2); repeat 6 {\n");
        for (uint64_t i = 0; i < 5; i++) {
            add_random_statement(&text, hash_mix(seed * 8 + i + 1));
        }
        text_add(&text, "}");
        schedule_init(&schedule);
        assert_true(parse_schedule("random", text.items, &(Assignments){0}, &schedule, &error));
        Metrics plain;
        Metrics paused;
        assert_int_equal(simulate(&schedule, INT32_MAX, &plain), RUN_FINISHED);
        bool finished = simulate(&schedule, 8, &paused) == RUN_FINISHED;
        for (int rank = 0; finished && rank < schedule.world; rank++) {
            assert_int_equal(paused.ranks[rank].end, plain.ranks[rank].end);
            assert_memory_equal(&paused.ranks[rank].meter.figures, &plain.ranks[rank].meter.figures, sizeof(Figures));
        }
        compared += finished;
        metrics_free(&plain);
        metrics_free(&paused);
        schedule_free(&schedule);
        vec_free(&text);
    }
    assert_in_range(compared, 50, 299);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_agenda_goes_by_time_and_then_by_arrival),
        cmocka_unit_test(the_meter_takes_unions_and_not_sums),
        cmocka_unit_test(a_recorded_change_of_dtype_is_no_change_of_size),
        cmocka_unit_test(a_run_that_pauses_hosts_gives_the_same_times_or_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
