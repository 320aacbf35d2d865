#include "analysis/timing/cost_notes.h"

#include "models/costs/limits.h"
#include "traces/profiles/what_ifs.h"

// For each family, a bit for each kind of operation on it.
static unsigned *kinds_by_family(const Schedule *schedule) {
    unsigned *kinds = memory_zeroed(schedule->families.count, sizeof *kinds);
    const Statement *previous = NULL;
    vec_each (program, &schedule->programs) {
        for (int i = 0; program->statements != previous && i < program->count; i++) {
            const Statement *statement = &program->statements[i];
            if (statement->kind == STMT_COMMUNICATE && statement->family != NONE) {
                kinds[statement->family] |= 1U << statement->operation.kind;
            }
        }
        previous = program->statements;
    }
    return kinds;
}

static unsigned kinds_without_algorithm(const Cluster *cluster, const Group *group, unsigned kinds) {
    Placement placement = true_placement(cluster, group);
    unsigned without = 0;
    for (int kind = 0; kind < OP_OTHER && placement.ranks > 1; kind++) {
        without |= kinds & 1U << kind && lacks_algorithm(cluster, placement, kind) ? 1U << kind : 0;
    }
    return without;
}

static void note_algorithms(Report *report, const Schedule *schedule) {
    const Cluster *cluster = &schedule->settings.cluster;
    unsigned *kinds = kinds_by_family(schedule);
    unsigned without = 0;
    for (int family = 0; family < (int)schedule->families.count; family++) {
        for (int rank = 0; kinds[family] && rank < schedule->world; rank++) {
            Membership own = schedule_membership(schedule, family, rank);
            if (own.group != NONE && own.member == 0) {
                without |= kinds_without_algorithm(cluster, &schedule->groups.items[own.group], kinds[family]);
            }
        }
    }
    Text names = {0};
    for (int kind = 0; kind < OP_OTHER; kind++) {
        if (without & 1U << kind) {
            text_add(&names, "%s%s", names.count ? ", " : "", op_info(kind)->name);
        }
    }
    if (without) {
        report_note(report, "NCCL cannot run %s here with NCCL_ALGO=%s and NCCL_PROTO=%s, so a ring is assumed.",
                    names.items, cluster_value(cluster, KEY_NCCL_ALGO).text,
                    cluster_value(cluster, KEY_NCCL_PROTO).text);
    }
    vec_free(&names);
    free(kinds);
}

void note_ignored_keys(Report *report, const Schedule *schedule) {
    const Cluster *cluster = &schedule->settings.cluster;
    if (cluster->algorithms != (1 << ALGOS) - 1) {
        note_algorithms(report, schedule);
    }
    if (schedule->world > cluster->gpus_per_node && sockets_limit_nic(cluster)) {
        report_note(report, "TCP is taken to move at most tcp_gbps=%s, so a faster NIC than that gains little.%s",
                    cluster_value(cluster, KEY_TCP_GBPS).text,
                    (cluster->stated | cluster->overridden) & KEY_BIT(KEY_TCP_GBPS)
                        ? ""
                        : " That is a guess: measure it, or set it.");
    }
}
