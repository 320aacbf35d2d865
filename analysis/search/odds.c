// How often a run fails: from the search where that has settled it, and otherwise from random runs. Where failures
// are too rare to turn up, the rare branches are taken more often and each run is weighted to make up for that.
#include <gsl/gsl_cdf.h>
#include <math.h>

#include "analysis/search/explore.h"
#include "analysis/trials/sample.h"
#include "base/parallel.h"

enum { RUNS_A_JOB = 8, MOST_JOBS = 256, LEAST_FAILURES = 30 };

// Half the interval, as a share of the estimate. At the aim, four standard errors are within the promise.
static const double AIMED_PRECISION = 0.049;
static const double PROMISED_PRECISION = 0.1;
static const double CONFIDENCE = 0.95;

typedef struct {
    int64_t runs, failures, work, short_cuts;
    double sum, squares;   // Of the failures' weights.
    int64_t first_failure; // Its number, if there is one.
} SampleTally;

typedef struct {
    Check *check;
    const Schedule *schedule;
    Resolution resolution;
    bool counts_hangs, counts_timeouts;
    double *boosts; // Or NULL.
    bool is_boosted;
    Tape tape;
    int64_t first_run;
    int runs_a_job;
    SampleTally total;
    SampleTally jobs[MOST_JOBS];
} Sampling;

static Conditions conditions_for(const Sampling *sampling, int64_t run) {
    uint64_t seed = hash_mix(sampling->check->request.seed) + (uint64_t)run;
    return (Conditions){.resolution = sampling->resolution, .draws = {.seed = seed, .boosts = sampling->boosts}};
}

// In statements, of which starting a run is worth some.
static int64_t work_of(const Schedule *schedule, const SampledRun *sample) {
    enum { SHORT_CUT_GAIN = 4 };
    return (sample->statements + 100 + 10 * (int64_t)schedule->threads.count) /
           (sample->took_short_cut ? SHORT_CUT_GAIN : 1);
}

static void sampling_free(Sampling *sampling) {
    free(sampling->boosts);
    tape_free(&sampling->tape);
}

static bool take_sample(const Sampling *sampling, int64_t run, SampledRun *sample, Error *error) {
    enum { VAIN_TRIES = 16 };
    Conditions conditions = conditions_for(sampling, run);
    return sampling->total.runs >= VAIN_TRIES && !sampling->total.short_cuts
               ? sample_in_engine(sampling->schedule, conditions, sample, error)
               : sample_run(sampling->schedule, &sampling->tape, conditions, sample, error);
}

static bool sample_some(void *context, size_t job, Arena *scratch, Error *error) {
    (void)scratch;
    Sampling *sampling = context;
    SampleTally *tally = &sampling->jobs[job];
    bool sound = true;
    *tally = (SampleTally){0};
    for (; sound && tally->runs < sampling->runs_a_job; tally->runs++) {
        int64_t run = sampling->first_run + (int64_t)job * sampling->runs_a_job + tally->runs;
        SampledRun sample;
        sound = take_sample(sampling, run, &sample, error);
        tally->short_cuts += sample.took_short_cut;
        if (sample.finished ? sampling->counts_timeouts && sample.times_out : sampling->counts_hangs) {
            tally->first_failure = tally->failures++ ? tally->first_failure : run;
            tally->sum += sample.weight;
            tally->squares += sample.weight * sample.weight;
        }
        tally->work += work_of(sampling->schedule, &sample);
    }
    return sound;
}

static int64_t work_budget(const Sampling *sampling) {
    return search_budget(&sampling->check->request) / 100;
}

// Half as many runs again, within the budget.
static bool sample_more(Sampling *sampling) {
    SampleTally *total = &sampling->total;
    int64_t wanted = MAX(total->runs / 2, 2);
    if (total->runs) {
        wanted = MIN(MAX(wanted, 32), (work_budget(sampling) - total->work) * total->runs / total->work + 1);
    }
    sampling->runs_a_job = wanted >= 4 * RUNS_A_JOB ? RUNS_A_JOB : 1;
    size_t jobs = MIN(wanted / sampling->runs_a_job, MOST_JOBS);
    if (!parallel_for(jobs, sample_some, sampling, sampling->check->error)) {
        return false;
    }
    for (const SampleTally *tally = sampling->jobs; tally < sampling->jobs + jobs; tally++) {
        total->first_failure = total->failures ? total->first_failure : tally->first_failure;
        total->runs += tally->runs;
        total->failures += tally->failures;
        total->short_cuts += tally->short_cuts;
        total->work += tally->work;
        total->sum += tally->sum;
        total->squares += tally->squares;
    }
    sampling->first_run += (int64_t)jobs * sampling->runs_a_job;
    progress_show(sampling->check->request.progress, "sampling: %lld of %lld runs fail", (long long)total->failures,
                  (long long)total->runs);
    return true;
}

// So that a run has about `deviations` rare branches, shared evenly among the choices.
static bool boost(Sampling *sampling, size_t deviations) {
    const Schedule *schedule = sampling->schedule;
    Trial trial;
    bool sound = trial_run(schedule, conditions_for(sampling, 0), &trial, sampling->check->error);
    Outlook outlook;
    outlook_init(&outlook, schedule, (Focus){0});
    double choices = 0;
    vec_each (at, &schedule->choices) {
        choices += schedule->programs.items[0].statements[*at].kind == STMT_MAYBE &&
                   (sampling->counts_timeouts || outlook.matters[*at]);
    }
    sampling->boosts = memory_zeroed(schedule->choices.count, sizeof(double));
    for (size_t choice = 0; sound && choices && choice < schedule->choices.count; choice++) {
        double share = (double)MAX(deviations, 1) / choices / (double)MAX(trial.draws_made.items[choice], 1);
        sampling->boosts[choice] =
            sampling->counts_timeouts || outlook.matters[schedule->choices.items[choice]] ? MIN(share, 0.5) : 0;
    }
    sampling->is_boosted = choices > 0;
    outlook_free(&outlook);
    trial_free(&trial);
    return sound;
}

bool sample_for_hang(Check *check, const Schedule *schedule, Resolution resolution, Witness *witness, bool *found) {
    *found = false;
    if (!schedule->choices.count) {
        return true;
    }
    Sampling sampling = {.check = check, .schedule = schedule, .resolution = resolution, .counts_hangs = true};
    bool sound = boost(&sampling, 2);
    tape_record(&sampling.tape, schedule, resolution);
    while (sound && !sampling.total.failures && sampling.total.work < work_budget(&sampling) / 8) {
        sound = sample_more(&sampling);
    }
    *found = sound && sampling.total.failures;
    if (*found) {
        Conditions conditions = conditions_for(&sampling, sampling.total.first_failure);
        Trial trial;
        *witness = (Witness){.resolution = resolution, .times.seed = conditions.draws.seed};
        conditions.record = witness;
        sound = trial_run(schedule, conditions, &trial, check->error);
        trial_free(&trial);
    }
    sampling_free(&sampling);
    return sound;
}

bool sample_open_points(Check *check) {
    enum { MOST_RUNS = 2000 };
    Sampling sampling = {.check = check, .schedule = check->schedule};
    bool sound = boost(&sampling, 1);
    int64_t work = 0;
    tape_record(&sampling.tape, check->schedule, RESTRICTIVE);
    for (int run = 0; sound && !check->points_decide && run < MOST_RUNS && work < work_budget(&sampling) / 16; run++) {
        Conditions conditions = conditions_for(&sampling, run);
        SampledRun restrictive;
        SampledRun permissive = {0};
        conditions.resolution = RESTRICTIVE;
        sound = sample_run(check->schedule, &sampling.tape, conditions, &restrictive, check->error);
        conditions.resolution = PERMISSIVE;
        sound = sound && (restrictive.finished ||
                          sample_run(check->schedule, &(Tape){0}, conditions, &permissive, check->error));
        check->points_decide = permissive.finished;
        work += work_of(check->schedule, &restrictive) + work_of(check->schedule, &permissive);
    }
    sampling_free(&sampling);
    return sound;
}

// Wilson's interval where all runs weigh the same, and otherwise the normal one.
static Odds odds_of(const Sampling *sampling) {
    const SampleTally *tally = &sampling->total;
    double runs = (double)tally->runs;
    double failures = (double)tally->failures;
    double z = gsl_cdf_ugaussian_Qinv((1 - CONFIDENCE) / 2);
    Odds odds = {.known = true, .probability = failures ? MIN(tally->sum / runs, 1) : NAN, .samples = tally->runs};
    if (!failures || (tally->sum == failures && tally->squares == failures)) {
        double middle = (failures + z * z / 2) / (runs + z * z);
        double margin = z / (runs + z * z) * sqrt(failures * (runs - failures) / runs + z * z / 4);
        odds.low = failures ? middle - margin : 0;
        odds.high = MIN(middle + margin, 1);
        return odds;
    }
    double variance = MAX(tally->squares / runs - odds.probability * odds.probability, 0) / MAX(runs - 1, 1);
    double margin = z * sqrt(variance);
    odds.low = MAX(odds.probability - margin, 0);
    odds.high = MIN(odds.probability + margin, 1);
    return odds;
}

static bool is_precise(const Sampling *sampling, double precision) {
    if (sampling->total.failures < LEAST_FAILURES) {
        return false;
    }
    Odds odds = odds_of(sampling);
    return odds.high - odds.low <= 2 * precision * odds.probability;
}

// A quarter of the budget shows whether the rest could give failures enough to count.
static bool is_worth_more(const Sampling *sampling) {
    const SampleTally *total = &sampling->total;
    int64_t budget = work_budget(sampling);
    return !is_precise(sampling, AIMED_PRECISION) &&
           total->work < (4 * total->failures < LEAST_FAILURES ? budget / 4 : budget);
}

static bool estimate(Check *check) {
    enum { PILOT_RUNS = 48 };
    Sampling sampling = {.check = check,
                         .schedule = check->schedule,
                         .resolution = check->may_hang ? check->hanging : MOST_LIKELY,
                         .counts_hangs = check->may_hang,
                         .counts_timeouts = check->chance_times_out};
    SampleTally *total = &sampling.total;
    bool sound = true;
    tape_record(&sampling.tape, sampling.schedule, sampling.resolution);
    while (sound && total->runs < PILOT_RUNS && total->work < work_budget(&sampling) / 4) {
        sound = sample_more(&sampling);
    }
    if (sound && total->failures * 4 < total->runs) {
        sound = boost(&sampling, check->deviations);
        *total = sampling.is_boosted ? (SampleTally){0} : *total;
    }
    while (sound && is_worth_more(&sampling)) {
        sound = sample_more(&sampling);
    }
    if (sound && (total->failures || !sampling.is_boosted)) {
        check->report->odds = odds_of(&sampling);
    }
    if (sound && !is_precise(&sampling, PROMISED_PRECISION)) {
        report_note(check->report,
                    "The budget ended the sampling after %lld runs, before the odds were known to a tenth of their "
                    "value. --budget raises it.",
                    (long long)total->runs);
    }
    sampling_free(&sampling);
    return sound;
}

static bool work_out_odds(Check *check) {
    bool chance_hangs = check->may_hang && check->schedule->choices.count && check->least < 1;
    bool settled = check->most - check->least <= 1e-3 * check->least;
    if (check->threads_decide || (check->may_hang && !chance_hangs)) {
        return true;
    }
    if (chance_hangs && settled && !check->chance_times_out) {
        double probability = MIN((check->least + check->most) / 2, 1);
        check->report->odds =
            (Odds){.known = true, .probability = probability, .low = probability, .high = probability};
        return true;
    }
    return (!chance_hangs && !check->chance_times_out) || estimate(check);
}

static bool has_hazard(const Report *report) {
    vec_each (finding, &report->findings) {
        if (finding->kind > FINDING_TIMEOUT) {
            return true;
        }
    }
    return false;
}

// Nothing tells how often an open point or a race goes badly, so beside one the odds are only a note.
bool find_odds(Check *check) {
    Report *report = check->report;
    if (!work_out_odds(check)) {
        return false;
    }
    if (!check->points_decide && !has_hazard(report)) {
        return true;
    }
    if (report->odds.known && !isnan(report->odds.probability)) {
        report_note(
            report,
            check->hanging.unlucky
                ? "If what it depends on goes the unlucky way, a run fails with probability %s%.3g."
                : "Chance alone makes a run fail with probability %s%.3g. More can fail, in ways that have no odds.",
            report->odds.samples ? "about " : "", report->odds.probability);
    }
    report->odds = (Odds){0};
    return true;
}
