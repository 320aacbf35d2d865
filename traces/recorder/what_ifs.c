#include "traces/recorder/what_ifs.h"

// 0 unless the ranks are known to have been on several.
static int ranks_on_first_host(const Job *job) {
    int count = 0;
    for (int rank = 0; rank < job->world && !job->missing.count; rank++) {
        count += job->logs[rank]->host == job->logs[0]->host;
    }
    return count < job->world ? count : 0;
}

// As they will be in the schedule.
static bool read_settings(const Job *job, const Assignments *overrides, Settings *settings, Error *error) {
    Phrase count = phrase("%d", ranks_on_first_host(job));
    Assignment nodes = {.key = "gpus_per_node", .value = count.text};
    bool sound =
        !ranks_on_first_host(job) || (cluster_override(&settings->cluster, KEY_GPUS_PER_NODE, &nodes, error) &&
                                      cluster_override(&settings->recorded_on, KEY_GPUS_PER_NODE, &nodes, error));
    vec_each (override, overrides) {
        sound = sound && settings_assign(settings, override, FROM_TEXT, error);
    }
    return sound && (settings->bucket_cap == NONE ||
                     fail(error, "bucket_cap",
                          "a recording does not show when each gradient was ready, so there is nothing to regroup; "
                          "give the traces of torch.profiler, or describe the job as a model"));
}

// Why the job cannot have another world, or NULL.
static const char *obstacle(const Job *job, int world) {
    if (!job->finished || job->missing.count) {
        return "not all the recorded ranks finished";
    }
    if ((double)job->call_count * world / job->world > CALL_LIMIT) {
        return "the copies would make more calls than a recording may have";
    }
    vec_each (group, &job->groups) {
        if ((int)group->members.count != job->world) {
            return "the job has groups of only some of its ranks";
        }
    }
    for (int rank = 0; rank < job->world; rank++) {
        vec_each (call, &job->logs[rank]->calls) {
            bool counts = call->kind == CALL_COMMUNICATE && !call->dropped;
            if (counts && (is_message(call->operation.kind) || job->meetings.items[call->meeting].balance)) {
                return "the job sends and receives between particular ranks";
            }
            if (counts && call->operation.peer >= world) {
                return "the root of a collective would be gone";
            }
        }
    }
    return NULL;
}

// `world` is 0 for the recorded one.
static Cost cost_on(const Job *job, const Cluster *cluster, int world, int rank, const RecordedCall *call,
                    int64_t bytes) {
    const LogGroup *group = log_group(job->logs[rank], call);
    Placement placement = {
        .ranks = world, .nodes = (world + cluster->gpus_per_node - 1) / cluster->gpus_per_node, .on_host = true};
    if (is_message(call->operation.kind)) {
        placement = placement_of(cluster, (int[]){rank, call->operation.peer}, 2, true);
    } else if (!world) {
        placement = placement_of(cluster, group->ranks, group->size, true);
    }
    return cost_of(cluster, placement, call->operation.kind, bytes);
}

// Gives whether its time has changed.
static bool reprice(Job *job, const Settings *settings, int world, int rank, const RecordedCall *call) {
    JointCall *meeting = &job->meetings.items[call->meeting];
    Cost there = cost_on(job, &settings->recorded_on, 0, rank, call, call->operation.bytes);
    Cost here = cost_on(job, &settings->cluster, world, rank, call, settings_wire_bytes(settings, &call->operation));
    Time before = time_add(there.latency, there.transfer);
    Time after = time_add(here.latency, here.transfer);
    if (before != after) {
        meeting->shortest = before ? time_scale(meeting->shortest, (double)after / (double)before) : after;
        job->schedule->basis = MAX(job->schedule->basis, (int)MAX(there.basis, here.basis));
    }
    return before != after;
}

// NCCL's operations have no measured time, so the cost model prices them anyway.
static void reprice_gloo(Job *job, const Settings *settings, int world) {
    bool *seen = memory_zeroed(job->meetings.count, sizeof(bool));
    bool scaled = false;
    for (int rank = 0; rank < job->world; rank++) {
        for (size_t i = 0; job->logs[rank] && i < job->logs[rank]->calls.count; i++) {
            const RecordedCall *call = &job->logs[rank]->calls.items[i];
            if (call->kind == CALL_COMMUNICATE && !call->dropped && call->stream == NONE && !seen[call->meeting] &&
                job->meetings.items[call->meeting].shortest != NONE) {
                seen[call->meeting] = true;
                scaled |= reprice(job, settings, world, rank, call);
            }
        }
    }
    if (scaled) {
        job_note(job, "Gloo's recorded times are scaled by their modelled cost there and here. They do not share "
                      "links anew, as those of torch.profiler's traces do.");
    }
    if (scaled && !settings->recorded_on.name) {
        job_note(job, "The recording does not say which cluster it comes from, so the default one is assumed. Name "
                      "its own with --recorded-on.");
    }
    free(seen);
}

static void copy_ranks(Job *job, int world) {
    Log **logs = memory_zeroed((size_t)world, sizeof(Log *));
    RankEnding *endings = memory_zeroed((size_t)world, sizeof *endings);
    bool on_new_hosts = ranks_on_first_host(job) > 0;
    for (int rank = 0; rank < world; rank++) {
        logs[rank] = arena_copy(&job->schedule->arena, job->logs[rank % job->world], sizeof(Log));
        logs[rank]->host = on_new_hosts && rank >= job->world ? NULL : logs[rank]->host;
        endings[rank] = job->endings[rank % job->world];
    }
    vec_each (group, &job->groups) {
        for (group->members.count = 0; (int)group->members.count < world;) {
            int rank = (int)group->members.count;
            vec_push(&group->members, rank);
        }
    }
    job_note(job, "%s Each rank keeps its own batch.",
             world > job->world ? "New ranks are copies of the recorded ones, in turn."
                                : "The first of the recorded ranks are kept.");
    free(job->logs);
    free(job->endings);
    job->call_count = job->call_count * (size_t)world / (size_t)job->world;
    job->logs = logs;
    job->endings = endings;
    job->world = world;
}

bool job_apply_what_ifs(Job *job, const Assignments *overrides, Error *error) {
    Settings settings = settings_default();
    bool sound = read_settings(job, overrides, &settings, error);
    int world = settings.world == job->world ? 0 : settings.world;
    const char *reason = sound && world ? obstacle(job, world) : NULL;
    if (reason) {
        sound = fail(error, phrase("world=%d", world).text, "this recording keeps its %d ranks, since %s", job->world,
                     reason);
    }
    bool compresses = settings.wire_element || settings.compression > 1;
    if (sound && (world || compresses || !cluster_costs_alike(&settings.cluster, &settings.recorded_on))) {
        reprice_gloo(job, &settings, world);
    }
    if (sound && world) {
        copy_ranks(job, world);
    }
    settings_free(&settings);
    return sound;
}
