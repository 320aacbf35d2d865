// Sorts the timeouts by group.
#include "analysis/logs/diagnosis.h"

// A batch's number and a message's are each rank's own.
static bool is_collective(const Clue *clue) {

    return clue->kind == CLUE_TIMEOUT && !clue->text && clue->rank != NONE && !is_message(clue->op) && !is_batch(clue);
}

static void add_stance(LogDiagnosis *logs, TimedOutGroup *party, Map *stances, uint64_t key, const Clue *clue) {
    int index = map_get(stances, hash_mix(key) + (uint64_t)clue->rank);
    if (index == NONE) {
        map_put(stances, hash_mix(key) + (uint64_t)clue->rank, (int)party->stances.count);
        vec_push(&party->stances, *clue);
        return;
    }
    Clue *stance = &party->stances.items[index];
    bool same = stance->sequence == clue->sequence;
    logs->ranks_collide |= same && logs->log_facts->ranks_are_local && clue->sequence != NONE &&
                           stance->waited != NONE && clue->waited != NONE && stance->waited != clue->waited;
    if ((clue->sequence != NONE && clue->sequence < stance->sequence) || (same && !stance->op_name)) {
        *stance = *clue;
    }
}

// A line that names no group is of the one in which others timed out at its number.
static const char *group_of_timeout(const LogDiagnosis *logs, const Map *named_at, const Clue *clue) {
    int named = clue->group ? NONE : map_get(named_at, (uint64_t)clue->sequence);
    return named == NONE ? clue->group : logs->log_facts->clues[named].group;
}

// Old lines name no group, and a group's number may be each process's own. Two ranks in one place give that away.
static Map find_shared_names(const LogDiagnosis *logs, const Map *named_at) {
    Map holders = {0};
    Map shared = {0};
    for_each_clue(clue, logs) {
        if (is_collective(clue) && clue->member != NONE) {
            uint64_t group = (uintptr_t)group_of_timeout(logs, named_at, clue);
            int holder = map_get(&holders, hash_mix(group) + (uint64_t)clue->member);
            if (holder != NONE && holder != clue->rank) {
                map_put(&shared, group, 0);
            }
            map_put(&holders, hash_mix(group) + (uint64_t)clue->member, clue->rank);
        }
    }
    map_free(&holders);
    return shared;
}

static void sort_into_parties(LogDiagnosis *logs, const Map *named_at, const Map *shared) {
    Map numbers = {0};
    Map stances = {0};
    for_each_clue(clue, logs) {
        if (!is_collective(clue)) {
            continue;
        }
        const char *group = group_of_timeout(logs, named_at, clue);
        // Groups that share a name are told apart by where they begin.
        int start = map_get(shared, (uintptr_t)group) == NONE ? 0 : clue->rank - clue->member;
        uint64_t key = hash_mix((uintptr_t)group) + (uint64_t)start;
        size_t number = (size_t)map_number(&numbers, key);
        if (number == logs->parties.count) {
            vec_push(&logs->parties, (TimedOutGroup){.group = group});
        }
        add_stance(logs, &logs->parties.items[number], &stances, key, clue);
    }
    map_free(&numbers);
    map_free(&stances);
}

static void measure_party(const LogDiagnosis *logs, TimedOutGroup *party) {
    int shown = 0;
    vec_each (stance, &party->stances) {
        if (stance->member != NONE) {
            spacing_add(&party->spacing, stance->member, stance->rank);
        }
        party->size = MAX(party->size, stance->member + 1);
        shown = MAX(shown, group_size_shown(stance));
    }
    bool is_world = party->group && strcmp(party->group, "world") == 0;
    party->size = is_world || (!party->spacing.is_subgroup && !shown) ? logs->world : MAX(party->size, shown);
}

void gather_parties(LogDiagnosis *logs) {
    Map named_at = {0};
    for_each_clue(clue, logs) {
        if (is_collective(clue) && clue->group) {
            map_put(&named_at, (uint64_t)clue->sequence, (int)(clue - logs->log_facts->clues));
        }
    }
    Map shared = find_shared_names(logs, &named_at);
    sort_into_parties(logs, &named_at, &shared);
    vec_each (party, &logs->parties) {
        measure_party(logs, party);
    }
    map_free(&named_at);
    map_free(&shared);
}

Ranks ranks_of_party(const LogDiagnosis *logs, const TimedOutGroup *party) {
    Ranks ranks = {0};
    for (int rank = 0; rank < logs->world && party->size == logs->world; rank++) {
        vec_push(&ranks, rank);
    }
    vec_each (stance, &party->stances) {
        vec_push(&ranks, stance->rank);
    }
    ranks_tidy(&ranks);
    return ranks;
}
