// The verdict first, then who did what side by side, then what to do.
#include <math.h>
#include <string.h>

#include "cli/text/result.h"

enum { INDENT = 2, GAP = 3, FINDINGS_SHOWN = 3, ROWS_SHOWN = 8 };

static void print_verdict(Screen *screen, Verdict verdict, const char *text) {
    static const struct {
        const char *word;
        Style style;
    } verdicts[] = {[VERDICT_OK] = {"OK", STYLE_GOOD},
                    [VERDICT_FAIL] = {"FAIL", STYLE_BAD},
                    [VERDICT_MAY_FAIL] = {"MAY FAIL", STYLE_WARNING},
                    [VERDICT_UNKNOWN] = {"UNKNOWN", STYLE_WARNING}};
    screen_put(screen, verdicts[verdict].style, verdicts[verdict].word);
    screen_wrap(screen, STYLE_BOLD, screen->column + 2, text);
}

// The end of a long path says the most.
static void print_site(Screen *screen, const Site *site) {
    enum { LONGEST_PATH = 32 };
    size_t column = screen->column;
    const char *path = site->file;
    while (strlen(path) > LONGEST_PATH && strchr(path, '/')) {
        path = strchr(path, '/') + 1;
    }
    screen_put(screen, STYLE_PLAIN, path);
    screen_put(screen, STYLE_PLAIN, phrase(":%d", site->line).text);
    if (site->function && *site->function) {
        screen_put(screen, STYLE_DIM, phrase(" in %s", site->function).text);
    }
    if (site->issuer) {
        Phrase issuer = phrase("through %s", site->issuer);
        if (screen->column + strlen(issuer.text) >= LINE_WIDTH) {
            screen_end_line(screen);
        }
        screen_pad_to(screen, MAX(column, screen->column + 1));
        screen_put(screen, STYLE_DIM, issuer.text);
    }
}

void print_rows(Screen *screen, const Row *rows, size_t count, bool all) {
    size_t shown = all || count <= ROWS_SHOWN + 1 ? count : ROWS_SHOWN;
    size_t ranks_width = 0;
    size_t action_width = 0;
    for (size_t i = 0; i < shown; i++) {
        const Row *row = &rows[i];
        size_t ranks = strlen(ranks_phrase(&row->ranks).text);
        size_t action = row->site ? printed_width(row->action) : 0;
        ranks_width = MAX(ranks_width, ranks);
        action_width = MAX(action_width, action);
    }
    for (size_t i = 0; i < shown; i++) {
        const Row *row = &rows[i];
        Style style = row->culprit ? STYLE_BAD : STYLE_PLAIN;
        screen_pad_to(screen, INDENT);
        screen_put(screen, style, row->culprit ? "> " : "  ");
        screen_put(screen, style, ranks_phrase(&row->ranks).text);
        screen_pad_to(screen, INDENT + 2 + ranks_width + GAP);
        screen_put(screen, style, row->action);
        if (row->site) {
            screen_pad_to(screen, INDENT + 2 + ranks_width + GAP + action_width + GAP);
            print_site(screen, row->site);
        }
        screen_end_line(screen);
    }
    if (shown < count) {
        screen_wrap(screen, STYLE_DIM, INDENT + 2, phrase("and %zu more rows; --all shows them", count - shown).text);
    }
}

static void print_hosts(Screen *screen, const Schedule *schedule, const Finding *finding) {
    enum { HOSTS_SHOWN = 8 };
    NameVec hosts = hosts_of(schedule, &finding->culprits);
    Text text = {0};
    for (size_t i = 0; i < hosts.count && i < HOSTS_SHOWN; i++) {
        text_add(&text, "%s%s", i ? ", " : "Machine: ", hosts.items[i]);
    }
    if (hosts.count) {
        text_add(&text, "%s", hosts.count > HOSTS_SHOWN ? phrase(" and %zu more", hosts.count - HOSTS_SHOWN).text : "");
        screen_wrap(screen, STYLE_PLAIN, INDENT, text.items);
    }
    vec_free(&text);
    vec_free(&hosts);
}

// Findings that one run leads to share their story, which is told under the first.
static void print_story(Screen *screen, const Result *result, const Finding *finding) {
    const Story *story = finding->story;
    if (!story || (finding > result->report->findings.items && finding[-1].story == story)) {
        return;
    }
    if (story->row_count) {
        screen_end_line(screen);
        screen_wrap(screen, STYLE_DIM, INDENT, "The shortest way there");
        print_rows(screen, story->rows, story->row_count, result->all);
    }
    bool fits = result->all || strlen(story->witness) < LINE_WIDTH / 2;
    bool first = finding == result->report->findings.items;
    Text line = {0};
    text_add(&line, "'lockstep run' replays it with --witness %s",
             fits    ? story->witness
             : first ? "first"
                     : "and the text that --all shows");
    screen_wrap(screen, STYLE_DIM, INDENT, line.items);
    vec_free(&line);
}

static Phrase one_run_in(double probability) {
    double runs = 1 / probability;
    if (probability >= 0.9995) {
        return phrase("nearly every run");
    }
    return probability > 0.5 ? phrase("%.3g runs in 100", 100 * probability)
                             : phrase(runs < 100 || runs >= 1e12 ? "1 run in %.3g" : "1 run in %.0f", runs);
}

static void print_odds(Screen *screen, const Odds *odds) {
    Phrase text;
    if (isnan(odds->probability)) {
        text = phrase("It is too rare to sample: none of %lld runs failed, so it is under %s.",
                      (long long)odds->samples, one_run_in(odds->high).text);
    } else if (odds->samples) {
        text = phrase("Odds: about %s (probability %.3g; 95%% interval %.3g to %.3g, from %lld sampled runs).",
                      one_run_in(odds->probability).text, odds->probability, odds->low, odds->high,
                      (long long)odds->samples);
    } else {
        text = phrase("Odds: %s (probability %.3g, exact).", one_run_in(odds->probability).text, odds->probability);
    }
    screen_wrap(screen, STYLE_WARNING, INDENT, text.text);
}

static void print_finding(Screen *screen, const Result *result, const Finding *finding, const char *lead) {
    Arena arena = {0};
    if (lead) {
        screen_end_line(screen);
        screen_put(screen, STYLE_BOLD, lead);
        screen_wrap(screen, STYLE_BOLD, screen->column + 1, finding->message);
    }
    screen_end_line(screen);
    screen_wrap(screen, STYLE_DIM, INDENT,
                arena_format(&arena, "%s [%s]", finding->heading, finding_kind_name(finding->kind)));
    print_rows(screen, finding->rows.items, finding->rows.count, result->all);
    if (finding->missing_edge) {
        screen_wrap(screen, STYLE_PLAIN, INDENT, arena_format(&arena, "The missing edge: %s.", finding->missing_edge));
    }
    print_hosts(screen, result->schedule, finding);
    if (finding->open_point) {
        const char *setting =
            finding->setting ? arena_format(&arena, " It cannot happen with %s.", finding->setting) : "";
        screen_end_line(screen);
        screen_wrap(screen, STYLE_PLAIN, INDENT,
                    arena_format(&arena, "It depends on %s.%s", finding->open_point, setting));
    }
    print_story(screen, result, finding);
    arena_free(&arena);
}

static void print_advice(Screen *screen, const Report *report, size_t shown) {
    screen_end_line(screen);
    screen_wrap(screen, STYLE_BOLD, 0, "What to do");
    for (size_t i = 0; i < shown; i++) {
        bool repeated = false;
        for (size_t earlier = 0; earlier < i; earlier++) {
            repeated |= report->findings.items[earlier].kind == report->findings.items[i].kind;
        }
        if (!repeated) {
            screen_wrap(screen, STYLE_PLAIN, INDENT, report->findings.items[i].advice);
        }
    }
    if (report->verdict == VERDICT_UNKNOWN) {
        screen_wrap(screen, STYLE_PLAIN, INDENT, report->collect);
    } else if (report->tried_fixes && !report->fixes.count) {
        screen_wrap(screen, STYLE_WARNING, INDENT,
                    "This advice is unchecked: none of the usual repairs that were tried makes the schedule pass.");
    }
}

void print_report(Screen *screen, const Result *result) {
    const Report *report = result->report;
    size_t count = report->findings.count;
    size_t shown = result->all ? count : MIN(count, FINDINGS_SHOWN);
    bool suspected = report->verdict == VERDICT_UNKNOWN;
    print_verdict(screen, report->verdict, report_headline(report));
    Ranks culprits = report_culprits(report);
    if (!suspected && count && culprits.count > report->findings.items[0].culprits.count) {
        screen_wrap(screen, STYLE_BAD, INDENT, phrase("All the culprits: %s", ranks_phrase(&culprits).text).text);
    }
    vec_free(&culprits);
    if (report->verdict == VERDICT_MAY_FAIL && report->odds.known) {
        print_odds(screen, &report->odds);
    }
    for (size_t i = 0; i < shown; i++) {
        const char *first_lead = suspected ? "Suspected:" : NULL;
        print_finding(screen, result, &report->findings.items[i], i ? "Also:" : first_lead);
    }
    if (shown < count) {
        screen_end_line(screen);
        screen_wrap(screen, STYLE_DIM, 0, phrase("And %zu more; --all shows them.", count - shown).text);
    }
    print_aftermath(screen, result);
    if (shown || suspected) {
        print_advice(screen, report, shown);
    }
    print_fixes(screen, result);
}

void print_notes(Screen *screen, const Result *result) {
    const NameVec *lists[] = {&result->report->notes, &result->schedule->notes};
    if (lists[0]->count + lists[1]->count) {
        screen_end_line(screen);
        screen_wrap(screen, STYLE_BOLD, 0, "Notes");
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        vec_each (note, lists[i]) {
            screen_pad_to(screen, INDENT);
            screen_put(screen, STYLE_PLAIN, "-");
            screen_wrap(screen, STYLE_PLAIN, INDENT + 2, *note);
        }
    }
}
