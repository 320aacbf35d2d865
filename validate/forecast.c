#include "validate/forecast.h"

#include "analysis/standstill/diagnosis.h"
#include "sim/engine/engine.h"

static uint64_t key_of_side(int rank, int group, int64_t number, const Operation *operation) {
    const int64_t traits[] = {rank, group, number, (intptr_t)operation->site, operation->kind, operation->peer};
    return hash_bytes(traits, sizeof traits);
}

// From what a standstill says of an operation to its action.
static Map index_actions(const RunPlan *plan) {
    Map actions = {0};
    for (int rank = 0; rank < plan->schedule->world; rank++) {
        for (int index = 0; index < (int)plan->ranks[rank].sites.count; index++) {
            const Action *action = plan_action(plan, rank, index);
            for (int i = 0; i < action->transfer_count; i++) {
                const PlannedSide *side = &plan_sides(plan, rank, index)[i];
                map_put(&actions, key_of_side(rank, plan_group(plan, rank, index), side->number, &side->operation),
                        index);
            }
            if (action->kind == PRIM_LEAVE && action->blocking) {
                Operation leaving = {.kind = OP_OTHER, .peer = NONE, .site = plan->ranks[rank].sites.items[index]};
                map_put(&actions, key_of_side(rank, action->object, 1, &leaving), index);
            }
        }
    }
    return actions;
}

typedef struct {
    const RunPlan *plan;
    Conditions conditions;
    Map actions;
    int *stops;
    Forecast *forecast;
} Search;

static void lower_stop(Search *search, int rank, int group, int64_t number, const Operation *operation) {
    int action = map_get(&search->actions, key_of_side(rank, group, number, operation));
    if (action != NONE) {
        search->stops[rank] = MIN(search->stops[rank], action);
    }
}

static void read_standstill(Search *search, const Standstill *standstill) {
    vec_each (gathering, &standstill->gatherings) {
        search->forecast->mismatch |=
            gathering->kind <= MEET_MESSAGE && gathering_difference(gathering) != NO_DIFFERENCE;
        for (const Attendee *attendee = gathering->attendees; attendee < gathering->attendees + gathering->size;
             attendee++) {
            if (attendee->presence == PRESENCE_WAITING || attendee->presence == PRESENCE_QUEUED) {
                lower_stop(search, attendee->rank, gathering->group, gathering->number, &attendee->operation);
            }
        }
    }
}

static bool find_stops(Search *search, Resolution resolution, bool *stuck, Error *error) {
    const Schedule *schedule = search->plan->schedule;
    EngineOptions options = {
        .serial_gpu = holds_gpu_work_back(schedule, resolution), .overlap_slowdown = 1, .window = INT32_MAX};
    Execution execution;
    Metrics metrics;
    Standstill standstill;
    search->conditions.resolution = resolution;
    execution_init(&execution, schedule, search->conditions);
    RunOutcome outcome = engine_run(&execution.workload, options, &metrics, &standstill, error);
    for (int rank = 0; rank < schedule->world; rank++) {
        search->stops[rank] = NO_STOP;
    }
    read_standstill(search, &standstill);
    search->forecast->longest = MAX(search->forecast->longest, metrics.total);
    *stuck = outcome != RUN_FINISHED;
    standstill_free(&standstill);
    metrics_free(&metrics);
    execution_free(&execution);
    return outcome != RUN_BAD_INPUT;
}

// A watchdog ends the job before whatever standstill might follow.
static void stop_at_timeout(Search *search) {
    const Timeout *timeout = &search->forecast->timing.metrics.timeout;
    for (int rank = 0; rank < search->plan->schedule->world; rank++) {
        search->stops[rank] = NO_STOP;
    }
    vec_each (rank, &timeout->expired) {
        lower_stop(search, *rank, timeout->group, timeout->number + 1, &timeout->operation);
    }
}

static bool forecast_stops(Search *search, int forced, Error *error) {
    Forecast *forecast = search->forecast;
    int world = search->plan->schedule->world;
    int *stops = memory_zeroed(world, 3 * sizeof(int));
    bool stuck = false;
    Resolution likely = search->conditions.resolution;
    search->stops = stops;
    bool sound = find_stops(search, RESTRICTIVE, &forecast->can_stick, error);
    search->stops += world;
    sound = sound && find_stops(search, (Resolution){.unlucky = forced}, &forecast->must_stick, error);
    search->stops += world;
    sound = sound && find_stops(search, likely, &stuck, error);
    if (forecast_times_out(forecast)) {
        stop_at_timeout(search);
    }
    for (int rank = 0; rank < world; rank++) {
        forecast->stops[rank] =
            (ForecastStop){.earliest = stops[rank], .latest = stops[world + rank], .likely = stops[2 * world + rank]};
    }
    free(stops);
    return sound;
}

bool forecast_make(const RunPlan *plan, Conditions conditions, int forced, Forecast *forecast, Error *error) {
    const Schedule *schedule = plan->schedule;
    if (conditions.witness ? !replay_witness(schedule, conditions.witness, &forecast->timing, &forecast->likely, error)
                           : !run_under(schedule, conditions, &forecast->timing, &forecast->likely, NULL, error)) {
        return false;
    }
    forecast->stops = memory_zeroed(schedule->world, sizeof(ForecastStop));
    forecast->longest = forecast->timing.metrics.total;
    Search search = {.plan = plan, .conditions = conditions, .actions = index_actions(plan), .forecast = forecast};
    bool sound = forecast_stops(&search, forced, error);
    map_free(&search.actions);
    return sound;
}

void forecast_free(Forecast *forecast) {
    report_free(&forecast->check);
    report_free(&forecast->likely);
    timing_free(&forecast->timing);
    free(forecast->stops);
}
