#include "traces/printer/align.h"

enum { MOST_DIFFERENCES = 2000 };

// The items that the other list has too, with their places.
typedef struct {
    IntVec items, places;
} Shared;

static Shared shared_with(Items own, Items other) {
    Shared shared = {0};
    Map known = {0};
    for (size_t i = 0; i < other.count; i++) {
        map_put(&known, (uint64_t)other.items[i], 0);
    }
    for (size_t i = 0; i < own.count; i++) {
        if (map_get(&known, (uint64_t)own.items[i]) != NONE) {
            vec_push(&shared.items, own.items[i]);
            vec_push(&shared.places, (int)i);
        }
    }
    map_free(&known);
    return shared;
}

// `reach` has a row for each count of differences. Its k-th entry is how far into `a` a path gets that
// leaves out k items of `a`, and for the other differences items of `b`.
static const int *row_of(const IntVec *reach, int differences) {
    return reach->items + (size_t)differences * (differences + 1) / 2;
}

static bool skips_in_b(const IntVec *reach, int differences, int k) {
    const int *before = row_of(reach, differences - 1);
    return k == 0 || (k < differences && before[k - 1] < before[k]);
}

static int start_of(const IntVec *reach, int differences, int k) {
    if (!differences) {
        return 0;
    }
    const int *before = row_of(reach, differences - 1);
    return skips_in_b(reach, differences, k) ? before[k] : before[k - 1] + 1;
}

static void trace_back(const Shared *a, const Shared *b, const IntVec *reach, int differences, int k, int *partners) {
    for (; differences >= 0; differences--) {
        int start = start_of(reach, differences, k);
        for (int x = start; x < row_of(reach, differences)[k]; x++) {
            partners[b->places.items[x + differences - 2 * k]] = a->places.items[x];
        }
        k -= differences && !skips_in_b(reach, differences, k);
    }
}

static void search(const Shared *a, const Shared *b, int64_t *budget, int *partners) {
    IntVec reach = {0};
    int width = (int)a->items.count;
    int height = (int)b->items.count;
    bool found = !width || !height;
    for (int differences = 0; !found && differences <= MOST_DIFFERENCES && *budget > 0; differences++) {
        for (int k = 0; !found && k <= differences; k++) {
            int x = start_of(&reach, differences, k);
            int y = x + differences - 2 * k;
            for (--*budget; x < width && y < height && a->items.items[x] == b->items.items[y]; --*budget) {
                x++;
                y++;
            }
            vec_push(&reach, x);
            found = x >= width && y >= height;
            if (found) {
                trace_back(a, b, &reach, differences, k, partners);
            }
        }
    }
    vec_free(&reach);
}

int *align_items(Items a, Items b, int64_t *budget) {
    int *partners = memory_zeroed(b.count, sizeof *partners);
    for (size_t i = 0; i < b.count; i++) {
        partners[i] = NONE;
    }
    *budget -= 4 * (int64_t)(a.count + b.count);
    Shared sides[] = {shared_with(a, b), shared_with(b, a)};
    search(&sides[0], &sides[1], budget, partners);
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        vec_free(&sides[i].items);
        vec_free(&sides[i].places);
    }
    return partners;
}
