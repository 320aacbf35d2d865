// What ran where, how it ended, and whether that was predicted; then the ranks or the times.
#include <string.h>

#include "analysis/standstill/diagnosis.h"
#include "cli/text/validation.h"

enum { INDENT = 2, ROWS_SHOWN = 10, CELL_WIDTH = 12, WIDEST_NAME = 56 };

void print_team(Screen *screen, const Team *team) {
    const DeviceInfo *device = &team->members[0].hello.device;
    Text text = {0};
    text_add(&text, "%s%s%s: %d rank%s", team->gpus ? "" : "MPI back end (", device->library,
             team->gpus ? " back end" : ")", team->world, team->world == 1 ? "" : "s");
    if (team->gpus) {
        text_add(&text, " %s %d GPU%s (%s)", team->ranks_per_gpu > 1 ? "sharing" : "on", team->gpus,
                 team->gpus == 1 ? "" : "s", device->model);
    }
    text_add(&text, " %s %d machine%s%s.", team->gpus ? "in" : "on", team->hosts, team->hosts == 1 ? "" : "s",
             team->gpus ? "" : ", no GPU");
    screen_wrap(screen, STYLE_DIM, 0, text.items);
    vec_free(&text);
}

// Ranks that have the same lines.
typedef struct {
    Ranks ranks;
    const char *lines[3]; // Any can be NULL.
} RankRow;

typedef struct {
    VEC(RankRow) rows;
    Map by_lines;
    Arena arena;
} RankRows;

static void add_row(RankRows *rows, int rank, RankRow row) {
    uint64_t key = 0;
    for (size_t i = 0; i < COUNT_OF(row.lines); i++) {
        key = hash_mix(key + (row.lines[i] ? hash_bytes(row.lines[i], strlen(row.lines[i])) : 0));
    }
    size_t index = map_number(&rows->by_lines, key);
    if (index == rows->rows.count) {
        vec_push(&rows->rows, row);
    }
    vec_push(&rows->rows.items[index].ranks, rank);
}

static void print_omission(Screen *screen, size_t shown, size_t count) {
    if (shown < count) {
        screen_pad_to(screen, INDENT);
        screen_wrap(screen, STYLE_DIM, INDENT, phrase("and %zu more rows; --all shows them", count - shown).text);
    }
}

static const char *place_text(Arena *arena, const RunPlan *plan, int rank, int action) {
    const Site *site = plan->ranks[rank].sites.items[action];
    bool repeated = plan_action(plan, rank, action)->transfer_count == 1 && plan_sides(plan, rank, action)->number > 1;
    return arena_format(arena, "%s%s%s%s", describe_action(plan, rank, action).text,
                        repeated ? phrase(" (no. %lld)", (long long)plan_sides(plan, rank, action)->number).text : "",
                        site ? " at " : "", site ? describe_site(site).text : "");
}

static const char *standing_text(Arena *arena, const Validation *validation, int rank) {
    static const char *const ends[] = {[RANK_ENDED] = "ended",
                                       [RANK_STOPPED] = "no operation is unfinished",
                                       [RANK_DIED] = "died",
                                       [RANK_SILENT] = "did not answer"};
    static const char *const reaches[] = {[REACH_SETTING_UP] = "in the communicator's set-up for",
                                          [REACH_CALLING] = "is blocked in the call of",
                                          [REACH_ISSUED] = "has queued",
                                          [REACH_STARTED] = "waits in",
                                          [REACH_WRONG] = "got wrong data in"};
    const FinalPosition *standing = &validation->standings[rank];
    bool foreseen = stopped_as_predicted(validation, rank) && validation->forecast.likely.verdict == VERDICT_FAIL;
    return arena_format(arena, "%s%s%s%s", standing->stop == NO_STOP ? ends[standing->end] : reaches[standing->reach],
                        standing->stop == NO_STOP ? "" : " ",
                        standing->stop == NO_STOP ? "" : place_text(arena, &validation->plan, rank, standing->stop),
                        foreseen ? ", as predicted" : "");
}

static RankRow standing_row(Arena *arena, const Validation *validation, int rank) {
    const RunPlan *plan = &validation->plan;
    const FinalPosition *standing = &validation->standings[rank];
    int predicted = validation->forecast.stops[rank].likely;
    RankRow row = {.lines = {standing_text(arena, validation, rank)}};
    if (standing->host != NONE && standing->host != standing->stop) {
        row.lines[1] = plan_action(plan, rank, standing->host)->kind == PRIM_SYNC_ALL
                           ? "host: has issued everything, and waits for it"
                           : arena_format(arena, "host: in %s", place_text(arena, plan, rank, standing->host));
    }
    if (!stopped_as_predicted(validation, rank) && validation->agreement != AGREEMENT_UNDECIDED) {
        row.lines[2] = predicted == NO_STOP
                           ? "predicted: no operation is unfinished"
                           : arena_format(arena, "predicted: stops in %s", place_text(arena, plan, rank, predicted));
    }
    return row;
}

static void rows_free(RankRows *rows) {
    vec_each (row, &rows->rows) {
        vec_free(&row->ranks);
    }
    vec_free(&rows->rows);
    map_free(&rows->by_lines);
    arena_free(&rows->arena);
}

static void print_standings(Screen *screen, const Validation *validation, bool all) {
    RankRows rows = {0};
    for (int rank = 0; rank < validation->team.world; rank++) {
        add_row(&rows, rank, standing_row(&rows.arena, validation, rank));
    }
    size_t shown = all ? rows.rows.count : MIN(rows.rows.count, ROWS_SHOWN);
    size_t edge = 0;
    for (size_t i = 0; i < shown; i++) {
        size_t width = INDENT + strlen(ranks_phrase(&rows.rows.items[i].ranks).text) + 2;
        edge = MAX(edge, MIN(width, LINE_WIDTH / 3));
    }
    for (const RankRow *row = rows.rows.items; row < rows.rows.items + shown; row++) {
        screen_pad_to(screen, INDENT);
        screen_put(screen, ranks_contain(&validation->misplaced, row->ranks.items[0]) ? STYLE_BAD : STYLE_PLAIN,
                   ranks_phrase(&row->ranks).text);
        for (size_t i = 0; i < COUNT_OF(row->lines); i++) {
            if (row->lines[i]) {
                screen_pad_to(screen, MAX(edge, screen->column + 1));
                screen_wrap(screen, i ? STYLE_DIM : STYLE_PLAIN, edge + INDENT, row->lines[i]);
            }
        }
    }
    print_omission(screen, shown, rows.rows.count);
    rows_free(&rows);
}

static void print_cells(Screen *screen, Style style, size_t edge, const char *name, const char *const cells[3]) {
    screen_pad_to(screen, INDENT);
    screen_put(screen, style, name);
    if (screen->column > edge) {
        screen_end_line(screen);
    }
    for (int i = 0; i < 3 && *cells[i]; i++) {
        edge += CELL_WIDTH;
        screen_pad_to(screen, MAX(edge - MIN(strlen(cells[i]), edge), screen->column + 1));
        screen_put(screen, style, cells[i]);
    }
    screen_end_line(screen);
}

typedef struct {
    Phrase name;
    Time measured, predicted; // The second can be NONE.
    Time weight;
} TimeRow;

typedef VEC(TimeRow) TimeRows;

static void print_time_row(Screen *screen, const Validation *validation, size_t edge, const TimeRow *row) {
    bool comparable = validation->timing_agreement != AGREEMENT_UNDECIDED && row->predicted > 0 && row->measured > 0;
    Phrase measured = format_time(row->measured);
    Phrase predicted = row->predicted == NONE ? phrase("-") : format_time(row->predicted);
    Phrase error =
        comparable ? phrase("%+.1f%%", 100 * ((double)row->predicted / (double)row->measured - 1)) : (Phrase){""};
    print_cells(screen, STYLE_PLAIN, edge, row->name.text, (const char *[]){measured.text, predicted.text, error.text});
}

// Of the average rank.
static void add_figures(TimeRows *rows, const Validation *validation) {
    static const char *const names[] = {"compute", "communication", "  hidden", "  exposed"};
    const Timing *timing = &validation->forecast.timing;
    int world = validation->team.world;
    Time sums[2][COUNT_OF(names)] = {{0}};
    for (int i = 0; i < 2 * world; i++) {
        const Figures *figures =
            i < world ? &validation->measurement.typical->ranks[i] : &timing->metrics.ranks[i - world].meter.figures;
        const Time times[] = {figures->compute, figures->comm, figures->overlapped,
                              figures->comm - figures->overlapped};
        for (size_t k = 0; k < COUNT_OF(names); k++) {
            sums[i / world][k] = time_add(sums[i / world][k], times[k]);
        }
    }
    for (size_t k = 0; k < (validation->plan.meetings.count ? COUNT_OF(names) : 1); k++) {
        vec_push(rows, (TimeRow){phrase("%s", names[k]), sums[0][k] / world,
                                 timing->finished ? sums[1][k] / world : NONE, 0});
    }
}

static int compare_weights(const void *a, const void *b) {
    return ORDER(((const TimeRow *)b)->weight, ((const TimeRow *)a)->weight);
}

static TimeRows operation_rows(const Validation *validation) {
    TimeRows rows = {0};
    vec_each (row, &validation->measurement.operations) {
        const Site *site = row->operation.site;
        Phrase name = phrase(
            "%s%s%s%s", describe_operation(&row->operation, &validation->plan.schedule->groups.items[row->group]).text,
            site ? ", " : "", site ? describe_site(site).text : "",
            row->count > 1 ? phrase(" (%lld times)", (long long)row->count).text : "");
        vec_push(&rows, (TimeRow){name, row->measured, row->predicted, time_scale(row->measured, (double)row->count)});
    }
    return rows;
}

static void print_times(Screen *screen, const Validation *validation, bool all) {
    const Measurement *measurement = &validation->measurement;
    const Timing *timing = &validation->forecast.timing;
    TimeRows rows = {0};
    TimeRows operations = operation_rows(validation);
    size_t shown = all ? operations.count : MIN(operations.count, ROWS_SHOWN);
    if (shown < operations.count) {
        vec_sort(&operations, compare_weights);
    }
    if (measurement->step != NONE) {
        vec_push(&rows, (TimeRow){phrase("a step"), measurement->step, timing->finished ? timing->step : NONE, 0});
    }
    vec_push(&rows, (TimeRow){phrase("the run"), measurement->typical->total,
                              timing->finished ? timing->metrics.total : NONE, 0});
    add_figures(&rows, validation);
    size_t first_operation = rows.count;
    for (size_t i = 0; i < shown; i++) {
        vec_push(&rows, operations.items[i]);
    }
    size_t edge = 0;
    vec_each (row, &rows) {
        edge = MAX(edge, INDENT + MIN(printed_width(row->name.text), WIDEST_NAME));
    }
    print_cells(
        screen, STYLE_DIM, edge, "",
        (const char *[]){"measured", "predicted", validation->timing_agreement == AGREEMENT_UNDECIDED ? "" : "error"});
    for (size_t i = 0; i < rows.count; i++) {
        if (i == first_operation) {
            screen_end_line(screen);
        }
        print_time_row(screen, validation, edge, &rows.items[i]);
    }
    print_omission(screen, shown, operations.count);
    vec_free(&rows);
    vec_free(&operations);
}

static void print_statement(Screen *screen, Style style, const char *lead, const char *rest) {
    Text text = {0};
    text_add(&text, "%s%s%s.", lead, *lead ? ": " : "", rest);
    screen_wrap(screen, style, 0, text.items);
    vec_free(&text);
}

static void print_comparison(Screen *screen, const Validation *validation) {
    static const char *const leads[] = {[AGREEMENT_AGREES] = "Run and prediction agree",
                                        [AGREEMENT_ALLOWED] = "The prediction allows this",
                                        [AGREEMENT_DISAGREES] = "RUN AND PREDICTION DISAGREE",
                                        [AGREEMENT_UNDECIDED] = "There is nothing to compare"};
    const Finding *finding = predicted_finding(&validation->forecast);
    print_statement(screen, validation->agreement == AGREEMENT_DISAGREES ? STYLE_BAD : STYLE_BOLD,
                    leads[validation->agreement], validation->comparison);
    if (finding) {
        print_statement(screen, STYLE_PLAIN,
                        phrase("'lockstep check' says %s", verdict_name(validation->forecast.check.verdict)).text,
                        finding->message);
    }
    if (validation->timing_agreement != AGREEMENT_UNDECIDED) {
        bool agrees = validation->timing_agreement == AGREEMENT_AGREES;
        print_statement(screen, agrees ? STYLE_BOLD : STYLE_WARNING, agrees ? "The times agree" : "THE TIMES DISAGREE",
                        validation->timing_comparison);
    } else if (validation->timing_comparison) {
        screen_wrap(screen, STYLE_DIM, 0, validation->timing_comparison);
    }
    vec_each (note, &validation->notes) {
        screen_wrap(screen, STYLE_DIM, 0, *note);
    }
}

void print_validation(Screen *screen, const Validation *validation, bool all) {
    bool ok = validation->verdict == VERDICT_OK;
    bool failed = validation->verdict == VERDICT_FAIL;
    screen_put(screen, ok ? STYLE_GOOD : failed ? STYLE_BAD : STYLE_WARNING, ok ? "OK" : failed ? "FAIL" : "UNKNOWN");
    screen_wrap(screen, STYLE_BOLD, screen->column + 2, validation->message);
    print_team(screen, &validation->team);
    screen_end_line(screen);
    if (!ok) {
        print_standings(screen, validation, all);
        screen_end_line(screen);
    } else if (validation->measurement.typical) {
        print_times(screen, validation, all);
        screen_end_line(screen);
    }
    print_comparison(screen, validation);
}
