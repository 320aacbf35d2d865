// The timeline in a terminal: two lines for each set of ranks that are alike, in ASCII, so that it can be pasted.
#include <string.h>

#include "cli/pictures/drawings.h"
#include "cli/pictures/lanes.h"

enum { INDENT = 2, ROLES_SHOWN = 8, STEPS_SHOWN = 3, CELLS = 72, WIDEST_LABEL = 19, TITLE_WIDTH = 6 };

typedef enum { INK_NONE, INK_HOST, INK_COMPUTE, INK_TRANSFER, INK_WAITING, INK_ISSUE, INK_STUCK, INKS } Ink;

static const struct {
    const char *sign, *meaning;
    Style style;
} INK_STYLES[INKS] = {{" ", "", STYLE_PLAIN},        {"-", "host", STYLE_DIM},        {"#", "compute", STYLE_PLAIN},
                      {"=", "transfer", STYLE_GOOD}, {".", "waiting", STYLE_WARNING}, {"+", "issued", STYLE_PLAIN},
                      {"!", "stuck", STYLE_BAD}};

// How much time of each ink falls into each cell.
typedef struct {
    double cells[CELLS][INKS];
} Strip;

static void paint(Strip *strip, Window window, Ink ink, Time from, Time to) {
    double scale = (double)CELLS / (double)(window.to - window.from);
    double left = (double)(MAX(from, window.from) - window.from) * scale;
    double right = (double)(MIN(to, window.to) - window.from) * scale;
    for (int cell = (int)MIN(left, CELLS); cell < CELLS && cell < right; cell++) {
        strip->cells[cell][ink] += MIN(right, cell + 1) - MAX(left, cell);
    }
}

// What fills most of the cell, unless it is nearly empty. Work hides the host, and being stuck hides everything.
static Ink ink_of(const double *cell) {
    const double least = 0.1;
    Ink most = INK_COMPUTE;
    for (Ink ink = INK_TRANSFER; ink < INK_STUCK; ink++) {
        most = cell[ink] > cell[most] ? ink : most;
    }
    return cell[INK_STUCK] > 0 ? INK_STUCK : cell[most] > least ? most : cell[INK_HOST] > least ? INK_HOST : INK_NONE;
}

static void print_strip(Screen *screen, size_t edge, const char *title, const Strip *strip) {
    screen_pad_to(screen, edge - TITLE_WIDTH);
    screen_put(screen, STYLE_DIM, phrase("%s |", title).text);
    for (int cell = 0; cell < CELLS; cell++) {
        Ink ink = ink_of(strip->cells[cell]);
        screen_put(screen, INK_STYLES[ink].style, INK_STYLES[ink].sign);
    }
    screen_put(screen, STYLE_DIM, "|");
    screen_end_line(screen);
}

static Phrase label_of(const RankClass *role) {
    Phrase all = ranks_phrase(&role->ranks);
    return strlen(all.text) <= WIDEST_LABEL - 2 ? all
                                                : phrase("rank %d +%zu", role->ranks.items[0], role->ranks.count - 1);
}

static void print_stuck(Screen *screen, const Scene *scene, const Span *span, size_t edge) {
    Text text = {0};
    text_add(&text, "stuck in %s", span_name(scene, span).text);
    if (span->kind == SPAN_OPERATION && span->number) {
        text_add(&text, " (#%lld on group %s)", (long long)span->number,
                 scene->schedule->groups.items[span->group].name);
    }
    if (span->awaited != NONE) {
        text_add(&text, ", which rank %d has not come to", span->awaited);
    }
    screen_wrap(screen, STYLE_DIM, edge, text.items);
    vec_free(&text);
}

static void print_role(Screen *screen, const Scene *scene, const RankClass *role, Window window, size_t edge) {
    Strip work = {0};
    Strip communication = {0};
    const Span *stuck_in = NULL;
    Spans spans = spans_of(scene, role->ranks.items[0]);
    vec_each (span, &spans) {
        if (span->start == NONE || span->kind == SPAN_STEP || span->kind == SPAN_BLOCKED) {
            continue;
        }
        Bar bar = bar_of(scene, span);
        if (!is_communication(span)) {
            paint(&work, window, span->kind == SPAN_HOST ? INK_HOST : INK_COMPUTE, bar.from, bar.to);
        } else if (span->end == NONE && scene->stuck) {
            paint(&communication, window, INK_STUCK, bar.from, bar.to);
            stuck_in = stuck_in ? stuck_in : span;
        } else if (!scene->simulated->ran) {
            paint(&communication, window, INK_ISSUE, bar.from, bar.from + (window.to - window.from) / CELLS / 2 + 1);
        } else {
            paint(&communication, window, INK_WAITING, bar.from, bar.released);
            paint(&communication, window, INK_TRANSFER, bar.released, bar.to);
        }
    }
    screen_put(screen, role->mark ? STYLE_BAD : STYLE_PLAIN,
               phrase("%s%s", role->mark ? "> " : "  ", label_of(role).text).text);
    if (scene->simulated->ran) {
        print_strip(screen, edge, "work", &work);
    }
    print_strip(screen, edge, "comm", &communication);
    if (stuck_in) {
        print_stuck(screen, scene, stuck_in, edge);
    }
}

// A few steps say more than many that blur: the last ones, which are past the warm-up and lead to any hang.
static Window last_steps(const Scene *scene, const ShownRanks *cast, int *first_step) {
    Window window = {0, scene->horizon, false};
    int last = 0;
    vec_each (role, &cast->roles) {
        Spans spans = spans_of(scene, role->ranks.items[0]);
        vec_each (span, &spans) {
            last = span->kind != SPAN_STEP && span->kind != SPAN_HOST && span->start != NONE && span->end != NONE
                       ? MAX(last, span->step)
                       : last;
        }
    }
    *first_step = last - STEPS_SHOWN + 1;
    if (*first_step <= 1 || scene->result->all) {
        return window;
    }
    Time from = scene->last_change;
    vec_each (span, &scene->spans) {
        bool is_work = span->kind == SPAN_COMPUTE || span->kind == SPAN_OPERATION;
        from = is_work && span->step >= *first_step && span->start != NONE ? MIN(from, span->start) : from;
    }
    Time overhang = scene->stuck ? (scene->last_change - from) / 4 : 0;
    return from < scene->last_change ? (Window){from, time_add(scene->last_change, overhang), true} : window;
}

static void print_axis(Screen *screen, Window window, size_t edge) {
    Phrase end = format_time(window.to);
    screen_pad_to(screen, edge);
    screen_put(screen, STYLE_DIM, format_time(window.from).text);
    screen_pad_to(screen, edge + CELLS - strlen(end.text));
    screen_put(screen, STYLE_DIM, end.text);
    screen_end_line(screen);
}

static void print_legend(Screen *screen, const Scene *scene, size_t edge) {
    for (Ink ink = INK_HOST; ink < INKS; ink++) {
        if (ink == INK_STUCK ? scene->stuck : (ink != INK_ISSUE) == scene->simulated->ran) {
            screen_pad_to(screen, MAX(edge, screen->column + 3));
            screen_put(screen, INK_STYLES[ink].style, INK_STYLES[ink].sign);
            screen_put(screen, STYLE_DIM, phrase(" %s", INK_STYLES[ink].meaning).text);
        }
    }
    screen_end_line(screen);
}

void print_chart(Screen *screen, const Scene *scene) {
    ShownRanks cast =
        cast_for(scene, (ShownRanksLimits){.roles = scene->result->all ? SIZE_MAX : ROLES_SHOWN, .spans = SIZE_MAX});
    int first_step = 0;
    Window window = last_steps(scene, &cast, &first_step);
    size_t edge = 0;
    vec_each (role, &cast.roles) {
        edge = MAX(edge, INDENT + strlen(label_of(role).text) + 2 + TITLE_WIDTH);
    }
    Text caption = {0};
    text_add(&caption, "%s", scene_caption(scene));
    if (window.is_part) {
        text_add(&caption, " From step %d on; --all shows it whole.", first_step);
    }
    describe_omissions(&cast, (Window){0}, &caption);
    screen_end_line(screen);
    screen_put(screen, STYLE_BOLD, "Timeline");
    screen_wrap(screen, STYLE_DIM, screen->column + 2, caption.items);
    print_axis(screen, window, edge);
    vec_each (role, &cast.roles) {
        print_role(screen, scene, role, window, edge);
    }
    print_legend(screen, scene, edge);
    vec_free(&caption);
    cast_free(&cast);
}
