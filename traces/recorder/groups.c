// Which of the ranks' groups are the same.
#include <ctype.h>
#include <string.h>

#include "traces/recorder/job.h"

static uint64_t identity(const LogGroup *group, bool on_host) {
    return hash_of(hash_of((uintptr_t)group->name, (uintptr_t)group->ranks), 2 * (uint64_t)group->generation + on_host);
}

static bool is_world(const Job *job, const LogGroup *group) {
    return strcmp(group->name, "0") == 0 && !group->generation && group->size == job->world;
}

// A name that the language takes, such as tp_3 for the group "3" that is described as "tp".
static const char *new_name(Job *job, const char *description, const char *name) {
    bool described = description && isalpha((unsigned char)*description) && strcmp(description, "undefined") != 0;
    Phrase stem = phrase("%.40s_%.12s", described ? description : "group", name);
    for (char *at = stem.text; *at; at++) {
        *at = isalnum((unsigned char)*at) ? *at : '_';
    }
    const char *unique = intern_string(&job->schedule->interner, stem.text);
    vec_each (group, &job->groups) {
        if (group->name == unique) {
            return intern_format(&job->schedule->interner, "%s__%zu", stem.text, job->groups.count);
        }
    }
    return unique;
}

static int add_group(Job *job, const LogGroup *group, const char *name) {
    JobGroup joined = {.name = name, .on_host = group->on_host, .stands_in = group->stands_in};
    for (int i = 0; i < group->size; i++) {
        if (job->logs[group->ranks[i]]) {
            vec_push(&joined.members, group->ranks[i]);
        }
    }
    ranks_tidy(&joined.members);
    job->has_gpu |= !group->on_host;
    job->has_stand_in |= group->stands_in;
    return (int)vec_push(&job->groups, joined);
}

// Where the default group has a backend for each kind of device, the GPU's is the schedule's world.
static const LogGroup *find_world(const Job *job) {
    const LogGroup *world = NULL;
    for (int rank = 0; rank < job->world; rank++) {
        for (size_t i = 0; job->logs[rank] && i < job->logs[rank]->groups.count; i++) {
            const LogGroup *group = &job->logs[rank]->groups.items[i];
            world = is_world(job, group) && (!world || world->on_host) ? group : world;
        }
    }
    return world;
}

static void join_group(Job *job, const LogGroup *group, Map *known) {
    uint64_t key = identity(group, group->on_host);
    if (map_get(known, key) == NONE) {
        const char *description = strcmp(group->name, "0") == 0 ? "world" : group->description;
        map_put(known, key, add_group(job, group, new_name(job, description, group->name)));
    }
}

// A group is in the schedule if a rank used it, or did not get through making it.
void job_join_groups(Job *job) {
    Map known = {0};
    const LogGroup *world = find_world(job);
    vec_push(&job->groups, (JobGroup){.name = "world", .on_host = true});
    if (world) {
        job->groups.count = 0;
        map_put(&known, identity(world, world->on_host), add_group(job, world, "world"));
    }
    for (int rank = 0; rank < job->world; rank++) {
        Log *log = job->logs[rank];
        for (size_t i = 0; log && i < log->calls.count; i++) {
            const RecordedCall *call = &log->calls.items[i];
            if (call->kind == CALL_COMMUNICATE || is_hanging(call)) {
                join_group(job, log_group(log, call), &known);
            }
        }
    }
    for (int rank = 0; rank < job->world; rank++) {
        for (size_t i = 0; job->logs[rank] && i < job->logs[rank]->groups.count; i++) {
            LogGroup *group = &job->logs[rank]->groups.items[i];
            group->joined = map_get(&known, identity(group, group->on_host));
        }
    }
    map_free(&known);
}

// Gloo matches messages tag by tag, so each tag is a group of its own. That is not wanted of a run that finished,
// where the question is what NCCL, which ignores tags, would do.
int job_group_of(Job *job, const Log *log, const RecordedCall *call) {
    const LogGroup *group = log_group(log, call);
    if (!call->tag || !group->on_host || job->finished || call->batch != NONE) {
        return group->joined;
    }
    uint64_t key = key_of_pair(group->joined, call->tag);
    if (map_get(&job->tag_groups, key) == NONE) {
        const char *name =
            intern_format(&job->schedule->interner, "%s_tag_%d", job->groups.items[group->joined].name, call->tag);
        map_put(&job->tag_groups, key, add_group(job, group, name));
    }
    return map_get(&job->tag_groups, key);
}
