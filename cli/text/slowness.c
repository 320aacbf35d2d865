// The critical path, and the changes that would gain most.
#include <string.h>

#include "analysis/timing/slowness.h"
#include "cli/text/result.h"

enum { INDENT = 2, GAP = 3, STRETCHES_SHOWN = 4 };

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
    for (PathShare share = 0; share < SHARES; share++) {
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
