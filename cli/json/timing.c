// A run's figures, for scripts.
#include "cli/json/result.h"

void put_activity(yajl_gen json, const Figures *figures) {
    put_time(key(json, "gpu_span_us"), figures->gpu_span);
    put_time(key(json, "compute_us"), figures->compute);
    put_time(key(json, "comm_us"), figures->comm);
    put_time(key(json, "overlapped_comm_us"), figures->overlapped);
    put_time(key(json, "exposed_comm_us"), figures->comm - figures->overlapped);
}

static void put_figures(yajl_gen json, const Figures *figures) {
    put_activity(json, figures);
    put_time(key(json, "wait_us"), figures->wait);
    yajl_gen_array_open(key(json, "steps_us"));
    vec_each (step, &figures->steps) {
        put_time(json, *step);
    }
    yajl_gen_array_close(json);
}

void put_timing(yajl_gen json, const Schedule *schedule, const Timing *timing) {
    put_time(key(json, "total_us"), timing->finished ? timing->metrics.total : NONE);
    put_time(key(json, "step_us"), timing->step);
    put_time(key(json, "pace_us"), timing->pace);
    if (schedule->recorded) {
        put_time(key(json, "recorded_step_us"), timing->recorded_step);
    }
    put_string(key(json, "cost_basis"), timing->basis == NONE ? NULL : basis_name(timing->basis));
    put_ranks(key(json, "stragglers"), &timing->stragglers);
    if (timing->slowness) {
        put_slowness(json, schedule, timing);
    }
    yajl_gen_array_open(key(json, "ranks"));
    for (int rank = 0; rank < schedule->world; rank++) {
        if (!rank_is_present(schedule, rank)) {
            continue;
        }
        yajl_gen_map_open(json);
        yajl_gen_integer(key(json, "rank"), rank);
        put_figures(json, &timing->metrics.ranks[rank].meter.figures);
        if (schedule->recorded && !schedule->recorded[rank].is_copy) {
            yajl_gen_map_open(key(json, "recorded"));
            put_figures(json, &schedule->recorded[rank].measured);
            yajl_gen_map_close(json);
        }
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}
