// Prints a folded program, in whichever layout is shortest.
#include <string.h>

#include "traces/printer/folding.h"
#include "traces/printer/words.h"

typedef struct {
    Folder *folder;
    const Speller *speller; // Or NULL.
    Text text;
    int next_line;
} Page;

static void print_line(Page *page, const char *line) {
    if (page->speller) {
        page->speller->spell(page->speller->state, page->next_line++, line, &page->text);
    } else {
        text_add_bytes(&page->text, line, strlen(line));
    }
}

static void print_items(Page *page, Items items, const Ranks *present, int depth);

// NULL if it is for all who are present.
static const Ranks *guard_of(const Page *page, int item, const Ranks *present) {
    int set = (int)page->folder->nodes.items[item]->set;
    const Ranks *ranks = set == EVERYBODY ? present : ranks_of_set(page->folder, set);
    return ranks->count < present->count ? ranks : NULL;
}

static void print_body(Page *page, Items body, const Ranks *present, int depth, bool on_one_line) {
    const LayoutNode *only = body.count == 1 ? page->folder->nodes.items[body.items[0]] : NULL;
    if (on_one_line && only && !only->body.items && !guard_of(page, body.items[0], present)) {
        text_add(&page->text, " { ");
        print_line(page, only->text);
        text_add(&page->text, " }");
        return;
    }
    text_add(&page->text, " {\n");
    print_items(page, body, present, depth + 1);
    text_add(&page->text, "%*s}", 2 * depth, "");
}

static size_t same_guard_until(const Page *page, Items items, size_t at, const Ranks *present) {
    const Ranks *guard = guard_of(page, items.items[at], present);
    while (at < items.count && guard_of(page, items.items[at], present) == guard) {
        at++;
    }
    return at;
}

// Takes the ranks out of `left`, if they are all there.
static bool take_ranks(Ranks *left, const Ranks *ranks) {
    vec_each (rank, ranks) {
        if (!ranks_contain(left, *rank)) {
            return false;
        }
    }
    size_t kept = 0;
    size_t taken = 0;
    vec_each (rank, left) {
        if (taken < ranks->count && ranks->items[taken] == *rank) {
            taken++;
        } else {
            left->items[kept++] = *rank;
        }
    }
    left->count = kept;
    return true;
}

// Prints an `if`, with an `else` for each following run of items that is for other ranks. Gives where it ends.
static size_t print_chain(Page *page, Items items, size_t at, const Ranks *present, int depth) {
    Ranks left = {0};
    ranks_add_all(&left, present);
    const char *lead = "";
    for (const Ranks *guard;
         at < items.count && (guard = guard_of(page, items.items[at], present)) && take_ranks(&left, guard);) {
        size_t end = same_guard_until(page, items, at, present);
        bool lone = !*lead && (end == items.count || !guard_of(page, items.items[end], present));
        int first_line = page->next_line;
        for (size_t covered = 0; covered < guard->count; lead = " else ") {
            page->next_line = first_line;
            text_add(&page->text, "%s", left.count ? lead : " else");
            text_add(&page->text, "%s", left.count ? "if " : "");
            covered = left.count ? add_rank_condition(&page->text, guard, covered, present) : guard->count;
            print_body(page, (Items){items.items + at, end - at}, guard, depth, lone);
        }
        at = end;
    }
    vec_free(&left);
    return at;
}

static void print_items(Page *page, Items items, const Ranks *present, int depth) {
    for (size_t at = 0; at < items.count;) {
        text_add(&page->text, "%*s", 2 * depth, "");
        if (guard_of(page, items.items[at], present)) {
            at = print_chain(page, items, at, present, depth);
        } else {
            const LayoutNode *node = page->folder->nodes.items[items.items[at++]];
            if (node->body.items) {
                text_add(&page->text, "%s", node->text);
                print_body(page, node->body, present, depth, true);
            } else {
                print_line(page, node->text);
            }
        }
        text_add_bytes(&page->text, "\n", 1);
    }
}

static int count_lines(const Folder *folder, const LayoutNode *node) {
    if (!node->body.items) {
        return 1;
    }
    int count = 0;
    for (size_t i = 0; i < node->body.count; i++) {
        count += count_lines(folder, folder->nodes.items[node->body.items[i]]);
    }
    return count;
}

// Tells the speller of each line that the rank comes to. `line` is the number of the first.
static void follow_rank(const Page *page, Items items, int rank, int line) {
    for (size_t i = 0; i < items.count; i++) {
        const LayoutNode *node = page->folder->nodes.items[items.items[i]];
        bool own = node->set == EVERYBODY || ranks_contain(ranks_of_set(page->folder, (int)node->set), rank);
        if (own && !node->body.items) {
            page->speller->visit(page->speller->state, line, node->text, rank);
        }
        for (int64_t round = 0; own && round < node->rounds; round++) {
            follow_rank(page, node->body, rank, line);
        }
        line += count_lines(page->folder, node);
    }
}

static Items shortest_layout(Folder *folder) {
    Items best = lay_out(folder, LAYOUT_APART);
    size_t least = SIZE_MAX;
    for (Layout layout = 0; folder->peers.count > 1 && layout < LAYOUT_COUNT; layout++) {
        Page page = {.folder = folder};
        Items items = layout == LAYOUT_APART ? best : lay_out(folder, layout);
        print_items(&page, items, &folder->ranks, 0);
        if (page.text.count < least) {
            least = page.text.count;
            best = items;
        }
        vec_free(&page.text);
    }
    return best;
}

void folder_print_spelt(Folder *folder, const Speller *speller, Text *text) {
    Page page = {.folder = folder, .speller = speller, .text = *text};
    Items items = shortest_layout(folder);
    for (size_t i = 0; speller && i < folder->ranks.count; i++) {
        follow_rank(&page, items, folder->ranks.items[i], 0);
    }
    print_items(&page, items, &folder->ranks, 0);
    *text = page.text;
}

void folder_print(Folder *folder, Text *text) {
    folder_print_spelt(folder, NULL, text);
}
