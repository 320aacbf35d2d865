// Runs that would finish, if the watchdog let them.
#include "analysis/diagnosis.h"
#include "analysis/passes.h"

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
        report, "This is no deadlock: with %s it finishes. Pass a longer timeout to init_process_group, or %s.",
        finding->setting,
        timeout->culprits.count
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
        report_text(report, "Operation #%lld on %s", (long long)timeout->number + 1, describe_group(group).text);
    ranks_add_all(&finding->culprits, &timeout->culprits);
    ranks_add_all(&finding->waiting, &timeout->expired);
    ranks_add_all(&finding->absent, &timeout->last);
    vec_each (rank, &timeout->expired) {
        finding_add_row(report, finding, *rank, phrase("%s, times out", what.text).text, timeout->operation.site);
    }
    Phrase late = phrase("%s, comes last", describe_operation(&timeout->late_operation, group).text);
    vec_each (rank, &timeout->last) {
        finding_add_row(report, finding, *rank, late.text, timeout->late_operation.site);
    }
    vec_each (rank, &timeout->culprits) {
        if (!ranks_contain(&timeout->last, *rank)) {
            finding_add_row(report, finding, *rank, "holds up the last to come", NULL);
        }
    }
    Phrase cause =
        timeout->culprits.count ? phrase(", waiting for %s", ranks_phrase(&timeout->culprits).text) : (Phrase){""};
    finding->message = report_text(report, "%s takes %s from its issue%s, and the watchdog fires after %s", what.text,
                                   format_time(timeout->waited).text, cause.text, format_time(timeout->limit).text);
    advise(report, finding, timeout, metrics->longest_operation);
    return finding;
}

typedef struct {
    const Schedule *schedule;
    int tried, fired;
    int64_t statements;
    Time longest;
    Time longest_run;
    int longest_waiter;
    Trial first_fired;
} Sampler;

static bool sample(Sampler *sampler, Draws draws, Error *error) {
    Trial trial;
    bool sound = trial_run(sampler->schedule, (Conditions){.resolution = MOST_LIKELY, .draws = draws}, &trial, error);
    if (sound && !trial.finished) {
        // That it may hang is reported elsewhere. The watchdog is judged on a run that gets through.
        trial_free(&trial);
        sound = trial_run(sampler->schedule, (Conditions){.resolution = PERMISSIVE, .draws = draws}, &trial, error);
    }
    sampler->tried++;
    sampler->statements += trial.statements;
    sampler->longest_run = MAX(sampler->longest_run, trial.metrics.total);
    if (trial.metrics.longest_operation > sampler->longest) {
        sampler->longest = trial.metrics.longest_operation;
        sampler->longest_waiter = trial.metrics.longest_waiter;
    }
    if (sound && trial.metrics.timeout.fires_at && !sampler->fired++) {
        sampler->first_fired = trial;
    } else {
        trial_free(&trial);
    }
    return sound;
}

static bool has_budget(const Sampler *sampler) {
    enum { STATEMENT_BUDGET = 10 * 1000 * 1000 };
    return sampler->statements < STATEMENT_BUDGET && (sampler->fired == 0 || sampler->fired == sampler->tried);
}

// A wait is longest when its rank is quick and the others are slow, or when one other is slow. Random draws
// then look for what the extremes miss.
static bool sample_draws(Sampler *sampler, uint64_t seed, Error *error) {
    enum { RANKS_TRIED = 32, RANDOM_DRAWS = 64 };
    int world = sampler->schedule->world;
    bool sound = sample(sampler, (Draws){true, 0, NONE, 0}, error) &&
                 sample(sampler, (Draws){true, 1, sampler->longest_waiter, 0}, error);
    for (int i = 0; sound && i < 2 * MIN(world, RANKS_TRIED) && has_budget(sampler); i++) {
        int rank = world <= RANKS_TRIED ? i / 2 : (int)((int64_t)(i / 2) * (world - 1) / (RANKS_TRIED - 1));
        sound = sample(sampler, (Draws){true, i % 2, rank, 0}, error);
    }
    for (int i = 0; sound && i < RANDOM_DRAWS && has_budget(sampler); i++) {
        sound = sample(sampler, (Draws){.seed = seed + i}, error);
    }
    return sound;
}

bool check_timeouts(const Schedule *schedule, uint64_t seed, Report *report, Error *error) {
    Sampler sampler = {.schedule = schedule};
    bool sound = sample(&sampler, (Draws){true, 1, NONE, 0}, error);
    // No wait is longer than the slowest run.
    bool draws_matter = schedule->draws_times && sampler.longest_run > settings_timeout(&schedule->settings, false);
    if (sound && draws_matter) {
        sound = sample_draws(&sampler, seed, error);
    }
    if (sound && sampler.fired) {
        sampler.first_fired.metrics.longest_operation = sampler.longest;
        Finding *finding = explain_timeout(schedule, &sampler.first_fired.metrics, report);
        if (sampler.fired == sampler.tried) {
            report->verdict = VERDICT_FAIL;
        } else {
            finding->open_point = "how long the drawn times turn out to be";
            report_may_fail(report);
        }
    }
    if (sound && draws_matter && (sampler.fired == 0 || sampler.fired == sampler.tried)) {
        report->incomplete = true;
        report_note(
            report,
            "The watchdog was judged on %d draws of the times, the extremes among them. The longest operation took %s.",
            sampler.tried, format_time(sampler.longest).text);
    }
    trial_free(&sampler.first_fired);
    return sound;
}
