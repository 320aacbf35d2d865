// Does the run bear the prediction out?
#include <math.h>

#include "validate/validation.h"

const char *agreement_name(Agreement agreement) {
    static const char *const names[] = {"agrees", "allowed", "disagrees", "undecided"};
    return names[agreement];
}

static void decide(Validation *validation, Agreement agreement, const char *comparison) {
    validation->agreement = agreement;
    validation->comparison = comparison;
}

static bool is_known(const FinalPosition *standing) {
    return standing->end == RANK_ENDED || standing->end == RANK_STOPPED;
}

bool stopped_as_predicted(const Validation *validation, int rank) {
    return is_known(&validation->standings[rank]) &&
           validation->standings[rank].stop == validation->forecast.stops[rank].likely;
}

// Waiting is monotone, so a rank gets at least as far as in the restrictive run and no further than in the permissive.
static void find_misplaced(Validation *validation) {
    for (int rank = 0; rank < validation->team.world; rank++) {
        const ForecastStop *bounds = &validation->forecast.stops[rank];
        const FinalPosition *standing = &validation->standings[rank];
        if (is_known(standing) && (standing->stop < bounds->earliest || standing->stop > bounds->latest)) {
            vec_push(&validation->misplaced, rank);
        }
    }
}

static bool predicts(const Report *report, FindingKind kind) {
    vec_each (finding, &report->findings) {
        if (finding->kind == kind) {
            return true;
        }
    }
    return false;
}

// Threads go their own way, unless a witness leads them.
static bool is_bound_to_fail(const Validation *validation) {
    const Forecast *forecast = &validation->forecast;
    const Witness *witness = validation->request.witness;
    return forecast->check.verdict == VERDICT_FAIL ||
           (forecast->must_stick && (witness || !validation->plan.has_threads)) ||
           (witness && witness->late.pass && predicts(&forecast->likely, FINDING_ORDER));
}

static void compare_finish(Validation *validation) {
    const Forecast *forecast = &validation->forecast;
    if (forecast_times_out(forecast) && !forecast->must_stick && timing_obstacle(validation)) {
        decide(validation, AGREEMENT_UNDECIDED,
               "a timeout was predicted, but communication takes other times here than on the cluster");
    } else if (is_bound_to_fail(validation)) {
        decide(validation, AGREEMENT_DISAGREES, "the run was predicted to fail for certain, and it finished");
    } else if (forecast->check.verdict == VERDICT_OK) {
        decide(validation, AGREEMENT_AGREES, "it was predicted to finish");
    } else {
        decide(validation, AGREEMENT_ALLOWED, "this run went well, which does not show that every run will");
    }
}

static void compare_hang(Validation *validation, Agreement at_best) {
    bool exact = true;
    for (int rank = 0; rank < validation->team.world; rank++) {
        exact &= stopped_as_predicted(validation, rank);
    }
    if (!validation->plan.has_threads) {
        find_misplaced(validation);
    }
    if (validation->misplaced.count) {
        decide(validation, AGREEMENT_DISAGREES,
               arena_format(&validation->arena, "a hang was predicted, but %s stopped elsewhere",
                            ranks_phrase(&validation->misplaced).text));
    } else {
        decide(validation, at_best,
               exact ? "every rank stopped where predicted"
                     : "the run did not take the most likely course, but one that the prediction leaves open");
    }
}

static void compare_failure(Validation *validation) {
    const Forecast *forecast = &validation->forecast;
    Outcome outcome = validation->outcome;
    Agreement at_best = is_bound_to_fail(validation) ? AGREEMENT_AGREES : AGREEMENT_ALLOWED;
    bool order_is_open = validation->plan.has_threads && forecast->check.verdict != VERDICT_OK;
    if (outcome == OUTCOME_TIMEOUT && forecast_times_out(forecast)) {
        decide(validation, AGREEMENT_AGREES, "the timeout was predicted");
    } else if (outcome == OUTCOME_RACE) {
        decide(validation, AGREEMENT_AGREES, "the race was predicted, and a delay brought it out");
    } else if (outcome == OUTCOME_OUT_OF_ORDER) {
        bool foreseen = forecast->check.verdict != VERDICT_OK;
        decide(validation, foreseen ? at_best : AGREEMENT_DISAGREES,
               foreseen ? "nothing keeps the ranks in that order" : "the order was predicted to hold");
    } else if (forecast->mismatch && outcome != OUTCOME_CRASH) {
        decide(validation, at_best, "a mismatch was predicted, which can end in a hang, an error or wrong data");
    } else if (outcome == OUTCOME_ERROR || outcome == OUTCOME_CRASH) {
        decide(validation, AGREEMENT_UNDECIDED, "the run broke off before it could show anything");
    } else if (outcome == OUTCOME_WRONG_DATA ? order_is_open : order_is_open && !forecast->can_stick) {
        decide(validation, AGREEMENT_ALLOWED, "the threads ran in one of the orders that fail");
    } else if (!forecast->can_stick) {
        decide(validation, AGREEMENT_DISAGREES, "the run was predicted to finish, and it failed");
    } else if (outcome == OUTCOME_WRONG_DATA) {
        decide(validation, AGREEMENT_DISAGREES, "a hang was predicted, and no mismatch");
    } else {
        compare_hang(validation, at_best);
    }
}

const char *timing_obstacle(const Validation *validation) {
    const Team *team = &validation->team;
    if (!validation->plan.meetings.count && team->ranks_per_gpu <= 1) {
        return NULL;
    }
    if (team->ranks_per_gpu > 1) {
        return "The ranks take turns on a shared GPU and talk through sockets. That shows hangs, matching and the "
               "order "
               "of streams, and nothing about time.";
    }
    if (team->launch.backend == HARNESS_MPI && validation->plan.schedule->settings.cluster.gpu != GPU_NONE) {
        return "The predicted times are for GPUs, and the measured ones are MPI's. To compare them, calibrate these "
               "machines with 'lockstep validate --sweep -o FILE', and add --cluster FILE.";
    }
    return NULL;
}

static void compare_times(Validation *validation) {
    const double tolerance = 0.1;
    const Time noise = 500 * MICROSECOND;
    const Measurement *measurement = &validation->measurement;
    const Timing *timing = &validation->forecast.timing;
    bool steps = measurement->step != NONE && timing->step != NONE;
    double measured = (double)(steps ? measurement->step : measurement->typical->total);
    double predicted = (double)(steps ? timing->step : timing->metrics.total);
    double difference = fabs(predicted - measured);
    validation->timing_comparison = timing_obstacle(validation);
    if (validation->timing_comparison) {
        return;
    }
    bool close = difference <= tolerance * measured || difference <= noise;
    validation->timing_agreement = close ? AGREEMENT_AGREES : AGREEMENT_DISAGREES;
    validation->timing_comparison = arena_format(
        &validation->arena, "the predicted %s is %.1f%% too %s%s", steps ? "step" : "run",
        100 * difference / MAX(measured, 1), predicted > measured ? "long" : "short",
        close || !validation->plan.meetings.count ? "" : "; 'lockstep validate --sweep' calibrates the cluster");
}

void judge_agreement(Validation *validation) {
    validation->timing_agreement = AGREEMENT_UNDECIDED;
    if (validation->verdict == VERDICT_UNKNOWN) {
        decide(validation, AGREEMENT_UNDECIDED, "the run did not come to an end");
    } else if (validation->verdict == VERDICT_OK) {
        compare_finish(validation);
    } else {
        compare_failure(validation);
    }
    if (validation->verdict == VERDICT_OK && validation->measurement.typical && validation->forecast.timing.finished &&
        !validation->race) {
        compare_times(validation);
    }
    if (validation->outcome == OUTCOME_HANG && validation->agreement == AGREEMENT_DISAGREES &&
        validation->request.deadline) {
        vec_push(&validation->notes,
                 "Under a short --deadline, a slow operation can look like a hang. Leave it out to be sure.");
    }
    if (validation->plan.has_gloo && validation->team.launch.backend == HARNESS_NCCL) {
        vec_push(&validation->notes,
                 "Gloo's operations only met at rank 0 and carried no data, so their times mean nothing.");
    }
}
