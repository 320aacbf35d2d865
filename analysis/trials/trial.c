#include "analysis/trials/trial.h"

#include "analysis/framework/explain.h"
#include "analysis/standstill/diagnosis.h"
#include "analysis/trials/windows.h"
#include "models/costs/sharing.h"

static double find_route(const void *context, int group, const int *ranks, int count, OpKind kind, Loads *loads) {
    const Schedule *schedule = context;
    return route_of(&schedule->settings.cluster, ranks, count, schedule->groups.items[group].on_host, kind, loads);
}

EngineOptions engine_options_for(const Schedule *schedule, Resolution resolution) {
    return (EngineOptions){.serial_gpu = holds_gpu_work_back(schedule, resolution),
                           .overlap_slowdown = schedule->settings.cluster.overlap_slowdown,
                           .find_route = find_route,
                           .route_context = schedule};
}

static RunOutcome attempt(const Schedule *schedule, Conditions conditions, int window, Extras extras, Trial *trial,
                          Error *error) {
    RaceWatch races = {0};
    EngineOptions options = engine_options_for(schedule, conditions.resolution);
    options.races = conditions.shows_buffers ? &races : NULL;
    options.window = window;
    options.follows_path = extras.follows_path;
    options.chronicle = extras.chronicle;
    Execution execution;
    Standstill standstill;
    execution_init(&execution, schedule, conditions);
    if (options.races) {
        race_watch_init(&races, &execution.workload);
    }
    RunOutcome outcome = engine_run(&execution.workload, options, &trial->metrics, &standstill, error);
    if (outcome == RUN_STUCK || outcome == RUN_STUCK_OR_PAUSED) {
        explain_standstill(&(Diagnosis){schedule, &standstill, &trial->report});
    }
    explain_models(&execution, &trial->report);
    trial->finished = outcome == RUN_FINISHED;
    trial->statements = execution.executed;
    trial->out_of_turn = outcome == RUN_OUT_OF_TURN;
    trial->weight = execution.weight;
    for (size_t choice = 0; choice < schedule->choices.count; choice++) {
        vec_push(&trial->draws_made, execution.draws_made[choice]);
    }
    if (options.races) {
        trial->races = races.found;
        race_watch_free(&races);
    }
    standstill_free(&standstill);
    execution_free(&execution);
    return outcome;
}

bool trial_with(const Schedule *schedule, Conditions conditions, Extras extras, Trial *trial, Error *error) {
    const int far_enough = far_window(schedule->world);
    *trial = (Trial){0};
    // A recording is no longer than its files, so its hosts need never be paused.
    for (int window = schedule->recorded ? INT32_MAX : first_window(schedule->world);;) {
        RunOutcome outcome = attempt(schedule, conditions, window, extras, trial, error);
        if (outcome == RUN_BAD_INPUT) {
            return false;
        }
        if (trial->metrics.total >= TIME_MAX) {
            return fail(error, NULL, "the simulated time passes 73 years, which is the limit");
        }
        if (outcome == RUN_FINISHED || outcome == RUN_STUCK || trial->out_of_turn ||
            (trial->report.findings.count && window >= far_enough)) {
            return true;
        }
        window = window > INT32_MAX / 2 ? INT32_MAX : MAX(2 * window, outcome == RUN_STUCK_OR_PAUSED ? far_enough : 0);
        trial_free(trial);
    }
}

bool trial_run(const Schedule *schedule, Conditions conditions, Trial *trial, Error *error) {
    return trial_with(schedule, conditions, (Extras){0}, trial, error);
}

void trial_free(Trial *trial) {
    metrics_free(&trial->metrics);
    vec_free(&trial->draws_made);
    vec_free(&trial->races);
    report_free(&trial->report);
}
