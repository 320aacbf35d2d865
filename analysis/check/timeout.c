// Runs that would finish, if the watchdog let them.
#include "analysis/search/explore.h"
#include "analysis/standstill/diagnosis.h"
#include "analysis/trials/sample.h"

// The next whole second, or for a short one the next millisecond.
static Time limit_that_would_do(Time longest) {
    Time step = longest >= SECOND ? SECOND : MILLISECOND;
    return (longest / step + 1) * step;
}

static void advise(Report *report, Finding *finding, const Timeout *timeout, Time longest) {
    finding->timeout_needed = limit_that_would_do(longest);
    bool seconds = finding->timeout_needed >= SECOND;
    finding->setting =
        report_text(report, "timeout=%lld%s", (long long)(finding->timeout_needed / (seconds ? SECOND : MILLISECOND)),
                    seconds ? "s" : "ms");
    finding->advice = report_text(
        report, "This wait is no deadlock: with %s it ends. Pass a longer timeout to init_process_group, or %s.",
        finding->setting,
        timeout->expired.count && timeout->last.count
            ? "move the slow work to a background thread, or share it among the ranks"
            : "synchronise now and then, since the watchdog counts from when the host issues an operation");
}

Finding *explain_timeout(const Schedule *schedule, const Metrics *metrics, Report *report) {
    const Timeout *timeout = &metrics->timeout;
    const Group *group = &schedule->groups.items[timeout->group];
    Phrase what = describe_operation(&timeout->operation, group);
    Finding *finding = report_add(report, FINDING_TIMEOUT, timeout->fires_at);
    finding->group = group->name;
    finding->heading =
        report_text(report, "Operation #%lld on %s", (long long)timeout->number + 1, describe_group(report, group));
    ranks_add_all(&finding->culprits, &timeout->culprits);
    ranks_add_all(&finding->waiting, &timeout->expired);
    ranks_add_all(&finding->absent, &timeout->last);
    vec_each (rank, &timeout->expired) {
        finding_add_row(report, finding, *rank, phrase("%s, past the limit", what.text).text, timeout->operation.site);
    }
    Phrase late = phrase("%s, last to come", describe_operation(&timeout->late_operation, group).text);
    vec_each (rank, &timeout->last) {
        finding_add_row(report, finding, *rank, late.text, timeout->late_operation.site);
    }
    vec_each (rank, &timeout->culprits) {
        if (!ranks_contain(&timeout->last, *rank)) {
            finding_add_row(report, finding, *rank, "holding up the last to come", NULL);
        }
    }
    Phrase cause =
        timeout->culprits.count ? phrase(", waiting for %s", ranks_phrase(&timeout->culprits).text) : (Phrase){""};
    if (!timeout->expired.count) {
        cause = phrase(", most of it behind the earlier GPU work of %s", ranks_phrase(&timeout->last).text);
    }
    finding->message = report_text(report, "%s takes %s from its issue%s, and the watchdog fires after %s", what.text,
                                   format_time(timeout->waited).text, cause.text, format_time(timeout->limit).text);
    advise(report, finding, timeout, metrics->longest_operation);
    return finding;
}

typedef struct {
    const Schedule *schedule;
    int tried, fired;
    int64_t statements;
    Time longest_operation;
    Time longest_run;
    Tape tape;
    bool tries_short_cut; // Until it first has no answer.

    Trial first_fired;
    Witness witness; // Of that run.
} TimeoutSampler;

// A rank that is late in one draw and not in the next is no culprit.
static void keep_common(Ranks *ranks, const Ranks *others) {
    size_t kept = 0;
    vec_each (rank, ranks) {
        if (ranks_contain(others, *rank)) {
            ranks->items[kept++] = *rank;
        }
    }
    ranks->count = kept;
}

static void count_run(TimeoutSampler *sampler, int64_t statements, Time total, Time longest_operation) {
    sampler->tried++;
    sampler->statements += statements;
    sampler->longest_run = MAX(sampler->longest_run, total);
    sampler->longest_operation = MAX(sampler->longest_operation, longest_operation);
}

// The short cut names no culprits, so it can stand for a run that times out only once nobody is left to blame.
static bool try_short_cut(TimeoutSampler *sampler, Draws draws) {
    SampledRun run;
    if (!sampler->tries_short_cut || sampler->first_fired.metrics.timeout.culprits.count) {
        return false;
    }
    Conditions conditions = {.resolution = MOST_LIKELY, .draws = draws};
    if (!sample_in_order(sampler->schedule, &sampler->tape, conditions, &run) || !run.finished) {
        sampler->tries_short_cut = false;
        return false;
    }
    if (run.times_out && !sampler->fired) {
        return false;
    }
    count_run(sampler, run.statements, run.total, run.longest_operation);
    sampler->fired += run.times_out;
    return true;
}

static bool try_draws(TimeoutSampler *sampler, Draws draws, Error *error) {
    if (try_short_cut(sampler, draws)) {
        return true;
    }
    Trial trial;
    Witness witness = {.resolution = MOST_LIKELY, .times = draws};
    Conditions conditions = {.resolution = MOST_LIKELY, .draws = draws, .record = &witness};
    bool sound = trial_run(sampler->schedule, conditions, &trial, error);
    if (sound && !trial.finished) {
        // That it may hang is reported elsewhere. The watchdog is judged on a run that gets through.
        trial_free(&trial);
        witness.resolution = conditions.resolution = PERMISSIVE;
        sound = trial_run(sampler->schedule, conditions, &trial, error);
    }
    count_run(sampler, trial.statements, trial.metrics.total, trial.metrics.longest_operation);
    bool fired = sound && trial.metrics.timeout.fires_at;
    if (fired && !sampler->fired++) {
        sampler->first_fired = trial;
        sampler->witness = witness;
    } else {
        witness_free(&witness);
        if (fired) {
            keep_common(&sampler->first_fired.metrics.timeout.culprits, &trial.metrics.timeout.culprits);
        }
        trial_free(&trial);
    }
    return sound;
}

static bool try_extreme(TimeoutSampler *sampler, Draws draws, Error *error) {
    Draws flipped = draws;
    flipped.flips_shared = true;
    return try_draws(sampler, draws, error) &&
           (!shared_extremes_are_guessed(sampler->schedule) || try_draws(sampler, flipped, error));
}

// A wait is longest when its rank's host is quick and all else is slow, or when one rank alone is slow.
static bool try_odd_ranks(TimeoutSampler *sampler, int mask, int bits, Error *error) {
    Draws draws = {.extremes = true, .has_odd = true, .odd_mask = mask, .odd_bits = bits};
    Draws quick_hosts = draws;
    quick_hosts.slow = quick_hosts.odd_on_host_only = true;
    return try_extreme(sampler, quick_hosts, error) && try_extreme(sampler, draws, error);
}

// A large schedule is sampled further only while the question is close, and open.
static bool is_worth_more(const TimeoutSampler *sampler) {
    enum { STATEMENT_BUDGET = 10 * 1000 * 1000 };
    bool close = sampler->longest_operation > settings_timeout(&sampler->schedule->settings, false) / 8;
    bool open = sampler->fired == 0 || sampler->fired == sampler->tried;
    return sampler->statements < (close && open ? 10 : 1) * (int64_t)STATEMENT_BUDGET;
}

static bool try_long_waits(TimeoutSampler *sampler, uint64_t seed, Error *error) {
    enum { RANDOM_DRAWS = 64 };
    int world = sampler->schedule->world;
    tape_record(&sampler->tape, sampler->schedule, MOST_LIKELY);
    sampler->tries_short_cut = true;
    bool sound = try_odd_ranks(sampler, 1, 0, error) &&
                 (!is_worth_more(sampler) || try_draws(sampler, (Draws){.extremes = true}, error));
    // Any two ranks differ in some bit, so these few runs set each against every other.
    for (int bit = 1; sound && bit < world && is_worth_more(sampler); bit *= 2) {
        sound = try_odd_ranks(sampler, bit, bit, error) && (bit == 1 || try_odd_ranks(sampler, bit, 0, error));
    }
    for (int i = 0; sound && i < RANDOM_DRAWS && is_worth_more(sampler); i++) {
        sound = try_draws(sampler, (Draws){.seed = seed + i}, error) &&
                (i >= world || try_odd_ranks(sampler, ~0, i, error));
    }
    tape_free(&sampler->tape);
    return sound;
}

static bool times_out(const Trial *trial) {
    return trial->metrics.timeout.fires_at;
}

static const char *what_decides(const Schedule *schedule, const Witness *witness) {
    if (!witness->picks.count && schedule->draws_times) {
        return "how long the drawn times turn out to be";
    }
    return witness->picks.count || !schedule->slots.count ? "which way the choices go" : "which thread gets ahead";
}

// The finding tells of the shortest story, and names only those whom every draw blames.
static bool explain_chance(Check *check, TimeoutSampler *sampler) {
    Report *report = check->report;
    Trial trial = {0};
    bool sound = shorten_witness(check, &sampler->witness, times_out) &&
                 trial_run(check->schedule, conditions_of(&sampler->witness), &trial, check->error);
    if (sound) {
        keep_common(&trial.metrics.timeout.culprits, &sampler->first_fired.metrics.timeout.culprits);
        trial.metrics.longest_operation = sampler->longest_operation;
        explain_timeout(check->schedule, &trial.metrics, report)->open_point =
            what_decides(check->schedule, &sampler->witness);
        check->deviations = MAX(check->deviations, sampler->witness.picks.count);
        check->threads_decide |=
            !sampler->witness.picks.count && !check->schedule->draws_times && check->schedule->slots.count;
        tell_story(check->schedule, &sampler->witness, NULL, report, report->findings.count - 1);
        report_may_fail(report);
        check->chance_times_out = true;
    }
    trial_free(&trial);
    return sound;
}

bool check_timeouts(Check *check) {
    const Schedule *schedule = check->schedule;
    Report *report = check->report;
    Error *error = check->error;
    TimeoutSampler sampler = {.schedule = schedule};
    bool sound = try_extreme(&sampler, (Draws){.extremes = true, .slow = true}, error);
    // No wait is longer than the slowest run, give or take the order of things.
    bool order_is_open = schedule->choices.count || schedule->slots.count;
    bool draws_matter = (schedule->draws_times || order_is_open) &&
                        sampler.longest_run * (order_is_open ? 2 : 1) > settings_timeout(&schedule->settings, false);
    if (sound && draws_matter) {
        sound = try_long_waits(&sampler, check->request.seed, error);
    }
    if (sound && sampler.fired == sampler.tried) {
        sampler.first_fired.metrics.longest_operation = sampler.longest_operation;
        explain_timeout(schedule, &sampler.first_fired.metrics, report);
        report->verdict = VERDICT_FAIL;
    } else if (sound && sampler.fired) {
        sound = explain_chance(check, &sampler);
    }
    if (sound && draws_matter && (sampler.fired == 0 || sampler.fired == sampler.tried)) {
        report->incomplete = true;
        report_note(report,
                    "The watchdog was judged on %d runs, chosen to make waits long, and not on all. The longest "
                    "operation took %s.",
                    sampler.tried, format_time(sampler.longest_operation).text);
    }
    trial_free(&sampler.first_fired);
    witness_free(&sampler.witness);
    return sound;
}
