#include "cli/text/whatif.h"

#include <math.h>
#include <string.h>

enum { INDENT = 2, GAP = 3, RANKED_SHOWN = 8, FINDINGS_SHOWN = 5 };

// After one for each axis.
typedef enum {
    COLUMN_TIME,
    COLUMN_CHANGE,
    COLUMN_EXPOSED,
    COLUMN_HIDDEN,
    COLUMN_CHECK,
    COLUMN_COSTS,
    COLUMN_WAITS,
    COLUMNS
} SweepColumn;

typedef VEC(const Variant *) Rows;

static bool is_baseline(const Variant *variant) {
    return !variant->settings.count;
}

static Phrase change_of(const WhatifSweep *sweep, const Variant *variant) {
    const Variant *baseline = sweep->variants.items;
    Time before = baseline->time;
    if (is_baseline(variant) || before <= 0 || variant->total == NONE ||
        (baseline->step == NONE) != (variant->step == NONE)) {
        return phrase("%s", "");
    }
    double change = 100 * ((double)variant->time / (double)before - 1);
    return phrase("%+.1f%%", fabs(change) < 0.05 ? 0 : change);
}

static Phrase figure_of(const WhatifSweep *sweep, const Variant *variant, SweepColumn column) {
    bool communicates = variant->total != NONE && variant->hidden >= 0;
    switch (column) {
    case COLUMN_TIME:
        return variant->total == NONE ? phrase("hangs") : format_time(variant->time);
    case COLUMN_CHANGE:
        return change_of(sweep, variant);
    case COLUMN_EXPOSED:
        return phrase("%s", communicates ? format_time(variant->exposed).text : "");
    case COLUMN_HIDDEN:
        return phrase("%s", communicates ? phrase("%.0f%%", 100 * variant->hidden).text : "");
    case COLUMN_CHECK:
        return phrase("%s", verdict_name(variant->verdict));
    case COLUMN_COSTS:
        return phrase("%s", variant->basis == NONE ? "" : basis_name(variant->basis));
    default:
        return phrase("%s", variant->stragglers && variant->total != NONE ? variant->stragglers : "");
    }
}

static const char *heading_of(const WhatifSweep *sweep, const Rows *rows, size_t place) {
    static const char *const headings[COLUMNS] = {"run", "change", "exposed", "hidden", "check", "costs", "waits for"};
    if (place < sweep->axes.count) {
        return sweep->axes.items[place].given.key;
    }
    SweepColumn column = (SweepColumn)(place - sweep->axes.count);
    bool has_steps = false;
    vec_each (row, rows) {
        has_steps |= (*row)->step != NONE;
    }
    return column == COLUMN_TIME && has_steps ? "step" : headings[column];
}

static Phrase cell_of(const WhatifSweep *sweep, const Variant *variant, size_t place) {
    if (place >= sweep->axes.count) {
        return figure_of(sweep, variant, (SweepColumn)(place - sweep->axes.count));
    }
    return phrase("%s", !is_baseline(variant) ? variant->settings.items[place].value : place ? "" : "baseline");
}

// 0 for a column that would be empty.
static size_t column_width(const WhatifSweep *sweep, const Rows *rows, size_t place) {
    size_t width = 0;
    vec_each (row, rows) {
        size_t own = printed_width(cell_of(sweep, *row, place).text);
        width = MAX(width, own);
    }
    size_t heading = printed_width(heading_of(sweep, rows, place));
    return width ? MAX(width, heading) : 0;
}

static void print_cell(Screen *screen, const WhatifSweep *sweep, const size_t *widths, size_t place, Style style,
                       const char *text) {
    size_t edge = INDENT;
    for (size_t before = 0; before < place; before++) {
        edge += widths[before] ? widths[before] + GAP : 0;
    }
    bool is_number = place >= sweep->axes.count && place < sweep->axes.count + COLUMN_CHECK;
    if (widths[place] && *text) {
        screen_pad_to(screen, edge + (is_number ? widths[place] - printed_width(text) : 0));
        screen_put(screen, style, text);
    }
}

static void print_row(Screen *screen, const WhatifSweep *sweep, const size_t *widths, const Variant *variant,
                      bool is_best) {
    Style style = is_best ? STYLE_BOLD : STYLE_PLAIN;
    screen_put(screen, style, is_best ? ">" : "");
    for (size_t place = 0; place < sweep->axes.count + COLUMNS; place++) {
        bool warns = place == sweep->axes.count + COLUMN_CHECK && variant->verdict != VERDICT_OK;
        print_cell(screen, sweep, widths, place, warns ? STYLE_WARNING : style, cell_of(sweep, variant, place).text);
    }
    screen_end_line(screen);
}

static void print_table(Screen *screen, const WhatifSweep *sweep, const Rows *rows, const Variant *best) {
    size_t *widths = memory_zeroed(sweep->axes.count + COLUMNS, sizeof *widths);
    for (size_t place = 0; place < sweep->axes.count + COLUMNS; place++) {
        widths[place] = column_width(sweep, rows, place);
    }
    for (size_t place = 0; place < sweep->axes.count + COLUMNS; place++) {
        print_cell(screen, sweep, widths, place, STYLE_DIM, heading_of(sweep, rows, place));
    }
    screen_end_line(screen);
    vec_each (row, rows) {
        print_row(screen, sweep, widths, *row, best && *row == best);
    }
    free(widths);
}

static void print_item(Screen *screen, const char *text) {
    screen_pad_to(screen, INDENT);
    screen_put(screen, STYLE_PLAIN, "-");
    screen_wrap(screen, STYLE_PLAIN, INDENT + 2, text);
}

static void print_heading(Screen *screen, const char *heading) {
    screen_end_line(screen);
    screen_wrap(screen, STYLE_BOLD, 0, heading);
}

static bool is_first_use(Map *seen, const char *text) {
    size_t known = seen->count;
    return (size_t)map_number(seen, hash_bytes(text, strlen(text))) == known;
}

// Each is given once, with the first settings that have it.
static void print_findings(Screen *screen, const Rows *rows, bool all) {
    Map seen = {0};
    vec_each (row, rows) {
        if (!(*row)->finding || !is_first_use(&seen, (*row)->finding) || (!all && seen.count > FINDINGS_SHOWN)) {
            continue;
        }
        Text text = variant_name(*row);
        text_add(&text, "%s: %s", text.count ? "" : "baseline", (*row)->finding);
        if (seen.count == 1) {
            print_heading(screen, "What check says");
        }
        print_item(screen, text.items);
        vec_free(&text);
    }
    if (!all && seen.count > FINDINGS_SHOWN) {
        screen_wrap(screen, STYLE_DIM, INDENT + 2,
                    phrase("and %zu more; --all shows them", seen.count - FINDINGS_SHOWN).text);
    }
    map_free(&seen);
}

static void print_new_notes(Screen *screen, const NameVec *notes, Map *seen) {
    vec_each (note, notes) {
        if (!seen->count) {
            print_heading(screen, "Notes");
        }
        if (is_first_use(seen, *note)) {
            print_item(screen, *note);
        }
    }
}

static void print_notes_once(Screen *screen, const WhatifSweep *sweep, const Rows *rows) {
    Map seen = {0};
    print_new_notes(screen, &sweep->notes, &seen);
    vec_each (row, rows) {
        print_new_notes(screen, &(*row)->notes, &seen);
    }
    map_free(&seen);
}

static void print_best(Screen *screen, const WhatifSweep *sweep, const Variant *best, size_t tried) {
    const Variant *baseline = sweep->variants.items;
    Text text = {0};
    if (best) {
        Text name = variant_name(best);
        Phrase change = change_of(sweep, best);
        text_add(&text, "%s is the fastest of %zu tried: %s takes %s", name.items, tried,
                 best->step == NONE ? "the run" : "a step", format_time(best->time).text);
        text_add(&text, "%s", change.text[0] ? phrase(" (%s)", change.text).text : "");
        if (variant_passes(sweep, baseline) && baseline->time <= best->time) {
            text_add(&text, ", which is no better than the baseline");
        }
        vec_free(&name);
    } else {
        text_add(&text, "none of the %zu settings that were tried passes check", tried);
    }
    screen_put(screen, best ? STYLE_GOOD : STYLE_BAD, best ? "BEST" : "NONE");
    screen_wrap(screen, STYLE_BOLD, screen->column + 2, text.items);
    screen_end_line(screen);
    vec_free(&text);
}

// Those that hang come last.
static int compare_times(const void *left, const void *right) {
    const Variant *a = *(const Variant *const *)left;
    const Variant *b = *(const Variant *const *)right;
    int order = ORDER((uint64_t)a->time, (uint64_t)b->time);
    return order ? order : ORDER(a, b);
}

static void drop_repeats(Rows *rows, const Variant *best) {
    size_t kept = 2;
    for (size_t i = kept; i < rows->count; i++) {
        const Variant *row = rows->items[i];
        const Variant *last = rows->items[kept - 1];
        if (row == best || row->verdict != last->verdict || row->time != last->time) {
            rows->items[kept++] = row;
        }
    }
    rows->count = kept;
}

// Keeps the baseline, and the rows around the best one.
static void rank_rows(Rows *rows, const Variant *best, bool all) {
    qsort(rows->items + 1, rows->count - 1, sizeof(const Variant *), compare_times);
    if (all) {
        return;
    }
    drop_repeats(rows, best);
    size_t place = 1;
    while (best && rows->items[place] != best) {
        place++;
    }
    size_t first = place > RANKED_SHOWN / 2 ? place - RANKED_SHOWN / 2 : 1;
    size_t kept = MIN(rows->count - first, RANKED_SHOWN);
    memmove(rows->items + 1, rows->items + first, kept * sizeof(const Variant *));
    rows->count = 1 + kept;
}

void print_sweep(Screen *screen, const WhatifSweep *sweep, bool ranked, bool all) {
    Rows rows = {0};
    vec_push(&rows, sweep->variants.items);
    for (size_t i = 1; i < sweep->variants.count; i++) {
        if (!sweep->variants.items[i].refused) {
            vec_push(&rows, &sweep->variants.items[i]);
        }
    }
    size_t tried = rows.count - 1;
    int place = ranked ? sweep_best(sweep) : NONE;
    const Variant *best = place == NONE ? NULL : &sweep->variants.items[place];
    if (ranked) {
        print_best(screen, sweep, best, tried);
        rank_rows(&rows, best, all);
    }
    print_table(screen, sweep, &rows, best);
    if (rows.count - 1 < tried) {
        screen_wrap(screen, STYLE_DIM, INDENT,
                    phrase("and %zu more rows; --all shows them", tried + 1 - rows.count).text);
    }
    print_findings(screen, &rows, all);
    print_notes_once(screen, sweep, &rows);
    vec_free(&rows);
}
