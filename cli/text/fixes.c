// Checked fixes, each with its diff and its price.
#include "cli/text/result.h"

enum { INDENT = 5, DIFF_LINES_SHOWN = 24 };

static Phrase price_of(const Fix *fix) {
    const char *period = fix->per_step ? "a step" : "the run";
    Phrase after = format_time(fix->after);
    if (fix->before == NONE) {
        return phrase("%s then takes %s.", period, after.text);
    }
    if (fix->after == fix->before) {
        return phrase("none; %s takes %s either way.", period, after.text);
    }
    Time change = llabs(fix->after - fix->before);
    double percent = 100.0 * (double)change / (double)MAX(fix->before, 1);
    Phrase share = fix->before ? phrase(percent < 10 ? ", %.2g%%" : ", %.0f%%", percent) : (Phrase){""};
    return phrase("%s takes %s (%s %s%s).", period, after.text, format_time(change).text,
                  fix->after > fix->before ? "more" : "less", share.text);
}

static void print_diff(Screen *screen, const char *diff, bool all) {
    Text line = {0};
    // The first two lines only name the file.
    for (int number = -2; *diff; number++) {
        size_t length = strcspn(diff, "\n");
        if (number == DIFF_LINES_SHOWN && !all) {
            screen_wrap(screen, STYLE_DIM, INDENT, "and more; --all shows the rest");
            break;
        }
        if (number >= 0 && *diff != '\\') {
            line.count = 0;
            for (size_t i = 0; i < length; i++) {
                text_add(&line, "%.*s", diff[i] == '\t' ? 4 : diff[i] != '\r', diff[i] == '\t' ? "    " : diff + i);
            }
            screen_pad_to(screen, INDENT);
            screen_put(screen, *diff == '+' ? STYLE_GOOD : *diff == '-' ? STYLE_BAD : STYLE_DIM, text_string(&line));
            screen_end_line(screen);
        }
        diff += length + (diff[length] == '\n');
    }
    vec_free(&line);
}

static void print_labelled(Screen *screen, const char *label, const char *text) {
    screen_pad_to(screen, INDENT);
    screen_put(screen, STYLE_PLAIN, label);
    screen_wrap(screen, STYLE_PLAIN, screen->column + 1, text);
}

void print_fixes(Screen *screen, const Result *result) {
    const Report *report = result->report;
    for (size_t i = 0; i < report->fixes.count; i++) {
        const Fix *fix = &report->fixes.items[i];
        screen_end_line(screen);
        if (i == 0) {
            screen_wrap(screen, STYLE_BOLD, 0,
                        report->fixes.count == 1 ? "A fix under which the check passes"
                                                 : "Fixes under each of which the check passes");
        }
        screen_put(screen, STYLE_BOLD, phrase("  %zu.", i + 1).text);
        screen_wrap(screen, STYLE_BOLD, INDENT, fix->summary);
        print_diff(screen, fix->diff, result->all);
        print_labelled(screen, "PyTorch:", fix->pytorch);
        print_labelled(screen, "Cost:", price_of(fix).text);
    }
}
