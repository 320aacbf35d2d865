// A run's figures: the step time first, then a row for each set of ranks that spend their time alike.
#include <math.h>
#include <string.h>

#include "cli/text/result.h"

enum { INDENT = 2, ROWS_SHOWN = 10, CELL_WIDTH = 11, COLUMNS = 6 };

static const char *const HEADINGS[COLUMNS] = {"GPU span", "compute", "comm", "hidden", "exposed", "waiting"};

typedef struct {
    Ranks ranks;
    Phrase cells[COLUMNS];
    bool straggler;
    Time exposed;
} TimingRow;

typedef VEC(TimingRow) TimingRows;

static const Figures *figures_of(const Result *result, int rank) {
    return &result->timing->metrics.ranks[rank].meter.figures;
}

static TimingRows group_ranks(const Result *result) {
    TimingRows rows = {0};
    Map by_cells = {0};
    Ranks stragglers = {0};
    ranks_add_all(&stragglers, &result->timing->stragglers);
    ranks_tidy(&stragglers);
    for (int rank = 0; rank < result->schedule->world; rank++) {
        if (!rank_is_present(result->schedule, rank)) {
            continue;
        }
        const Figures *figures = figures_of(result, rank);
        TimingRow row = {.straggler = ranks_contain(&stragglers, rank), .exposed = figures->comm - figures->overlapped};
        const Time times[COLUMNS] = {figures->gpu_span,   figures->compute, figures->comm,
                                     figures->overlapped, row.exposed,      figures->wait};
        uint64_t key = row.straggler;
        for (int column = 0; column < COLUMNS; column++) {
            row.cells[column] = format_time(times[column]);
            key = hash_mix(key) + hash_bytes(row.cells[column].text, strlen(row.cells[column].text));
        }
        size_t index = map_number(&by_cells, key);
        if (index == rows.count) {
            vec_push(&rows, row);
        }
        vec_push(&rows.items[index].ranks, rank);
    }
    map_free(&by_cells);
    vec_free(&stragglers);
    return rows;
}

// When not all fit: the stragglers, and those who lose the most.
static int compare_interest(const void *left, const void *right) {
    const TimingRow *a = left;
    const TimingRow *b = right;
    int order = a->straggler != b->straggler ? ORDER(b->straggler, a->straggler) : ORDER(b->exposed, a->exposed);
    return order ? order : ORDER(a->ranks.items[0], b->ranks.items[0]);
}

static void put_cell(Screen *screen, Style style, size_t *edge, const char *text) {
    *edge += CELL_WIDTH;
    screen_pad_to(screen, MAX(*edge - MIN(strlen(text), *edge), screen->column + 1));
    screen_put(screen, style, text);
}

static void print_table(Screen *screen, const Result *result, bool has_gpu) {
    TimingRows rows = group_ranks(result);
    size_t shown = result->all || rows.count <= ROWS_SHOWN + 1 ? rows.count : ROWS_SHOWN;
    if (shown < rows.count) {
        vec_sort(&rows, compare_interest);
    }
    size_t first_edge = 0;
    for (size_t i = 0; i < shown; i++) {
        size_t width = INDENT + 2 + strlen(ranks_phrase(&rows.items[i].ranks).text);
        first_edge = MAX(first_edge, width);
    }
    size_t edge = first_edge;
    for (int column = !has_gpu; column < COLUMNS; column++) {
        put_cell(screen, STYLE_DIM, &edge, HEADINGS[column]);
    }
    screen_end_line(screen);
    for (size_t i = 0; i < shown; i++) {
        const TimingRow *row = &rows.items[i];
        Style style = row->straggler ? STYLE_WARNING : STYLE_PLAIN;
        screen_pad_to(screen, INDENT);
        screen_put(screen, style, phrase("%s%s", row->straggler ? "> " : "  ", ranks_phrase(&row->ranks).text).text);
        edge = first_edge;
        for (int column = !has_gpu; column < COLUMNS; column++) {
            put_cell(screen, style, &edge, row->cells[column].text);
        }
        screen_end_line(screen);
    }
    if (shown < rows.count) {
        screen_wrap(screen, STYLE_DIM, INDENT + 2,
                    phrase("and %zu more rows; --all shows them", rows.count - shown).text);
    }
    vec_each (row, &rows) {
        vec_free(&row->ranks);
    }
    vec_free(&rows);
}

// On the average rank. 0 for a schedule.
static double recorded_span(const Schedule *schedule) {
    double sum = 0;
    int ranks = 0;
    for (int rank = 0; schedule->recorded && rank < schedule->world; rank++) {
        sum += (double)schedule->recorded[rank].measured.gpu_span;
        ranks += rank_is_present(schedule, rank) && !schedule->recorded[rank].is_copy;
    }
    return sum / MAX(ranks, 1);
}

static void add_recorded(Text *text, double simulated, double recorded) {
    double change = recorded > 0 ? 100 * (simulated / recorded - 1) : 0;
    text_add(text, " (recorded %s, %+.1f%%)", format_time((Time)recorded).text, fabs(change) < 0.05 ? 0 : change);
}

static void print_headline(Screen *screen, const Result *result, const Totals *totals) {
    const Timing *timing = result->timing;
    Text text = {0};
    if (timing->step != NONE) {
        text_add(&text, "a step takes %s", format_time(timing->step).text);
        if (timing->recorded_step != NONE) {
            add_recorded(&text, (double)timing->step, (double)timing->recorded_step);
        }
        if (runs_ahead(timing->step, timing->pace)) {
            text_add(&text, " on the host, and %s with its GPU work", format_time(timing->pace).text);
        }
        text_add(&text, "; ");
    } else if (recorded_span(result->schedule) > 0) {
        text_add(&text, "the GPU's work spans %s", format_time((Time)(totals->span / totals->ranks)).text);
        add_recorded(&text, totals->span / totals->ranks, recorded_span(result->schedule));
        text_add(&text, "; ");
    }
    text_add(&text, "the run takes %s", format_time(timing->metrics.total).text);
    if (result->report->verdict == VERDICT_OK) {
        screen_put(screen, STYLE_GOOD, "OK");
    } else {
        screen_end_line(screen);
        screen_put(screen, STYLE_BOLD,
                   timing->metrics.timeout.fires_at             ? "Without the watchdog:"
                   : result->report->verdict == VERDICT_UNKNOWN ? "As far as is known:"
                                                                : "Its timing:");
    }
    screen_wrap(screen, STYLE_BOLD, screen->column + 2, text.items);
    vec_free(&text);
}

static bool is_on_several_hosts(const Schedule *schedule) {
    const char *last = schedule->hosts ? schedule->hosts[schedule->world - 1] : NULL;
    return last && schedule->hosts[0] != last;
}

static void print_conclusion(Screen *screen, const Result *result, const Totals *totals) {
    const Timing *timing = result->timing;
    Text text = {0};
    text_add(&text, "Communication is %.0f%% hidden behind compute, which leaves %s exposed on the average rank.",
             100 * totals->overlapped / totals->comm,
             format_time((Time)((totals->comm - totals->overlapped) / totals->ranks)).text);
    if (totals->wait >= 0.005 * totals->comm && !result->schedule->hides_waiting) {
        text_add(&text, " %.0f%% of it is waiting for other ranks to start.", 100 * totals->wait / totals->comm);
    }
    screen_end_line(screen);
    screen_wrap(screen, STYLE_PLAIN, 0, text.items);
    if (timing->stragglers.count) {
        Ranks stragglers = {0};
        ranks_add_all(&stragglers, &timing->stragglers);
        ranks_tidy(&stragglers);
        int worst = timing->stragglers.items[0];
        const char *host = is_on_several_hosts(result->schedule) ? result->schedule->hosts[worst] : NULL;
        text.count = 0;
        text_add(&text, "The others mostly wait for %s", ranks_phrase(&stragglers).text);
        text_add(&text, "%s%s%s.", stragglers.count > 1 ? phrase(", above all for rank %d", worst).text : "",
                 host ? " on " : "", host ? host : "");
        screen_wrap(screen, STYLE_BOLD, 0, text.items);
        vec_free(&stragglers);
    }
    vec_free(&text);
}

void print_timing(Screen *screen, const Result *result) {
    Totals totals = timing_totals(result->schedule, result->timing);
    print_headline(screen, result, &totals);
    screen_end_line(screen);
    print_table(screen, result, totals.span > 0);
    if (totals.comm > 0) {
        print_conclusion(screen, result, &totals);
    }
    if (result->timing->slowness) {
        print_slowness(screen, result->schedule, result->timing, result->all);
    }
}
