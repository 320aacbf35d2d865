#include "sim/trail.h"

struct Trail {
    Trail *before;
    Stretch stretch;
    Time end;
    IdleTime lateness; // If there is any, this is only a mark, of the stretch's rank.
    int references;
    int room; // Stretches until the next folding.
};

Time trail_end(const Trail *trail) {
    return trail ? trail->end : 0;
}

void trail_store(Trails *trails, Trail **holder, Trail *trail) {
    Trail *old = *holder;
    if (trail) {
        trail->references++;
    }
    *holder = trail;
    while (old && --old->references == 0) {
        Trail *before = old->before;
        old->before = trails->spare;
        trails->spare = old;
        old = before;
    }
}

static Trail *append(Trails *trails, Trail *before, Stretch stretch) {
    Trail *trail = trails->spare ? trails->spare : arena_new(&trails->arena, Trail, 1);
    trails->spare = trail->before;
    *trail = (Trail){.before = before,
                     .stretch = stretch,
                     .end = trail_end(before) + stretch.time,
                     .references = 1,
                     .room = before ? before->room - 1 : trails->longest};
    return trail;
}

void stretches_add(Stretches *sums, Map *places, Stretch stretch) {
    if (!stretch.time) {
        return;
    }
    int kind = stretch.use << 9 | stretch.operation << 1 | (stretch.late_rank != NONE);
    size_t place = map_number(places, hash_mix((uintptr_t)stretch.site) + key_of_pair(stretch.group, kind));
    if (!sums->items || place == sums->count) {
        vec_push(sums, stretch);
        return;
    }
    Stretch *sum = &sums->items[place];
    sum->time += stretch.time;
    sum->late_rank = sum->late_rank == stretch.late_rank ? sum->late_rank : SEVERAL_RANKS;
}

Stretches trail_sums(const Trail *trail) {
    Stretches sums = {0};
    Map places = {0};
    IdleTime lateness = {0}; // What is left of it, going back.
    int late_rank = NONE;
    for (; trail; trail = trail->before) {
        if (trail->lateness.in_all) {
            // Whoever kept a late rank waiting is the one to blame.
            late_rank = trail->stretch.late_rank;
            lateness.here = MAX(lateness.here, trail->lateness.here);
            lateness.in_all = MAX(lateness.in_all, trail->lateness.in_all);
            continue;
        }
        Stretch in_time = trail->stretch;
        Stretch late = trail->stretch;
        lateness.in_all = late.group == NONE ? lateness.in_all : lateness.here;
        late.time = MIN(lateness.in_all, late.time);
        late.late_rank = late.late_rank == NONE ? late_rank : late.late_rank;
        in_time.time -= late.time;
        lateness = (IdleTime){MAX(lateness.here - late.time, 0), lateness.in_all - late.time};
        stretches_add(&sums, &places, late);
        stretches_add(&sums, &places, in_time);
    }
    map_free(&places);
    return sums;
}

IntVec trail_spans(const Trail *trail) {
    IntVec spans = {0};
    for (; trail; trail = trail->before) {
        if (trail->stretch.span) {
            vec_push(&spans, trail->stretch.span);
        }
    }
    return spans;
}

static void fold(Trails *trails, Trail **holder) {
    Stretches sums = trail_sums(*holder);
    trail_store(trails, holder, NULL);
    for (size_t i = sums.count; i-- > 0;) {
        *holder = append(trails, *holder, sums.items[i]);
        (*holder)->room = trails->longest + (int)sums.count;
    }
    vec_free(&sums);
}

void trail_extend(Trails *trails, Trail **holder, Stretch stretch) {
    if (stretch.time <= 0) {
        return;
    }
    if (*holder && (*holder)->room <= 0 && (!trails->may_fold || *trails->may_fold)) {
        fold(trails, holder);
    }
    *holder = append(trails, *holder, stretch);
}

void trail_mark_late(Trails *trails, Trail **holder, int rank, IdleTime lateness) {
    if (lateness.in_all > 0) {
        *holder = append(trails, *holder, (Stretch){.late_rank = rank});
        (*holder)->lateness = lateness;
    }
}
