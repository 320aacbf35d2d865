// Holds the run of one rank of each kind to the run of all ranks.
// LOCKSTEP_FOLDS=N tries more random schedules, and LOCKSTEP_FOLD_WORLD=N another size.
#include "tests/unit/author.h"

#include "analysis/check/passes.h"
#include "analysis/trials/folded.h"
#include "models/folding/kinds.h"

typedef enum { DECLINED, FINISHED, STUCK, ANSWER_COUNT } Answer;

static void write_ranks(Text *text, const Ranks *ranks) {
    vec_each (rank, ranks) {
        text_add(text, "%d,", *rank);
    }
    text_add(text, "\n");
}

// All that trial_for_verdict promises.
static Text promised(const Trial *trial) {
    Text text = {0};
    text_add(&text, "%d %zu %lld\n", trial->finished, trial->races.count, (long long)trial->metrics.timeout.fires_at);
    if (trial->finished) {
        text_add(&text, "%lld %lld %lld\n", (long long)trial->statements, (long long)trial->metrics.total,
                 (long long)trial->metrics.largest_buffered);
    }
    vec_each (note, &trial->report.notes) {
        text_add(&text, "%s\n", *note);
    }
    vec_each (finding, &trial->report.findings) {
        text_add(&text, "%d %lld %s\n%s\n%s\n%s\n", finding->kind, (long long)finding->since, finding->group,
                 finding->heading, finding->message, finding->advice);
        write_ranks(&text, &finding->culprits);
        write_ranks(&text, &finding->waiting);
        write_ranks(&text, &finding->absent);
        vec_each (row, &finding->rows) {
            text_add(&text, "%s %p %d ", row->action, (const void *)row->site, row->culprit);
            write_ranks(&text, &row->ranks);
        }
    }
    return text;
}

static Answer compare_under(const char *source, Conditions conditions) {
    Schedule schedule;
    Trial folded;
    Answer answer = DECLINED;
    parse(source, &schedule);
    if (fold_for_verdict(&schedule, conditions, &folded)) {
        Trial whole;
        Error error;
        bool sound = trial_run(&schedule, conditions, &whole, &error);
        Text ours = promised(&folded);
        Text plain = promised(&whole);
        if (!sound || strcmp(text_string(&ours), text_string(&plain)) != 0) {
            print_error("under %d:\n%s\n", conditions.resolution.unlucky, source);
        }
        assert_true(sound);
        assert_string_equal(text_string(&ours), text_string(&plain));
        answer = folded.finished ? FINISHED : STUCK;
        vec_free(&ours);
        vec_free(&plain);
        trial_free(&whole);
        trial_free(&folded);
    }
    schedule_free(&schedule);
    return answer;
}

static Answer compare(const char *source) {
    return compare_under(source, slowest(PERMISSIVE));
}

// All that `run` reports. The critical path's stretches come in no set order.
static Text figures(const Schedule *schedule, const Trial *trial) {
    const Metrics *metrics = &trial->metrics;
    Text text = promised(trial);
    uint64_t path = 0;
    vec_each (stretch, &metrics->path) {
        char line[200];
        int length = snprintf(line, sizeof line, "%p %s %d %d %d", (const void *)stretch->site,
                              stretch->group == NONE ? "" : schedule->groups.items[stretch->group].name,
                              stretch->late_rank, stretch->use, stretch->operation);
        path += hash_bytes(line, (size_t)length) * (uint64_t)stretch->time;
    }
    text_add(&text, "%llx %lld %d\n", (unsigned long long)path, (long long)metrics->longest_operation,
             metrics->worst_cost_grade);
    for (const RankMetrics *rank = metrics->ranks; rank < metrics->ranks + metrics->world; rank++) {
        const Figures *own = &rank->meter.figures;
        const int64_t times[] = {rank->end, own->gpu_span, own->compute, own->comm, own->overlapped, own->wait};
        text_add(&text, "%llx %g %g", (unsigned long long)hash_bytes(times, sizeof times), rank->waited,
                 rank->waited_for);
        for (size_t step = 0; step < own->steps.count; step++) {
            text_add(&text, " %lld %lld", (long long)own->steps.items[step], (long long)rank->paces.items[step]);
        }
        text_add(&text, "\n");
    }
    return text;
}

// Whether the short cut has answered.
static bool compare_figures(const char *source, bool follows_path) {
    Schedule schedule;
    Trial folded;
    parse(source, &schedule);
    bool answered = fold_for_figures(&schedule, slowest(MOST_LIKELY), follows_path, &folded);
    if (answered) {
        Trial whole;
        Error error;
        assert_true(
            trial_with(&schedule, slowest(MOST_LIKELY), (Extras){.follows_path = follows_path}, &whole, &error));
        Text ours = figures(&schedule, &folded);
        Text plain = figures(&schedule, &whole);
        if (strcmp(text_string(&ours), text_string(&plain)) != 0) {
            print_error("%s\n", source);
        }
        assert_string_equal(text_string(&ours), text_string(&plain));
        vec_free(&ours);
        vec_free(&plain);
        trial_free(&whole);
        trial_free(&folded);
    }
    schedule_free(&schedule);
    return answered;
}

static void add_collective(Author *author) {
    if (roll(author, 4)) {
        add_one_of(author, "all_reduce 4|all_reduce 8MiB|all_gather 1MiB|reduce_scatter 64MiB|barrier|barrier|"
                           "all_to_all (1MiB + rank % 2)|all_reduce 4 label=\"a\"|all_reduce 4 label=\"b\"");
        add_one_of(author, "|group=tp|group=tp|group=dp|group=host");
    } else {
        add_one_of(author, "broadcast 1KiB|broadcast 32MiB|reduce 1KiB|gather 4MiB|scatter 1MiB");
        add_one_of(author, "root=0|root=9 group=host|root=(rank / 8 * 8) group=tp|root=(rank % 8) group=dp|root=0|"
                           "root=(rank / 8 * 8 + 1) group=tp|root=(rank / 8 * 8 + rank % 2) group=tp");
    }
    add_one_of(author, "||||async=h|stream=side|time=1ms");
}

static void add_block(Author *author, int depth, int statements) {
    for (int i = 0; i < statements; i++) {
        int choice = roll(author, depth < 2 ? 10 : 7);
        if (choice < 3) {
            add_collective(author);
        } else if (choice < 7) {
            add_one_of(author, "compute 1ms|compute 1ms..2ms stream=side|compute (1ms * (1 + rank % 2))|cpu 1ms|sync|"
                               "wait h|wait_stream side|wait_stream main stream=side|record e|wait_event e|"
                               "compute 1ms writes=x|compute 2ms reads=x stream=side|let n = (rank == 3)|cpu 20s");
        } else {
            add_one_of(author, "repeat 3|repeat 12|repeat (2 + n)|if rank == 11|if rank != 5|if rank % 8 == 0|"
                               "if rank < 8|if rank % 2");
            text_add(&author->text, "{\n");
            add_block(author, depth + 1, 1 + roll(author, 3));
            if (roll(author, 8) == 0) {
                add_one_of(author, "if rank == 2 { exit }|step { compute 1ms }");
            }
            text_add(&author->text, "}");
        }
        text_add(&author->text, "\n");
    }
}

static Text random_schedule(int seed, int world) {
    Author author = {.state = hash_mix((uint64_t)seed)};
    text_add(&author.text,
             "world %d\ngroup tp = split (rank / 8)\ngroup dp = split (rank %% 8)\n"
             "group host = all backend=gloo\nset ",
             world);
    add_one_of(&author, "init=warm|init=lazy|init=eager");
    add_one_of(&author, "||||timeout=30s|compute_scale@7=1.5|comm_scale@1=2|gpus_per_node=4|nics_per_node=2|"
                        "torch=2.4 set_device=no|oversubscription=4 nodes_per_switch=2");
    text_add(&author.text, "\nlet n = 0\nrecord e stream=side\nall_reduce 4 async=h\n");
    add_block(&author, 0, 3 + roll(&author, 6));
    add_one_of(&author, "|||destroy|destroy group=tp");
    return author.text;
}

TEST(random_schedules_get_the_plain_answer) {
    int schedules = environment_number("LOCKSTEP_FOLDS", 400);
    int answers[ANSWER_COUNT] = {0};
    for (int seed = 0; seed < schedules; seed++) {
        Text source = random_schedule(seed, environment_number("LOCKSTEP_FOLD_WORLD", 64 + 32 * (seed % 3)));
        Conditions conditions = slowest((Resolution){.unlucky = seed % 2 ? 0 : seed / 2 & RESTRICTIVE.unlucky});
        conditions.shows_buffers = seed % 5 == 0;
        answers[compare_under(text_string(&source), conditions)]++;
        vec_free(&source);
    }
    print_message("%d finished, %d stuck, %d declined\n", answers[FINISHED], answers[STUCK], answers[DECLINED]);
    assert_true(answers[FINISHED] > schedules / 10);
    assert_true(answers[STUCK] > schedules / 10);
}

#define GRID "group tp = split (rank / 8)\ngroup dp = split (rank % 8)\n"

// Its times are such that no two paths are equally long.
static Text random_even_schedule(int seed) {
    Author author = {.state = hash_mix((uint64_t)seed)};
    text_add(&author.text, "world 64\n%sgroup host = all backend=gloo\nset ", GRID);
    add_one_of(&author, "init=warm|init=lazy|init=warm launch=0us|init=warm launch=1003us");
    text_add(&author.text, "\nrecord e stream=side\nall_reduce 4 async=h\nrepeat %d { step {\n", 1 + roll(&author, 30));
    for (int statements = 2 + roll(&author, 8); statements; statements--) {
        int choice = roll(&author, 6);
        if (choice < 2) {
            int where = roll(&author, 3);
            text_add(&author.text, "%s %dns %s", where ? "compute" : "cpu", 500000 + roll(&author, 1000000),
                     where == 2 ? "stream=side" : "");
        } else if (choice < 4) {
            add_one_of(&author, "sync|wait h|wait_stream side|wait_stream main stream=side|record e|wait_event e");
        } else {
            add_one_of(&author, "all_reduce|all_gather|all_to_all");
            text_add(&author.text, "%d ", 256 * (10000 + roll(&author, 100000)));
            add_one_of(&author, "|group=tp|group=dp|group=host");
            add_one_of(&author, "||async=h|stream=side");
        }
        text_add(&author.text, "\n");
    }
    text_add(&author.text, "} }\n");
    return author.text;
}

TEST(random_schedules_get_the_plain_figures) {
    int schedules = environment_number("LOCKSTEP_FOLDS", 200);
    int answered = 0;
    for (int seed = 0; seed < schedules; seed++) {
        Text source = seed % 2 ? random_schedule(seed, 64) : random_even_schedule(seed);
        answered += compare_figures(text_string(&source), seed % 2 == 0);
        vec_free(&source);
    }
    print_message("%d of %d answered\n", answered, schedules);
    assert_true(answered > schedules / 4);
}

TEST(one_odd_rank_makes_four_kinds) {
    Schedule schedule;
    Kinds kinds;
    parse("world 512\n" GRID "if rank == 77 { cpu 1ms }\n", &schedule);
    assert_true(kinds_find(&schedule, 4, &kinds));
    assert_int_equal(kinds.ranks.count, 4);
    assert_int_equal(kinds.ranks.of[72], kinds.ranks.of[79]);
    assert_int_equal(kinds.ranks.of[5], kinds.ranks.of[85]);
    kinds_free(&kinds);
    assert_false(kinds_find(&schedule, 3, &kinds));
    kinds_free(&kinds);
    schedule_free(&schedule);
}

// At this size, a stuck host is paused after 128 operations.
TEST(a_fault_is_told_unless_pauses_could_change_it) {
    assert_int_equal(compare("world 2048\nset init=warm\n" GRID "all_reduce (4 + 4 * (rank == 9)) group=dp\n"
                             "repeat 140 { compute 1ms }\n"),
                     STUCK);
    assert_int_equal(compare("world 2048\nset init=warm\n" GRID "all_reduce (4 + 4 * (rank == 9)) group=dp\n"
                             "repeat 140 { compute 1ms }\n"
                             "all_reduce (4 + 4 * (rank == 20)) group=tp stream=side\n"),
                     DECLINED);
}

#define MODEL "world 64\nmodel net wrap=ddp { layer block count=4 params=8MiB forward=1ms backward=2ms }\n"

TEST(models_are_folded_with_their_troubles) {
    assert_int_equal(compare(MODEL "repeat 3 { forward net; backward net }\n"), FINISHED);
    assert_int_equal(compare(MODEL "forward net no_grad; backward net\n"), FINISHED);
    assert_int_equal(compare(MODEL "if rank % 16 == 3 { forward net no_grad } else { forward net }\nbackward net\n"),
                     STUCK);
}

TEST(what_the_order_of_events_could_decide_is_declined) {
    const char *const sources[] = {
        "world 64\ngroup other = all\nset init=warm\nall_reduce 1GiB async=h\nall_reduce 1GiB group=other\n",
        "world 64\nset overlap_slowdown=1.2\nall_reduce 1GiB async=h\ncompute 1ms\n",
        "world 64\nset timeout=1s init=warm\nif rank == 3 { cpu 2s }\nbarrier\n",
        "world 64\ngroup g = all\nif rank == 3 { barrier; barrier group=g } else { barrier group=g; barrier }\n",
        "world 64\nbroadcast 4 root=rank\n",
        "world 64\nif rank == 0 { send 4 to=1 }\nif rank == 1 { recv 4 from=0 }\n",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        assert_int_equal(compare(sources[i]), DECLINED);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_odd_rank_makes_four_kinds),
        cmocka_unit_test(a_fault_is_told_unless_pauses_could_change_it),
        cmocka_unit_test(models_are_folded_with_their_troubles),
        cmocka_unit_test(what_the_order_of_events_could_decide_is_declined),
        cmocka_unit_test(random_schedules_get_the_plain_answer),
        cmocka_unit_test(random_schedules_get_the_plain_figures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
