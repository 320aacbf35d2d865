#include "traces/chakra/workload.h"
#include "traces/json.h"

static TraceGroup *mention(TraceJob *job, const char *name) {
    size_t index = map_number(&job->group_by_name, (uintptr_t)name);
    if (index == job->groups.count) {
        vec_push(&job->groups, (TraceGroup){.name = name, .family = NONE, .stated = !name});
    }
    return &job->groups.items[index];
}

const TraceGroup *group_named(const TraceJob *job, const char *name) {
    return &job->groups.items[map_get(&job->group_by_name, (uintptr_t)name)];
}

// An empty list stands for all ranks.
static bool state_group(TraceJob *job, const char *name, yajl_val ranks) {
    if (!name || !ranks || !YAJL_IS_ARRAY(ranks)) {
        return false;
    }
    TraceGroup *group = mention(job, intern_string(job->names, name));
    group->stated = true;
    for (size_t i = 0; i < ranks->u.array.len; i++) {
        yajl_val rank = ranks->u.array.values[i];
        if (!YAJL_IS_INTEGER(rank) || rank->u.number.i < 0 || rank->u.number.i >= WORLD_LIMIT) {
            return false;
        }
        vec_push(&group->members, (int)rank->u.number.i);
        job->world = MAX(job->world, (int)rank->u.number.i + 1);
    }
    ranks_tidy(&group->members);
    return true;
}

bool state_groups(TraceJob *job, yajl_val tree, const char *path, Error *error) {
    bool sound = YAJL_IS_OBJECT(tree) || YAJL_IS_ARRAY(tree);
    for (size_t i = 0; sound && tree->type == yajl_t_object && i < tree->u.object.len; i++) {
        sound = state_group(job, tree->u.object.keys[i], tree->u.object.values[i]);
    }
    for (size_t i = 0; sound && tree->type == yajl_t_array && i < tree->u.array.len; i++) {
        yajl_val entry = tree->u.array.values[i];
        sound = state_group(job, json_string(entry, "pg_name"), json_member(entry, "ranks", yajl_t_array));
        job->world = MAX(job->world, (int)json_count(entry, "group_size", WORLD_LIMIT));
    }
    return sound || fail(error, path, "each process group needs a name, and a list of ranks below %d", WORLD_LIMIT);
}

static bool use_group(TraceJob *job, const RankGraph *rank_graph, const GraphNode *node, Error *error) {
    TraceGroup *group = mention(job, node->group);
    group->family = WORLD_FAMILY;
    if (!group->stated) {
        ranks_add_all(&group->members, &rank_graph->ranks);
        return true;
    }
    vec_each (rank, &rank_graph->ranks) {
        if (group->members.count && !ranks_contain(&group->members, *rank)) {
            return fail(error, job->pattern, "node %llu of rank %d uses group \"%s\", which has only %s",
                        (unsigned long long)node->id, *rank, group->name, ranks_phrase(&group->members).text);
        }
    }
    return true;
}

static bool use_groups(TraceJob *job, const RankGraph *rank_graph, Error *error) {
    Map seen = {0};
    bool sound = true;
    for (int i = 0; sound && i < rank_graph->graph->count; i++) {
        const GraphNode *node = &rank_graph->graph->nodes[i];
        size_t known = seen.count;
        if (node->kind == NODE_COLLECTIVE && (size_t)map_number(&seen, (uintptr_t)node->group) == known) {
            sound = use_group(job, rank_graph, node, error);
        }
    }
    map_free(&seen);
    return sound;
}

static void keep_present_members(const TraceJob *job, TraceGroup *group) {
    ranks_tidy(&group->members);
    group->true_size = group->members.count ? (int)group->members.count : job->world;
    if (!group->members.count) {
        ranks_add_all(&group->members, &job->present);
    }
    size_t kept = 0;
    vec_each (rank, &group->members) {
        if (has_trace(job, *rank)) {
            group->members.items[kept++] = *rank;
        }
    }
    group->members.count = kept;
}

bool settle_groups(TraceJob *job, Error *error) {
    vec_each (rank_graph, &job->rank_graphs) {
        if (!use_groups(job, rank_graph, error)) {
            return false;
        }
    }
    int *last_family = arena_new(&job->schedule->arena, int, job->world);
    const char *unstated = NULL;
    vec_each (group, &job->groups) {
        if (group->family == NONE) {
            continue;
        }
        keep_present_members(job, group);
        unstated = group->stated ? unstated : group->name;
        for (size_t i = 0; group->name && i < group->members.count; i++) {
            group->family = MAX(group->family, last_family[group->members.items[i]] + 1);
        }
        for (size_t i = 0; group->name && i < group->members.count; i++) {
            last_family[group->members.items[i]] = group->family;
        }
    }
    if (unstated) {
        job_doubt(
            job,
            "Nothing lists the members of groups such as \"%s\", so they are taken to be the ranks that use them. "
            "Put the groups' JSON file beside the traces.",
            unstated);
    }
    return true;
}
