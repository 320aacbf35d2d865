// Holds sampled runs from a tape, timed in program order, to those of the engine.
// LOCKSTEP_SAMPLED=N tries more random schedules.
#include "tests/unit/author.h"

#include <math.h>

#include "analysis/trials/sample.h"

typedef enum { DECLINED, FINISHED, TIMED_OUT, STUCK, ANSWER_COUNT } Answer;

static Text describe(const SampledRun *sample) {
    Text text = {0};
    text_add(&text, "finished %d after %lld statements", sample->finished, (long long)sample->statements);
    if (sample->finished) {
        text_add(&text, " and %lld ns; longest %lld ns; times out %d", (long long)sample->total,
                 (long long)sample->longest_operation, sample->times_out);
    }
    return text;
}

static Answer compare_run(const char *source, const Schedule *schedule, const Tape *tape, Conditions conditions) {
    SampledRun quick;
    SampledRun plain;
    Error error;
    if (!sample_in_order(schedule, tape, conditions, &quick)) {
        return DECLINED;
    }
    assert_true(sample_in_engine(schedule, conditions, &plain, &error));
    Text ours = describe(&quick);
    Text theirs = describe(&plain);
    if (strcmp(text_string(&ours), text_string(&theirs)) != 0) {
        print_error("under %d:\n%s\n", conditions.resolution.unlucky, source);
    }
    assert_string_equal(text_string(&ours), text_string(&theirs));
    assert_true(fabs(quick.weight - plain.weight) <= 1e-9 * plain.weight);
    vec_free(&ours);
    vec_free(&theirs);
    return !quick.finished ? STUCK : quick.times_out ? TIMED_OUT : FINISHED;
}

static void compare(const char *source, Resolution resolution, int runs, int answers[ANSWER_COUNT]) {
    Schedule schedule;
    Tape tape;
    parse(source, &schedule);
    tape_record(&tape, &schedule, resolution);
    double *boosts = memory_zeroed(schedule.choices.count + 1, sizeof(double));
    boosts[0] = 0.1;
    for (int run = 0; run < runs; run++) {
        Conditions conditions = {.resolution = resolution, .draws = {.seed = run, .boosts = run % 2 ? boosts : NULL}};
        if (run == 2) {
            conditions.draws = (Draws){.extremes = true, .has_odd = true, .odd_mask = 1, .odd_bits = 1};
        }
        answers[compare_run(source, &schedule, &tape, conditions)]++;
    }
    free(boosts);
    tape_free(&tape);
    schedule_free(&schedule);
}

static void add_communication(Author *author) {
    int choice = roll(author, 7);
    if (choice == 0) {
        const char *size = (const char *[]){"1KiB", "1KiB time=1ms..3ms", "64MiB"}[roll(author, 3)];
        const char *option = (const char *[]){"", "", "async=h", "stream=side", "group=host"}[roll(author, 5)];
        text_add(
            &author->text,
            "repeat %d { if rank %% 2 { cpu 0ms..1ms; recv %s from=(rank - 1) %s } else { send %s to=(rank + 1) %s } }",
            1 + 11 * roll(author, 2), size, option, size, option);
        return;
    }
    if (choice == 1) {
        add_one_of(author, "batch|batch async=h|batch stream=side");
        add_one_of(author, "{ send 1KiB to=((rank + 1) % world); recv 1KiB from=((rank - 1) % world) time=1ms..2ms }|"
                           "{ recv 32MiB from=((rank + 2) % world); send 32MiB to=((rank - 2) % world) }|"
                           "{ send 4 to=rank; recv 4 from=rank }");
        return;
    }
    if (choice == 2) {
        add_one_of(author, "broadcast 1KiB|broadcast 32MiB|reduce 1KiB|gather 4MiB|scatter 1MiB");
        add_one_of(author, "root=0|root=3 group=host|root=(rank / 2 * 2) group=tp|root=(rank % 2) group=dp");
    } else {
        add_one_of(author, "all_reduce 4|all_reduce 8MiB|all_gather 1MiB|barrier|all_to_all (1MiB * (1 + rank % 2))");
        add_one_of(author, "||group=tp|group=dp|group=host");
    }
    add_one_of(author, "|||async=h|stream=side|time=1ms..2ms");
}

static void add_block(Author *author, int depth, int statements) {
    for (; statements; statements--) {
        int choice = roll(author, depth < 2 ? 10 : 8);
        if (choice < 3) {
            add_communication(author);
        } else if (choice < 8) {
            add_one_of(author, "compute 1ms..3ms|compute 1ms..2ms stream=side|compute (1ms * (1 + rank))|cpu 0ms..2ms|"
                               "sync|sync stream=side|wait h|wait h|wait_stream side|wait_stream main stream=side|"
                               "record e|wait_event e stream=side|maybe 0.05 { cpu 20ms..30ms }|"
                               "maybe 0.5 same { cpu (4ms * odd) } else { cpu 1ms }|"
                               "maybe 0.9 { compute 1ms } else { sync }|any_order { compute 1ms..2ms; sync }");
        } else {
            add_one_of(author, "repeat 3|repeat 10|maybe 0.02|maybe 0.3 same|maybe 0.99|if rank != 1");
            text_add(&author->text, "{\n");
            add_block(author, depth + 1, 1 + roll(author, 3));
            text_add(&author->text, "}");
        }
        text_add(&author->text, "\n");
    }
}

static Text random_schedule(int seed) {
    Author author = {.state = hash_mix((uint64_t)seed)};
    text_add(&author.text,
             "world %d\ngroup tp = split (rank / 2)\ngroup dp = split (rank %% 2)\ngroup host = all backend=gloo\nset ",
             4 + 2 * (seed % 3));
    add_one_of(&author, "init=warm|init=lazy|init=eager");
    add_one_of(&author, "|timeout=10ms|timeout=4ms");
    add_one_of(&author, "|||compute_scale@1=1.5|comm_scale@2=2|gpus_per_node=2|launch_blocking=yes|torch=2.2|"
                        "torch=2.4 set_device=no|launch=0us");
    text_add(&author.text, "\nlet odd = (rank %% 2)\nrecord e stream=side\nall_reduce 4 async=h\n");
    add_block(&author, 0, 3 + roll(&author, 7));
    add_one_of(&author, "||||destroy|maybe 0.1 { exit }; barrier");
    return author.text;
}

TEST(random_schedules_get_the_engines_answer) {
    enum { RUNS = 4 };
    int schedules = environment_number("LOCKSTEP_SAMPLED", 600);
    int answers[ANSWER_COUNT] = {0};
    for (int seed = 0; seed < schedules; seed++) {
        Text source = random_schedule(seed);
        Resolution resolution = seed % 2 ? MOST_LIKELY : (Resolution){.unlucky = seed / 2 & RESTRICTIVE.unlucky};
        compare(text_string(&source), resolution, RUNS, answers);
        vec_free(&source);
    }
    print_message("%d finished, %d timed out, %d stuck, %d declined\n", answers[FINISHED], answers[TIMED_OUT],
                  answers[STUCK], answers[DECLINED]);
    for (Answer answer = FINISHED; answer < ANSWER_COUNT; answer++) {
        assert_true(answers[answer] > RUNS * schedules / 20);
    }
}

TEST(what_needs_an_agenda_is_declined) {
    const char *const sources[] = {
        "world 8\ngroup other = all\nset init=warm\nall_reduce 1GiB async=h\nall_reduce 1GiB group=other\n",
        "world 8\nset overlap_slowdown=1.2\nall_reduce 1GiB async=h\ncompute 1ms\n",
        "world 2\nthread saver { barrier }\n",
        ("world 2\nset init=warm\ngroup g = all\n"
         "if rank { all_reduce 4 async=h; all_reduce 4 group=g } else { all_reduce 4 group=g async=h; all_reduce 4 "
         "}\n"),
        "world 2\nall_reduce (4 + 4 * rank)\nbroadcast 4 root=(2 + rank)\n",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        int answers[ANSWER_COUNT] = {0};
        compare(sources[i], MOST_LIKELY, 1, answers);
        assert_int_equal(answers[DECLINED], 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_needs_an_agenda_is_declined),
        cmocka_unit_test(random_schedules_get_the_engines_answer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
