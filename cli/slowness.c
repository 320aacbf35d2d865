#include "cli/slowness.h"

#include <string.h>

enum { INDENT = 2, GAP = 3, STRETCHES_SHOWN = 4, STRETCHES_IN_JSON = 32 };

static Phrase stretch_text(const Schedule *schedule, const Stretch *stretch) {
    Phrase name = stretch_name(schedule, stretch);
    if (stretch->late_rank == NONE) {
        return name;
    }
    return phrase("waiting for %s: %s",
                  stretch->late_rank == SEVERAL_RANKS ? "late ranks" : phrase("rank %d", stretch->late_rank).text,
                  name.text);
}

static void print_shares(Screen *screen, const Slowness *slowness, double total) {
    Text text = {0};
    for (Share share = 0; share < SHARES; share++) {
        text_add(&text, "%s%.0f%% %s", share ? ", " : "", 100 * (double)slowness->shares[share] / total,
                 share_name(share));
    }
    screen_end_line(screen);
    screen_put(screen, STYLE_BOLD, "Critical path:");
    screen_wrap(screen, STYLE_PLAIN, screen->column + 1, text.items);
    vec_free(&text);
}

static void print_path(Screen *screen, const Schedule *schedule, const Slowness *slowness, double total, bool all) {
    const Stretch *path = slowness->path.items;
    size_t shown = 0;
    size_t width = 0;
    for (;
         shown < slowness->path.count && (all || (shown < STRETCHES_SHOWN && (double)path[shown].time >= total / 100));
         shown++) {
        size_t own = printed_width(stretch_text(schedule, &path[shown]).text);
        width = MAX(width, own);
    }
    print_shares(screen, slowness, total);
    for (const Stretch *stretch = path; stretch < path + shown; stretch++) {
        screen_pad_to(screen, INDENT);
        screen_put(
            screen, STYLE_PLAIN,
            phrase("%4.0f%% %10s   ", 100 * (double)stretch->time / total, format_time(stretch->time).text).text);
        size_t edge = screen->column + width + GAP;
        screen_put(screen, STYLE_PLAIN, stretch_text(schedule, stretch).text);
        if (stretch->site) {
            screen_pad_to(screen, edge);
            screen_put(screen, STYLE_DIM, stretch->site->file);
            screen_put(screen, STYLE_DIM, phrase(":%d", stretch->site->line).text);
        }
        screen_end_line(screen);
    }
}

static void print_gains(Screen *screen, const Timing *timing, const Slowness *slowness) {
    bool simulated = slowness->gains.items[0].time != NONE;
    size_t width = 0;
    vec_each (gain, &slowness->gains) {
        width = MAX(width, strlen(gain->change));
    }
    screen_end_line(screen);
    screen_put(screen, STYLE_BOLD, "What would gain most");
    screen_put(screen, STYLE_PLAIN, !simulated ? ", at best" : timing->step == NONE ? "" : " in a step");
    screen_end_line(screen);
    vec_each (gain, &slowness->gains) {
        screen_pad_to(screen, INDENT);
        screen_put(screen, STYLE_PLAIN, phrase("%4.0f%% ", -100 * gain->gain).text);
        screen_put(screen, STYLE_PLAIN,
                   phrase("%*s   %-*s  ", simulated ? 10 : 0, simulated ? format_time(gain->time).text : "", (int)width,
                          gain->change)
                       .text);
        vec_each (setting, &gain->settings) {
            screen_put(screen, STYLE_DIM, phrase(" --set %s=%s", setting->key, setting->value).text);
        }
        screen_put(screen, STYLE_PLAIN,
                   gain->basis > MAX(timing->basis, BASIS_CALIBRATED) ? phrase(" (%s)", basis_name(gain->basis)).text
                                                                      : "");
        screen_end_line(screen);
    }
}

void print_slowness(Screen *screen, const Schedule *schedule, const Timing *timing, bool all) {
    const Slowness *slowness = timing->slowness;
    if (slowness->path.count) {
        print_path(screen, schedule, slowness, (double)timing->metrics.total, all);
    }
    if (slowness->gains.count) {
        print_gains(screen, timing, slowness);
    }
}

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
    for (Share share = 0; share < SHARES; share++) {
        put_time(key(json, phrase("%s_us", share_name(share)).text), slowness->shares[share]);
    }
    yajl_gen_array_open(key(json, "parts"));
    for (size_t i = 0; i < MIN(slowness->path.count, STRETCHES_IN_JSON); i++) {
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
