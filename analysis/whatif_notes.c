// A row of zeros reads as "this would not help", which is the wrong answer where the input cannot show the effect.
#include "analysis/whatif_notes.h"

#include <strings.h>

#include "analysis/axis.h"
#include "traces/variant.h"

static bool end_alike(const Variant *a, const Variant *b) {
    return a->total == b->total && a->step == b->step && a->exposed == b->exposed && a->verdict == b->verdict;
}

// The baseline is one more value of an axis that stands alone.
static bool changes_nothing(const Sweep *sweep, size_t axis) {
    const Variant *baseline = sweep->variants.items;
    bool compared = false;
    vec_each (variant, &sweep->variants) {
        for (const Variant *other = baseline; other < variant && !variant->refused; other++) {
            if (other->refused ||
                !(other == baseline ? sweep->axes.count == 1 : variants_agree_except_in(variant, other, axis))) {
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

static bool uses_cost_model(const Sweep *sweep) {
    bool uses = sweep->base->origin != FROM_TEXT || is_from_recorder(sweep->base);
    vec_each (variant, &sweep->variants) {
        uses |= !variant->refused && variant->basis != NONE;
    }
    return uses;
}

static bool stays_on_one_node(const Sweep *sweep) {
    bool stays = true;
    vec_each (variant, &sweep->variants) {
        stays &= variant->nodes <= 1;
    }
    return stays;
}

static const char *likely_reason(const Sweep *sweep, const char *name) {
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

// It is at an end of the range, and no other value does as well.
static bool wants_wider_range(const Sweep *sweep, const Variant *best, size_t axis) {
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

void note_sweep(Sweep *sweep) {
    int best = sweep_best(sweep);
    bool other_gpus = false;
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
