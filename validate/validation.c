#include "validate/validation.h"

#include "validate/clock.h"

#define SHORTEST_DEADLINE (10 * SECOND)
enum { USUAL_REPEATS = 3 };

static bool check_runnable(const Schedule *schedule, const Launch *launch, Error *error) {
    if (schedule->origin == FROM_DUMPS) {
        return fail(error, NULL,
                    "Flight Recorder dumps show only the end of a job; write them as a schedule with "
                    "'lockstep convert', and validate that");
    }
    return launch_fits(launch, schedule->world, error);
}

// NCCL shows no progress within an operation, so the largest must fit even if its links are far slower than predicted.
static Time deadline_for(const Validation *validation) {
    const double slowest_bytes_per_nanosecond = 0.1;
    const Team *team = &validation->team;
    int sharing = MAX(team->ranks_per_gpu, 1);
    Time transfer = team->gpus ? time_scale(validation->plan.largest_bytes, 1 / slowest_bytes_per_nanosecond) : 0;
    return MAX(SHORTEST_DEADLINE, time_scale(time_add(time_scale(validation->forecast.longest, 4), transfer), sharing));
}

static bool run_pass(Validation *validation, ScriptPassKind pass, Error *error) {
    Ending ending = ENDING_FINISHED;
    if (!team_run(&validation->team, pass, (Deadline){validation->deadline, .firm = validation->request.deadline != 0},
                  &ending, error)) {
        return false;
    }
    judge_outcome(validation, ending, pass);
    if (validation->outcome != OUTCOME_FINISHED) {
        team_stop(&validation->team);
    } else if (pass == PASS_TIMED) {
        measurement_add(&validation->measurement, &validation->plan, &validation->team);
    }
    return true;
}

static bool run_passes(Validation *validation, Error *error) {
    Time start = clock_now();
    bool sound = run_pass(validation, PASS_CHECKED, error);
    int repeats = validation->request.repeats;
    if (repeats == NONE) {
        repeats = clock_now() - start > SHORTEST_DEADLINE ? 1 : USUAL_REPEATS;
    }
    repeats = validation->race ? 1 : repeats; // It shows in the times.
    for (int i = 0; sound && i < repeats && validation->outcome == OUTCOME_FINISHED; i++) {
        sound = run_pass(validation, PASS_TIMED, error);
    }
    return sound;
}

// Nothing can keep NCCL from buffering a message.
static int forcible_points(const Launch *launch) {
    return launch->backend == HARNESS_NCCL ? OPEN_ALL & ~OPEN_BUFFERING : OPEN_ALL;
}

static void note_limits(Validation *validation, const Launch *launch, const Schedule *schedule) {
    const Witness *witness = validation->request.witness;
    if (witness && witness->resolution.unlucky & ~forcible_points(launch)) {
        vec_push(
            &validation->notes,
            "The witness needs messages that are not buffered. NCCL decides that itself; --backend mpi forces it.");
    } else if (witness && witness->resolution.unlucky) {
        vec_push(&validation->notes, "The harness made the witness's open points go its way. That shows what follows "
                                     "from them, and not that these machines behave so.");
    }
    if (schedule->buffers.count && !validation->race) {
        vec_push(&validation->notes,
                 witness ? "A real run has no allocator, so it cannot show a buffer's use after its free."
                         : "A real run shows a race on a named buffer only with --witness.");
    }
    if (schedule->settings.cluster.overlap_slowdown != 1 && validation->forecast.timing.finished &&
        timing_totals(schedule, &validation->forecast.timing).overlapped > 0) {
        vec_push(&validation->notes, "Kernels here run for a set time, so the prediction leaves overlap_slowdown out.");
    }
}

bool validation_plan(const Schedule *schedule, const Launch *launch, ValidationRequest request, Validation *validation,
                     Error *error) {
    Conditions conditions = {.resolution = MOST_LIKELY, .draws.seed = request.check.seed};
    conditions = request.witness ? conditions_of(request.witness) : conditions;
    int forced = request.witness ? conditions.resolution.unlucky & forcible_points(launch) : 0;
    validation->request = request;
    validation->schedule = *schedule;
    validation->schedule.settings.cluster.overlap_slowdown = 1;
    validation->standings = memory_zeroed(schedule->world, sizeof(FinalPosition));
    if (!check_runnable(schedule, launch, error) ||
        !plan_make(&validation->schedule, conditions, &validation->plan, error) ||
        !check_schedule(&validation->schedule, request.check, &validation->forecast.check, error) ||
        !forecast_make(&validation->plan, conditions, forced, &validation->forecast, error)) {
        return false;
    }
    stage_race(validation);
    note_limits(validation, launch, schedule);
    return true;
}

// Where transfers are far slower than the cluster's, a watchdog would fire for no fault of the schedule's.
static void call_off_watchdogs(RunPlan *plan) {
    for (int rank = 0; rank < plan->schedule->world; rank++) {
        vec_each (action, &plan->ranks[rank].script.actions) {
            action->timeout = 0;
        }
    }
}

bool validation_run(Validation *validation, const Launch *launch, Error *error) {
    ValidationRequest request = validation->request;
    if (!team_open(&validation->team, launch, validation->schedule.world, error)) {
        return false;
    }
    if (timing_obstacle(validation) && !forecast_times_out(&validation->forecast)) {
        call_off_watchdogs(&validation->plan);
    }
    validation->deadline = request.deadline ? request.deadline : deadline_for(validation);
    if (!team_load(&validation->team, &validation->plan, error) || !run_passes(validation, error)) {
        return false;
    }
    measurement_settle(&validation->measurement);
    judge_agreement(validation);
    return true;
}

void validation_free(Validation *validation) {
    measurement_free(&validation->measurement);
    forecast_free(&validation->forecast);
    plan_free(&validation->plan);
    free(validation->standings);
    vec_free(&validation->misplaced);
    vec_free(&validation->notes);
    arena_free(&validation->arena);
}
