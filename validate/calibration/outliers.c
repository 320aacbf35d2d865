// Three things are flagged: a single size far off its neighbours, a run slower than its repeats, and a run slower than
// the cluster's other runs imply. A slow run's suspects are those of its hosts that no sound run has cleared.
#include <string.h>

#include "validate/calibration/steps.h"

static const double STRAY_RATIO = 1.8, GROSS_RATIO = 3, REPEAT_RATIO = 1.25, MODEL_RATIO = 1.6;
// A run is judged on its largest sizes, where bandwidth shows.
enum { LARGE_OCTAVES = 3 };

static double excess(const Point *point) {
    return point->time / point->modelled;
}

// NCCL's changes of protocol make steps, so only points that are off the neighbours on both sides are strays.
static bool is_stray(const Point *point, const Point *before, const Point *after, double ratio) {
    if (excess(point) > ratio * MAX(excess(before), excess(after))) {
        return point->time > after->time;
    }
    return excess(point) * ratio < MIN(excess(before), excess(after)) && point->time < before->time;
}

// The first size may hold the warm-up. The last has no neighbour to tell a stray from a trend, short of a collapse.
static void mark_ends(Point *first, Point *last) {
    first->stray = first->time > STRAY_RATIO * first[1].time && excess(first) > STRAY_RATIO * excess(first + 1);
    last->stray = last->time / (double)last->bytes > GROSS_RATIO * last[-1].time / (double)last[-1].bytes &&
                  excess(last) > GROSS_RATIO * MAX(excess(last - 1), excess(last - 2));
}

static void mark_curve(Point *first, Point *last) {
    mark_ends(first, last);
    for (Point *point = first + 1; point < last; point++) {
        point->stray = is_stray(point, point - 1, point + 1, STRAY_RATIO);
    }
    for (Point *pair = first + 1; pair + 1 < last; pair++) {
        if (is_stray(pair, pair - 1, pair + 2, GROSS_RATIO) && is_stray(pair + 1, pair - 1, pair + 2, GROSS_RATIO)) {
            pair[0].stray = pair[1].stray = true;
        }
    }
    // A sound point between two slow ones looks like a fast stray.
    for (Point *point = first + 1; point < last; point++) {
        point->stray &= !(point[-1].stray && point[1].stray && excess(point) < excess(point - 1));
    }
}

void mark_strays(Points *points) {
    vec_each (point, points) {
        point->stray = false;
    }
    for (size_t first = 0, length = 0; first < points->count; first += length) {
        length = curve_length(points, first);
        if (length > 2) {
            mark_curve(&points->items[first], &points->items[first + length - 1]);
        }
    }
}

typedef struct {
    int64_t largest;
    Ratios to_repeats, to_model; // Of its large sizes.
    double slowness;             // 0 unless it is flagged.
    bool repeated;
} OutlierVerdict;

static OutlierVerdict *judge_sweeps(const Calibration *calibration) {
    const Measurements *measurements = &calibration->measurements;
    OutlierVerdict *verdicts = memory_zeroed(measurements->sweeps.count, sizeof(OutlierVerdict));
    const Point *point = calibration->points.items;
    vec_each (sample, &measurements->samples) {
        verdicts[sample->sweep].largest = MAX(verdicts[sample->sweep].largest, sample->bytes);
    }
    for (size_t i = 0, end = point->samples; i < measurements->samples.count; i++) {
        const Sample *sample = &measurements->samples.items[i];
        OutlierVerdict *verdict = &verdicts[sample->sweep];
        end += i == end ? (++point)->samples : 0;
        if (sample->bytes >= verdict->largest >> LARGE_OCTAVES && !point->stray) {
            vec_push(&verdict->to_repeats, sample->time / point->time);
            vec_push(&verdict->to_model, sample->time / point->modelled);
        }
    }
    for (OutlierVerdict *verdict = verdicts; verdict < verdicts + measurements->sweeps.count; verdict++) {
        if (verdict->to_model.count > 1) {
            double to_repeats = quantile_of(verdict->to_repeats.items, verdict->to_repeats.count, 0.5);
            double to_model = quantile_of(verdict->to_model.items, verdict->to_model.count, 0.5);
            verdict->repeated = to_repeats > REPEAT_RATIO;
            verdict->slowness = verdict->repeated ? to_repeats : to_model > MODEL_RATIO ? to_model : 0;
        }
        vec_free(&verdict->to_repeats);
        vec_free(&verdict->to_model);
    }
    return verdicts;
}

// A run within one node clears a host's GPUs and not its NICs.
static uint64_t clearance(const char *host, bool network) {
    return hash_bytes(host, strlen(host)) + network;
}

static void flag_sweep(Calibration *calibration, const SizeSweep *sweep, const OutlierVerdict *verdict,
                       const Map *cleared) {
    Arena *arena = &calibration->measurements.arena;
    Outlier outlier = {sweep->site, .suspects.items = arena_new(arena, const char *, sweep->host_count + 1)};
    Text text = {0};
    for (int i = 0; i < sweep->host_count; i++) {
        if (map_get(cleared, clearance(sweep->hosts[i], sweep->placement.nodes > 1)) == NONE) {
            outlier.suspects.items[outlier.suspects.count++] = sweep->hosts[i];
        }
    }
    text_add(&text, "%s takes %.1f times as long on large sizes as %s",
             curve_name(&(Point){.kind = sweep->kind, .placement = sweep->placement}).text, verdict->slowness,
             verdict->repeated ? "its repeats do, which outvote it"
                               : "the other runs imply. It is kept, so leave it out if it was faulty");
    // Where no host is cleared, all are suspects, and that says nothing.
    if ((int)outlier.suspects.count == sweep->host_count && !verdict->repeated) {
        outlier.suspects.count = 0;
    }
    for (size_t i = 0; i < MIN(outlier.suspects.count, 8); i++) {
        text_add(&text, "%s%s", i ? ", " : ". No sound run includes ", outlier.suspects.items[i]);
    }
    text_add(&text, "%s", outlier.suspects.count > 8 ? ", ..." : "");
    outlier.message = arena_take_text(arena, &text);
    vec_free(&text);
    vec_push(&calibration->outliers, outlier);
}

void find_outliers(Calibration *calibration) {
    Measurements *measurements = &calibration->measurements;
    OutlierVerdict *verdicts = judge_sweeps(calibration);
    Map cleared = {0};
    for (size_t i = 0; i < measurements->sweeps.count; i++) {
        const SizeSweep *sweep = &measurements->sweeps.items[i];
        for (int host = 0; verdicts[i].largest && !verdicts[i].slowness && host < sweep->host_count; host++) {
            map_put(&cleared, clearance(sweep->hosts[host], sweep->placement.nodes > 1), 0);
        }
    }
    for (size_t i = 0; i < measurements->sweeps.count; i++) {
        if (verdicts[i].slowness > 0) {
            flag_sweep(calibration, &measurements->sweeps.items[i], &verdicts[i], &cleared);
        }
    }
    vec_each (point, &calibration->points) {
        if (point->stray) {
            Site site = {.file = measurements->sweeps.items[point->sweep].site.file, .line = point->line};
            const char *message =
                arena_format(&measurements->arena, "%s of %s took %s, far off the sizes beside it, and is left out",
                             curve_name(point).text, format_size_roughly(point->bytes).text,
                             format_time(time_scale(1, point->time)).text);
            vec_push(&calibration->outliers, (Outlier){site, message, {0}});
        }
    }
    map_free(&cleared);
    free(verdicts);
}
