// Each measured figure has its prediction under the same key in the `predicted` object beside it.
#include "cli/json/validation.h"
#include "cli/json/result.h"

static void put_site(yajl_gen json, const Site *site) {
    put_string(key(json, "file"), site ? site->file : NULL);
    if (site) {
        yajl_gen_integer(key(json, "line"), site->line);
    } else {
        yajl_gen_null(key(json, "line"));
    }
}

// `state` can be NULL.
static void put_action(yajl_gen json, const RunPlan *plan, int rank, int action, const char *state) {
    if (action == NONE || action == NO_STOP) {
        yajl_gen_null(json);
        return;
    }
    yajl_gen_map_open(json);
    put_string(key(json, "operation"), describe_action(plan, rank, action).text);
    put_site(json, plan->ranks[rank].sites.items[action]);
    if (plan_action(plan, rank, action)->transfer_count) {
        put_string(key(json, "group"), plan->schedule->groups.items[plan_group(plan, rank, action)].name);
        yajl_gen_integer(key(json, "number"), plan_sides(plan, rank, action)->number);
    }
    if (state) {
        put_string(key(json, "state"), state);
    }
    yajl_gen_map_close(json);
}

static bool is_timed(const Validation *validation) {
    return validation->verdict == VERDICT_OK && validation->measurement.typical;
}

static void put_rank(yajl_gen json, const Validation *validation, int rank) {
    static const char *const ends[] = {
        [RANK_ENDED] = "ended", [RANK_STOPPED] = "stopped", [RANK_DIED] = "died", [RANK_SILENT] = "silent"};
    static const char *const reaches[] = {[REACH_SETTING_UP] = "setting-up",
                                          [REACH_CALLING] = "calling",
                                          [REACH_ISSUED] = "queued",
                                          [REACH_STARTED] = "waiting",
                                          [REACH_WRONG] = "wrong-data"};
    const FinalPosition *standing = &validation->standings[rank];
    const Forecast *forecast = &validation->forecast;
    yajl_gen_map_open(json);
    yajl_gen_integer(key(json, "rank"), rank);
    put_string(key(json, "host"), validation->team.members[rank].hello.host);
    put_string(key(json, "state"), ends[standing->end]);
    put_action(key(json, "stop"), &validation->plan, rank, standing->stop, reaches[standing->reach]);
    put_action(key(json, "host_in"), &validation->plan, rank, standing->host, NULL);
    if (is_timed(validation)) {
        put_activity(json, &validation->measurement.typical->ranks[rank]);
    }
    yajl_gen_map_open(key(json, "predicted"));
    put_action(key(json, "stop"), &validation->plan, rank, forecast->stops[rank].likely, NULL);
    if (forecast->timing.finished) {
        put_activity(json, &forecast->timing.metrics.ranks[rank].meter.figures);
    }
    yajl_gen_map_close(json);
    yajl_gen_map_close(json);
}

static void put_operation(yajl_gen json, const OperationTime *row) {
    yajl_gen_map_open(json);
    put_string(key(json, "op"), op_info(row->operation.kind)->name);
    yajl_gen_integer(key(json, "bytes"), MAX(row->operation.bytes, 0));
    yajl_gen_integer(key(json, "ranks"), row->ranks);
    yajl_gen_integer(key(json, "count"), row->count);
    put_site(json, row->operation.site);
    put_time(key(json, "time_us"), row->measured);
    yajl_gen_map_open(key(json, "predicted"));
    put_time(key(json, "time_us"), row->predicted);
    yajl_gen_map_close(json);
    yajl_gen_map_close(json);
}

static void put_prediction(yajl_gen json, const Forecast *forecast) {
    const Finding *finding = predicted_finding(forecast);
    yajl_gen_map_open(json);
    put_string(key(json, "verdict"), verdict_name(forecast->check.verdict));
    put_string(key(json, "likely_verdict"), verdict_name(forecast->likely.verdict));
    put_string(key(json, "kind"), finding ? finding_kind_name(finding->kind) : NULL);
    put_string(key(json, "message"), finding ? finding->message : NULL);
    put_time(key(json, "total_us"), forecast->timing.finished ? forecast->timing.metrics.total : NONE);
    put_time(key(json, "step_us"), forecast->timing.finished ? forecast->timing.step : NONE);
    yajl_gen_map_close(json);
}

static void put_machines(yajl_gen json, const Team *team) {
    const DeviceInfo *device = &team->members[0].hello.device;
    put_string(key(json, "backend"), device->backend);
    put_string(key(json, "library"), device->library);
    put_string(key(json, "gpu"), team->gpus ? device->model : NULL);
    yajl_gen_integer(key(json, "world"), team->world);
    yajl_gen_integer(key(json, "machines"), team->hosts);
    yajl_gen_integer(key(json, "ranks_per_gpu"), team->ranks_per_gpu);
}

void print_validation_json(FILE *file, const Validation *validation) {
    const Measurement *measurement = &validation->measurement;
    bool timed = is_timed(validation);
    yajl_gen json = json_begin(file);
    put_string(key(json, "verdict"), verdict_name(validation->verdict));
    put_string(key(json, "outcome"), outcome_name(validation->outcome));
    put_string(key(json, "message"), validation->message);
    put_machines(json, &validation->team);
    put_string(key(json, "agreement"), agreement_name(validation->agreement));
    put_string(key(json, "timing_agreement"), agreement_name(validation->timing_agreement));
    put_string(key(json, "comparison"), validation->comparison);
    put_time(key(json, "deadline_us"), validation->deadline);
    yajl_gen_integer(key(json, "repeats"), (long long)measurement->passes.count);
    put_time(key(json, "total_us"), timed ? measurement->typical->total : NONE);
    put_time(key(json, "step_us"), timed ? measurement->step : NONE);
    put_prediction(key(json, "predicted"), &validation->forecast);
    yajl_gen_array_open(key(json, "ranks"));
    for (int rank = 0; rank < validation->team.world; rank++) {
        put_rank(json, validation, rank);
    }
    yajl_gen_array_close(json);
    yajl_gen_array_open(key(json, "operations"));
    for (size_t i = 0; timed && i < measurement->operations.count; i++) {
        put_operation(json, &measurement->operations.items[i]);
    }
    yajl_gen_array_close(json);
    put_strings(key(json, "notes"), &validation->notes, NULL);
    json_end(json, file);
}
