// Where a table alone would mislead. A row of zeros, for one, reads as "this would not help", which is the wrong answer
// where the input cannot show the effect.
#include "analysis/whatif/notes.h"

#include <strings.h>

#include "analysis/whatif/axis.h"
#include "traces/variant.h"

static bool end_alike(const Variant *a, const Variant *b) {
    return a->total == b->total && a->step == b->step && a->exposed == b->exposed && a->verdict == b->verdict;
}

// The baseline, which only `other` can be, is one more value of an axis that stands alone.
static bool differ_only_in(const WhatifSweep *sweep, const Variant *variant, const Variant *other, size_t axis) {
    return other == sweep->variants.items ? sweep->axes.count == 1 : variants_agree_except_in(variant, other, axis);
}

static bool changes_nothing(const WhatifSweep *sweep, size_t axis) {
    const Variant *baseline = sweep->variants.items;
    bool compared = false;
    vec_each (variant, &sweep->variants) {
        for (const Variant *other = baseline; other < variant && !variant->refused; other++) {
            if (other->refused || !differ_only_in(sweep, variant, other, axis)) {
                continue;
            }
            if (variant->total == NONE || !end_alike(variant, other)) {
                return false;
            }
            compared = true;
            break;
        }
    }
    return compared;
}

static bool uses_cost_model(const WhatifSweep *sweep) {
    bool uses = sweep->base->origin != FROM_TEXT || is_from_recorder(sweep->base);
    vec_each (variant, &sweep->variants) {
        uses |= !variant->refused && variant->basis != NONE;
    }
    return uses;
}

static bool stays_on_one_node(const WhatifSweep *sweep) {
    bool stays = true;
    vec_each (variant, &sweep->variants) {
        stays &= variant->nodes <= 1;
    }
    return stays;
}

static const char *likely_reason(const WhatifSweep *sweep, const char *name) {
    const KeySet network = KEY_BIT(KEY_INTER) | KEY_BIT(KEY_NICS_PER_NODE) | KEY_BIT(KEY_NIC_GBPS) |
                           KEY_BIT(KEY_OVERSUBSCRIPTION) | KEY_BIT(KEY_NODES_PER_SWITCH) | KEY_BIT(KEY_NIC_LATENCY) |
                           KEY_BIT(KEY_NIC_EFFICIENCY) | KEY_BIT(KEY_NIC_RAMP);
    int key = cluster_key_named(name);
    bool prices = (key != NONE && key != KEY_LAUNCH && key != KEY_OVERLAP_SLOWDOWN) ||
                  strcasecmp(name, "cluster") == 0 || strcasecmp(name, "compression") == 0;
    if (prices && !uses_cost_model(sweep)) {
        return ": no transfer takes its time from the cost model. comm_scale also scales those that have a time=";
    }
    if (key != NONE && (network & KEY_BIT(key)) && stays_on_one_node(sweep)) {
        return ": all the ranks are on one node. Set gpus_per_node if they are not";
    }
    if (strcasecmp(name, "bucket_cap") == 0 && sweep->base->origin == FROM_TEXT) {
        return ". In a schedule, it applies only to a model with wrap=ddp";
    }
    return "";
}

static bool changes_gpu(const Axis *axis) {
    return cluster_key_named(axis->given.key) == KEY_GPU || strcasecmp(axis->given.key, "cluster") == 0;
}

// A change in percent means little to somebody who does not know what it is a change from.
static void note_baseline(WhatifSweep *sweep) {
    const Cluster *cluster = &sweep->base->settings.cluster;
    KeySet varied = 0;
    bool replaced = false;
    vec_each (axis, &sweep->axes) {
        int key = cluster_key_named(axis->given.key);
        varied |= key == NONE ? 0 : KEY_BIT(key);
        replaced |= strcasecmp(axis->given.key, "cluster") == 0;
    }
    if ((!varied && !replaced) || !uses_cost_model(sweep)) {
        return;
    }
    Text text = {0};
    text_add(&text, "The baseline is %s: %s", cluster->name ? cluster->name : "the default cluster",
             cluster_summary(cluster).text);
    text_add(&text, "%s", varied & ~HARDWARE_KEYS ? ", " : "");
    text_add_keys(&text, cluster, varied & ~HARDWARE_KEYS);
    text_add(&text, ".");
    bool slowdown_is_set = (varied | cluster->overridden) & KEY_BIT(KEY_OVERLAP_SLOWDOWN);
    if (replaced && !cluster->name && !slowdown_is_set && sweep->base->origin == FROM_TEXT) {
        text_add(&text, " Overlap slows compute on named clusters of GPUs and not on that one, so give --cluster to "
                        "compare like with like.");
    }
    vec_push(&sweep->notes, arena_take_text(&sweep->arena, &text));
}

static bool is_slower_with_more(const WhatifSweep *sweep, size_t axis) {
    const double margin = 1.01;
    int key = cluster_key_named(sweep->axes.items[axis].given.key);
    if (key != KEY_NIC_GBPS && key != KEY_NVLINK_GBPS && key != KEY_NICS_PER_NODE) {
        return false;
    }
    const Variant *baseline = sweep->variants.items;
    double baseline_value = strtod(cluster_value(&sweep->base->settings.cluster, key).text, NULL);
    for (const Variant *a = baseline + 1; a < baseline + sweep->variants.count; a++) {
        double value = strtod(a->settings.items[axis].value, NULL);
        for (const Variant *b = baseline; b < a && variant_passes(sweep, a); b++) {
            if (!variant_passes(sweep, b) || !differ_only_in(sweep, a, b, axis)) {
                continue;
            }
            double other = b == baseline ? baseline_value : strtod(b->settings.items[axis].value, NULL);
            if (value > other ? (double)a->time > margin * (double)b->time
                              : value < other && (double)b->time > margin * (double)a->time) {
                return true;
            }
        }
    }
    return false;
}

// It is at an end of the range, and no other value does as well.
static bool wants_wider_range(const WhatifSweep *sweep, const Variant *best, size_t axis) {
    const double alike = 1.001;
    Range range = sweep->axes.items[axis].range;
    double number = range_number(range, best->settings.items[axis].value);
    bool wants = range.low < range.high && (number == range.low || number == range.high);
    vec_each (other, &sweep->variants) {
        wants &= other == best || !variants_agree_except_in(best, other, axis) || !variant_passes(sweep, other) ||
                 (double)other->time > alike * (double)best->time;
    }
    return wants;
}

void note_sweep(WhatifSweep *sweep) {
    int best = sweep_best(sweep);
    bool other_gpus = false;
    note_baseline(sweep);
    if (sweep->by_pace) {
        vec_push(&sweep->notes, "The host runs ahead of its GPU, so each step is timed until its GPU work is done.");
    }
    for (size_t i = 0; i < sweep->axes.count; i++) {
        const char *key = sweep->axes.items[i].given.key;
        other_gpus |= changes_gpu(&sweep->axes.items[i]);
        if (best != NONE && !sweep->axes.items[i].values.count &&
            wants_wider_range(sweep, &sweep->variants.items[best], i)) {
            vec_push(&sweep->notes,
                     arena_format(&sweep->arena,
                                  "The best %s is at an end of its range, so one beyond it may be faster.", key));
        }
        if (is_slower_with_more(sweep, i)) {
            vec_push(
                &sweep->notes,
                arena_format(&sweep->arena,
                             "A higher %s comes out slower in places, most likely since NCCL is predicted to choose "
                             "differently there. Set NCCL_ALGO and NCCL_PROTO to compare the links alone.",
                             key));
        }
        if (changes_nothing(sweep, i)) {
            vec_push(&sweep->notes, arena_format(&sweep->arena, "These values of %s change nothing%s.", key,
                                                 likely_reason(sweep, key)));
        }
    }
    if (other_gpus) {
        vec_push(&sweep->notes,
                 "Another cluster does not make kernels faster. For faster GPUs, set compute_scale too.");
    }
}
