#include "analysis/timing/slowness.h"

#include "traces/variant.h"

const char *share_name(PathShare share) {
    return (const char *[]){"compute", "transfer", "waiting", "host"}[share];
}

PathShare share_of(const Stretch *stretch) {
    static const PathShare shares[] = {
        [USE_COMPUTE] = SHARE_COMPUTE,  [USE_COPY] = SHARE_COMPUTE, [USE_TRANSFER] = SHARE_TRANSFER,
        [USE_SHARING] = SHARE_TRANSFER, [USE_HOST] = SHARE_HOST,    [USE_LAUNCH] = SHARE_HOST,
        [USE_START_UP] = SHARE_HOST,    [USE_DELAY] = SHARE_COMPUTE};
    return stretch->late_rank == NONE ? shares[stretch->use] : SHARE_WAITING;
}

Phrase stretch_name(const Schedule *schedule, const Stretch *stretch) {
    static const char *const names[] = {
        [USE_COMPUTE] = "compute",          [USE_COPY] = "copies",
        [USE_HOST] = "host time",           [USE_START_UP] = "host time before the first step",
        [USE_LAUNCH] = "launching kernels", [USE_DELAY] = "gaps before GPU work starts"};
    if (stretch->group == NONE) {
        return phrase("%s", names[stretch->use]);
    }
    return phrase("%s on group %s%s", op_info(stretch->operation)->name, schedule->groups.items[stretch->group].name,
                  stretch->use == USE_SHARING ? ", slowed by sharing links" : "");
}

static int compare_stretches(const void *left, const void *right) {
    const Stretch *a = left;
    const Stretch *b = right;
    const int64_t keys[][2] = {{b->time, a->time},
                               {a->site ? a->site->line : 0, b->site ? b->site->line : 0},
                               {a->use, b->use},
                               {a->group, b->group},
                               {a->operation, b->operation},
                               {a->late_rank, b->late_rank}};
    size_t key = 0;
    while (key + 1 < COUNT_OF(keys) && keys[key][0] == keys[key][1]) {
        key++;
    }
    return ORDER(keys[key][0], keys[key][1]);
}

// The groups of a family count as one.
static int first_namesake(const Schedule *schedule, Map *group_by_name, int group) {
    const char *name = schedule->groups.items[group].name;
    uint64_t key = hash_bytes(name, strlen(name));
    if (map_get(group_by_name, key) == NONE) {
        map_put(group_by_name, key, group);
    }
    return map_get(group_by_name, key);
}

typedef struct {
    Map by_line;
    VEC(const Site *) sites;
} Lines;

// The statements of a line count as one. Nobody can look up a line of the text that a recording is read into.
static const Site *first_of_line(Lines *lines, const Site *site) {
    if (!site || strcmp(site->file, RECORDING_NAME) == 0) {
        return NULL;
    }
    size_t place = map_number(&lines->by_line, hash_bytes(site->file, strlen(site->file)) + hash_mix(site->line));
    if (place == lines->sites.count) {
        vec_push(&lines->sites, site);
    }
    return lines->sites.items[place];
}

Slowness *explain_slowness(const Schedule *schedule, Conditions conditions, const Timing *timing) {
    Slowness *slowness = memory_zeroed(1, sizeof *slowness);
    Map places = {0};
    Lines lines = {0};
    Map group_by_name = {0};
    vec_each (each, &timing->metrics.path) {
        Stretch stretch = *each;
        stretch.use = stretch.use == USE_START_UP && timing->step == NONE ? USE_HOST : stretch.use;
        stretch.group = stretch.group == NONE ? NONE : first_namesake(schedule, &group_by_name, stretch.group);
        stretch.site = first_of_line(&lines, stretch.site);
        slowness->shares[share_of(&stretch)] += stretch.time;
        stretches_add(&slowness->path, &places, stretch);
    }
    vec_sort(&slowness->path, compare_stretches);
    map_free(&places);
    map_free(&lines.by_line);
    vec_free(&lines.sites);
    map_free(&group_by_name);
    find_gains(schedule, conditions, timing, slowness);
    return slowness;
}

void slowness_free(Slowness *slowness) {
    if (!slowness) {
        return;
    }
    vec_each (gain, &slowness->gains) {
        vec_free(&gain->settings);
    }
    vec_free(&slowness->gains);
    vec_free(&slowness->path);
    arena_free(&slowness->arena);
    free(slowness);
}
