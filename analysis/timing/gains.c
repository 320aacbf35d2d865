// The changes that would gain most. The critical path bounds what each can gain, and a run tells what it does.
#include "analysis/timing/slowness.h"
#include "base/parallel.h"
#include "models/framework/wrapper.h"
#include "traces/profiles/what_ifs.h"
#include "traces/variant.h"

// A change is worth a run if it touches this much of the path, and worth a line if it gains that much.
#define WORTH_TRYING 0.01
#define WORTH_TELLING 0.01

// Larger runs are not repeated, since `run` should answer in a few seconds.
enum { MOST_STATEMENTS_REPEATED = 2 * 1000 * 1000, GAINS_KEPT = 4, STRAGGLERS_CURED = 3 };

typedef struct {
    const Schedule *schedule;
    const Timing *timing;
    Conditions conditions;
    Slowness *slowness;
    double uses[USE_DELAY + 1]; // As parts of `span`.
    double span;                // What the steps take together, or else the run.
    double reducing;
    bool repeats;
} Advisor;

// `bound` is the most that it can gain, as a part of the span. NULL if that is too little.
static Gain *propose(const Advisor *advisor, double bound, const char *change) {
    Slowness *slowness = advisor->slowness;
    if (bound < WORTH_TRYING) {
        return NULL;
    }
    vec_push(&slowness->gains,
             (Gain){.change = change, .gain = MIN(bound, 1), .time = NONE, .step = NONE, .pace = NONE, .basis = NONE});
    return &vec_last(&slowness->gains);
}

static void add_setting(const Advisor *advisor, Gain *gain, Phrase key, Phrase value) {
    Arena *arena = &advisor->slowness->arena;
    if (gain) {
        vec_push(&gain->settings, (Assignment){.key = arena_format(arena, "%s", key.text),
                                               .value = arena_format(arena, "%s", value.text)});
    }
}

static const char *scale_name(ScaleKind kind) {
    return (const char *[]){"compute_scale", "cpu_scale", "comm_scale"}[kind];
}

static void propose_halving(const Advisor *advisor, ScaleKind kind, double part, const char *change) {
    add_setting(advisor, propose(advisor, part / 2, change), phrase("%s", scale_name(kind)),
                phrase("%.6g", advisor->schedule->settings.scales[kind] / 2));
}

static bool computes_on_host(const Advisor *advisor) {
    return advisor->schedule->recorded && timing_totals(advisor->schedule, advisor->timing).span == 0;
}

static Time typical_compute(const Advisor *advisor) {
    Int64Vec times = {0};
    for (int rank = 0; rank < advisor->schedule->world; rank++) {
        if (rank_is_present(advisor->schedule, rank)) {
            vec_push(&times, advisor->timing->metrics.ranks[rank].meter.figures.compute);
        }
    }
    vec_sort(&times, compare_int64s);
    Time typical = times.count ? times.items[(times.count - 1) / 2] : 0;
    vec_free(&times);
    return typical;
}

// A straggler that computes no longer than the others is held up by its host.
static void propose_cure(const Advisor *advisor) {
    const Settings *settings = &advisor->schedule->settings;
    Ranks ranks = {0};
    ranks_add_all(&ranks, &advisor->timing->stragglers);
    ranks_tidy(&ranks);
    int worst = advisor->timing->stragglers.items[0];
    bool adjacent = vec_last(&ranks) - ranks.items[0] + 1 == (int)ranks.count;
    double own = (double)advisor->timing->metrics.ranks[worst].meter.figures.compute;
    double excess = own - (double)typical_compute(advisor);
    double waiting = (double)advisor->slowness->shares[SHARE_WAITING];
    bool computes_longer = own > 0 && excess > waiting / 2;
    ScaleKind kind = computes_longer && !computes_on_host(advisor) ? SCALE_COMPUTE : SCALE_CPU;
    if (!adjacent && ranks.count > STRAGGLERS_CURED) {
        vec_free(&ranks);
        return;
    }
    const char *change = arena_format(&advisor->slowness->arena,
                                      computes_longer ? "%s as fast as the others" : "the host of %s twice as fast",
                                      ranks_phrase(&ranks).text);
    Gain *gain = propose(advisor, computes_longer ? excess / advisor->span : advisor->uses[USE_HOST] / 2, change);
    for (size_t i = 0; i < (adjacent ? 1 : ranks.count) && settings->scales[kind] > 0; i++) {
        Phrase key = adjacent && ranks.count > 1
                         ? phrase("%s@%d-%d", scale_name(kind), ranks.items[0], vec_last(&ranks))
                         : phrase("%s@%d", scale_name(kind), ranks.items[i]);
        double scale = settings_scale(settings, kind, ranks.items[i]) / settings->scales[kind];
        add_setting(advisor, gain, key, phrase("%.3g", scale * (computes_longer ? 1 - excess / own : 0.5)));
    }
    vec_free(&ranks);
}

// Unlike comm_scale, this can be bought.
static void propose_network(const Advisor *advisor, double transfers) {
    const Cluster *cluster = &advisor->schedule->settings.cluster;
    if (advisor->timing->basis != NONE && advisor->schedule->world > cluster->gpus_per_node) {
        add_setting(advisor, propose(advisor, transfers / 2, "NICs twice as fast"), phrase("nic_gbps"),
                    phrase("%.6g", 2 * cluster->nic_gbps));
    }
}

static bool can_regroup(const Schedule *schedule) {
    bool can = schedule->origin == FROM_PROFILES && has_buckets(schedule);
    for (size_t i = 0; schedule->framework && i < schedule->framework->models.count; i++) {
        can |= wrapper_takes(schedule->framework->models.items[i].wrapper, "bucket_cap_mb");
    }
    return can;
}

// Whether these change anything shows only in a run.
static void propose_experiments(const Advisor *advisor) {
    static const char *const bucket_caps[] = {"1MiB", "5MiB", "25MiB", "100MiB"};
    const Settings *settings = &advisor->schedule->settings;
    bool regroups = can_regroup(advisor->schedule);
    propose_network(advisor, advisor->uses[USE_TRANSFER] + advisor->uses[USE_SHARING]);
    if (!settings->wire_element && settings->compression == 1) {
        add_setting(advisor, propose(advisor, advisor->reducing / 2, "gradients sent as fp16"), phrase("compression"),
                    phrase("fp16"));
    }
    for (size_t i = 0; i < COUNT_OF(bucket_caps) && regroups; i++) {
        add_setting(advisor, propose(advisor, advisor->reducing, "other buckets"), phrase("bucket_cap"),
                    phrase("%s", bucket_caps[i]));
    }
    add_setting(advisor, propose(advisor, settings->launch_blocking, "no CUDA_LAUNCH_BLOCKING"),
                phrase("launch_blocking"), phrase("no"));
}

static void propose_changes(const Advisor *advisor) {
    const Schedule *schedule = advisor->schedule;
    const double *uses = advisor->uses;
    if (advisor->timing->stragglers.count) {
        propose_cure(advisor);
    }
    propose_halving(advisor, SCALE_COMM, uses[USE_TRANSFER] + uses[USE_SHARING], "transfers twice as fast");
    if (computes_on_host(advisor)) {
        propose_halving(advisor, SCALE_CPU, uses[USE_COMPUTE] + uses[USE_HOST], "compute twice as fast");
    } else {
        propose_halving(advisor, SCALE_COMPUTE, uses[USE_COMPUTE] + uses[USE_COPY] + uses[USE_DELAY],
                        "kernels twice as fast");
        propose_halving(advisor, SCALE_CPU, uses[USE_HOST], "the host twice as fast");
    }
    add_setting(advisor,
                propose(advisor, schedule->recorded ? 0 : uses[USE_LAUNCH], "no launch time, as in a CUDA graph"),
                phrase("launch"), phrase("0us"));
    if (advisor->repeats) {
        propose_experiments(advisor);
    }
}

static bool try_change(void *context, size_t index, Arena *scratch, Error *error) {
    (void)scratch;
    const Advisor *advisor = context;
    Gain *gain = &advisor->slowness->gains.items[index];
    Schedule changed;
    Timing timing = {0};
    Report report = {0};
    bool ran = vary_schedule(advisor->schedule, &gain->settings, &changed, error) &&
               run_under(&changed, advisor->conditions, &timing, &report, NULL, error) && timing.finished;
    if (ran) {
        gain->time = timing.metrics.total;
        gain->step = timing.step;
        gain->pace = timing.pace;
        gain->basis = timing.basis;
    }
    timing_free(&timing);
    report_free(&report);
    schedule_free(&changed);
    return true;
}

// All are judged by one figure, so that they can be compared.
static void measure_gains(const Timing *timing, Slowness *slowness) {
    bool by_pace = runs_ahead(timing->step, timing->pace);
    vec_each (gain, &slowness->gains) {
        by_pace |= runs_ahead(gain->step, gain->pace);
    }
    Time before = timing->step == NONE ? timing->metrics.total : by_pace ? timing->pace : timing->step;
    vec_each (gain, &slowness->gains) {
        gain->time = timing->step == NONE ? gain->time : by_pace ? gain->pace : gain->step;
        gain->gain = gain->time == NONE ? 0 : 1 - (double)gain->time / (double)MAX(before, 1);
    }
}

// Ties go to the one that was proposed first. Each kind of change stays once.
static void keep_largest_gains(Slowness *slowness) {
    Gain *gains = slowness->gains.items;
    size_t kept = 0;
    for (; kept < MIN(slowness->gains.count, GAINS_KEPT); kept++) {
        size_t best = kept;
        for (size_t i = kept; i < slowness->gains.count; i++) {
            best = gains[i].gain > gains[best].gain ? i : best;
        }
        if (gains[best].gain < WORTH_TELLING) {
            break;
        }
        Gain largest = gains[best];
        for (; best > kept; best--) {
            gains[best] = gains[best - 1];
        }
        gains[kept] = largest;
        for (size_t i = kept + 1; i < slowness->gains.count; i++) {
            gains[i].gain = gains[i].change == largest.change ? 0 : gains[i].gain;
        }
    }
    for (; slowness->gains.count > kept; slowness->gains.count--) {
        vec_free(&vec_last(&slowness->gains).settings);
    }
}

static double span_of_steps(const Schedule *schedule, const Timing *timing) {
    Totals totals = timing_totals(schedule, timing);
    double steps = (double)timing->pace * totals.steps / MAX(totals.ranks, 1);
    return steps > 0 ? MIN(steps, (double)timing->metrics.total) : (double)timing->metrics.total;
}

void find_gains(const Schedule *schedule, Conditions conditions, const Timing *timing, Slowness *slowness) {
    Advisor advisor = {.schedule = schedule,
                       .timing = timing,
                       .conditions = conditions,
                       .slowness = slowness,
                       .span = span_of_steps(schedule, timing),
                       .repeats = timing->statements <= MOST_STATEMENTS_REPEATED};
    vec_each (stretch, &slowness->path) {
        double part = (double)stretch->time / advisor.span;
        bool reduces = op_info(stretch->operation)->reduces && !has_root(stretch->operation);
        advisor.uses[stretch->use] += part;
        advisor.reducing += stretch->group != NONE && reduces ? part : 0;
    }
    advisor.conditions.record = NULL;
    propose_changes(&advisor);
    if (advisor.repeats) {
        Error ignored; // A change that the input refuses gains nothing.
        parallel_for(slowness->gains.count, try_change, &advisor, &ignored);
        measure_gains(timing, slowness);
    }
    keep_largest_gains(slowness);
}
