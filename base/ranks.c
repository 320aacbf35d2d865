#include "base/ranks.h"

void ranks_tidy(Ranks *ranks) {
    vec_sort(ranks, compare_ints);
    size_t kept = 0;
    for (size_t i = 0; i < ranks->count; i++) {
        if (!kept || ranks->items[kept - 1] != ranks->items[i]) {
            ranks->items[kept++] = ranks->items[i];
        }
    }
    ranks->count = kept;
}

void ranks_add_all(Ranks *ranks, const Ranks *more) {
    vec_each (rank, more) {
        vec_push(ranks, *rank);
    }
}

bool ranks_contain(const Ranks *ranks, int rank) {
    return ranks->count && bsearch(&rank, ranks->items, ranks->count, sizeof rank, compare_ints);
}

// Writes the longest evenly spaced run that starts at `first`, and returns the index after it.
static size_t add_run(Text *text, const Ranks *ranks, size_t first) {
    enum { SHORTEST_STRIDED_RUN = 6 };
    const int *rank = ranks->items;
    int stride = first + 1 < ranks->count ? rank[first + 1] - rank[first] : 0;
    size_t end = first + 1;
    while (end < ranks->count && rank[end] - rank[end - 1] == stride) {
        end++;
    }
    if (stride == 1) {
        text_add(text, "%d-%d", rank[first], rank[end - 1]);
    } else if (end - first >= SHORTEST_STRIDED_RUN) {
        text_add(text, "%d, %d, ..., %d", rank[first], rank[first + 1], rank[end - 1]);
    } else {
        text_add(text, "%d", rank[first]);
        end = first + 1;
    }
    return end;
}

Phrase ranks_list(const Ranks *ranks) {
    enum { ROOM = 56 };
    Text text = {0};
    size_t done = 0;
    while (done < ranks->count && text.count < ROOM) {
        text_add(&text, "%s", done ? ", " : "");
        done = add_run(&text, ranks, done);
    }
    if (done < ranks->count) {
        text_add(&text, " and %zu more", ranks->count - done);
    }
    Phrase result = phrase("%s", text_string(&text));
    vec_free(&text);
    return result;
}

Phrase ranks_phrase(const Ranks *ranks) {
    return ranks->count ? phrase("%s %s", ranks_agree(ranks, "rank", "ranks"), ranks_list(ranks).text)
                        : phrase("no rank");
}
