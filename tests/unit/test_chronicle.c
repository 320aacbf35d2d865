#include "tests/unit/unit.h"

#include <stdlib.h>

#include "analysis/timing/run.h"
#include "sim/chronicle.h"
#include "traces/language/parser.h"
#include "traces/load.h"

typedef struct {
    Schedule schedule;
    Timing timing;
    Report report;
    Chronicle chronicle;
} Run;

// Without a text, of the example's profiles.
static void simulate(Run *run, const char *text) {
    Error error;
    LoadRequest profiles = {.paths = {.items = (const char *[]){"examples/profiles"}, .count = 1}};
    *run = (Run){0};
    schedule_init(&run->schedule);
    assert_true(text ? parse_schedule("test", text, &(Assignments){0}, &run->schedule, &error)
                     : load_input(&profiles, &run->schedule, &error));
    assert_true(
        run_chronicled(&run->schedule, likely_conditions(0), &run->timing, &run->report, &run->chronicle, &error));
}

static void run_free(Run *run) {
    vec_free(&run->chronicle.spans);
    report_free(&run->report);
    timing_free(&run->timing);
    schedule_free(&run->schedule);
}

// The `number`-th, from 1.
static const Span *span_of(const Run *run, int rank, SpanKind kind, int number) {
    const Span *found = NULL;
    vec_each (span, &run->chronicle.spans) {
        found = span->rank == rank && span->kind == kind && --number == 0 ? span : found;
    }
    assert_non_null(found);
    return found;
}

static void assert_spans_add_up(const Run *run, int rank) {
    const Figures *figures = &run->timing.metrics.ranks[rank].meter.figures;
    Time sums[SPAN_STEP + 1] = {0};
    Time exposed = 0;
    Time issued = 0;
    vec_each (span, &run->chronicle.spans) {
        if (span->rank == rank) {
            assert_true(issued <= span->issued && span->issued <= span->start);
            assert_true(span->start <= span->released && span->released <= span->end);
            issued = span->issued;
            sums[span->kind] += span->end - span->start;
            exposed += span->exposed;
        }
    }
    vec_each (step, &figures->steps) {
        sums[SPAN_STEP] -= *step;
    }
    assert_int_equal(sums[SPAN_COMPUTE], figures->compute);
    assert_int_equal(sums[SPAN_STEP], 0);
    assert_true(exposed > 0 && llabs(exposed - (figures->comm - figures->overlapped)) < MICROSECOND);
}

TEST(spans_add_up_to_the_ranks_figures) {
    const char *texts[] = {"world 3; group g = all\n"
                           "repeat 5 { step { cpu 1ms; repeat 4 { compute 1ms..4ms; all_reduce 99MiB async=h\n"
                           "all_gather 1GiB group=g async=h }; wait h; sync } }",
                           "world 2; thread t { cpu 3ms }; repeat 9000 { compute 9us; all_reduce 1MiB }; join t",
                           "world 2; repeat 9000 { compute 9us; all_reduce 1MiB }", NULL};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Run run;
        simulate(&run, texts[i]);
        for (int rank = 0; rank < run.schedule.world; rank++) {
            assert_spans_add_up(&run, rank);
        }
        run_free(&run);
    }
}

TEST(the_late_rank_is_awaited_and_critical) {
    Run run;
    simulate(&run, "world 3; set init=warm launch=0us\n"
                   "repeat 2 { step { cpu 1ms; compute (2ms + 5ms * (rank == 1)); all_reduce 4 time=3ms; sync } }");
    const Span *early = span_of(&run, 0, SPAN_OPERATION, 2);
    assert_true(early->start == 14 * MILLISECOND && early->released == 19 * MILLISECOND);
    assert_true(early->awaited == 1 && early->step == 2 && early->number == 2 && early->exposed == 8 * MILLISECOND);
    assert_int_equal(early->meeting, span_of(&run, 1, SPAN_OPERATION, 2)->meeting);
    assert_int_not_equal(early->meeting, span_of(&run, 0, SPAN_OPERATION, 1)->meeting);
    assert_int_equal(span_of(&run, 1, SPAN_OPERATION, 2)->awaited, NONE);
    assert_int_equal(span_of(&run, 0, SPAN_BLOCKED, 1)->end, 11 * MILLISECOND);
    assert_true(span_of(&run, 1, SPAN_COMPUTE, 1)->critical && span_of(&run, 1, SPAN_HOST, 1)->critical);
    Time critical = 0;
    vec_each (span, &run.chronicle.spans) {
        critical += span->critical ? span->end - span->released : 0;
    }
    assert_int_equal(critical, run.timing.metrics.total);
    run_free(&run);
}

TEST(a_stuck_run_keeps_what_is_unfinished) {
    Run run;
    simulate(&run, "world 3; set init=warm; if rank != 1 { all_reduce 4; compute 1ms; sync }");
    const Span *stuck = span_of(&run, 2, SPAN_OPERATION, 1);
    assert_true(stuck->start >= 0 && stuck->released == NONE && stuck->end == NONE && stuck->awaited == 1);
    assert_int_equal(span_of(&run, 2, SPAN_COMPUTE, 1)->start, NONE);
    assert_int_equal(span_of(&run, 2, SPAN_BLOCKED, 1)->end, NONE);
    run_free(&run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_add_up_to_the_ranks_figures),
        cmocka_unit_test(the_late_rank_is_awaited_and_critical),
        cmocka_unit_test(a_stuck_run_keeps_what_is_unfinished),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
