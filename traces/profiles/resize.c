// Another world. Rank r is a copy of the recorded rank r % world, so the job is laid out again and again. A
// data-parallel group spreads over all those rounds, and any other group is repeated in each.
#include <string.h>

#include "models/execution/execution.h"
#include "traces/profiles/what_ifs.h"

typedef enum {
    ROLE_MESSAGES,
    ROLE_OTHER,
    ROLE_SHARDS, // It is data-parallel by its name. Beside replicas, as in HSDP, it keeps its size.
    ROLE_REPLICAS,
    ROLE_ALL,
} GroupRole;

typedef struct {
    Schedule *schedule;
    int old_world, world;
    Group *groups; // The old ones, as are the families.
    Family *families;
    size_t group_count;
    bool *spreads;
    int *firsts; // The first new group that each old one has become.
} Resizing;

static GroupRole role_by_name(const char *name) {
    static const char *const sharding[] = {"dp", "data", "shard"};
    for (size_t i = 0; i < COUNT_OF(sharding) && !strcasestr(name, "replica"); i++) {
        if (strcasestr(name, sharding[i])) {
            return ROLE_SHARDS;
        }
    }
    return strcasestr(name, "replica") ? ROLE_REPLICAS : ROLE_OTHER;
}

static GroupRole role_of(const Schedule *schedule, const Group *group, const Statement *statement) {
    if (is_message(priced_kind(&statement->operation))) {
        return ROLE_MESSAGES;
    }
    if (group->true_size == schedule->world) {
        return ROLE_ALL;
    }
    return is_bucket(statement) ? ROLE_REPLICAS : role_by_name(group->name);
}

static void find_data_parallel_groups(Resizing *resizing) {
    const Schedule *schedule = resizing->schedule;
    GroupRole *roles = memory_zeroed(resizing->group_count, sizeof *roles);
    GroupRole least = ROLE_SHARDS;
    for (size_t thread = 0; thread < schedule->threads.count; thread++) {
        const Program *program = &schedule->programs.items[thread];
        for (const Statement *statement = program->statements; statement < program->statements + program->count;
             statement++) {
            if (statement->kind == STMT_COMMUNICATE) {
                int group = group_used_by(schedule, statement, schedule->threads.items[thread].rank);
                GroupRole role = role_of(schedule, &resizing->groups[group], statement);
                roles[group] = MAX(roles[group], role);
                least = role == ROLE_REPLICAS ? role : least;
            }
        }
    }
    for (size_t group = 0; group < resizing->group_count; group++) {
        resizing->spreads[group] = roles[group] >= least;
    }
    free(roles);
}

// The last round may lack some of the recorded ranks, if that takes only whole replicas away.
static bool keeps_its_shape(const Resizing *resizing, int index) {
    const Group *group = &resizing->groups[index];
    int last_round = resizing->world % resizing->old_world;
    if (resizing->spreads[index]) {
        return (int64_t)group->true_size * resizing->world % resizing->old_world == 0;
    }
    IntVec members = true_members(group);
    bool is_cut = members.items[0] < last_round && last_round <= vec_last(&members);
    vec_free(&members);
    return !is_cut;
}

static bool can_be_resized(const Resizing *resizing, Error *error) {
    const Schedule *schedule = resizing->schedule;
    Phrase place = phrase("world=%d", resizing->world);
    for (int i = 0; i < (int)resizing->group_count; i++) {
        if (!keeps_its_shape(resizing, i)) {
            return fail(error, place.text,
                        "this would split ranks that work together in group '%s'; a multiple of the recorded %d ranks "
                        "does not",
                        resizing->groups[i].name, resizing->old_world);
        }
    }
    double statements = 0;
    for (size_t i = 0; i < schedule->threads.count; i++) {
        int copies =
            (resizing->world - schedule->threads.items[i].rank + resizing->old_world - 1) / resizing->old_world;
        statements += (double)copies * schedule->programs.items[i].count;
    }
    if (statements == 0) {
        return fail(error, place.text, "none of the first %d ranks has a profile", resizing->world);
    }
    return statements <= (double)STATEMENT_LIMIT ||
           fail(error, place.text,
                "the copies would execute more than %lld statements, which is the limit; profile "
                "fewer steps",
                (long long)STATEMENT_LIMIT);
}

static void add_groups(Resizing *resizing, int index, IntVec *sources) {
    Schedule *schedule = resizing->schedule;
    const Group *old = &resizing->groups[index];
    bool spreads = resizing->spreads[index];
    IntVec members = {0};
    resizing->firsts[index] = (int)schedule->groups.count;
    for (int start = 0; start < resizing->world; start += resizing->old_world) {
        for (int i = 0; i < old->size && start + old->members[i] < resizing->world; i++) {
            vec_push(&members, start + old->members[i]);
        }
        if (members.count && (!spreads || start + resizing->old_world >= resizing->world)) {
            schedule_add_group(schedule, old->name, &members, old->on_host);
            Group *group = &vec_last(&schedule->groups);
            int64_t grown = (int64_t)old->true_size * resizing->world / resizing->old_world;
            group->true_size = spreads ? MAX((int)grown, group->size) : old->true_size;
            group->stride = old->stride;
            vec_push(sources, index);
            members.count = 0;
        }
    }
    vec_free(&members);
}

static void add_family(const Resizing *resizing, const Family *old) {
    Schedule *schedule = resizing->schedule;
    int family = schedule_add_family(schedule, old->name);
    for (int rank = 0; rank < resizing->world; rank++) {
        Membership seat = old->by_rank[rank % resizing->old_world];
        int round = rank / resizing->old_world;
        if (seat.group == NONE) {
            continue;
        }
        bool spreads = resizing->spreads[seat.group];
        schedule_seat(schedule, family, rank,
                      (Membership){resizing->firsts[seat.group] + (spreads ? 0 : round),
                                   seat.member + (spreads ? round * resizing->groups[seat.group].size : 0)});
    }
}

// A copy of a root is no root, and a rank that was waited for may be gone.
static Program with_awaited_members(const Resizing *resizing, Program program, int rank) {
    Schedule *schedule = resizing->schedule;
    Statements edited = {0};
    for (int i = 0; i < program.count; i++) {
        Statement statement = program.statements[i];
        if (statement.kind == STMT_COMMUNICATE) {
            Membership old = resizing->families[statement.family].by_rank[rank % resizing->old_world];
            if (statement.awaits == AWAITS_NOBODY && rank >= resizing->old_world && resizing->spreads[old.group]) {
                statement.awaits = old.member;
            } else if (statement.awaits >= schedule->groups.items[group_used_by(schedule, &statement, rank)].size) {
                statement.awaits = AWAITS_ALL;
            }
        }
        vec_push(&edited, statement);
    }
    program = schedule_share_program(schedule, &edited);
    vec_free(&edited);
    return program;
}

static void copy_threads(const Resizing *resizing) {
    Schedule *schedule = resizing->schedule;
    size_t count = schedule->threads.count;
    const ThreadInfo *threads = arena_copy(&schedule->arena, schedule->threads.items, count * sizeof *threads);
    Program *programs = arena_copy(&schedule->arena, schedule->programs.items, count * sizeof *programs);
    schedule->threads.count = schedule->programs.count = 0;
    for (int start = 0; start < resizing->world; start += resizing->old_world) {
        for (size_t i = 0; i < count; i++) {
            ThreadInfo thread = threads[i];
            thread.rank += start;
            if (thread.rank >= resizing->world) {
                continue;
            }
            // The later rounds are like the second.
            programs[i] =
                start <= resizing->old_world ? with_awaited_members(resizing, programs[i], thread.rank) : programs[i];
            vec_push(&schedule->threads, thread);
            vec_push(&schedule->programs, programs[i]);
        }
    }
}

static void copy_ranks(const Resizing *resizing) {
    Schedule *schedule = resizing->schedule;
    Recorded *recorded = arena_new(&schedule->arena, Recorded, resizing->world);
    const char **hosts = schedule->hosts ? arena_new(&schedule->arena, const char *, resizing->world) : NULL;
    for (int rank = 0; rank < resizing->world; rank++) {
        recorded[rank] = schedule->recorded[rank % resizing->old_world];
        if (rank >= resizing->old_world) {
            recorded[rank].is_copy = true;
            recorded[rank].measured = (Figures){0};
        } else if (hosts) {
            hosts[rank] = schedule->hosts[rank];
        }
    }
    for (int rank = resizing->world; rank < resizing->old_world; rank++) {
        vec_free(&schedule->recorded[rank].measured.steps);
    }
    schedule->recorded = recorded;
    schedule->hosts = hosts;
    schedule->world = resizing->world;
}

static void note_resizing(const Resizing *resizing) {
    Schedule *schedule = resizing->schedule;
    const Group *largest = NULL;
    bool repeats = false;
    for (size_t i = 0; i < resizing->group_count; i++) {
        const Group *group = &resizing->groups[i];
        bool is_larger = !largest || group->true_size > largest->true_size;
        largest = resizing->spreads[i] && is_larger ? group : largest;
        repeats |= !resizing->spreads[i];
    }
    schedule_note(schedule, "%s Each rank keeps its own batch.%s",
                  resizing->world > resizing->old_world ? "New ranks are copies of the recorded ones, in turn."
                                                        : "The first of the recorded ranks are kept.",
                  repeats && largest ? " Groups that are not data-parallel keep their size." : "");
    if (!largest) {
        schedule_note(schedule, "The profiles show no data-parallel group, so no reduction of gradients changes with "
                                "world. A real job's would.");
    }
}

bool resize_world(Schedule *schedule, int world, IntVec *sources, Error *error) {
    Arena *arena = &schedule->arena;
    size_t groups = schedule->groups.count;
    size_t families = schedule->families.count;
    Resizing resizing = {.schedule = schedule,
                         .old_world = schedule->world,
                         .world = world,
                         .groups = arena_copy(arena, schedule->groups.items, groups * sizeof(Group)),
                         .families = arena_copy(arena, schedule->families.items, families * sizeof(Family)),
                         .group_count = groups,
                         .spreads = arena_new(arena, bool, groups),
                         .firsts = arena_new(arena, int, groups)};
    find_data_parallel_groups(&resizing);
    if (!can_be_resized(&resizing, error)) {
        return false;
    }
    copy_ranks(&resizing);
    schedule->groups.count = schedule->families.count = 0;
    for (size_t i = 0; i < groups; i++) {
        add_groups(&resizing, (int)i, sources);
    }
    for (size_t i = 0; i < families; i++) {
        add_family(&resizing, &resizing.families[i]);
    }
    copy_threads(&resizing);
    note_resizing(&resizing);
    return true;
}
