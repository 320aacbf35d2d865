// Finds loops, and lines the ranks up.
#include "traces/printer/align.h"
#include "traces/printer/folding.h"

// The set `parent`, or none, and one more Peers.
typedef struct PeerSet {
    int parent, peers;
    Ranks ranks; // Worked out when they are first needed.
} PeerSet;

void folder_init(Folder *folder) {
    *folder = (Folder){0};
    interner_init(&folder->interner);
}

void folder_free(Folder *folder) {
    vec_each (peers, &folder->peers) {
        vec_free(&peers->ranks);
    }
    vec_each (set, &folder->sets) {
        vec_free(&set->ranks);
    }
    interner_free(&folder->interner);
    vec_free(&folder->nodes);
    vec_free(&folder->peers);
    vec_free(&folder->sets);
    vec_free(&folder->ranks);
    map_free(&folder->node_by_address);
    map_free(&folder->peers_by_items);
    map_free(&folder->set_by_parts);
}

static int number_of(Folder *folder, LayoutNode node) {
    const LayoutNode *kept = intern_bytes(&folder->interner, &node, sizeof node);
    size_t number = map_number(&folder->node_by_address, (uintptr_t)kept);
    if (number == folder->nodes.count) {
        vec_push(&folder->nodes, kept);
    }
    return (int)number;
}

static int for_set(Folder *folder, int item, int set) {
    LayoutNode node = *folder->nodes.items[item];
    node.set = set;
    return number_of(folder, node);
}

static Items keep(Folder *folder, const IntVec *items) {
    return (Items){intern_bytes(&folder->interner, items->items, items->count * sizeof(int)), items->count};
}

int folder_line(Folder *folder, const char *text) {
    return number_of(folder, (LayoutNode){.text = intern_string(&folder->interner, text), .set = EVERYBODY});
}

static Items fold_loops(Folder *folder, Items items);

static int make_loop(Folder *folder, Items round, size_t rounds) {
    LayoutNode loop = {.text = intern_format(&folder->interner, "repeat %zu", rounds),
                       .body = fold_loops(folder, round),
                       .rounds = (int64_t)rounds,
                       .set = folder->nodes.items[round.items[0]]->set};
    for (size_t i = 1; i < round.count; i++) {
        loop.set = folder->nodes.items[round.items[i]]->set == loop.set ? loop.set : EVERYBODY;
    }
    return number_of(folder, loop);
}

// Of the loops that start with the first item, the one that saves most. `next` leads from an item to its next use.
static size_t best_period(Items rest, const int *next, size_t *rounds) {
    enum { MOST_TRIES = 256, LINES_OF_A_LOOP = 2 };
    size_t best = 1;
    size_t period = next[0];
    *rounds = 1;
    for (int tries = 0; tries < MOST_TRIES && period && 2 * period <= rest.count; tries++) {
        size_t end = period;
        // A multiple of a period that fits is no better.
        bool covered = *rounds > 1 && period % best == 0 && period < best * *rounds;
        while (!covered && end < rest.count && rest.items[end] == rest.items[end - period]) {
            end++;
        }
        size_t saved = (end / period - 1) * period;
        if (saved > (*rounds - 1) * best && (period == 1 || saved >= LINES_OF_A_LOOP)) {
            best = period;
            *rounds = end / period;
        }
        period = next[period] ? period + next[period] : 0;
    }
    return best;
}

static Items fold_loops(Folder *folder, Items items) {
    int *next = memory_zeroed(items.count, sizeof *next);
    Map later = {0};
    for (size_t i = items.count; i-- > 0;) {
        int place = map_get(&later, (uint64_t)items.items[i]);
        next[i] = place == NONE ? 0 : place - (int)i;
        map_put(&later, (uint64_t)items.items[i], (int)i);
    }
    map_free(&later);
    IntVec folded = {0};
    for (size_t at = 0; at < items.count;) {
        size_t rounds = 1;
        size_t period = best_period((Items){items.items + at, items.count - at}, next + at, &rounds);
        int item = rounds > 1 ? make_loop(folder, (Items){items.items + at, period}, rounds) : items.items[at];
        vec_push(&folded, item);
        at += period * rounds;
    }
    Items result = keep(folder, &folded);
    vec_free(&folded);
    free(next);
    // Long rounds may show only now that the loops inside them are short.
    return result.count < items.count ? fold_loops(folder, result) : result;
}

int folder_block(Folder *folder, const char *header, const IntVec *body) {
    return number_of(folder, (LayoutNode){.text = intern_string(&folder->interner, header),
                                          .body = fold_loops(folder, keep(folder, body)),
                                          .rounds = 1,
                                          .set = EVERYBODY});
}

void folder_add_rank(Folder *folder, int rank, const IntVec *items) {
    Items kept = keep(folder, items);
    size_t index = map_number(&folder->peers_by_items, (uintptr_t)kept.items);
    if (index == folder->peers.count) {
        vec_push(&folder->peers, (Peers){.items = kept});
    }
    vec_push(&folder->peers.items[index].ranks, rank);
    vec_push(&folder->ranks, rank);
}

static int set_with(Folder *folder, int parent, int peers) {
    size_t set = map_number(&folder->set_by_parts, key_of_pair(parent, peers));
    if (set == folder->sets.count) {
        vec_push(&folder->sets, (PeerSet){.parent = parent, .peers = peers});
    }
    return (int)set;
}

const Ranks *ranks_of_set(Folder *folder, int set) {
    Ranks *ranks = &folder->sets.items[set].ranks;
    if (!ranks->count) {
        for (int part = set; part != NONE; part = folder->sets.items[part].parent) {
            ranks_add_all(ranks, &folder->peers.items[folder->sets.items[part].peers].ranks);
        }
        ranks_tidy(ranks);
    }
    return ranks;
}

// Items, each with the set of ranks that have it.
typedef struct {
    IntVec items, sets;
} Merged;

static void merged_add(Merged *merged, int item, int set) {
    vec_push(&merged->items, item);
    vec_push(&merged->sets, set);
}

static void merged_free(Merged *merged) {
    vec_free(&merged->items);
    vec_free(&merged->sets);
}

static void merge(Folder *folder, Merged *merged, Items items, int peers, int64_t *budget) {
    int alone = set_with(folder, NONE, peers);
    size_t placed = 0;
    if (*budget > 0) {
        Merged old = *merged;
        int *partners = align_items((Items){old.items.items, old.items.count}, items, budget);
        *merged = (Merged){0};
        size_t next = 0;
        for (size_t i = 0; i < old.items.count; i++) {
            while (next < items.count && partners[next] < (int)i) {
                next++;
            }
            bool shared = next < items.count && partners[next] == (int)i;
            for (; shared && placed < next; placed++) {
                merged_add(merged, items.items[placed], alone);
            }
            placed += shared;
            merged_add(merged, old.items.items[i],
                       shared ? set_with(folder, old.sets.items[i], peers) : old.sets.items[i]);
        }
        free(partners);
        merged_free(&old);
    }
    for (; placed < items.count; placed++) {
        merged_add(merged, items.items[placed], alone);
    }
}

Items lay_out(Folder *folder, Layout layout) {
    enum { ALIGNMENT_STEPS = 50 * 1000 * 1000 };
    int64_t budget = layout == LAYOUT_APART ? 0 : ALIGNMENT_STEPS;
    Merged merged = {0};
    for (size_t peers = 0; peers < folder->peers.count; peers++) {
        Items items = folder->peers.items[peers].items;
        merge(folder, &merged, layout == LAYOUT_LINED_UP ? items : fold_loops(folder, items), (int)peers, &budget);
    }
    for (size_t i = 0; i < merged.items.count; i++) {
        merged.items.items[i] = for_set(folder, merged.items.items[i], merged.sets.items[i]);
    }
    Items result = fold_loops(folder, (Items){merged.items.items, merged.items.count});
    merged_free(&merged);
    return result;
}
