// Chooses one set where a folder holds the profiles of several jobs, of several spans of steps, or a merged copy.
//
// Two files are rivals if they hold the same rank or state different worlds. The folders at which rivals' paths part
// tell the sets apart; all other folders, such as one for each node, may belong to any set.
#include "traces/naming.h"
#include "traces/profiles/profiles.h"

typedef struct {
    const InputFile *example;
    size_t ranks, files;
    int world;
    Time start;
} ProfileSet;

static int rank_of(const Timeline *timeline) {
    return timeline->rank == NONE ? rank_in_path(timeline->path) : timeline->rank;
}

static void mark_parting(const char *path, const char *rival, Map *partings) {
    const char *part = path + shared_folders_length(path, rival);
    if (strchr(part, '/')) {
        map_put(partings, hash_bytes(part, strcspn(part, "/")), 0);
    }
}

static void mark_rivals(const Timeline *a, const Timeline *b, Map *partings) {
    mark_parting(a->path, b->path, partings);
    mark_parting(b->path, a->path, partings);
}

static Map find_partings(const Timelines *of_file, size_t count) {
    Map partings = {0};
    Map by_rank = {0};
    const Timeline *stating = NULL;
    for (size_t i = 0; i < count; i++) {
        vec_each (timeline, &of_file[i]) {
            int rival = map_get(&by_rank, (uint64_t)rank_of(timeline));
            if (rival != NONE) {
                mark_rivals(timeline, of_file[rival].items, &partings);
            }
            if (stating && timeline->world && timeline->world != stating->world) {
                mark_rivals(timeline, stating, &partings);
            }
            stating = timeline->world ? timeline : stating;
            map_put(&by_rank, (uint64_t)rank_of(timeline), (int)i);
        }
    }
    map_free(&by_rank);
    return partings;
}

static uint64_t key_of_set(const char *path, const Map *partings) {
    uint64_t key = 0;
    for (const char *end; (end = strchr(path, '/')); path = end + 1) {
        uint64_t part = hash_bytes(path, (size_t)(end - path));
        key = map_get(partings, part) == NONE ? key : hash_mix(key + part);
    }
    return key;
}

// The most complete; then the ranks' own files, which hold more than a merged copy; then the latest.
static bool is_better(const ProfileSet *a, const ProfileSet *b) {
    size_t share_of_a = a->ranks * (size_t)b->world;
    size_t share_of_b = b->ranks * (size_t)a->world;
    if (share_of_a != share_of_b) {
        return share_of_a > share_of_b;
    }
    if ((a->files > 1) != (b->files > 1)) {
        return a->files > 1;
    }
    return a->start != b->start ? a->start > b->start : strverscmp(a->example->path, b->example->path) > 0;
}

static void add_to_set(ProfileSet *set, const InputFile *file, const Timelines *timelines, Map *seen) {
    set->files++;
    vec_each (timeline, timelines) {
        size_t known = seen->count;
        uint64_t key = hash_mix((uintptr_t)set) + (uint64_t)rank_of(timeline);
        set->ranks += !timeline->damage.is_cut && (size_t)map_number(seen, key) == known;
        set->world = MAX(set->world, MAX(timeline->world, rank_of(timeline) + 1));
        set->start = MAX(set->start, timeline->origin);
        set->example = set->example ? set->example : file;
    }
}

static void choose_by_folder(const InputFiles *files, const Timelines *of_file, bool *left_out) {
    Map partings = find_partings(of_file, files->count);
    Map numbers = {0};
    Map seen = {0};
    ProfileSet *sets = memory_zeroed(files->count, sizeof *sets);
    for (size_t i = 0; i < files->count; i++) {
        ProfileSet *set = &sets[map_number(&numbers, key_of_set(files->items[i].path, &partings))];
        set->world = MAX(set->world, 1);
        add_to_set(set, &files->items[i], &of_file[i], &seen);
    }
    const ProfileSet *best = NULL;
    for (const ProfileSet *set = sets; set < sets + numbers.count; set++) {
        best = set->example && (!best || is_better(set, best)) ? set : best;
    }
    for (size_t i = 0; best && i < files->count; i++) {
        left_out[i] = &sets[map_get(&numbers, key_of_set(files->items[i].path, &partings))] != best;
    }
    free(sets);
    map_free(&partings);
    map_free(&numbers);
    map_free(&seen);
}

// Within a folder, a profiler's schedule writes a file for each rank and cycle. The latest are of the same steps only
// if every rank has as many; otherwise all are kept, and refused.
static void choose_last_cycle(const Timelines *of_file, size_t count, bool *left_out) {
    Map latest = {0};
    Map cycles = {0};
    size_t own_files = 0;
    int most = 0;
    for (size_t i = 0; i < count; i++) {
        if (!left_out[i] && of_file[i].count == 1) {
            uint64_t rank = (uint64_t)rank_of(of_file[i].items);
            int known = map_get(&latest, rank);
            bool later = known == NONE || of_file[i].items->origin >= of_file[known].items->origin;
            map_put(&latest, rank, later ? (int)i : known);
            map_put(&cycles, rank, MAX(map_get(&cycles, rank), 0) + 1);
            most = MAX(most, map_get(&cycles, rank));
            own_files++;
        }
    }
    bool even = own_files == (size_t)most * cycles.count && map_get(&cycles, (uint64_t)NONE) == NONE;
    for (size_t i = 0; even && i < count; i++) {
        bool replaced = of_file[i].count > 0;
        vec_each (timeline, &of_file[i]) {
            int chosen = map_get(&latest, (uint64_t)rank_of(timeline));
            replaced &= chosen != NONE && chosen != (int)i;
        }
        left_out[i] |= replaced;
    }
    map_free(&latest);
    map_free(&cycles);
}

void keep_one_set(const InputFiles *files, const Timelines *of_file, bool *left_out, Schedule *schedule) {
    choose_by_folder(files, of_file, left_out);
    choose_last_cycle(of_file, files->count, left_out);
    const char *kept = NULL;
    const char *skipped = NULL;
    size_t skipped_count = 0;
    for (size_t i = files->count; i-- > 0;) {
        *(left_out[i] ? &skipped : &kept) = files->items[i].path;
        skipped_count += left_out[i];
    }
    if (skipped) {
        schedule_warn(schedule, "there are several sets of profiles; reading the one that has %s, and not %s%s", kept,
                      skipped, skipped_count > 1 ? phrase(" and %zu more", skipped_count - 1).text : "");
    }
}
