#include "models/log_facts.h"

bool alike_but_for_numbers(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "0123456789");
        b += strspn(b, "0123456789");
        if (*a != *b || !*a) {
            return *a == *b;
        }
    }
}

int group_size_shown(const Clue *clue) {
    bool shares = clue->kind == CLUE_TIMEOUT && is_routed(clue->op, ROUTING_RING);
    int64_t small = MIN(clue->elements_in, clue->elements_out);
    int64_t large = MAX(clue->elements_in, clue->elements_out);
    bool divides = shares && small > 0 && large > small && large % small == 0;
    return divides && large / small <= WORLD_LIMIT ? (int)(large / small) : 0;
}

void spacing_add(Spacing *spacing, int member, int rank) {
    if (spacing->count && member != spacing->member && !spacing->stride) {
        spacing->stride = (rank - spacing->rank) / (member - spacing->member);
        spacing->broken |= spacing->stride <= 0;
    }
    if (!spacing->count++) {
        spacing->member = member;
        spacing->rank = rank;
    }
    spacing->broken |= rank != spacing->rank + (int64_t)spacing->stride * (member - spacing->member);
    spacing->is_subgroup |= member != rank;
}

int spacing_rank(const Spacing *spacing, int member) {
    if (!spacing->is_subgroup) {
        return member;
    }
    int64_t rank = spacing->rank + (int64_t)spacing->stride * (member - spacing->member);
    bool known = !spacing->broken && (spacing->stride || member == spacing->member);
    return known && rank >= 0 && rank < WORLD_LIMIT ? (int)rank : NONE;
}
