#include "analysis/trials/sample.h"

#include "analysis/trials/trial.h"
#include "sim/inorder/inorder.h"

bool sample_in_order(const Schedule *schedule, const Tape *tape, Conditions conditions, SampledRun *sample) {
    if (conditions.draws.extremes && shared_extremes_are_guessed(schedule)) {
        return false;
    }
    Execution execution;
    Playback playback;
    InOrderTimes times;
    EngineOptions options = engine_options_for(schedule, conditions.resolution);
    execution_init(&execution, schedule, conditions);
    playback_init(&playback, tape, &execution);
    InOrderOutcome outcome = inorder_run(&playback.workload, &options, &times);
    *sample = (SampledRun){.finished = outcome == INORDER_FINISHED,
                           .times_out = times.times_out,
                           .total = times.total,
                           .longest_operation = times.longest_operation,
                           .weight = execution.weight,
                           .statements = execution.executed,
                           .took_short_cut = true};
    execution_free(&execution);
    return outcome != INORDER_DECLINED;
}

bool sample_in_engine(const Schedule *schedule, Conditions conditions, SampledRun *sample, Error *error) {
    Trial trial;
    bool sound = trial_run(schedule, conditions, &trial, error);
    *sample = (SampledRun){.finished = trial.finished,
                           .times_out = trial.metrics.timeout.fires_at,
                           .total = trial.metrics.total,
                           .longest_operation = trial.metrics.longest_operation,
                           .weight = trial.weight,
                           .statements = trial.statements};
    trial_free(&trial);
    return sound;
}

bool sample_run(const Schedule *schedule, const Tape *tape, Conditions conditions, SampledRun *sample, Error *error) {
    return sample_in_order(schedule, tape, conditions, sample) || sample_in_engine(schedule, conditions, sample, error);
}
