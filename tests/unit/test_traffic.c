#include "tests/unit/unit.h"

#include <math.h>

#include "sim/traffic.h"
#include "sim/trail.h"

enum { LINKS = 6, PASSAGES = 12 };

static TrafficRoute *route_over(Traffic *traffic, const double *capacities, unsigned links, double *rate) {
    Loads loads = {0};
    *rate = INFINITY;
    for (int link = 0; link < LINKS; link++) {
        *rate = links >> link & 1 ? MIN(*rate, capacities[link]) : *rate;
    }
    for (int link = 0; link < LINKS; link++) {
        if (links >> link & 1) {
            vec_push(&loads, (Load){link, *rate / capacities[link]});
        }
    }
    TrafficRoute *route = traffic_add_route(traffic, &loads, *rate);
    vec_free(&loads);
    return route;
}

TEST(a_passage_alone_is_never_touched) {
    Traffic traffic = {0};
    double rate = 0;
    Passage *passage = traffic_begin(&traffic, route_over(&traffic, (double[LINKS]){1, 2}, 3, &rate), 1, 100, 0);
    assert_false(traffic.unsettled);
    assert_null(traffic_next_end(&traffic));
    assert_int_equal(traffic_end(&traffic, passage, 100), 100);
    traffic_free(&traffic);
}

TEST(the_survivor_speeds_up) {
    Traffic traffic = {0};
    double rate = 0;
    TrafficRoute *route = route_over(&traffic, (double[LINKS]){1}, 1, &rate);
    Passage *longer = traffic_begin(&traffic, route, 1, 300, 0);
    Passage *shorter = traffic_begin(&traffic, route, 1, 100, 50);
    traffic_settle(&traffic, 50);
    assert_ptr_equal(traffic_next_end(&traffic), shorter);
    assert_int_equal(shorter->end, 250);
    traffic_end(&traffic, shorter, 250);
    traffic_settle(&traffic, 250);
    assert_int_equal(longer->end, 400);
    traffic_free(&traffic);
}

typedef struct {
    Passage *passage;
    TrafficRoute *route;
    unsigned links;
    double rate, intensity;
} Sender;

static double bandwidth_of(const Sender *sender) {
    return sender->passage ? sender->rate * sender->intensity * sender->passage->speed : 0;
}

// By definition: no link is overfull, and whoever is slowed has the most of some full link.
static void assert_max_min_fair(const Sender *senders, const double *capacities) {
    double used[LINKS] = {0};
    double most[LINKS] = {0};
    for (int link = 0; link < LINKS; link++) {
        for (const Sender *sender = senders; sender < senders + PASSAGES; sender++) {
            double own = sender->links >> link & 1 ? bandwidth_of(sender) : 0;
            used[link] += own;
            most[link] = MAX(most[link], own);
        }
        assert_true(used[link] <= capacities[link] + 1e-6);
    }
    for (const Sender *sender = senders; sender < senders + PASSAGES; sender++) {
        bool content = !sender->passage || sender->passage->speed == 1;
        for (int link = 0; link < LINKS; link++) {
            content |= (sender->links >> link & 1) && used[link] > capacities[link] - 1e-6 &&
                       bandwidth_of(sender) > most[link] - 1e-6;
        }
        assert_true(content);
    }
}

TEST(random_traffic_is_always_max_min_fair) {
    uint64_t draws = 0;
    for (int trial = 0; trial < 200; trial++) {
        Traffic traffic = {0};
        Sender senders[PASSAGES] = {0};
        double capacities[LINKS];
        for (int link = 0; link < LINKS; link++) {
            capacities[link] = (double)(1 + hash_mix(++draws) % 4);
        }
        for (Sender *sender = senders; sender < senders + PASSAGES; sender++) {
            uint64_t bits = hash_mix(++draws);
            sender->links = 1U << bits % LINKS | (unsigned)(bits >> 8 & bits >> 16) % (1U << LINKS);
            sender->intensity = (double)(1 + (bits >> 32) % 8) / 8;
            sender->route = route_over(&traffic, capacities, sender->links, &sender->rate);
        }
        for (Time now = 0; now < 60; now++) {
            Sender *sender = &senders[hash_mix(++draws) % PASSAGES];
            if (sender->passage) {
                traffic_end(&traffic, sender->passage, now);
            }
            sender->passage =
                sender->passage ? NULL : traffic_begin(&traffic, sender->route, sender->intensity, SECOND, now);
            if (hash_mix(++draws) % 3) {
                traffic_settle(&traffic, now);
                assert_max_min_fair(senders, capacities);
            }
        }
        assert_false(traffic.coarse);
        traffic_free(&traffic);
    }
}

static Stretch stretch_of(Use use, Time time) {
    return (Stretch){.time = time, .group = NONE, .late_rank = NONE, .use = use};
}

TEST(folding_a_trail_keeps_its_sums_and_its_other_holders) {
    Trails trails = {.longest = 4};
    Trail *trail = NULL;
    Trail *early = NULL;
    for (int i = 0; i < 1000; i++) {
        trail_extend(&trails, &trail, stretch_of(i % 2 ? USE_HOST : USE_COMPUTE, i % 2 ? 1 : 10));
        if (i == 2) {
            trail_store(&trails, &early, trail);
        }
    }
    trail_extend(&trails, &trail, stretch_of(USE_COPY, 7));
    trail_mark_late(&trails, &trail, 3, (IdleTime){5, 5});
    Stretches sums = trail_sums(trail);
    const Time expected[] = {5, 2, 500, 5000};
    assert_int_equal(sums.count, COUNT_OF(expected));
    for (size_t i = 0; i < MIN(sums.count, COUNT_OF(expected)); i++) {
        assert_int_equal(sums.items[i].time, expected[i]);
        assert_int_equal(sums.items[i].late_rank, i ? NONE : 3);
    }
    assert_int_equal(trail_end(early), 21);
    vec_free(&sums);
    arena_free(&trails.arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_passage_alone_is_never_touched),
        cmocka_unit_test(the_survivor_speeds_up),
        cmocka_unit_test(random_traffic_is_always_max_min_fair),
        cmocka_unit_test(folding_a_trail_keeps_its_sums_and_its_other_holders),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
