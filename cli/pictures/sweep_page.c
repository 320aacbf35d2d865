#include "cli/pictures/sweep_page.h"

#include "cli/json/writer.h"

static void put_variant(yajl_gen json, const Variant *variant, bool is_best) {
    bool finishes = variant->total != NONE;
    bool communicates = finishes && variant->hidden >= 0;
    yajl_gen_map_open(json);
    yajl_gen_array_open(key(json, "values"));
    vec_each (setting, &variant->settings) {
        put_string(json, setting->value);
    }
    yajl_gen_array_close(json);
    put_string(key(json, "verdict"), verdict_name(variant->verdict));
    put_string(key(json, "timed"), variant->step == NONE ? "run" : "step");
    put_time(key(json, "time_us"), finishes ? variant->time : NONE);
    if (communicates) {
        put_time(key(json, "exposed_us"), variant->exposed);
        put_real(key(json, "hidden"), variant->hidden);
    }
    put_string(key(json, "cost_basis"), variant->basis == NONE ? NULL : basis_name(variant->basis));
    put_string(key(json, "stragglers"), finishes ? variant->stragglers : NULL);
    put_string(key(json, "finding"), variant->finding);
    yajl_gen_bool(key(json, "best"), is_best);
    yajl_gen_map_close(json);
}

static void print_sweep_data(FILE *file, const void *subject) {
    const WhatifSweep *sweep = subject;
    int best = sweep_best(sweep);
    yajl_gen json = json_begin(file);
    yajl_gen_array_open(key(json, "keys"));
    vec_each (axis, &sweep->axes) {
        put_string(json, axis->given.key);
    }
    yajl_gen_array_close(json);
    put_variant(key(json, "baseline"), sweep->variants.items, false);
    yajl_gen_array_open(key(json, "variants"));
    for (int i = 1; i < (int)sweep->variants.count; i++) {
        if (!sweep->variants.items[i].refused) {
            put_variant(json, &sweep->variants.items[i], i == best);
        }
    }
    yajl_gen_array_close(json);
    put_strings(key(json, "notes"), &sweep->notes, NULL);
    json_end(json, file);
}

bool write_sweep_page(const Options *options, const WhatifSweep *sweep, Error *error) {
    int best = sweep_best(sweep);
    Text headline = {0};
    if (best == NONE) {
        text_add(&headline, "none of the settings tried passes the check");
    } else {
        const Variant *variant = &sweep->variants.items[best];
        Text name = variant_name(variant);
        text_add(&headline, "the fastest setting tried that passes is %s, where %s takes %s", text_string(&name),
                 variant->step == NONE ? "the run" : "a step", format_time(variant->time).text);
        vec_free(&name);
    }
    PageContent content = {.view = "sweep",
                           .headline = headline.items,
                           .print_data = print_sweep_data,
                           .subject = sweep,
                           .inputs = &sweep->base->files};
    bool sound = write_page(options, content, error);
    vec_free(&headline);
    return sound;
}
