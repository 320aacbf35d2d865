// A panel for each operation and placement, with time against size on logarithmic axes. No text in it is the user's.
#include <math.h>

#include "models/costs/quote.h"
#include "validate/calibration/calibration.h"

enum { COLUMNS = 3, WIDTH = 360, HEIGHT = 250, LEFT = 58, RIGHT = 22, TOP = 28, BOTTOM = 32, HEADER = 34 };

typedef struct {
    double least_size, greatest_size; // As powers of 2.
    double least_time, greatest_time; // As powers of 10.
} Axes;

static double x_of(const Axes *axes, double bytes) {
    return LEFT + (WIDTH - LEFT - RIGHT) * (log2(bytes) - axes->least_size) / (axes->greatest_size - axes->least_size);
}

static double y_of(const Axes *axes, double time) {
    double share = (log10(time) - axes->least_time) / (axes->greatest_time - axes->least_time);
    return TOP + (HEIGHT - TOP - BOTTOM) * (1 - MAX(MIN(share, 1), 0));
}

static Axes axes_for(const Point *points, size_t count) {
    Axes axes = {floor(log2((double)points[0].bytes)), ceil(log2((double)points[count - 1].bytes)), INFINITY, 0};
    for (const Point *point = points; point < points + count; point++) {
        axes.least_time = MIN(axes.least_time, floor(log10(MIN(point->time, point->modelled))));
        axes.greatest_time = MAX(axes.greatest_time, ceil(log10(MAX(point->time, point->modelled))));
    }
    axes.greatest_size = MAX(axes.greatest_size, axes.least_size + 1);
    axes.greatest_time = MAX(axes.greatest_time, axes.least_time + 1);
    return axes;
}

static void draw_axes(const Axes *axes, Text *svg) {
    int stride = (int)ceil((axes->greatest_size - axes->least_size) / 5);
    for (int power = (int)axes->least_size; power <= axes->greatest_size; power += stride) {
        double x = x_of(axes, exp2(power));
        text_add(svg, "<path class='grid' d='M%.1f %dV%d'/><text x='%.1f' y='%d' text-anchor='middle'>%s</text>\n", x,
                 TOP, HEIGHT - BOTTOM, x, HEIGHT - BOTTOM + 15, format_size((int64_t)1 << power).text);
    }
    for (int power = (int)axes->least_time; power <= axes->greatest_time; power++) {
        double y = y_of(axes, pow(10, power));
        text_add(svg, "<path class='grid' d='M%d %.1fH%d'/><text x='%d' y='%.1f' text-anchor='end'>%s</text>\n", LEFT,
                 y, WIDTH - RIGHT, LEFT - 5, y + 4, format_time(time_scale(1, pow(10, power))).text);
    }
}

static void draw_line(const Axes *axes, const Cluster *cluster, const Point *points, size_t count, const char *style,
                      Text *svg) {
    enum { STEPS = 120 };
    double least = (double)points[0].bytes;
    text_add(svg, "<polyline class='%s' points='", style);
    for (int step = 0; step <= STEPS; step++) {
        double bytes = least * pow((double)points[count - 1].bytes / least, (double)step / STEPS);
        Quote quote = quote_of(cluster, points->placement, points->kind, (int64_t)(bytes + 0.5));
        text_add(svg, "%.1f,%.1f ", x_of(axes, bytes), y_of(axes, quote_time(quote)));
    }
    text_add(svg, "'/>\n");
}

static void draw_panel(const Cluster *cluster, const Point *points, size_t count, Text *svg) {
    Axes axes = axes_for(points, count);
    Cluster physical = *cluster;
    physical.corrections = NULL;
    text_add(svg, "<text x='%d' y='%d' font-weight='bold'>%s</text>\n", LEFT, TOP - 9, curve_name(points).text);
    draw_axes(&axes, svg);
    draw_line(&axes, &physical, points, count, "physical", svg);
    draw_line(&axes, cluster, points, count, "predicted", svg);
    for (const Point *point = points; point < points + count; point++) {
        text_add(svg, "<circle class='%s' cx='%.1f' cy='%.1f' r='%d'><title>%s: %s</title></circle>\n",
                 point->stray ? "stray" : "measured", x_of(&axes, (double)point->bytes), y_of(&axes, point->time),
                 point->stray ? 4 : 2, format_size_roughly(point->bytes).text,
                 format_time(time_scale(1, point->time)).text);
    }
}

void calibration_plot(const Calibration *calibration, Text *svg) {
    const Points *points = &calibration->points;
    Text panels = {0};
    int count = 0;
    for (size_t first = 0, length = 0; first < points->count; first += length, count++) {
        length = curve_length(points, first);
        text_add(&panels, "<g transform='translate(%d %d)'>\n", count % COLUMNS * WIDTH,
                 HEADER + count / COLUMNS * HEIGHT);
        draw_panel(&calibration->cluster, &points->items[first], length, &panels);
        text_add(&panels, "</g>\n");
    }
    text_add(svg,
             "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='11'>\n"
             "<style>.grid{stroke:#ddd} .predicted{fill:none;stroke:#0072b2;stroke-width:1.5}\n"
             ".physical{fill:none;stroke:#e69f00;stroke-width:1.5;stroke-dasharray:4 3}\n"
             ".measured{fill:#000} .stray{fill:none;stroke:#d55e00;stroke-width:2}</style>\n"
             "<rect width='100%%' height='100%%' fill='#fff'/>\n"
             "<circle class='measured' cx='62' cy='18' r='2'/><text x='70' y='22'>measured</text>\n"
             "<path class='predicted' d='M140 18h24'/><text x='170' y='22'>predicted</text>\n"
             "<path class='physical' d='M240 18h24'/><text x='270' y='22'>without corrections</text>\n"
             "<circle class='stray' cx='400' cy='18' r='4'/><text x='410' y='22'>left out</text>\n%s</svg>\n",
             MAX(MIN(count, COLUMNS), 2) * WIDTH, HEADER + (count + COLUMNS - 1) / COLUMNS * HEIGHT,
             text_string(&panels));
    vec_free(&panels);
}
