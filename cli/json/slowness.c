// The critical path, and the changes that would gain most.
#include "analysis/timing/slowness.h"
#include "cli/json/result.h"

enum { MOST_STRETCHES = 32 };

void put_settings(yajl_gen json, const Assignments *settings) {
    yajl_gen_map_open(json);
    vec_each (setting, settings) {
        put_string(json, setting->key);
        put_string(json, setting->value);
    }
    yajl_gen_map_close(json);
}

static void put_stretch(yajl_gen json, const Schedule *schedule, const Stretch *stretch) {
    yajl_gen_map_open(json);
    put_string(key(json, "kind"), share_name(share_of(stretch)));
    put_time(key(json, "time_us"), stretch->time);
    put_string(key(json, "what"), stretch_name(schedule, stretch).text);
    if (stretch->late_rank >= 0) {
        yajl_gen_integer(key(json, "late_rank"), stretch->late_rank);
    }
    if (stretch->site) {
        put_string(key(json, "file"), stretch->site->file);
        yajl_gen_integer(key(json, "line"), stretch->site->line);
    }
    yajl_gen_map_close(json);
}

static void put_gain(yajl_gen json, const Timing *timing, const Gain *gain) {
    yajl_gen_map_open(json);
    put_string(key(json, "change"), gain->change);
    put_settings(key(json, "settings"), &gain->settings);
    put_real(key(json, "gain"), gain->gain);
    if (timing->step == NONE) {
        put_time(key(json, "total_us"), gain->time);
    } else {
        put_time(key(json, "step_us"), gain->step);
        put_time(key(json, "pace_us"), gain->pace);
    }
    put_string(key(json, "cost_basis"), gain->basis == NONE ? NULL : basis_name(gain->basis));
    yajl_gen_map_close(json);
}

void put_slowness(yajl_gen json, const Schedule *schedule, const Timing *timing) {
    const Slowness *slowness = timing->slowness;
    yajl_gen_map_open(key(json, "critical_path"));
    for (PathShare share = 0; share < SHARES; share++) {
        put_time(key(json, phrase("%s_us", share_name(share)).text), slowness->shares[share]);
    }
    yajl_gen_array_open(key(json, "parts"));
    for (size_t i = 0; i < MIN(slowness->path.count, MOST_STRETCHES); i++) {
        put_stretch(json, schedule, &slowness->path.items[i]);
    }
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
    yajl_gen_array_open(key(json, "gains"));
    vec_each (gain, &slowness->gains) {
        put_gain(json, timing, gain);
    }
    yajl_gen_array_close(json);
}
