#include "cli/json/whatif.h"

#include "cli/json/result.h"

const char *variant_as_json(const Assignments *settings, const Schedule *schedule, const Report *report,
                            const Timing *timing, Arena *arena) {
    const unsigned char *text = NULL;
    size_t length = 0;
    yajl_gen json = yajl_gen_alloc(NULL);
    yajl_gen_map_open(json);
    put_settings(key(json, "settings"), settings);
    put_result(json, &(Result){.schedule = schedule, .report = report, .timing = timing});
    yajl_gen_map_close(json);
    yajl_gen_get_buf(json, &text, &length);
    const char *kept = arena_string(arena, (const char *)text, length);
    yajl_gen_free(json);
    return kept;
}

static void print_notes_json(FILE *file, const NameVec *notes) {
    const unsigned char *text = NULL;
    size_t length = 0;
    yajl_gen json = yajl_gen_alloc(NULL);
    yajl_gen_array_open(json);
    vec_each (note, notes) {
        put_string(json, *note);
    }
    yajl_gen_array_close(json);
    yajl_gen_get_buf(json, &text, &length);
    print_json_text(file, (const char *)text);
    yajl_gen_free(json);
}

void print_sweep_json(FILE *file, const WhatifSweep *sweep, bool searched) {
    int best = sweep_best(sweep);
    int best_printed = NONE;
    int printed = 0;
    fputs("{\"baseline\":", file);
    print_json_text(file, sweep->variants.items[0].description);
    fputs(",\"variants\":[", file);
    for (int i = 1; i < (int)sweep->variants.count; i++) {
        if (!sweep->variants.items[i].refused) {
            best_printed = i == best ? printed : best_printed;
            fputs(printed++ ? "," : "", file);
            print_json_text(file, sweep->variants.items[i].description);
        }
    }
    fprintf(file, "],\"notes\":");
    print_notes_json(file, &sweep->notes);
    fprintf(file, "%s%s}\n", searched ? ",\"best\":" : "",
            !searched      ? ""
            : best == NONE ? "null"
                           : phrase("%d", best_printed).text);
}
