#include "sim/races/races.h"

// A lock or a join that the thread may still be waiting at.
typedef struct Waited {
    PrimitiveKind kind;
    int event;
} Waited;

// Enough to show every line of a real program that races; a loop can make millions.
enum { MOST_RACES = 1 << 18 };

void race_watch_init(RaceWatch *watch, const Workload *workload) {
    *watch = (RaceWatch){.workload = workload,
                         .ranks = memory_zeroed(workload->world, sizeof(Races)),
                         .waited = memory_zeroed(workload->thread_count, sizeof(Waited))};
}

static void keep_new(RaceWatch *watch, int rank, size_t first) {
    size_t kept = first;
    for (size_t i = first; i < watch->found.count && kept < MOST_RACES; i++) {
        Race race = watch->found.items[i];
        uint64_t lines = hash_mix((uintptr_t)race.first.site) + hash_mix((uintptr_t)race.second.site);
        if ((size_t)map_number(&watch->known, hash_mix(lines + rank)) == kept) {
            race.rank = rank;
            watch->found.items[kept++] = race;
        }
    }
    watch->found.count = kept;
}

void race_watch_see(RaceWatch *watch, int thread, int first_thread, const Primitive *primitive) {
    int rank = watch->workload->threads[thread].rank;
    size_t known = watch->found.count;
    Waited *waited = &watch->waited[thread];
    if (waited->kind == PRIM_LOCK || waited->kind == PRIM_JOIN) {
        races_see(&watch->ranks[rank], thread, first_thread, &(Primitive){.kind = waited->kind, .event = waited->event},
                  &watch->found);
    }
    *waited = (Waited){primitive->kind, primitive->event};
    if (primitive->kind != PRIM_LOCK && primitive->kind != PRIM_JOIN) {
        races_see(&watch->ranks[rank], thread, first_thread, primitive, &watch->found);
    }
    keep_new(watch, rank, known);
}

void race_watch_free(RaceWatch *watch) {
    for (int rank = 0; rank < watch->workload->world; rank++) {
        races_free(&watch->ranks[rank]);
    }
    free(watch->ranks);
    free(watch->waited);
    map_free(&watch->known);
}
