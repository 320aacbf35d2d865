// A rank's dump can be lost while its log is here. Its timeout then shows that it came to the operation.
#include "analysis/dumps/diagnosis.h"
#include "models/log_facts.h"
#include "traces/kinship.h"

// Dumps add a group's description to its name.
static bool is_in_group(const Clue *timeout, const Group *group) {
    return !timeout->group || (strcspn(timeout->group, " ") == strcspn(group->name, " ") &&
                               strncmp(timeout->group, group->name, strcspn(group->name, " ")) == 0);
}

static bool is_same_call(const Clue *timeout, const Operation *operation) {
    if (operation->kind == OP_BARRIER) {
        return timeout->op == OP_ALL_REDUCE && timeout->elements_in <= 1;
    }
    const OpInfo *info = op_info(operation->kind);
    bool comparable = !info->gathers && !info->scatters && !info->uneven && timeout->elements_in != NONE &&
                      operation->bytes != SIZE_UNKNOWN && operation->dtype != DTYPE_UNKNOWN;
    return timeout->op == operation->kind &&
           (!comparable || timeout->elements_in == operation->bytes / dtype_info(operation->dtype)->bytes);
}

static void admit(DumpDiagnosis *dumps, Gathering *gathering, const Clue *timeout) {
    if (gathering->kind != MEET_COLLECTIVE || gathering->number != timeout->sequence ||
        !is_in_group(timeout, gathering_group(&dumps->diagnosis, gathering)) ||
        !is_same_call(timeout, &first_issuer(gathering)->operation)) {
        return;
    }
    for (int i = 0; i < gathering->size; i++) {
        if (gathering->attendees[i].rank == timeout->rank) {
            gathering->attendees[i].presence = PRESENCE_WAITING;
            vec_push(&dumps->placed_by_logs, timeout->rank);
        }
    }
}

void place_ranks_by_logs(DumpDiagnosis *dumps) {
    const Schedule *schedule = dumps->diagnosis.schedule;
    const LogFacts *log_facts = schedule->log_facts;
    if (!log_facts || !dumps->standing.missing_dumps || kinship_of(schedule) >= RUN_OTHER) {
        return;
    }
    for (const Clue *clue = log_facts->clues; clue < log_facts->clues + log_facts->clue_count; clue++) {
        if (clue->kind == CLUE_TIMEOUT && clue->rank != NONE && !clue->rank_is_assumed &&
            clue->rank < schedule->world && !schedule->recorded[clue->rank].path) {
            vec_each (gathering, &dumps->by_time) {
                admit(dumps, *gathering, clue);
            }
        }
    }
    ranks_tidy(&dumps->placed_by_logs);
}

Ranks ranks_without_trace(const DumpDiagnosis *dumps) {
    const Schedule *schedule = dumps->diagnosis.schedule;
    Ranks ranks = {0};
    for (int rank = 0; rank < schedule->world; rank++) {
        if (!schedule->recorded[rank].path && !ranks_contain(&dumps->placed_by_logs, rank)) {
            vec_push(&ranks, rank);
        }
    }
    return ranks;
}
