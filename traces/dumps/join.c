// Joins the ranks' dumps: finds the world's size, who is in which group, and what each counter counts.
#include <assert.h>
#include <string.h>

#include "traces/dumps/dump.h"
#include "traces/naming.h"

// A process group as all its members' dumps show it.
typedef struct {
    const char *name;
    const char *description;
    const char *ranks; // As stated, or NULL.
    IntVec members;
    int64_t some_local_id;
    int size_hint;
    bool on_host, has_messages, renumbered, incomplete;
} SharedGroup;

typedef struct {
    Dump *dumps;
    size_t count;
    Schedule *schedule;
    Error *error;
    VEC(SharedGroup) groups;
    Map by_key;
    Map places; // Of each rank in each group.
} Joiner;

// The name of a group is the count of groups made before it. NONE for a name of another form.
static int64_t creation_number(const char *name) {
    size_t length = strlen(name);
    return length && length < 8 && strspn(name, "0123456789") == length ? strtol(name, NULL, 10) : NONE;
}

static bool is_default(const SharedGroup *group) {
    return is_default_group(group->name, group->description);
}

static bool read_ranks(const char *text, IntVec *ranks) {
    while (*(text += strcspn(text, "-0123456789"))) {
        char *end = NULL;
        long rank = strtol(text, &end, 10);
        if (end == text || rank < 0 || rank >= WORLD_LIMIT || ranks->count == WORLD_LIMIT) {
            return false;
        }
        vec_push(ranks, (int)rank);
        text = end;
    }
    return true;
}

static bool add_member(Joiner *joiner, int group, int rank) {
    if (map_get(&joiner->places, key_of_pair(group, rank)) != NONE) {
        return false;
    }

    map_put(&joiner->places, key_of_pair(group, rank), (int)vec_push(&joiner->groups.items[group].members, rank));
    return true;
}

// In version 1 a group's number is local to the rank. Groups of the same members are told apart by their order.
static const char *shared_name(Joiner *joiner, const Dump *dump, const LocalGroup *local) {
    if (!local->named_locally || !local->ranks || strcmp(local->name, "0") == 0) {
        return local->name;
    }
    int earlier = 0;
    vec_each (other, &dump->groups) {
        earlier += other->ranks == local->ranks && creation_number(other->name) < creation_number(local->name);
    }
    return intern_format(&joiner->schedule->interner, earlier ? "unnamed (%d)" : "unnamed", earlier + 1);
}

static bool find_or_add(Joiner *joiner, const Dump *dump, LocalGroup *local) {
    const char *name = shared_name(joiner, dump, local);
    local->group = map_number(&joiner->by_key, hash_mix((uintptr_t)name + local->on_host) ^ (uintptr_t)local->ranks);
    if ((size_t)local->group < joiner->groups.count) {
        return true;
    }
    vec_push(
        &joiner->groups,
        (SharedGroup){
            .name = name, .description = "", .ranks = local->ranks, .some_local_id = NONE, .on_host = local->on_host});

    IntVec stated = {0};
    bool sound = !local->ranks || read_ranks(local->ranks, &stated);
    vec_each (rank, &stated) {
        sound = sound && add_member(joiner, local->group, *rank);
    }
    vec_free(&stated);
    return sound ? true
                 : fail(joiner->error, dump->path, "pg_config has no valid list of ranks for group '%s'", local->name);
}

// A dump may use a group that only its peers' dumps describe.
static int stated_elsewhere(const Joiner *joiner, const Map *stated, const LocalGroup *local, int rank) {
    int group = map_get(stated, (uintptr_t)local->name + local->on_host);
    return group != NONE && map_get(&joiner->places, key_of_pair(group, rank)) != NONE ? group : NONE;
}

static bool join_group(Joiner *joiner, Map *stated, const Dump *dump, LocalGroup *local) {
    local->group = local->ranks ? NONE : stated_elsewhere(joiner, stated, local, dump->rank);
    if (local->group == NONE && !find_or_add(joiner, dump, local)) {
        return false;
    }
    assert(joiner->groups.items);
    SharedGroup *group = &joiner->groups.items[local->group];
    if (local->ranks) {
        map_put(stated, (uintptr_t)local->name + local->on_host, local->group);
    }
    if (add_member(joiner, local->group, dump->rank) && group->ranks) {
        return fail(joiner->error, dump->path,
                    "by its name this is rank %d's dump, but its group '%s' has the ranks %.80s; "
                    "each file's name must end in its global rank",
                    dump->rank, local->name, group->ranks);
    }
    group->description = *group->description ? group->description : local->description;
    group->some_local_id = local->local_id == NONE ? group->some_local_id : local->local_id;
    group->size_hint = MAX(group->size_hint, local->size_hint);
    group->has_messages |= local->has_messages;
    group->renumbered |= local->renumbered;
    group->incomplete |= dump->has_lost_entries;
    return true;
}

static bool collect_groups(Joiner *joiner) {
    Map stated = {0};
    bool sound = true;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < joiner->count; i++) {
            vec_each (local, &joiner->dumps[i].groups) {
                if (sound && (local->ranks != NULL) == (pass == 0)) {
                    sound = join_group(joiner, &stated, &joiner->dumps[i], local);
                }
            }
        }
    }
    map_free(&stated);
    return sound;
}

static int count_ranks(const char *text) {
    int count = text && strpbrk(text, "0123456789");
    for (; count && *text; text++) {
        count += *text == ',';
    }
    return MIN(count, WORLD_LIMIT);
}

static bool find_world(Joiner *joiner) {
    Schedule *schedule = joiner->schedule;
    int world = joiner->dumps[joiner->count - 1].rank + 1;
    int stated = 0;
    const char *stated_by = NULL;
    for (size_t i = 0; i < joiner->count; i++) {
        const Dump *dump = &joiner->dumps[i];
        if (!i || dump->last_joined != joiner->dumps[i - 1].last_joined) {
            int joined = count_ranks(dump->last_joined);
            world = MAX(world, joined);
            schedule->world_is_stated |= joined >= world;
        }
        vec_each (local, &dump->groups) {
            const SharedGroup *group = &joiner->groups.items[local->group];
            if (!is_default(group) || !group->ranks) {
                continue;
            }
            if (stated && stated != (int)group->members.count) {
                return fail(joiner->error, dump->path, "this is from a job of %zu ranks, and %s from one of %d",
                            group->members.count, stated_by, stated);
            }
            stated = (int)group->members.count;
            stated_by = dump->path;
        }
    }
    vec_each (group, &joiner->groups) {
        world = MAX(world, group->size_hint);
        vec_each (rank, &group->members) {
            world = MAX(world, *rank + 1);
        }
    }
    if (schedule->settings.world && schedule->settings.world < world) {
        return fail(joiner->error, "--set world", "the dumps show at least %d ranks", world);
    }
    schedule->world = MAX(world, schedule->settings.world);
    schedule->world_is_stated |= stated || schedule->settings.world;
    return true;
}

// A rank numbers the groups that it joins. Between two that it used, the gap in its numbers says how many more it
// joined, and the gap in their names how many were made. Often that is all of them, or none.
static void place_by_numbering(Joiner *joiner, const Dump *dump, int index) {
    int64_t number = creation_number(joiner->groups.items[index].name);
    int64_t below[2] = {0, 0}; // A name and a local id.
    int64_t above[2] = {INT64_MAX, 0};
    vec_each (local, &dump->groups) {
        int64_t name = local->local_id == NONE ? NONE : creation_number(local->name);
        int64_t *bound = name < number ? below : above;
        if (name != NONE && (name < number ? name > below[0] : name < above[0])) {
            bound[0] = name;
            bound[1] = local->local_id;
        }
    }
    if (number == NONE || above[0] == INT64_MAX || above[1] < 0 || below[1] < 0) {
        return;
    }
    if (above[1] - below[1] == above[0] - below[0]) {
        add_member(joiner, index, dump->rank);
    } else if (above[1] - below[1] == 1) {
        vec_push(&joiner->schedule->recorded[dump->rank].foreign_groups, index);
    }
}

static void note_unseen_groups(const Joiner *joiner, const Dump *dump, int known_subgroups) {
    Recorded *recorded = &joiner->schedule->recorded[dump->rank];
    int joined = count_ranks(dump->last_joined);
    int64_t highest_id = dump->last_joined && joined < joiner->schedule->world;
    vec_each (local, &dump->groups) {
        highest_id = MAX(highest_id, local->local_id);
    }
    vec_each (status, &dump->statuses) {
        highest_id = MAX(highest_id, status->local_id);
    }
    recorded->has_unseen_group = highest_id > known_subgroups || dump->is_cut;
    recorded->joined_no_subgroup = dump->last_joined && !highest_id && !dump->is_cut;
}

static void infer_members(Joiner *joiner) {
    enum { MOST_PAIRS = 10 * 1000 * 1000 };
    int world = joiner->schedule->world;
    int *subgroups = memory_zeroed(world, sizeof *subgroups);
    for (size_t index = 0; index < joiner->groups.count; index++) {
        SharedGroup *group = &joiner->groups.items[index];
        if (group->ranks) {
            continue;
        }
        for (int rank = 0; is_default(group) && rank < world; rank++) {
            add_member(joiner, (int)index, rank);
        }
        for (size_t i = 0; i < joiner->count && joiner->count * joiner->groups.count < MOST_PAIRS; i++) {
            if (map_get(&joiner->places, key_of_pair((int)index, joiner->dumps[i].rank)) == NONE) {
                place_by_numbering(joiner, &joiner->dumps[i], (int)index);
            }
        }
        ranks_tidy(&group->members);
        for (size_t place = 0; place < group->members.count; place++) {
            map_put(&joiner->places, key_of_pair((int)index, group->members.items[place]), (int)place);
            subgroups[group->members.items[place]] += !is_default(group);
        }
    }
    for (size_t i = 0; i < joiner->count; i++) {
        note_unseen_groups(joiner, &joiner->dumps[i], subgroups[joiner->dumps[i].rank]);
    }
    free(subgroups);
}

static bool id_is_taken(const Dump *dump, int64_t local_id) {
    vec_each (local, &dump->groups) {
        if (local->local_id == local_id) {
            return true;
        }
    }
    return false;
}

// pg_status goes by local numbers, which only entries tie to names. Both are given out in the order of creation.
static int64_t local_id_by_order(const Dump *dump, const LocalGroup *local) {
    int64_t number = creation_number(local->name);
    size_t earlier_groups = 0;
    vec_each (other, &dump->groups) {
        int64_t other_number = creation_number(other->name);
        if (other_number == NONE || dump->groups.count != dump->statuses.count) {
            return NONE;
        }
        earlier_groups += other_number < number;
    }
    return earlier_groups < dump->statuses.count ? dump->statuses.items[earlier_groups].local_id : NONE;
}

static int compare_statuses(const void *a, const void *b) {
    return ORDER(((const LocalStatus *)a)->local_id, ((const LocalStatus *)b)->local_id);
}

static Counters counters_of(const Joiner *joiner, const Dump *dump, const LocalGroup *local) {
    const SharedGroup *group = &joiner->groups.items[local->group];
    Counters counters = {local->group, local->has_entries ? local->last_sequence : NONE, NONE};
    LocalStatus wanted = {.local_id = local->local_id};
    if (wanted.local_id == NONE) {
        wanted.local_id = local_id_by_order(dump, local);
        wanted.local_id = wanted.local_id == NONE ? group->some_local_id : wanted.local_id;
        wanted.local_id = id_is_taken(dump, wanted.local_id) ? NONE : wanted.local_id;
    }
    const LocalStatus *status = dump->statuses.count ? bsearch(&wanted, dump->statuses.items, dump->statuses.count,
                                                               sizeof wanted, compare_statuses)
                                                     : NULL;
    if (status && !group->has_messages && !group->on_host) {
        counters.issued = MAX(counters.issued, MAX(status->enqueued, 0));
        counters.completed = MAX(status->completed, 0);
    }
    return counters;
}

static void add_rank(Joiner *joiner, Dump *dump) {
    Schedule *schedule = joiner->schedule;
    Recorded *recorded = &schedule->recorded[dump->rank];
    recorded->path = dump->path;
    recorded->has_lost_entries = dump->has_lost_entries || dump->is_cut;
    recorded->shows_starts = dump->shows_starts;
    recorded->blank = dump->is_cut || (dump->has_lost_entries && !dump->program.count && !dump->groups.count);
    recorded->issued_at = arena_copy(&schedule->arena, dump->issued_at.items, dump->issued_at.count * sizeof(int64_t));
    vec_free(&dump->issued_at);
    vec_sort(&dump->statuses, compare_statuses);
    for (size_t i = 0; i < dump->groups.count; i++) {
        const LocalGroup *local = &dump->groups.items[i];
        if (local->has_entries) {
            int place = map_get(&joiner->places, key_of_pair(local->group, dump->rank));
            schedule_seat(schedule, (int)i, dump->rank, (Membership){local->group, place});
        }
        if (!dump->is_cut) {
            vec_push(&recorded->counters, counters_of(joiner, dump, local));
        }
    }
    vec_push(&schedule->threads, (ThreadInfo){.rank = dump->rank});
    vec_push(&schedule->programs, dump->program);
}

static void add_groups(Joiner *joiner) {
    Schedule *schedule = joiner->schedule;
    vec_each (shared, &joiner->groups) {
        const char *name = recorded_group_name(schedule, shared->name, shared->description);
        int index = schedule_add_group(schedule, name, &shared->members, shared->on_host);
        Group *group = &schedule->groups.items[index];
        group->inferred = !shared->ranks && !is_default(shared);
        group->true_size = MAX(group->size, shared->size_hint);
        group->unnumbered = shared->renumbered && shared->incomplete;
        schedule->hides_messages |= shared->on_host && shared->has_messages;
    }
}

bool dumps_join(Dump *dumps, size_t count, Schedule *schedule, Error *error) {
    Joiner joiner = {.dumps = dumps, .count = count, .schedule = schedule, .error = error};
    bool sound = collect_groups(&joiner) && find_world(&joiner);
    if (sound) {
        schedule->recorded = arena_new(&schedule->arena, Recorded, schedule->world);
        infer_members(&joiner);
        add_groups(&joiner);
        for (size_t i = 0; i < count; i++) {
            add_rank(&joiner, &dumps[i]);
        }
    }
    vec_each (group, &joiner.groups) {
        vec_free(&group->members);
    }
    vec_free(&joiner.groups);
    map_free(&joiner.by_key);
    map_free(&joiner.places);
    return sound;
}
