#include "traces/profiles/what_ifs.h"

#include <assert.h>

IntVec true_members(const Group *group) {
    IntVec members = {0};
    int64_t stride = MAX(group->stride, 1);
    int64_t first = group->members[0] - group->members[0] / stride % group->true_size * stride;
    for (int i = 0; i < group->true_size; i++) {
        vec_push(&members, group->size == group->true_size ? group->members[i] : (int)(first + i * stride));
    }
    return members;
}

Placement true_placement(const Cluster *cluster, const Group *group) {
    IntVec members = true_members(group);
    Placement placement = placement_of(cluster, members.items, group->true_size, group->on_host);
    vec_free(&members);
    return placement;
}

OpKind priced_kind(const Operation *operation) {
    return operation->kind == OP_OTHER ? OP_SEND : operation->kind;
}

typedef VEC(Placement) Placements;

static Placements place_groups(const Schedule *schedule, const Cluster *cluster) {
    Placements placements = {0};
    vec_each (group, &schedule->groups) {
        vec_push(&placements, true_placement(cluster, group));
    }
    return placements;
}

typedef struct {
    Schedule *schedule;
    Placements there, here;
    IntVec sources; // For each place in `here`, that in `there`. Empty if they are the same.
    CostMemo memo_there, memo_here;
    bool has_buckets;
    double recorded, modelled; // Of the transfers that were scaled, as they were.
    bool scaled, compressed, guessed_sizes, partial;
} Pricing;

static Placement placement_there(const Pricing *pricing, int group) {
    return pricing->there.items[pricing->sources.count ? pricing->sources.items[group] : group];
}

static Time modelled_time(Pricing *pricing, bool here, int group, OpKind kind, int64_t bytes) {
    const Settings *settings = &pricing->schedule->settings;
    Cost cost = here ? cost_remembered(&pricing->memo_here, &settings->cluster, pricing->here.items[group], kind, bytes)
                     : cost_remembered(&pricing->memo_there, &settings->recorded_on, placement_there(pricing, group),
                                       kind, bytes);
    return time_add(cost.latency, cost.transfer);
}

// The size that would explain the duration.
static int64_t likely_size(Pricing *pricing, int group, OpKind kind, Time duration) {
    const int64_t large = 256 * MIB;
    Time least = modelled_time(pricing, false, group, kind, 0);
    Time spread = modelled_time(pricing, false, group, kind, large) - least;
    return kind == OP_BARRIER || spread <= 0 || duration <= least
               ? 0
               : time_scale(large, (double)(duration - least) / (double)spread);
}

static void reprice(Pricing *pricing, Statement *statement, int group) {
    Schedule *schedule = pricing->schedule;
    const Settings *settings = &schedule->settings;
    Operation operation = statement->operation;
    OpKind kind = priced_kind(&operation);
    bool sized = operation.bytes != SIZE_UNKNOWN;
    operation.bytes = sized ? operation.bytes : likely_size(pricing, group, kind, statement->duration);
    bool carries_gradients = is_bucket(statement) || !pricing->has_buckets;
    int64_t sent = carries_gradients ? settings_wire_bytes(settings, &operation) : operation.bytes;
    Time there = modelled_time(pricing, false, group, kind, operation.bytes);
    Time here = modelled_time(pricing, true, group, kind, sent);
    pricing->compressed |= sent != operation.bytes;
    if (here == there) {
        return;
    }
    const Group *members = &schedule->groups.items[group];
    if (there) {
        rest_on(schedule, cost_remembered(&pricing->memo_there, &settings->recorded_on, placement_there(pricing, group),
                                          kind, operation.bytes));
    }
    rest_on(schedule, cost_remembered(&pricing->memo_here, &settings->cluster, pricing->here.items[group], kind, sent));
    pricing->scaled = true;
    pricing->guessed_sizes |= !sized && kind != OP_BARRIER;
    pricing->partial |= members->size < members->true_size;
    pricing->recorded += there && sized ? (double)statement->duration : 0;
    pricing->modelled += sized ? (double)there : 0;
    if (sent != operation.bytes) {
        statement->operation.dtype = (uint8_t)dtype_named("uint8"); // It cannot be compressed again.
    }
    statement->operation.bytes = sized ? sent : SIZE_UNKNOWN;
    statement->duration = there ? time_scale(statement->duration, (double)here / (double)there) : here;
}

static uint64_t placement_key(Placement placement) {
    return hash_mix(key_of_pair(placement.ranks, placement.nodes)) + key_of_pair(placement.switches, placement.on_host);
}

// Threads with equal keys get equal programs, as most copies of a rank do.
static uint64_t pricing_key(const Pricing *pricing, int thread) {
    const Schedule *schedule = pricing->schedule;
    uint64_t key = (uintptr_t)schedule->programs.items[thread].statements;
    vec_each (family, &schedule->families) {
        int group = family->by_rank[schedule->threads.items[thread].rank].group;
        assert(group == NONE || (pricing->here.items && pricing->there.items));
        key = hash_mix(key + (group == NONE ? 0 : placement_key(pricing->here.items[group])));
        key = hash_mix(key + (group == NONE ? 0 : placement_key(placement_there(pricing, group))));
    }
    return key;
}

static void reprice_programs(Pricing *pricing) {
    Schedule *schedule = pricing->schedule;
    Map thread_by_key = {0};
    Statements edited = {0};
    for (int thread = 0; thread < (int)schedule->threads.count; thread++) {
        Program *program = &schedule->programs.items[thread];
        uint64_t key = pricing_key(pricing, thread);
        int alike = map_get(&thread_by_key, key);
        if (alike != NONE) {
            *program = schedule->programs.items[alike];
            continue;
        }
        map_put(&thread_by_key, key, thread);
        edited.count = 0;
        for (int i = 0; i < program->count; i++) {
            Statement statement = program->statements[i];
            if (statement.kind == STMT_COMMUNICATE) {
                reprice(pricing, &statement, group_used_by(schedule, &statement, schedule->threads.items[thread].rank));
            }
            vec_push(&edited, statement);
        }
        *program = schedule_share_program(schedule, &edited);
    }
    vec_free(&edited);
    map_free(&thread_by_key);
}

static void note_pricing(const Pricing *pricing, bool compresses) {
    const double believable = 2;
    Schedule *schedule = pricing->schedule;
    const char *name = schedule->settings.recorded_on.name;
    double excess = pricing->modelled > 0 ? pricing->recorded / pricing->modelled : 1;
    if (pricing->scaled && !name) {
        schedule_note(schedule, "The profiles do not say which cluster they come from, so the default one is assumed. "
                                "Name theirs with --recorded-on.");
    }
    if (excess > believable || excess < 1 / believable) {
        schedule_note(schedule,
                      "The recorded transfers take %.3g times as long as the model of %s gives. Do not trust what is "
                      "scaled by that model: calibrate it first.",
                      excess, name ? name : "the default cluster");
    }
    if (pricing->partial) {
        schedule_note(schedule, "Transfers whose other members have no profile include waiting, which was scaled too.");
    }
    if (pricing->guessed_sizes) {
        schedule_note(schedule, "Some transfers have no recorded size, so it was inferred from their duration.");
    }
    if (compresses) {
        schedule_note(schedule, "%s",
                      !pricing->compressed   ? "No reduction is made smaller by this compression."
                      : pricing->has_buckets ? "Compression shrinks DDP's buckets, and takes no time itself."
                                             : "Compression shrinks every all_reduce and reduce_scatter of "
                                               "floating-point numbers, and takes no time itself.");
    }
}

bool has_buckets(const Schedule *schedule) {
    vec_each (program, &schedule->programs) {
        for (int i = 0; i < program->count; i++) {
            if (is_bucket(&program->statements[i])) {
                return true;
            }
        }
    }
    return false;
}

static bool move_job(Schedule *schedule, int world, bool compresses, Error *error) {
    Pricing pricing = {.schedule = schedule,
                       .there = place_groups(schedule, &schedule->settings.recorded_on),
                       .has_buckets = has_buckets(schedule)};
    bool sound = world == schedule->world || resize_world(schedule, world, &pricing.sources, error);
    if (sound) {
        pricing.here = place_groups(schedule, &schedule->settings.cluster);
        reprice_programs(&pricing);
        note_pricing(&pricing, compresses);
    }
    vec_free(&pricing.there);
    vec_free(&pricing.here);
    vec_free(&pricing.sources);
    return sound;
}

static bool scales_apply(const Schedule *schedule, Error *error) {
    vec_each (scale, &schedule->settings.rank_scales) {
        for (int rank = scale->first; rank <= scale->last && rank < schedule->world; rank++) {
            if (!schedule->recorded[rank].path) {
                return fail_at(error, &scale->site, "there is no profile of rank %d, so it cannot be scaled", rank);
            }
        }
    }
    return true;
}

bool apply_what_ifs(Schedule *schedule, Error *error) {
    Settings *settings = &schedule->settings;
    int world = settings->world ? settings->world : schedule->world;
    bool compresses = settings->wire_element || settings->compression > 1;
    bool regroups = settings->bucket_cap != NONE || (schedule->world == 1 && world > 1);
    bool moves =
        world != schedule->world || compresses || !cluster_costs_alike(&settings->cluster, &settings->recorded_on);
    if ((regroups && !regroup_buckets(schedule, settings->bucket_cap, error)) ||
        (moves && !move_job(schedule, world, compresses, error))) {
        return false;
    }
    if (settings->cluster.overridden & KEY_BIT(KEY_OVERLAP_SLOWDOWN)) {
        schedule_note(schedule, "overlap_slowdown has no effect, since recorded compute holds its slowdown already.");
    }
    settings->cluster.overlap_slowdown = 1;
    settings->recorded_on = settings->cluster;
    settings->world = 0;
    settings->bucket_cap = NONE;
    settings->compression = 1;
    settings->wire_element = 0;
    return scales_apply(schedule, error);
}
