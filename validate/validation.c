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
    if (launch->launcher && launch->size != schedule->world) {
        return fail(
            error, NULL,
            "%s started %d processes, and the input has %d ranks; start one for each rank, or add --set world=%d",
            launch->launcher, launch->size, schedule->world, launch->size);
    }
    if (!launch->launcher && schedule->world > LOCAL_RANK_LIMIT) {
        return fail(error, NULL,
                    "the input has %d ranks, and one machine runs %d at most; use fewer with --set world=N or "
                    "'lockstep shrink', or start one process for each rank with mpirun, srun or torchrun",
                    schedule->world, LOCAL_RANK_LIMIT);
    }
    return true;
}

// NCCL shows no progress within an operation, so the largest must fit even if its links are far slower than predicted.
static Time deadline_for(const Validation *validation) {
    const double slowest_bytes_per_nanosecond = 0.1;
    const Team *team = &validation->team;
    int sharing = MAX(team->ranks_per_gpu, 1);
    Time transfer = team->gpus ? time_scale(validation->plan.largest_bytes, 1 / slowest_bytes_per_nanosecond) : 0;
    return MAX(SHORTEST_DEADLINE, time_scale(time_add(time_scale(validation->forecast.longest, 4), transfer), sharing));
}

static bool run_pass(Validation *validation, Pass pass, Error *error) {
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
    for (int i = 0; sound && i < repeats && validation->outcome == OUTCOME_FINISHED; i++) {
        sound = run_pass(validation, PASS_TIMED, error);
    }
    return sound;
}

bool validate(const Schedule *schedule, const Launch *launch, ValidationRequest request, Validation *validation,
              Error *error) {
    validation->request = request;
    validation->standings = memory_zeroed(schedule->world, sizeof(Standing));
    if (!check_runnable(schedule, launch, error) ||
        !plan_make(schedule, request.conditions, &validation->plan, error) ||
        !forecast_make(&validation->plan, request.conditions, &validation->forecast, error) ||
        !team_open(&validation->team, launch, schedule->world, error) ||
        !team_load(&validation->team, &validation->plan, error)) {
        return false;
    }
    validation->deadline = request.deadline ? request.deadline : deadline_for(validation);
    if (!run_passes(validation, error)) {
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
