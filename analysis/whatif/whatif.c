#include "analysis/whatif/whatif.h"

#include <stdatomic.h>
#include <string.h>
#include <strings.h>

#include "analysis/whatif/axis.h"
#include "analysis/whatif/notes.h"
#include "base/parallel.h"
#include "traces/variant.h"

bool sweep_add_axis(WhatifSweep *sweep, const Assignment *given, bool ranges, Error *error) {
    vec_each (axis, &sweep->axes) {
        if (setting_exists(given->key) ? strcasecmp(axis->given.key, given->key) == 0
                                       : strcmp(axis->given.key, given->key) == 0) {
            return fail_at(error, &given->key_site, "%s is given twice; list its values in one --set, with commas",
                           given->key);
        }
    }
    vec_push(&sweep->axes, (Axis){0});
    return axis_read(given, ranges, &sweep->arena, &vec_last(&sweep->axes), error);
}

Text variant_name(const Variant *variant) {
    Text name = {0};
    vec_each (setting, &variant->settings) {
        text_add(&name, "%s%s=%s", name.count ? " " : "", setting->key, setting->value);
    }
    return name;
}

static void keep_notes(Variant *variant, const NameVec *notes) {
    vec_each (note, notes) {
        vec_push(&variant->notes, arena_format(&variant->arena, "%s", *note));
    }
}

static void summarise(Variant *variant, const Schedule *schedule, const Report *report, const Timing *timing) {
    Totals totals = timing_totals(schedule, timing);
    Ranks stragglers = {0};
    ranks_add_all(&stragglers, &timing->stragglers);
    ranks_tidy(&stragglers);
    variant->verdict = report->verdict;
    variant->step = timing->finished ? timing->step : NONE;
    variant->pace = timing->finished ? timing->pace : NONE;
    variant->total = timing->finished ? timing->metrics.total : NONE;
    variant->exposed = (Time)((totals.comm - totals.overlapped) / MAX(totals.steps, totals.ranks));
    variant->hidden = totals.comm > 0 ? totals.overlapped / totals.comm : NONE;
    variant->basis = timing->basis;
    variant->nodes = (schedule->world - 1) / schedule->settings.cluster.gpus_per_node + 1;
    variant->stragglers = stragglers.count ? arena_format(&variant->arena, "%s", ranks_phrase(&stragglers).text) : NULL;
    if (report->verdict != VERDICT_OK) {
        const Finding *first = report->findings.count ? report->findings.items : NULL;
        variant->finding =
            first ? arena_format(&variant->arena, "%s [%s]", first->message, finding_kind_name(first->kind))
                  : arena_format(&variant->arena, "%s", report->summary ? report->summary : "");
    }
    keep_notes(variant, &report->notes);
    keep_notes(variant, &schedule->notes);
    vec_free(&stragglers);
}

typedef enum { PREDICTED, REFUSED, NOT_KEPT } VariantOutcome;

static VariantOutcome predict(const WhatifSweep *sweep, const Schedule *schedule, Variant *variant, Error *error) {
    const SweepStore *store = sweep->store;
    Report ran = {0};
    Report checked = {0};
    Timing timing;
    VariantOutcome outcome = REFUSED;
    if (run_schedule(schedule, sweep->request.seed, &timing, &ran, error) &&
        check_schedule(schedule, sweep->request, &checked, error)) {
        note_doubts(&checked, schedule, &timing);
        summarise(variant, schedule, &checked, &timing);
        variant->description =
            sweep->describe ? sweep->describe(&variant->settings, schedule, &checked, &timing, &variant->arena) : NULL;
        size_t place = (size_t)(variant - sweep->variants.items);
        outcome =
            !store || store->keep(store->context, place, variant, schedule, &checked, error) ? PREDICTED : NOT_KEPT;
    }
    timing_free(&timing);
    report_free(&ran);
    report_free(&checked);
    return outcome;
}

static void name_in_error(const Variant *variant, Error *error) {
    Text name = variant_name(variant);
    size_t length = strlen(error->message);
    if (name.count && !starts_with(error->place, "--set") && strcmp(error->place, name.items) != 0) {
        snprintf(error->message + length, sizeof error->message - length, " (with %s)", name.items);
    }
    vec_free(&name);
}

// A mistyped value should not have to wait for the runs before it.
static bool read_variant(void *context, size_t index, Arena *scratch, Error *error) {
    (void)scratch;
    const WhatifSweep *sweep = context;
    const Variant *variant = &sweep->variants.items[index + 1];
    Schedule varied;
    bool sound = vary_schedule(sweep->base, &variant->settings, &varied, error);
    schedule_free(&varied);
    if (!sound) {
        name_in_error(variant, error);
    }
    return sound;
}

static VariantOutcome vary_and_predict(const WhatifSweep *sweep, Variant *variant, Error *error) {
    if (!variant->settings.count) {
        return predict(sweep, sweep->base, variant, error);
    }
    Schedule varied;
    VariantOutcome outcome = vary_schedule(sweep->base, &variant->settings, &varied, error)
                                 ? predict(sweep, &varied, variant, error)
                                 : REFUSED;
    schedule_free(&varied);
    return outcome;
}

static bool is_shared(const WhatifSweep *sweep) {
    return sweep->store && sweep->store->shares > 1;
}

typedef struct {
    WhatifSweep *sweep;
    bool searches; // A value that the input refuses is then passed over.
    atomic_size_t done;
} Batch;

static bool try_variant(void *context, size_t index, Arena *scratch, Error *error) {
    (void)scratch;
    Batch *batch = context;
    WhatifSweep *sweep = batch->sweep;
    const SweepStore *store = sweep->store;
    size_t place = sweep->predicted + index;
    Variant *variant = &sweep->variants.items[place];
    VariantOutcome outcome = PREDICTED;
    if (is_shared(sweep) && place % (size_t)store->shares != (size_t)store->share) {
        variant->refused = true;
    } else if (!store || !store->recall(store->context, place, variant)) {
        outcome = vary_and_predict(sweep, variant, error);
        variant->refused = outcome != PREDICTED;
    }
    if (outcome == REFUSED) {
        name_in_error(variant, error);
    }
    progress_show(sweep->progress, "%zu of %zu predictions made", sweep->predicted + ++batch->done,
                  sweep->variants.count);
    return outcome == PREDICTED || (outcome == REFUSED && batch->searches && place > 0);
}

static void choose_times(WhatifSweep *sweep) {
    vec_each (variant, &sweep->variants) {
        sweep->by_pace |= runs_ahead(variant->step, variant->pace);
    }
    vec_each (variant, &sweep->variants) {
        variant->time = variant->step == NONE ? variant->total : sweep->by_pace ? variant->pace : variant->step;
    }
}

static bool predict_new_variants(WhatifSweep *sweep, bool searches, Error *error) {
    size_t count = sweep->variants.count - sweep->predicted;
    bool sound = parallel_for(count, try_variant, &(Batch){.sweep = sweep, .searches = searches}, error);
    sweep->predicted = sweep->variants.count;
    choose_times(sweep);
    return sound;
}

static bool is_range(const Axis *axis) {
    return !axis->values.count;
}

// The last axis changes fastest.
static bool add_grid(WhatifSweep *sweep, int points, Error *error) {
    size_t axes = sweep->axes.count;
    NameVec *values = memory_zeroed(axes, sizeof *values);
    size_t count = 1;
    for (size_t i = 0; i < axes; i++) {
        const Axis *axis = &sweep->axes.items[i];
        values[i] = is_range(axis) ? range_values(axis->range, points, &sweep->arena) : axis->values;
        count = MIN(count * values[i].count, VARIANT_LIMIT + 1);
    }
    for (size_t index = 0; count <= VARIANT_LIMIT && index < count; index++) {
        Variant variant = {0};
        for (size_t i = 0, stride = count; i < axes; i++) {
            stride /= values[i].count;
            vec_push(&variant.settings, sweep->axes.items[i].given);
            vec_last(&variant.settings).value = values[i].items[index / stride % values[i].count];
        }
        vec_push(&sweep->variants, variant);
    }
    for (size_t i = 0; i < axes; i++) {
        if (is_range(&sweep->axes.items[i])) {
            vec_free(&values[i]);
        }
    }
    free(values);
    return count <= VARIANT_LIMIT ||
           fail(error, "--set", "these values make more than %d combinations, which is the limit", VARIANT_LIMIT);
}

bool variants_agree_except_in(const Variant *a, const Variant *b, size_t axis) {
    for (size_t i = 0; i < MIN(a->settings.count, b->settings.count); i++) {
        if (i != axis && strcmp(a->settings.items[i].value, b->settings.items[i].value) != 0) {
            return false;
        }
    }
    return a->settings.count == b->settings.count;
}

// Adds values between the best one's nearest neighbours along one axis.
static void look_closer(WhatifSweep *sweep, int best, size_t axis, int points) {
    Range range = sweep->axes.items[axis].range;
    Assignments around = sweep->variants.items[best].settings;
    double centre = range_number(range, around.items[axis].value);
    VEC(double) tried = {0};
    vec_each (variant, &sweep->variants) {
        if (variants_agree_except_in(&sweep->variants.items[best], variant, axis)) {
            double number = range_number(range, variant->settings.items[axis].value);
            range.low = number < centre ? MAX(range.low, number) : range.low;
            range.high = number > centre ? MIN(range.high, number) : range.high;
            vec_push(&tried, number);
        }
    }
    NameVec values = range_values(range, points, &sweep->arena);
    vec_each (value, &values) {
        bool is_new = true;
        vec_each (number, &tried) {
            is_new &= *number != range_number(range, *value);
        }
        Variant variant = {0};
        for (size_t i = 0; is_new && i < around.count; i++) {
            vec_push(&variant.settings, around.items[i]);
            vec_last(&variant.settings).value = i == axis ? *value : around.items[i].value;
        }
        if (is_new) {
            vec_push(&sweep->variants, variant);
        }
    }
    vec_free(&values);
    vec_free(&tried);
}

// If the input takes none of the values, the first one's error says why.
static bool takes_some_value(WhatifSweep *sweep, Error *error) {
    for (size_t i = 1; i < sweep->variants.count; i++) {
        if (!sweep->variants.items[i].refused) {
            return true;
        }
    }
    sweep->predicted = 1;
    return predict_new_variants(sweep, false, error);
}

enum { CLOSER_LOOKS = 3, CLOSER_POINTS = 9 };

static bool search_on(WhatifSweep *sweep, Error *error) {
    bool sound = takes_some_value(sweep, error);
    for (size_t look = 0; sound && look < CLOSER_LOOKS * sweep->axes.count; look++) {
        size_t axis = look % sweep->axes.count;
        int best = sweep_best(sweep);
        if (best != NONE && is_range(&sweep->axes.items[axis])) {
            look_closer(sweep, best, axis, CLOSER_POINTS);
            sound = predict_new_variants(sweep, true, error);
        }
    }
    return sound;
}

bool sweep_run(WhatifSweep *sweep, Error *error) {
    const SweepStore *store = sweep->store;
    size_t ranges = 0;
    vec_each (axis, &sweep->axes) {
        ranges += is_range(axis);
    }
    vec_push(&sweep->variants, (Variant){0});
    if (sweep->base->origin == FROM_DUMPS) {
        return predict(sweep, sweep->base, sweep->variants.items, error) == PREDICTED; // It says why dumps will not do.
    }
    int points = ranges <= 1 ? 17 : ranges == 2 ? 7 : 3;
    bool sound = add_grid(sweep, points, error) &&
                 (ranges || parallel_for(sweep->variants.count - 1, read_variant, sweep, error)) &&
                 (!store ||
                  store->begin(store->context, sweep->variants.count + ranges * CLOSER_LOOKS * CLOSER_POINTS, error)) &&
                 predict_new_variants(sweep, ranges > 0, error) && (is_shared(sweep) || search_on(sweep, error));
    if (sound && !is_shared(sweep)) {
        note_sweep(sweep);
    }
    return sound;
}

bool variant_passes(const WhatifSweep *sweep, const Variant *variant) {
    // Profiles that lack a rank are `unknown` under any setting.
    bool as_good_as_recorded = sweep->base->recorded && variant->verdict == VERDICT_UNKNOWN &&
                               sweep->variants.items[0].verdict == VERDICT_UNKNOWN;
    return !variant->refused && variant->total != NONE && (variant->verdict == VERDICT_OK || as_good_as_recorded);
}

int sweep_best(const WhatifSweep *sweep) {
    const Variant *variants = sweep->variants.items;
    int best = NONE;
    for (int i = 1; i < (int)sweep->variants.count; i++) {
        if (variant_passes(sweep, &variants[i]) && (best == NONE || variants[i].time < variants[best].time)) {
            best = i;
        }
    }
    return best;
}

void sweep_free(WhatifSweep *sweep) {
    vec_each (axis, &sweep->axes) {
        vec_free(&axis->values);
    }
    vec_each (variant, &sweep->variants) {
        vec_free(&variant->settings);
        vec_free(&variant->notes);
        arena_free(&variant->arena);
    }
    vec_free(&sweep->axes);
    vec_free(&sweep->notes);
    vec_free(&sweep->variants);
    arena_free(&sweep->arena);
}
