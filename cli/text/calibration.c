#include "cli/text/calibration.h"

enum { INDENT = 2, CURVES_SHOWN = 24, OUTLIERS_SHOWN = 10 };

static void print_accuracy(Screen *screen, const char *name, Accuracy accuracy) {
    if (accuracy.count) {
        print_line(screen, STYLE_PLAIN,
                   phrase("  %-44s %6.1f%% %6.1f%%", name, 100 * accuracy.median, 100 * accuracy.p90));
    }
}

static void print_curve(Screen *screen, const Point *points, size_t count) {
    Accuracy accuracy = points_accuracy(points, count, HELD_OUT);
    double peak = 0;
    for (const Point *point = points; point < points + count; point++) {
        peak = MAX(peak, (double)point->bytes / point->time * bus_factor(point->kind, point->placement.ranks));
    }
    Phrase sizes = phrase("%s to %s", format_size_roughly(points[0].bytes).text,
                          format_size_roughly(points[count - 1].bytes).text);
    Phrase error = accuracy.count ? phrase("%.1f%%", 100 * accuracy.median) : phrase("-");
    print_line(screen, STYLE_PLAIN,
               phrase("  %-22s %-24s %10s %9.4g GB/s %8s", curve_name(points).text, sizes.text,
                      format_time(time_scale(1, points[0].time)).text, peak, error.text));
}

static void print_curves(Screen *screen, const Points *points) {
    int count = 0;
    print_line(screen, STYLE_DIM,
               phrase("  %-22s %-24s %10s %14s %8s", "nodes x ranks", "sizes", "smallest", "peak busbw", "error"));
    for (size_t first = 0, length = 0; first < points->count; first += length) {
        length = curve_length(points, first);
        if (count++ < CURVES_SHOWN) {
            print_curve(screen, &points->items[first], length);
        }
    }
    if (count > CURVES_SHOWN) {
        print_line(screen, STYLE_DIM, phrase("  and %d more, which --plot and --json show", count - CURVES_SHOWN));
    }
}

static void print_outliers(Screen *screen, const Calibration *calibration) {
    size_t count = calibration->outliers.count;
    for (size_t i = 0; i < MIN(count, OUTLIERS_SHOWN); i++) {
        const Outlier *outlier = &calibration->outliers.items[i];
        Text text = {0};
        text_add(&text, "%s:%d: %s.", outlier->site.file, outlier->site.line, outlier->message);
        screen_put(screen, STYLE_WARNING, "outlier: ");
        screen_wrap(screen, STYLE_PLAIN, INDENT, text.items);
        vec_free(&text);
    }
    if (count > OUTLIERS_SHOWN) {
        print_line(screen, STYLE_DIM, phrase("and %zu more outliers, which --json shows", count - OUTLIERS_SHOWN));
    }
}

void print_calibration(Screen *screen, const Calibration *calibration) {
    Text fitted = {0};
    text_add_keys(&fitted, &calibration->cluster, calibration->fitted);
    screen_put(
        screen, STYLE_BOLD,
        phrase("fitted to %zu point%s: ", calibration->points.count, calibration->points.count == 1 ? "" : "s").text);
    screen_wrap(screen, STYLE_PLAIN, INDENT, fitted.count ? fitted.items : "corrections alone");
    vec_free(&fitted);
    screen_end_line(screen);
    print_line(screen, STYLE_DIM, phrase("  %-44s %7s %7s", "error", "median", "p90"));
    print_accuracy(screen, "on unseen sizes (cross-validated)", calibration->unseen_sizes);
    print_accuracy(screen, "on the most ranks, from the runs with fewer", calibration->next_scale);
    print_accuracy(screen, "of the fitted keys, without corrections", calibration->physical);
    screen_end_line(screen);
    print_curves(screen, &calibration->points);
    if (calibration->outliers.count) {
        screen_end_line(screen);
        print_outliers(screen, calibration);
    }
}
